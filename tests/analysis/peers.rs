//! Steps that several threads work on as peers, each under a root of its own.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use traceme::group::Grouping;
use traceme::stats::{Analysis, CriticalPaths, Evidence, HostAnalysis, SegmentKind};
use traceme::xspace::XSpace;
use traceme::{Period, Profile};

use crate::literal::grouped;
use crate::sites::with_sites;

/// Times are in microseconds, here and below.
fn scope(name: &str, start: i64, end: i64) -> String {
    let (name, stats) = name.split_at(name.find('{').unwrap_or(name.len()));
    format!("{name}@app.rs:1@1[{},{}]{stats} ", start * 1000, (end - start) * 1000)
}

fn epoch(number: i64, start: i64, end: i64) -> String {
    scope(&format!("epoch{{_r=1,step_num={number}}}"), start, end)
}

fn profile_of(space: &XSpace) -> Profile {
    let mut profile = Profile::from_xspace(space).unwrap();
    profile.group();
    profile
}

fn threads(lines: &[String]) -> Profile {
    profile_of(&with_sites(&lines.join(" / "), ""))
}

/// Each as `name start-end, roots`.
fn steps(profile: &Profile) -> Vec<String> {
    let mut steps = Vec::new();
    for step in profile.steps() {
        let start = step.root().start_ps() / 1_000_000;
        let end = start + step.duration().as_micros() as i64;
        steps.push(format!("{} {start}-{end}, {}", step.name(), step.roots().count()));
    }
    steps
}

/// The first step's segments of a millisecond or more, as `kind name milliseconds thread <culprit>`.
fn path(profile: &Profile) -> Vec<String> {
    let paths = CriticalPaths::of(profile);
    let mut texts = Vec::new();
    for segment in paths.steps().next().unwrap().segments().filter(|segment| segment.duration.ns() >= 1_000_000) {
        let culprit = segment.culprit.map(|culprit| format!(" <{}>", culprit.name)).unwrap_or_default();
        let milliseconds = segment.duration.ns() / 1_000_000;
        texts.push(format!("{} {} {milliseconds} on {}{culprit}", segment.kind, segment.name, segment.thread_id));
    }
    texts
}

/// Twenty epochs, which end at a barrier. The second thread's `work` takes 50 ms for 10 in two of them.
fn barrier_epochs(wait: Option<&str>, leaves_last: usize) -> Profile {
    let mut lines = [String::new(), String::new()];
    let mut start = 0;
    for number in 0..20 {
        let slow = if number == 5 || number == 13 { 50_000 } else { 10_100 };
        for (thread, work) in [10_000, slow].into_iter().enumerate() {
            let leaves = start + slow + if thread == leaves_last { 80 } else { 30 };
            lines[thread] += &epoch(number, start, leaves + 1);
            lines[thread] += &scope("work", start + 1, start + work);
            lines[thread].extend(wait.map(|wait| scope(wait, start + work + 1, leaves)));
        }
        start += slow + 100;
    }
    threads(&lines)
}

#[test]
fn peers_at_a_barrier_count_each_step_once_and_the_slow_one_is_blamed() {
    for wait in [Some("park{_wait=1}"), Some("park"), None] {
        for leaves_last in 0..2 {
            let profile = barrier_epochs(wait, leaves_last);
            assert_eq!(profile.steps().len(), 20);
            let analysis = Analysis::new(vec![HostAnalysis::of("host", &profile)]);
            let groups = analysis.slow_groups();
            assert_eq!(groups.len(), 1, "{wait:?} {leaves_last}");
            for step in analysis.slow_steps() {
                let causes: Vec<_> = step.causes.iter().map(|cause| (&*cause.name, cause.kind)).collect();
                assert_eq!(causes, [("work", SegmentKind::Run)], "{wait:?} {leaves_last}");
            }
            assert_eq!(analysis.slow_steps().len(), 2);
        }
    }
}

#[test]
fn a_step_lasts_from_its_first_roots_start_to_its_last_roots_end() {
    let profile =
        threads(&[epoch(7, 10, 30) + &epoch(8, 31, 60), epoch(7, 0, 20) + &epoch(8, 21, 50), epoch(7, 25, 40)]);
    assert_eq!(steps(&profile), ["epoch 7 0-40, 3", "epoch 8 21-60, 2"]);
    assert!(profile.steps().map(|step| step.id()).eq([0, 1]));
}

