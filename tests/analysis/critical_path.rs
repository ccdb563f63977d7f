//! Critical paths.

use proptest::prelude::*;
use traceme::stats::{Analysis, CriticalPaths, HostAnalysis, INFERRED_WAITS, SegmentKind, Time};

use crate::literal::{grouped, recorded};
use crate::seeded;

/// The first step's path, as `kind name nanoseconds (holders)`.
fn path(trace: &str) -> Vec<String> {
    let profile = grouped(trace);
    let paths = CriticalPaths::of(&profile);
    let text = |segment: traceme::stats::Segment| {
        let holders: String =
            segment.held_by.iter().map(|holder| format!(" ({} {})", holder.name, holder.duration.ns())).collect();
        format!("{} {} {}{holders}", segment.kind, segment.name, segment.duration.ns())
    };
    paths.steps().next().unwrap().segments().map(text).collect()
}

/// A pool job that is one scope, with `inside` in that.
fn job(id: usize, name: &str, start: i64, length: i64, inside: &str) -> String {
    format!("StartRegion[{start},0]{{C(15,{id})}} {name}[{start},{length}] {inside} StopRegion[{},0] ", start + length)
}

#[test]
fn on_one_thread_it_is_the_innermost_scope() {
    let expected = ["run step 10", "run load 10", "run parse 20", "run load 5", "run step 55"];
    assert_eq!(path("step[0,100]{_r=1} load[10,35] parse[20,20]"), expected);
}

const FORK: &str = "step[0,100]{_r=1} Record[5,0]{P(15,1)} Record[6,0]{P(15,2)} join[10,85]{_wait=1}";

#[test]
fn a_wait_hands_over_to_the_work_that_finished_last_in_it() {
    let trace = format!("{FORK} / {} / {}", job(1, "big", 8, 70, ""), job(2, "late", 60, 30, ""));
    assert_eq!(path(&trace), ["run step 6", "queued late 54", "run late 30", "wait join 5", "run step 5"]);
}

#[test]
fn a_queued_segment_says_what_held_the_worker() {
    let trace = format!("{FORK} / {} {}", job(1, "first", 8, 50, ""), job(2, "second", 60, 35, ""));
    assert_eq!(path(&trace), ["run step 6", "queued second 54 (first 50)", "run second 35", "run step 5"]);
}

#[test]
fn work_that_is_not_waited_for_is_off_the_path() {
    let trace =
        format!("step[0,100]{{_r=1}} Record[5,0]{{P(15,1)}} nap[90,5]{{_wait=1}} / {}", job(1, "aside", 8, 70, ""));
    assert_eq!(path(&trace), ["run step 90", "wait nap 5", "run step 5"]);
}

#[test]
fn a_job_that_signals_just_before_it_ends_still_ends_the_wait() {
    let trace = format!("{FORK} / {} / {}", job(1, "early", 8, 20, ""), job(2, "signaller", 8, 89, ""));
    assert_eq!(path(&trace), ["run step 6", "queued signaller 2", "run signaller 87", "run step 5"]);
    let trace = format!("{FORK} / {} / {}", job(1, "early", 8, 70, ""), job(2, "background", 8, 200, ""));
    assert_eq!(path(&trace), ["run step 5", "queued early 3", "run early 70", "wait join 17", "run step 5"]);
}

#[test]
fn n2_another_step_s_job_inside_a_wait_is_not_this_step_s_work() {
    let trace = format!(
        "a[0,100]{{_r=1}} join[10,80]{{_wait=1}} {} / b[1,99]{{_r=1}} Record[5,0]{{P(15,1)}}",
        job(1, "stolen", 20, 60, "")
    );
    assert_eq!(path(&trace), ["run a 10", "wait join 80 (stolen 60)", "run a 10"]);
}

#[test]
fn a_job_that_its_submitter_runs_follows_that_thread_s_work() {
    let trace = format!(
        "step[0,100]{{_r=1}} Record[0,0]{{P(15,1)}} left[0,40] join[40,60]{{_wait=1}} {}",
        job(1, "right", 41, 58, "")
    );
    assert_eq!(path(&trace), ["run left 40", "wait join 1", "run right 58", "wait join 1"]);
}

#[test]
fn a_task_runs_in_its_polls_and_waits_for_what_it_spawned() {
    let trace = format!(
        "request[0,100]{{_r=1,_a=1,P(100,9)}} / request[5,10]{{C(100,9)}} Record[10,0]{{P(15,1)}} / {} / request[80,20]{{C(100,9)}}",
        job(1, "query", 20, 50, "")
    );
    assert_eq!(
        path(&trace),
        ["wait request 5", "run request 5", "queued query 10", "run query 50", "wait request 10", "run request 20"]
    );
}

#[test]
fn without_wait_marks_a_scope_that_resumes_soon_after_linked_work_waited_for_it() {
    let trace = |length: i64| format!("run[0,100]{{_r=1}} launch[0,10]{{P(2,1)}} / node[20,{length}]{{C(2,1)}}");
    assert_eq!(path(&trace(75)), ["run launch 10", "queued node 10", "run node 75", "wait run 5"]);
    assert_eq!(path(&trace(30)), ["run launch 10", "run run 90"]);
    let analysis = Analysis::new(vec![HostAnalysis::of("host", &grouped(&trace(75)))]);
    assert_eq!(analysis.notes(), [INFERRED_WAITS]);
}

