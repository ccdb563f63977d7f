//! Combining hosts' op statistics. Times are in nanoseconds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use traceme::Profile;
use traceme::stats::Hosts;
use traceme::stats::op_stats::*;
use traceme::xspace::Message;

use crate::literal::{grouped, xspace};
use crate::op_stats::{GPU_STEP, stats, table};

fn combined<const N: usize>(all: [OpStats; N]) -> OpStats {
    all.into_iter().collect()
}

fn started_at(unix_ns: i64) -> String {
    format!(" #'Task Environment'{{profile_start_time={unix_ns}}}")
}

fn numbered(kind: &str, numbers: impl IntoIterator<Item = i64>) -> String {
    let step = |(number, at)| format!("{kind}[{},90]{{_r=1,step_num={number}}} aaa:bbb[{0},70] ", at * 100);
    numbers.into_iter().zip(0..).map(step).collect()
}

/// A host whose steps have no number, last 100 each, and fill these hundreds of wall-clock time, plus `shift`.
fn unnumbered(slots: Range<i64>, shift: i64) -> OpStats {
    let steps: String = (0..slots.end - slots.start).map(|at| format!("request[{},100]{{_r=1}} ", at * 100)).collect();
    stats(&(steps + &started_at(1_000_000 + slots.start * 100 + shift)))
}

fn numbers(stats: &OpStats) -> Vec<u32> {
    stats.steps().iter().map(|step| step.step_num).collect()
}

fn names(stats: &OpStats, core: u32) -> Vec<&str> {
    stats.steps().iter().map(|step| &*step.step_info_per_core[&core].step_name).collect()
}

fn cores(stats: &OpStats) -> Vec<u32> {
    stats.steps()[0].step_info_per_core.keys().copied().collect()
}

#[test]
fn two_hosts_share_a_step() {
    let host = stats(&numbered("train", [0]));
    let both = combined([host.clone(), host]);
    assert_eq!(table(&both.host_op_metrics_db), "aaa:bbb 2x 140 140, IDLE:IDLE 0x 0 0, 140 of 140");
    assert_eq!((numbers(&both), cores(&both)), (vec![0], vec![1, 1001]));
}

#[test]
fn one_input_is_unchanged_and_none_is_no_host() {
    for host in [stats(GPU_STEP), stats(&numbered("train", [9, 3, 3])), stats("a[0,9]{_r=1} / a[1,9]{_r=1}")] {
        assert_eq!(combined([combined([]), host.clone()]), host);
    }
}

#[test]
fn twin_hosts_with_skewed_clocks_are_matched_by_number() {
    let host = |steps, start| stats(&(numbered("train", steps) + &started_at(start)));
    let both = combined([host(0..10, 0), host(3..13, 5_000_000_000)]);
    assert_eq!(numbers(&both), Vec::from_iter(3..10));
    assert!(both.unshared_steps().eq(["train 0", "train 1", "train 10", "train 11", "train 12", "train 2"]));
    assert_eq!(both.run_environment.map(|run| (run.host_count, run.hostnames.len())), Some((2, 1)));
}

#[test]
fn kinds_gaps_repeats_and_large_numbers() {
    let both = |a: String, b: String| combined([stats(&a), stats(&b)]);
    assert_eq!(both(numbered("train", 0..3), numbered("eval", 0..3)).steps().len(), 6);
    assert_eq!(numbers(&both(numbered("train", [1, 2, 4]), numbered("train", [1, 3, 4]))), [1, 4]);
    let epochs = both(numbered("train", [0, 1, 0, 1]), numbered("train", [0, 1, 0]));
    assert_eq!((names(&epochs, 1), numbers(&epochs)), (vec!["train 0", "train 1", "train 0"], vec![0, 1, 2]));
    let large = both(numbered("train", [1, (1 << 32) + 1]), numbered("train", [(1 << 32) + 1]));
    assert_eq!(names(&large, 1), ["train 4294967297"]);
}