#[test]
fn only_numbered_scopes_of_one_kind_that_overlap_are_peers() {
    let count = |first: &str, second: &str| threads(&[scope(first, 0, 10), scope(second, 5, 15)]).steps().len();
    assert_eq!(count("a{_r=1,step_num=1}", "a{_r=1,step_num=1}"), 1);
    assert_eq!(count("a{_r=1,step_num=1}", "a{_r=1,step_num=2}"), 2);
    assert_eq!(count("a{_r=1,step_num=1}", "b{_r=1,step_num=1}"), 2);
    assert_eq!(count("a{_r=1,step_num=1}", "a{_r=2,step_num=1}"), 2);
    assert_eq!(count("a{_r=1}", "a{_r=1}"), 2);
    assert_eq!(count("a{_r=1,_a=1,step_num=1}", "a{_r=1,_a=1,step_num=1}"), 2);
    assert_eq!(threads(&[epoch(1, 0, 10), epoch(1, 10, 20)]).steps().len(), 2);
    let of_another_tracer = grouped("a[0,10]{_r=1,step_num=1} / a[5,10]{_r=1,step_num=1}");
    assert_eq!(of_another_tracer.steps().len(), 2);
}

#[test]
fn a_number_that_comes_again_on_a_thread_begins_another_step() {
    let profile = threads(&[epoch(0, 0, 10) + &epoch(0, 11, 20), epoch(0, 2, 12) + &epoch(0, 13, 22)]);
    assert_eq!(steps(&profile), ["epoch 0 0-12, 2", "epoch 0 11-22, 2"]);
}

#[test]
fn a_step_is_partial_if_any_peer_is() {
    let profile = threads(&[epoch(1, 0, 10), scope("epoch{_r=1,step_num=1,_partial=1}", 1, 9)]);
    assert!(profile.steps().map(|step| step.is_partial()).eq([true]));
}

#[test]
fn a_period_keeps_every_root_of_a_step_that_reaches_into_it() {
    let first = epoch(1, 0, 10) + &epoch(2, 20, 30) + &epoch(3, 50, 60);
    let profile = threads(&[first, epoch(1, 1, 11) + &epoch(2, 21, 32) + &epoch(3, 51, 61), epoch(2, 22, 45)]);
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("peers.xplane.pb");
    profile.save(&file).unwrap();
    let cut = Profile::load_period(&file, &Period::default().since(Duration::from_micros(40))).unwrap();
    assert_eq!(steps(&cut), ["epoch 2 20-45, 3", "epoch 3 50-61, 2"]);
    assert!(cut.steps().map(|step| step.is_partial()).eq([true, false]));
}

#[test]
fn the_path_changes_peers_at_each_barrier() {
    for park in ["park", "park{_wait=1}"] {
        let peer = |map: i64, reduce: i64, lag: i64| {
            let first = scope("map", 1, map) + &scope(park, map + 1, 20_010 + lag);
            epoch(1, 0, 50_100 + lag)
                + &first
                + &scope("reduce", 20_050, reduce)
                + &scope(park, reduce + 1, 50_070 + lag)
        };
        let profile = threads(&[peer(20_001, 25_000, 0), peer(5_000, 50_050, 10), peer(18_000, 45_000, 20)]);
        assert_eq!(path(&profile), ["run map 20 on 1", "run reduce 30 on 2"], "{park}");
    }
}

#[test]
fn a_wait_with_a_time_out_leads_to_the_peer_and_is_not_blamed_for_its_work() {
    for ends in [[50_300, 50_100], [50_300, 50_500]] {
        let mut ticking = epoch(1, 0, ends[0]) + &scope("work", 1, 10_000);
        for tick in 10..50 {
            ticking += &scope("park", tick * 1000 + 201, tick * 1000 + 1200);
        }
        let slow = epoch(1, 0, ends[1]) + &scope("work", 1, 50_001) + &scope("park", 50_002, 50_010);
        assert_eq!(path(&threads(&[ticking, slow])), ["run work 50 on 2"]);
    }
}

#[test]
fn a_peer_that_signals_just_before_its_op_ends_is_still_the_one_waited_for() {
    for park in ["park", "park{_wait=1}"] {
        for slow_end in [50_100, 50_900] {
            let fast = epoch(1, 0, 50_500) + &scope("work", 1, 10_000) + &scope(park, 10_001, 50_001);
            let profile = threads(&[fast, epoch(1, 0, slow_end) + &scope("work", 1, 50_020)]);
            assert_eq!(path(&profile), ["run work 50 on 2"], "{park} {slow_end}");
        }
    }
}

#[test]
fn work_that_ends_a_little_after_a_peers_is_no_wait() {
    for other in ["work", "load"] {
        let quicker = epoch(1, 0, 9_600) + &scope(other, 1, 9_500);
        assert_eq!(path(&threads(&[quicker, epoch(1, 0, 10_100) + &scope("work", 1, 10_001)])), ["run work 10 on 2"]);
    }
}

