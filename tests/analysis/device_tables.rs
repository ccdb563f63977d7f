//! Device time in the op table, the summary and the findings. Times are in nanoseconds.

use traceme::Profile;
use traceme::stats::{Analysis, HostAnalysis, OpQuery, OpTable};

use crate::hlo::{module, on_gpu};
use crate::literal::grouped;
use crate::tpu::{profile_of, tpu_space};

fn tpu() -> Profile {
    profile_of(&tpu_space(
        "PjitFunction(f)[0,900]
         #/device:TPU:0 a=1[0,30]{hlo_category=dot,source=app/f.py:7,program_id=1} a=1[100,50]
                        a=2[200,15]{hlo_category=copy,source=app/f.py:7,program_id=2} b=3[215,5]{hlo_category=dot}
         / jit_f(1)[0,40] jit_f(1)[100,60] jit_g(2)[200,50] / / copy-start[0,250]",
    ))
}

/// Each row as `name or value, device, count, self time`.
fn rows(profile: &Profile, query: OpQuery) -> Vec<String> {
    let mut rows = Vec::new();
    for row in OpTable::of(profile, &query).rows() {
        let device = row.device.unwrap_or("host");
        rows.push(format!(
            "{}{} {device} {}x {}",
            row.name,
            row.split.unwrap_or_default(),
            row.count,
            row.self_time.ns()
        ));
    }
    rows
}

#[test]
fn tpu_ops_come_first_and_each_module_has_its_own() {
    let profile = tpu();
    let expected = ["a TPU 2x 80", "a TPU 1x 15", "b TPU 1x 5", "PjitFunction(f) host 1x 900"];
    assert_eq!(rows(&profile, OpQuery::default()), expected);
    for table in [OpTable::of(&profile, &OpQuery::default()), OpTable::of_framework_ops(&profile, &OpQuery::default())]
    {
        let first = table.rows().remove(0);
        let texts = [first.category, first.module, first.file].map(Option::unwrap);
        assert_eq!(
            (texts, first.line, first.self_percent),
            (["dot", "jit_f", "app/f.py"].map(String::from), Some(7), 80.0)
        );
        let text = table.to_string();
        assert!(text.starts_with("device op") && text.contains("jit_g/a (TPU)") && !text.contains("GPU"), "{text}");
    }
}

#[test]
fn a_tpu_op_is_timed_by_the_devices_clock() {
    let profile = profile_of(&tpu_space(
        "#/device:TPU:0 w[0,90]{device_offset_ps=0,device_duration_ps=50000}
         a[80,30]{device_offset_ps=40000,device_duration_ps=10000}",
    ));
    let rows = OpTable::of(&profile, &OpQuery::default()).rows();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| (row.total.ns(), row.self_time.ns()))), [(50, 40), (10, 10)]);
}

#[test]
fn tpu_ops_that_nest_only_on_the_timeline_are_counted_apart() {
    let profile = profile_of(&tpu_space(
        "#/device:TPU:0 a[0,90]{device_offset_ps=0,device_duration_ps=50000,hlo_category=dot}
         b[60,10]{device_offset_ps=50000,device_duration_ps=10000,hlo_category=dot}",
    ));
    assert_eq!(rows(&profile, OpQuery::default().split_by("category").roll_up()), ["dot TPU 2x 60"]);
    assert!(OpTable::of(&profile, &OpQuery::default().tree()).rows().iter().all(|row| row.path.len() == 1));
}

#[test]
fn a_tpus_step_marker_is_not_blamed_for_its_step() {
    let profile = profile_of(&tpu_space("#/device:TPU:0 a[10,80] a[110,80] / / 0[0,100] 1[100,100]"));
    let findings = Analysis::new(vec![HostAnalysis::of("host", &profile)]).findings();
    assert!(findings.last().unwrap().starts_with("Critical paths do not divide a TPU's steps."), "{findings:#?}");
    assert!(!findings.concat().contains("(TPU)"), "{findings:#?}");
}

#[test]
fn device_ops_roll_up_by_category_source_and_module() {
    let by = |profile: &Profile, key| rows(profile, OpQuery::default().split_by(key).roll_up());
    assert_eq!(by(&tpu(), "category"), ["dot TPU 3x 85", "copy TPU 1x 15", " host 1x 900"]);
    assert_eq!(by(&tpu(), "source")[..2], ["app/f.py:7 TPU 3x 95", " TPU 1x 5"]);
    assert_eq!(by(&tpu(), "module")[..2], ["jit_f TPU 2x 80", "jit_g TPU 1x 15"]);
    let gpu = on_gpu("fused[0,60] conv[60,50]", &module());
    assert_eq!(by(&gpu, "source"), ["app/f.py:7 GPU 1x 60", "n.py:4 GPU 1x 50"]);
    assert_eq!(by(&gpu, "framework_op"), ["jit(f)/add GPU 1x 60", "n GPU 1x 50"]);
    let launched = grouped("launch[0,5]{correlation_id=1} #/device:GPU:0 k[10,20]{correlation_id=1}");
    assert_eq!(by(&launched, "category"), [" GPU 1x 20", " host 1x 5"]);
}

#[test]
fn findings_lead_with_the_device_and_time_a_repeated_module() {
    let findings = Analysis::new(vec![HostAnalysis::of("host", &tpu())]).findings();
    let expected = [
        "1 TPU was busy for 40% of the time from its first op to its last: 100 ns, with 150 ns idle.",
        "The module \"jit_f\" ran 2 times on 1 device: median 40 ns, p99 60 ns.",
        "Device time by category: \"dot\" 85.0%, \"copy\" 15.0%.",
        "Device time by source line: \"f.py:7\" 95.0%.",
    ];
    assert_eq!(findings[1..], expected);
}

#[test]
fn a_gpus_kernels_are_cut_into_runs_though_the_trace_starts_in_one() {
    let kernels = "conv[0,10] fused[100,10] inner[110,5] inner[116,4] conv[121,9]
                   fused[200,10] inner[210,5] conv[215,25] fused[300,10] conv[311,9]";
    let devices = on_gpu(kernels, &module()).summary().devices.unwrap();
    let runs = &devices.modules[0];
    assert_eq!((&*runs.name, runs.count, runs.p50.ns(), runs.total.ns()), ("jit_f", 3, 30, 90));
}

#[test]
fn a_runtimes_own_plane_is_no_device() {
    let devices = |text| grouped(text).summary().hosts.remove(0).devices;
    assert_eq!(devices("#/device:GPU:0 #'/device:CUSTOM:Megascale Trace' send[0,1]"), ["/device:GPU:0"]);
    assert_eq!(devices("#/device:CUSTOM:0 k[0,1] #'/device:CUSTOM:Megascale Trace'"), ["/device:CUSTOM:0"]);
}

#[test]
fn advice_fits_the_program_that_wrote_the_trace() {
    for (text, advice) in [
        ("load[0,1]", "traceme::trace_step!"),
        ("EagerExecute[0,1]", "tf.profiler.experimental.Trace("),
        ("EagerExecute[0,1] PjitFunction(f)[2,1]", "jax.profiler.StepTraceAnnotation("),
    ] {
        let notes = grouped(text).summary().notes;
        assert!(notes.len() == 1 && notes[0].contains(advice), "{notes:?}");
    }
    let findings =
        Analysis::new(vec![HostAnalysis::of("host", &grouped("train[0,90]{_r=1} PjitFunction(f)[2,1]"))]).findings();
    assert!(findings.iter().any(|finding| finding.ends_with("add `jax.profiler.TraceAnnotation` scopes there.")));
}