#[test]
fn steps_without_a_number_are_matched_by_wall_clock() {
    assert_eq!(combined([0; 4].map(|shift| unnumbered(0..10, shift))).steps().len(), 10);
    assert_eq!(combined([0, 10, -10, 30].map(|shift| unnumbered(0..10, shift))).steps().len(), 10);
    let staggered = combined([0, 1, 2, 3].map(|first| unnumbered(first..first + 10, 0)));
    assert_eq!(numbers(&staggered), Vec::from_iter(0..7));
    assert_eq!((names(&staggered, 1)[0], names(&staggered, 3001)[0]), ("request #3", "request #0"));
    assert_eq!(combined([unnumbered(0..5, 0), unnumbered(0..10, 0)]).steps().len(), 5);
}

#[test]
fn steps_with_a_label_are_matched_by_wall_clock_too() {
    let host = |label| stats(&format!("request[0,100]{{_r=1,step_num='{label}'}}"));
    let both = combined([host("order 66"), host("abc")]);
    assert_eq!([names(&both, 1), names(&both, 1001)], [["request #order_66"], ["request #abc"]]);
}

#[test]
fn an_op_keeps_its_first_source_in_either_order() {
    let host = |file_name: &str, line_number| {
        let mut host = stats("A:A[0,1]");
        let source = SourceInfo { file_name: file_name.into(), line_number, ..SourceInfo::default() };
        host.host_op_metrics_db.as_mut().unwrap().metrics_db[0].source_info = Some(Box::new(source));
        host
    };
    let mut hosts = [stats("A:A[0,1]"), host("", -1), host("a.rs", 10), host("a.rs", 9), host("b.rs", 1)];
    for _ in 0..2 {
        let ops = combined(hosts.clone()).host_op_metrics_db.unwrap().metrics_db;
        let source = ops[0].source_info.as_ref().unwrap();
        assert_eq!((&*source.file_name, source.line_number), ("a.rs", 9));
        hosts.reverse();
    }
}

#[test]
fn the_tail_can_be_cut() {
    let mut all = combined([0; 4].map(|shift| unnumbered(0..10, shift)));
    all.keep_first_steps(3);
    assert_eq!((numbers(&all), all.step_db.unwrap().num_steps_dropped), (vec![0, 1, 2], 7));
}

#[test]
fn having_no_step_in_common_is_flagged() {
    let outcome =
        |all: OpStats| (all.steps().len(), all.unshared_steps().count(), all.step_db.unwrap().empty_intersect);
    assert_eq!(outcome(combined([0..10, 8..13, 11..21].map(|slots| unnumbered(slots, 0)))), (0, 10, true));
    assert_eq!(outcome(combined([unnumbered(0..5, 0), unnumbered(50..55, 0)])), (0, 5, true));
    assert_eq!(outcome(combined([unnumbered(0..5, 0), stats("A:A[0,1]")])), (5, 0, false));
    assert_eq!(outcome(combined([stats("A:A[0,1]"), stats("A:A[0,1]")])), (0, 0, false));
}

#[test]
fn only_a_coordinators_steps_are_ignored() {
    let all = combined([stats(&numbered("train", [8])), stats(GPU_STEP), stats(GPU_STEP)]);
    assert_eq!((numbers(&all), cores(&all), all.unshared_steps().count()), (vec![1], vec![1001, 2001], 0));
    assert!(table(&all.host_op_metrics_db).starts_with("aaa:bbb 1x 70"));
    assert!(all.core_id_to_details.keys().eq(&[1, 1001, 2001]));
}

#[test]
fn device_parts_are_merged() {
    let both = combined([stats(GPU_STEP), stats(GPU_STEP)]);
    let step = &both.steps()[0];
    let copies = DeviceMemoryTransfer { occurrence: 2, time_us: 0.02, bytes_transferred: 128 };
    assert_eq!(step.device_memory_transfers[0], copies);
    assert!(step.all_reduce_db_per_core.keys().eq(&[1, 1001]));
    assert_eq!(table(&both.hlo_metrics_db_complete_steps_only), "A/k_fp16:A 2x 20 20, 20 of 0");
    assert_eq!(both.device_op_metrics_db.unwrap().metrics_db[0].num_cores, 2);
    let kernels = both.kernel_stats_db.unwrap().reports;
    assert_eq!(Vec::from_iter(kernels.iter().map(|k| (k.occurrences, k.total_duration_ns))), [(2, 20)]);

    let both = combined([stats(GPU_STEP), stats(&GPU_STEP.replacen("group_id=0", "group_id=0,_unfinished=1", 1))]);
    assert_eq!(table(&both.hlo_metrics_db_complete_steps_only), "A/k_fp16:A 1x 10 10, 10 of 0");
    assert!(both.step_db.unwrap().use_incomplete_step);
}