#[test]
fn a_marked_wait_for_something_else_is_not_put_down_to_the_peer_at_the_barrier() {
    for lag in [10, 90] {
        let reads = epoch(1, 0, 50_100) + &scope("read{_wait=1}", 1, 50_001) + &scope("park", 50_002, 50_050);
        let parks = epoch(1, 0, 50_060 + lag) + &scope("park", 10_000, 50_010 + lag);
        assert_eq!(path(&threads(&[reads, parks])), ["wait read 50 on 1"], "{lag}");
    }
}

#[test]
fn a_peer_that_begins_late_leads_to_what_it_was_doing() {
    let prompt = epoch(1, 0, 40_100) + &scope("work", 1, 10_000) + &scope("park{_wait=1}", 10_001, 40_090);
    let late = scope("checkpoint", 0, 30_000) + &epoch(1, 30_001, 40_050) + &scope("work", 30_002, 40_002);
    let profile = threads(&[prompt, late]);
    assert_eq!(path(&profile), ["run checkpoint 30 on 2 <checkpoint>", "run work 10 on 2"]);
    let paths = CriticalPaths::of(&profile);
    let work = paths.steps().next().unwrap().segments().find(|segment| segment.name == "work").unwrap();
    assert_eq!(work.evidence, Evidence::Inferred);
}

#[test]
fn a_hang_is_put_down_to_the_peer_that_never_came_to_the_barrier() {
    for park in ["park{_unfinished=1}", "park{_wait=1,_unfinished=1}"] {
        let root = scope("epoch{_r=1,step_num=1,_unfinished=1}", 0, 90_001);
        let waits = root.clone() + &scope("work", 1, 10_000) + &scope(park, 10_001, 90_001);
        let hangs = root + &scope("work{_unfinished=1}", 1, 90_001);
        assert_eq!(path(&threads(&[waits.clone(), hangs.clone()])), ["run work 90 on 2"], "{park}");
        assert_eq!(path(&threads(&[hangs, waits])), ["run work 90 on 1"], "{park}");
    }
}

#[test]
fn threads_that_share_a_name_have_labels_of_their_own_in_paths_and_files() {
    let mut space = with_sites(&[epoch(1, 0, 10), epoch(1, 0, 20), scope("other", 0, 1)].join(" / "), "");
    for line in &mut space.planes[0].lines[..2] {
        line.name = "worker".into();
    }
    let profile = profile_of(&space);
    let names = profile.events().map(|event| (event.thread(), event.thread_label()));
    assert!(names.eq([("worker", "worker [1]"), ("worker", "worker [2]"), ("line 3", "line 3")]));
    assert_eq!(CriticalPaths::of(&profile).steps().next().unwrap().segments().last().unwrap().thread, "worker [2]");
    assert!(profile.to_xspace().planes[0].lines.iter().map(|line| &line.display_name).eq([
        "worker [1]",
        "worker [2]",
        ""
    ]));
}

/// A thread's epochs, each a number, the gap before it, and its scopes' kinds and lengths.
type Epochs = Vec<(i64, i64, Vec<(usize, i64)>)>;

fn line_of(epochs: &Epochs) -> String {
    let mut text = scope("setup", 0, 1);
    let mut time = 1;
    for (number, gap, scopes) in epochs {
        let start = time + gap;
        let mut inner = String::new();
        time = start;
        for (kind, length) in scopes {
            inner += &scope(["a", "b", "park", "wait{_wait=1}"][*kind], time, time + length);
            time += length + length % 2;
        }
        text += &(epoch(*number, start, time) + &inner);
    }
    text
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn peers_survive_saving_and_regrouping_and_their_paths_cover_their_steps(
        lines in prop::collection::vec(
            prop::collection::vec((0..2_i64, 0..9_i64, prop::collection::vec((0..4_usize, 1..30_i64), 1..5)), 1..4),
            2..5,
        )
    ) {
        let profile = threads(&lines.iter().map(line_of).collect::<Vec<_>>());
        let mut loaded = Profile::from_xspace(&profile.to_xspace()).unwrap();
        prop_assert_eq!(steps(&loaded), steps(&profile));
        prop_assert_eq!(steps(loaded.regroup(&Grouping::default())), steps(&profile));
        for path in CriticalPaths::of(&profile).steps() {
            let mut time = path.step().root().start_ps() as i128 / 1000;
            for segment in path.segments() {
                let end = time + segment.duration.ns();
                let holds_it = |event: traceme::Event| {
                    let is_there = event.thread_id() == segment.thread_id && event.name() == segment.name;
                    is_there && event.start_ps() as i128 <= time * 1000 && end * 1000 <= event.end_ps() as i128
                };
                prop_assert!(segment.kind != SegmentKind::Run || profile.events().any(holds_it));
                time = end;
            }
            let length = time - path.step().root().start_ps() as i128 / 1000;
            prop_assert_eq!(length as u128, path.step().duration().as_nanos());
        }
    }
}