#[test]
fn ops_rank_by_time_on_the_path_and_steps_have_a_load() {
    let trace = format!("{FORK} / {} / {}", job(1, "big", 8, 70, ""), job(2, "late", 60, 30, ""));
    let analysis = Analysis::new(vec![HostAnalysis::of("host", &grouped(&trace))]);
    let ops: Vec<_> =
        analysis.ops().into_iter().map(|op| (op.name.clone(), op.on_path().ns(), op.self_time.ns())).collect();
    assert_eq!(
        ops,
        [("late", 84, 30), ("step", 11, 15), ("join", 5, 0), ("big", 0, 70)].map(|(name, a, b)| (name.into(), a, b))
    );
    let load = analysis.load(&analysis.steps().shared[0].hosts[0]);
    assert_eq!((load.parallelism, load.worker_utilisation), (1.15, Some(0.5)));
    assert!(analysis.findings().iter().any(|finding| finding.starts_with("\"big\" has 70 ns of self time, but none")));
}

#[test]
fn segments_tile_every_recorded_step() {
    for name in ["tf_host_a", "jax_steps", "tf_function_plain", "tf_function_while", "tf_session"] {
        let mut profile = traceme::Profile::load(recorded(name)).unwrap();
        let paths = CriticalPaths::of(profile.group());
        assert!(paths.steps().len() > 0, "{name}");
        for path in paths.steps() {
            let end = path.segments().fold(Time::ZERO, |end, segment| {
                assert!(segment.start == end && segment.duration > Time::ZERO, "{name}: {segment:?}");
                end + segment.duration
            });
            assert_eq!(end, path.step().duration().into(), "{name}");
        }
    }
}

/// Each node's earlier nodes that it needs, its time in the queue, and its running time.
type Graph = Vec<(Vec<usize>, i64, i64)>;

fn graphs() -> impl Strategy<Value = Graph> {
    let node = (prop::collection::vec(any::<prop::sample::Index>(), 0..4), 0..5_i64, 1..20_i64);
    prop::collection::vec(node, 1..12).prop_map(|nodes| {
        let resolve = |(index, (needs, queued, length)): (usize, (Vec<prop::sample::Index>, i64, i64))| {
            let needs = needs.iter().filter(|_| index > 0).map(|need| need.index(index)).collect();
            // Each has a bit of its own, so no two chains are equally long.
            (needs, queued << 12, (length << 12) + (1 << index))
        };
        nodes.into_iter().enumerate().map(resolve).collect()
    })
}

/// Tries every chain that ends in `node`.
fn longest_chain(graph: &Graph, node: usize) -> (i64, Vec<usize>) {
    let (needs, queued, length) = &graph[node];
    let (before, mut chain) = needs.iter().map(|need| longest_chain(graph, *need)).max().unwrap_or_default();
    chain.push(node);
    (before + queued + length, chain)
}

/// Runs the graph with a thread for each node. The last input to finish submits a node.
fn execute(graph: &Graph) -> String {
    let (mut ends, mut submits) = (Vec::<i64>::new(), vec![String::new(); graph.len() + 1]);
    for (node, (needs, queued, length)) in graph.iter().enumerate() {
        let last = needs.iter().copied().max_by_key(|need| ends[*need]);
        let ready = last.map_or(0, |need| ends[need]);
        submits[last.map_or(0, |need| need + 1)] += &format!("Record[{ready},0]{{P(15,{node})}} ");
        ends.push(ready + queued + length);
    }
    let end = ends.iter().max().unwrap();
    let line = |(node, (_, _, length)): (usize, &(_, _, i64))| {
        format!("/ {}", job(node, &format!("n{node}"), ends[node] - length, *length, &submits[node + 1]))
    };
    format!(
        "step[0,{end}]{{_r=1}} all[0,{end}]{{_wait=1}} {} {}",
        submits[0],
        graph.iter().enumerate().map(line).collect::<String>()
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_critical_path_is_the_longest_chain(graph in graphs()) {
        let (length, chain) = (0..graph.len()).map(|node| longest_chain(&graph, node)).max().unwrap();
        let profile = grouped(&execute(&graph));
        let paths = CriticalPaths::of(&profile);
        let segments: Vec<_> = paths.steps().next().unwrap().segments().collect();
        let found: Vec<_> = segments.iter().map(|segment| (segment.kind, segment.name.to_string(), segment.duration.ns() as i64)).collect();
        let parts = |node: &usize| [(SegmentKind::Queued, format!("n{node}"), graph[*node].1), (SegmentKind::Run, format!("n{node}"), graph[*node].2)];
        prop_assert_eq!(&found, &chain.iter().flat_map(parts).filter(|part| part.2 > 0).collect::<Vec<_>>());
        prop_assert_eq!(found.iter().map(|part| part.2).sum::<i64>(), length);
    }
}