#[test]
fn environments_combine_alike_in_either_order() {
    let host = |profile_duration_ms, device_type: &str, peak, hardware: HardwareType| OpStats {
        run_environment: Some(RunEnvironment {
            host_independent_job_info: Some(HostIndependentJobInfo { profile_duration_ms, ..Default::default() }),
            device_type: device_type.into(),
            hardware_type: hardware.into(),
            ..Default::default()
        }),
        perf_env: Some(PerfEnv { peak_tera_flops_per_second: peak, ..Default::default() }),
        kernel_stats_db: Some(KernelStatsDb { reports: vec![KernelReport::default()] }),
        ..Default::default()
    };
    let (a, b) = (host(100, "TPU", 100.0, HardwareType::Tpu), host(0, "Device", 0.0, HardwareType::CpuOnly));
    for both in [combined([a.clone(), b.clone()]), combined([b, a])] {
        let run = both.run_environment.unwrap();
        assert_eq!((&*run.device_type, run.hardware_type()), ("TPU", HardwareType::Tpu));
        assert_eq!(run.host_independent_job_info.unwrap().profile_duration_ms, 100);
        assert_eq!(both.perf_env.unwrap().peak_tera_flops_per_second, 100.0);
        assert_eq!(both.kernel_stats_db.unwrap().reports[0].grid_dim, [1, 1, 1]);
    }
}

fn with_cores(ids: impl IntoIterator<Item = u32>) -> OpStats {
    let mut host = stats(&numbered("train", [0]));
    let per_core = &mut host.step_db.as_mut().unwrap().step_sequence[0].step_info_per_core;
    let info = per_core[&1].clone();
    per_core.extend(ids.into_iter().map(|id| (id, info.clone())));
    host
}

#[test]
fn large_local_core_ids_do_not_collide() {
    assert_eq!(cores(&combined([with_cores([1001, u32::MAX]), with_cores([])])), [0, 1, 2, 1001]);
    let [a, b, c] = [with_cores([1001]), with_cores(0..1500), with_cores([2])];
    let flat = combined([a.clone(), b.clone(), c.clone()]);
    assert_eq!(cores(&flat).len(), 2 + 1500 + 2);
    assert_eq!(combined([combined([a.clone(), b.clone()]), c.clone()]), flat);
    assert_eq!(combined([a, combined([combined([b]), c])]), flat);
}

#[test]
fn files_combine_as_their_statistics_do() {
    let directory = tempfile::tempdir().unwrap();
    let save = |host: i64| {
        let mut space = xspace(&numbered("train", host..host + 30));
        space.hostnames.push(format!("host {host}"));
        let mut profile = Profile::from_xspace(&space).unwrap();
        profile.save(directory.path().join(format!("{host:02}.xplane.pb"))).unwrap();
        OpStats::of(profile.group())
    };
    let expected: OpStats = (0..20).map(save).collect();
    let done = AtomicUsize::new(0);
    let hosts = Hosts::find([directory.path()]).unwrap();
    let all = OpStats::of_hosts(&hosts, || _ = done.fetch_add(1, Ordering::Relaxed)).unwrap();
    assert_eq!((numbers(&all), done.into_inner()), (Vec::from_iter(19..30), 20));
    assert_eq!(all, expected);

    let first = Hosts::find([&hosts.list()[0].path]).unwrap();
    assert_eq!(OpStats::of_hosts(&first, || {}).unwrap(), save(0));
}

