//! Critical paths.

use proptest::prelude::*;
use traceme::stats::{Analysis, CriticalPaths, HostAnalysis, INFERRED_WAITS, Time};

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
pub fn job(id: usize, name: &str, start: i64, length: i64, inside: &str) -> String {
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
    let trace = format!("{FORK} / first[8,50] {}", job(2, "second", 60, 35, ""));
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
fn another_step_s_job_inside_a_wait_is_not_this_step_s_work() {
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

fn findings(trace: &str) -> Vec<String> {
    Analysis::new(vec![HostAnalysis::of("host", &grouped(trace))]).findings()
}

/// Each task is begun at the start of its first poll, and ends just before its last does.
fn nested_tasks(names: &[&str], marks: &str) -> String {
    let mut tasks = String::new();
    let mut first_polls = String::new();
    let mut last_polls = String::new();
    for (depth, name) in names.iter().enumerate() {
        let (start, end) = (2 * depth, 100 - 2 * depth);
        let root = if depth == 0 { ",_r=1".into() } else { format!(",C(2,{depth})") };
        tasks += &format!("{name}[{start},{}]{{_a=1,P(100,{depth}){root}{marks}}} / ", end - start);
        first_polls += &format!("traceme::SpanStart[{},0]{{P(2,{depth})}} ", start.saturating_sub(1));
        first_polls += &format!("{name}[{start},{}]{{C(100,{depth})}} ", 20 - 2 * start);
        last_polls += &format!("{name}[{},{}]{{C(100,{depth})}} ", 80 + start, 20 - 2 * start);
    }
    format!("{tasks} {first_polls} {last_polls}")
}

#[test]
fn nested_tasks_wait_in_the_innermost() {
    for marks in ["", ",_cancelled=1"] {
        let path = path(&nested_tasks(&["request", "handler", "repo", "query"], marks));
        let waits: Vec<_> = path.iter().filter(|segment| segment.starts_with("wait")).collect();
        assert_eq!(waits, ["wait query 66"], "{path:?}");
    }
}

#[test]
fn a_named_wait_is_a_cause_and_a_pending_root_is_not() {
    let named = findings("request[0,1000]{_r=1} database[1,998]{_wait=1}");
    assert_eq!(
        named[2..],
        ["The op that sets step time most is \"database\" (waiting), with 100% of the critical path."]
    );
    let bare = findings(&nested_tasks(&["request"], ""));
    assert_eq!(
        bare[4],
        "60% of the critical path is waiting with no recorded cause, most of all \"request\". To see what for, put `#[trace]` or `#[instrument]` on what it awaits."
    );
}

#[test]
fn a_root_that_only_dispatches_lasts_until_its_work_ends() {
    let trace = "FunctionRun[0,20]{_r=1,P(2,1)} / EP[30,170]{C(2,1)} MatMul[40,150]";
    assert_eq!(
        path(trace),
        ["run FunctionRun 20", "queued EP 10", "run EP 10", "run MatMul 150", "run EP 10"]
            .map(|segment| segment.replace("EP", "ExecutorState::Process"))
    );

    let mut profile = traceme::Profile::load(recorded("tf_function_plain")).unwrap();
    assert!(profile.group().steps().all(|step| (140..280).contains(&step.duration().as_micros())));
    let findings = Analysis::new(vec![HostAnalysis::of("host", &profile)]).findings();
    assert!(!findings.iter().any(|finding| finding.contains("gain little")), "{findings:?}");
}

#[test]
fn time_queued_behind_the_step_s_own_work_is_that_work_s() {
    let submits = "run[0,100]{_r=1} Record[0,0]{P(15,1)} Record[0,0]{P(15,2)} Record[0,0]{P(15,3)}";
    let jobs = [job(1, "a", 1, 49, ""), job(2, "b", 50, 48, ""), job(3, "done", 98, 1, "")].concat();
    let trace = format!("{submits} / {jobs}");
    assert_eq!(path(&trace), ["queued a 1", "run a 49", "run b 48", "run done 1", "wait run 1"]);
    assert!(!findings(&trace).iter().any(|finding| finding.contains("gain little") || finding.contains("in a queue")));

    let others = format!("{submits} / {} other[30,60] {}", job(1, "a", 1, 29, ""), job(2, "b", 90, 10, ""));
    assert_eq!(path(&others), ["queued a 1", "run a 29", "queued b 60 (other 60)", "run b 10"]);
    let idle = format!("{submits} / {} {}", job(1, "a", 1, 29, ""), job(2, "b", 90, 10, ""));
    assert_eq!(path(&idle), ["queued b 90 (a 29)", "run b 10"]);
}

#[test]
fn a_launch_and_its_kernel_are_two_ops() {
    let trace = "step[0,100]{_r=1} gemm[0,10]{correlation_id=1} sync[10,90]{_wait=1} \
                 #/device:GPU:0 gemm[15,80]{correlation_id=1}";
    let analysis = Analysis::new(vec![HostAnalysis::of("host", &grouped(trace))]);
    let runs: Vec<_> = analysis.ops().into_iter().map(|op| (op.name.clone(), op.run.ns())).take(2).collect();
    assert_eq!(runs, [("gemm (GPU)".into(), 80), ("gemm".into(), 10)]);
}

#[test]
fn segments_tile_every_recorded_step() {
    for name in ["tf_host_a", "jax_steps", "tf_function_plain", "tf_function_while", "tf_session"] {
        let mut profile = traceme::Profile::load(recorded(name)).unwrap();
        let paths = CriticalPaths::of(profile.group());
        assert!(paths.steps().len() > 0, "{name}");
        for path in paths.steps() {
            let mut end = Time::ZERO;
            for segment in path.segments() {
                assert!(segment.start == end && segment.duration > Time::ZERO, "{name}: {segment:?}");
                end += segment.duration;
            }
            assert_eq!(end, path.step().duration().into(), "{name}");
        }
    }
}

#[derive(Clone, Debug)]
struct Node {
    /// The earlier nodes that it needs.
    needs: Vec<usize>,
    queued: i64,
    running: i64,
}

const MOST_NODES: usize = 12;

fn graphs() -> impl Strategy<Value = Vec<Node>> {
    let shape = (prop::collection::vec(any::<prop::sample::Index>(), 0..4), 0..5_i64, 1..20_i64);
    prop::collection::vec(shape, 1..MOST_NODES).prop_map(|shapes| {
        let mut graph = Vec::new();
        for (index, (picks, queued, running)) in shapes.into_iter().enumerate() {
            let needs = if index == 0 { Vec::new() } else { picks.iter().map(|pick| pick.index(index)).collect() };
            // Each has a low bit of its own, so no two chains are equally long.
            graph.push(Node { needs, queued: queued << MOST_NODES, running: (running << MOST_NODES) + (1 << index) });
        }
        graph
    })
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Chain {
    length: i64,
    nodes: Vec<usize>,
}

/// Tries every chain that ends in `last`.
fn longest_chain(graph: &[Node], last: usize) -> Chain {
    let node = &graph[last];
    let mut chain = node.needs.iter().map(|need| longest_chain(graph, *need)).max().unwrap_or_default();
    chain.length += node.queued + node.running;
    chain.nodes.push(last);
    chain
}

/// Runs the graph with a thread for each node. The last input to finish submits a node.
fn execute(graph: &[Node]) -> String {
    let mut ends = Vec::<i64>::new();
    let mut submitted_by_step = String::new();
    let mut submitted_by_node = vec![String::new(); graph.len()];
    for (index, node) in graph.iter().enumerate() {
        let last_input = node.needs.iter().copied().max_by_key(|need| ends[*need]);
        let ready = last_input.map_or(0, |need| ends[need]);
        let record = format!("Record[{ready},0]{{P(15,{index})}} ");
        match last_input {
            Some(need) => submitted_by_node[need] += &record,
            None => submitted_by_step += &record,
        }
        ends.push(ready + node.queued + node.running);
    }
    let end = ends.iter().max().unwrap();
    let mut trace = format!("step[0,{end}]{{_r=1}} all[0,{end}]{{_wait=1}} {submitted_by_step}");
    for (index, node) in graph.iter().enumerate() {
        let start = ends[index] - node.running;
        trace += "/ ";
        trace += &job(index, &format!("n{index}"), start, node.running, &submitted_by_node[index]);
    }
    trace
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_critical_path_is_the_longest_chain(graph in graphs()) {
        let chain = (0..graph.len()).map(|last| longest_chain(&graph, last)).max().unwrap();
        let mut expected = Vec::new();
        for index in chain.nodes {
            let node = &graph[index];
            if node.queued > 0 {
                expected.push(format!("queued n{index} {}", node.queued));
            }
            expected.push(format!("run n{index} {}", node.running));
        }
        prop_assert_eq!(path(&execute(&graph)), expected);
    }
}