/// A trace with steps near each hundred, numbered or not, on two threads and perhaps two GPU streams.
fn any_host() -> impl Strategy<Value = String> {
    let step = (prop::bool::weighted(0.9), 0..40_i64, 40..90_i64, 0..10_usize);
    (prop::collection::vec(step, 6), prop::bool::weighted(0.4), 0..20_i64).prop_map(|(steps, has_gpu, start)| {
        let mut lines = [const { String::new() }; 4];
        for (at, (_, delay, length, variant)) in steps.into_iter().enumerate().filter(|(_, step)| step.0) {
            let (start, group) = (at as i64 * 100 + delay, format!("group_id={at}"));
            let name = if at < 3 { format!("train {}", 10 + at % 2) } else { format!("request {at}") };
            let call = ["eager", "traced-xla", "notTraced-nonXla"][variant % 3];
            lines[0] += &format!("s[{start},{length}]{{{group},step_name='{name}',tf_function_call={call}}} ");
            lines[variant % 2] += &format!("op{}:T{variant}[{start},{delay}]{{{group}}} ", variant % 3);
            let kernel = format!("tf_op=a:T{variant},flops={length},kernel_details='occ_pct:{delay}'");
            let name = ["k", "MemcpyHToD", "nccl"][variant % 3];
            lines[2 + variant % 2] += &format!("{name}[{start},{delay}]{{{group},correlation_id={at},{kernel}}} ");
        }
        let [a, b, c, d] = lines;
        let gpu = format!("#/device:GPU:0{{peak_teraflops_per_second={start}}} {c} / {d}");
        format!("{a} / {b} {} {}", if has_gpu { &gpu } else { "" }, started_at(start))
    })
}

/// Splits at each of `cuts` in turn, and sends every partial result over the wire.
fn tree(hosts: &[OpStats], cuts: &mut impl Iterator<Item = usize>) -> OpStats {
    if let [host] = hosts {
        return host.clone();
    }
    let (left, right) = hosts.split_at(cuts.next().unwrap() % (hosts.len() - 1) + 1);
    OpStats::decode(&combined([tree(left, cuts), tree(right, cuts)]).encode_to_vec()[..]).unwrap()
}

/// Gives the host at each position the id that `order` has there.
fn with_host_ids(mut stats: OpStats, order: &[usize]) -> OpStats {
    fn rekey<T: Clone>(map: &mut BTreeMap<u32, T>, order: &[usize]) {
        *map = map.iter().map(|(id, v)| (order[*id as usize / 1000] as u32 * 1000 + id % 1000, v.clone())).collect();
    }
    rekey(&mut stats.core_id_to_details, order);
    for step in &mut stats.step_db.as_mut().unwrap().step_sequence {
        rekey(&mut step.step_info_per_core, order);
        rekey(&mut step.all_reduce_db_per_core, order);
    }
    let jobs = &mut stats.run_environment.as_mut().unwrap().host_dependent_job_info;
    for (job, id) in jobs.clone().into_iter().zip(order) {
        jobs[*id] = job;
    }
    stats
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn neither_order_of_hosts_nor_shape_of_tree_matters(
        hosts in prop::collection::vec(any_host(), 5),
        order in Just(Vec::from_iter(0..5)).prop_shuffle(),
        cuts in prop::collection::vec(0..12_usize, 4),
    ) {
        let hosts = Vec::from_iter(hosts.iter().map(|text| stats(text)));
        let flat: OpStats = hosts.iter().cloned().collect();
        prop_assert_eq!(&tree(&hosts, &mut cuts.into_iter()), &flat);
        prop_assert_eq!(with_host_ids(order.iter().map(|host| hosts[*host].clone()).collect(), &order), flat);
    }

    #[test]
    fn order_of_lines_does_not_matter(host in any_host()) {
        let mut space = xspace(&host);
        for plane in &mut space.planes {
            plane.lines.reverse();
        }
        prop_assert_eq!(OpStats::of(Profile::from_xspace(&space).unwrap().group()), OpStats::of(&grouped(&host)));
    }

    #[test]
    fn damaged_statistics_combine_without_a_panic(host in any_host(), damage in any::<[(usize, u8); 3]>()) {
        let whole = stats(&host);
        let mut bytes = combined([whole.clone(), whole.clone()]).encode_to_vec();
        let length = bytes.len();
        for (position, byte) in damage {
            bytes[position % length] = byte;
        }
        if let Ok(damaged) = OpStats::decode(&bytes[..]) {
            prop_assert!(combined([damaged.clone(), whole, damaged]).run_environment.unwrap().host_count >= 3);
        }
    }
}
