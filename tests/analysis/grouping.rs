//! Rules, roots, nesting and names.

use std::time::Duration;

use traceme::Profile;
use traceme::group::{Events, Grouping, Root, Rule};

use crate::literal::{grouped, ungrouped, xspace};

/// Each event's group id or `-`, in the order of the text. The pool's regions are left out, as no text has them.
pub fn groups(profile: &Profile) -> String {
    let written = profile.events().filter(|event| event.name() != "ThreadpoolListener::Region");
    written.map(|event| event.step().map_or("-".into(), |step| step.id().to_string())).collect::<Vec<_>>().join(" ")
}

pub fn names(profile: &Profile) -> Vec<&str> {
    profile.steps().map(|step| step.name()).collect()
}

/// Each step's parents and children.
pub fn relatives(profile: &Profile) -> Vec<(Vec<i64>, Vec<i64>)> {
    let ids =
        |step: traceme::Step| (step.parents().map(|s| s.id()).collect(), step.children().map(|s| s.id()).collect());
    profile.steps().map(ids).collect()
}

pub fn eager_marks(profile: &Profile, name: &str) -> Vec<i64> {
    let events = profile.events().filter(|event| event.name() == name);
    events.map(|event| event.arg("is_eager").unwrap().as_i64().unwrap()).collect()
}

/// All that grouping decides, event by event.
pub fn outcome(profile: &Profile) -> Vec<String> {
    let step = |step: traceme::Step| {
        let (parents, children): (Vec<_>, Vec<_>) = (step.parents().collect(), step.children().collect());
        format!("{} {step:?} of kind {:?} from {:?}, {parents:?} {children:?}", step.id(), step.kind(), step.root())
    };
    let describe = |event: traceme::Event| {
        format!(
            "{event:?} under {:?} in {:?}, eager {:?}",
            event.parent(),
            event.step().map(step),
            event.arg("is_eager")
        )
    };
    let mut events: Vec<_> = profile.events().map(describe).collect();
    events.sort();
    events
}

pub fn reloaded(profile: &Profile) -> Profile {
    Profile::from_xspace(&profile.to_xspace()).unwrap()
}

fn parents(profile: &Profile) -> Vec<&str> {
    profile.events().map(|event| event.parent().map_or("-", |parent| parent.name())).collect()
}

pub fn rooted_at(roots: impl Into<Vec<Root>>) -> Grouping {
    let mut grouping = Grouping::default();
    grouping.roots = roots.into();
    grouping
}

fn with_roots(text: &str, roots: impl Into<Vec<Root>>) -> Profile {
    let mut profile = ungrouped(text);
    profile.regroup(&rooted_at(roots));
    profile
}

fn with_rule(text: &str, rule: Rule) -> Profile {
    let mut profile = ungrouped(text);
    let mut grouping = Grouping::default();
    grouping.rules.push(rule);
    profile.regroup(&grouping);
    profile
}

/// The child joins when all values are equal, and not when any one differs or is missing.
fn assert_rule(parent: &str, child: &str, keys: &[(&str, &str)]) {
    let parent_stats: Vec<_> = keys.iter().map(|(key, _)| format!("{key}=7")).collect();
    let link = |child_stats: Vec<String>| {
        let (above, below) = (parent_stats.join(","), child_stats.join(","));
        groups(&grouped(&format!("step[0,100]{{_r=1}} {parent}[10,10]{{{above}}} / {child}[200,10]{{{below}}}")))
    };
    let equal: Vec<_> = keys.iter().map(|(_, key)| format!("{key}=7")).collect();
    assert_eq!(link(equal.clone()), "0 0 0", "{parent} to {child}");
    for (index, (_, key)) in keys.iter().enumerate() {
        for other in [format!("{key}=8"), "unrelated=7".into()] {
            let mut stats = equal.clone();
            stats[index] = other;
            assert_eq!(link(stats), "0 0 -", "{parent} to {child} without {key}");
        }
    }
}

#[test]
fn runs_and_functional_ops_link_to_the_executor() {
    let ops = "CallOp ParallelForOp ForeverOp NumericalGradientOp-EvalRight NumericalGradientOp-EvalLeft \
        SymbolicGradientOp RemoteCallOp IfOp CaseOp WhileOp-EvalCond WhileOp-StartBody ForOp PartitionedCallOp";
    for child in ["EP", "ExecutorDoneCallback"] {
        assert_rule("FunctionRun", child, &[("id", "id")]);
        assert_rule("SessionRun", child, &[("id", "id")]);
        for op in ops.split(' ') {
            assert_rule(op, child, &[("function_step_id", "id")]);
        }
    }
}

#[test]
fn iterators_executables_and_tpu_requests_link() {
    for child in ["IteratorGetNextOp::DoCompute", "IteratorGetNextAsOptionalOp::DoCompute", "TpuExecuteOp"] {
        assert_rule("EP", child, &[("id", "id"), ("iter_num", "iter_num")]);
    }
    assert_rule("LocalExecutable::ExecuteOnLocalDevices", "LocalExecutable::Execute", &[("run_id", "run_id")]);
    assert_rule("KernelLaunch", "KernelExecute", &[("correlation_id", "correlation_id")]);
    let requests = "RunProgramRequest HostCallbackRequest TransferH2DRequest TransferPreprocessedH2DRequest \
        TransferD2HRequest OnDeviceSendRequest OnDeviceRecvRequest OnDeviceSendRecvLocalRequest \
        OnDeviceSendRequestMulti OnDeviceRecvRequestMulti CustomWait PjrtAsyncWait";
    for request in requests.split(' ') {
        assert_rule("EnqueueRequestLocked", request, &["request_id", "queue_addr"].map(|key| (key, key)));
    }
    assert_rule(
        "DoEnqueueProgram",
        "CompleteCallbacks",
        &["device_ordinal", "queue_id", "run_id"].map(|key| (key, key)),
    );
}

#[test]
fn a_launch_may_be_named_like_an_op_and_be_in_a_subprocess() {
    let text = "#'/host:CPU [7]' step[0,100]{_r=1} a:MatMul[10,10]{correlation_id=1} #/device:GPU:0 k[200,10]{correlation_id=1}";
    assert_eq!(groups(&grouped(text)), "0 0 0");
}

#[test]
fn a_kernel_takes_the_launch_of_its_own_process() {
    let profile = grouped(
        "#/host:CPU{process_id=1} step[0,100]{_r=1} launch[10,10]{correlation_id=1}
         #'/host:CPU [2]'{process_id=2} step[5,100]{_r=1} launch[20,10]{correlation_id=1}
         #/device:GPU:0{process_id=1} k[200,10]{correlation_id=1}",
    );
    assert_eq!(groups(&profile), "0 0 1 1 0");
}

#[test]
fn a_reused_id_goes_to_the_latest_parent_before_the_child() {
    for (parent, child) in [("id=5", "id=5"), ("P(1,5)", "C(1,5)")] {
        let text = format!(
            "FunctionRun[10,10]{{{parent}}} FunctionRun[100,10]{{{parent}}} / EP[5,1]{{{child}}} EP[50,10]{{{child}}} EP[150,10]{{{child}}}"
        );
        assert_eq!(groups(&grouped(&text)), "0 1 0 0 1");
    }
}

#[test]
fn many_producers_and_consumers_of_one_key_still_link() {
    let steps: String = (0..70).map(|n| format!("step[{},5]{{_r=1,P(1,1)}} ", n * 10)).collect();
    let jobs: String = (0..70).map(|n| format!("job[{},1]{{C(1,1)}} ", n * 10 + 7)).collect();
    let each: Vec<_> = (0..70).map(|n| n.to_string()).collect();
    assert_eq!(groups(&grouped(&format!("{steps} / {jobs}"))), [each.join(" "), each.join(" ")].join(" "));
}

#[test]
fn rules_compare_text_as_text_and_numbers_however_stored() {
    let text = "run[0,10]{_r=1,key=a} run[20,10]{_r=1,key=7} / node[40,1]{key=a} node[50,1]{key=b} node[60,1]{key='7'} node[70,1]{key=0}";
    assert_eq!(groups(&with_rule(text, Rule::new("run", "node", ["key"]))), "0 1 0 - 1 -");
    let by_step_name = "run[0,10]{_r=1,step_name=a} run[20,10]{_r=1,step_name=b} / node[40,1]{step_name=b}";
    assert_eq!(groups(&with_rule(by_step_name, Rule::new("run", "node", ["step_name"]))), "0 1 1");
    assert_eq!(
        names(&grouped("step[0,10]{_r='1',step_num='4'} step[20,10]{_r=1,graph_type=3,step_num=5}")),
        ["step 4", "3 5"]
    );
}

#[test]
fn both_sides_of_a_rule_inherit_arguments() {
    let text = "step[0,100]{_r=1,step_id=3} run[10,10] / batch[200,100]{step_id=3} inner[210,50] node[220,10]";
    assert_eq!(groups(&with_rule(text, Rule::new("run", "node", ["step_id"]))), "0 0 - - 0");
}

#[test]
fn a_stolen_job_belongs_to_its_submitter_or_to_none() {
    let text = "a[0,100]{_r=1,step_id=1}
        StartRegion[20,0]{C(15,1)} node[21,5] StopRegion[30,0] StartRegion[40,0]{C(15,2)} node[41,5] StopRegion[50,0] own[60,5]
        / b[5,100]{_r=1,step_id=2} Record[10,0]{P(15,1)}";
    assert_eq!(groups(&grouped(text)), "0 1 1 1 - - - 0 1 1");
    assert_eq!(groups(&with_rule(text, Rule::new("a", "node", ["step_id"]))), "0 1 1 1 - - - 0 1 1");
}

#[test]
fn a_link_beats_nesting() {
    let profile = grouped("a[0,100]{_r=1} work[20,10]{C(1,1)} inner[22,2] / b[5,100]{_r=1,P(1,1)}");
    assert_eq!((groups(&profile), parents(&profile)), ("0 1 1 1".into(), vec!["-", "b", "work", "-"]));
    assert_eq!(relatives(&profile), [(vec![], vec![1]), (vec![0], vec![])]);
}

#[test]
fn a_users_link_is_kept_where_a_rule_would_apply() {
    let text =
        "a[0,10]{_r=1,P(1,1)} b[20,50]{_r=1} EP[30,10]{id=1,iter_num=1} / TpuExecuteOp[80,5]{id=1,iter_num=1,C(1,1)}";
    assert_eq!(groups(&grouped(text)), "0 1 1 0");
}

#[test]
fn partly_overlapping_events_both_keep_their_children() {
    let profile = grouped("outer[0,500] a[0,100] x[50,100] in_a[60,10] in_x[120,10] deep[122,2] after[200,10]");
    assert_eq!(parents(&profile), ["-", "outer", "outer", "a", "x", "in_x", "outer"]);
}

#[test]
fn an_instant_at_an_end_is_inside_unless_another_event_starts_there() {
    assert_eq!(parents(&grouped("a[0,10] b[10,10] shared[10,0] last[20,0]")), ["-", "-", "b", "b"]);
}

#[test]
fn only_the_first_root_kind_that_occurs_is_used() {
    let kinds = ["step[0,10]{_r=1}", "FunctionRun[20,10]", "SessionRun[40,10]", "EP[60,10]{id=1,iter_num=1}"];
    for (first, expected) in ["0 - - -", "0 - -", "0 -", "0"].into_iter().enumerate() {
        assert_eq!(groups(&grouped(&kinds[first..].join(" "))), expected);
    }
    assert_eq!(
        groups(&with_roots(&kinds.join(" "), ["absent".into(), Root::LoopIterations, Root::Explicit])),
        "- - - 0"
    );
    assert_eq!(groups(&with_roots(&kinds.join(" "), [])), "- - - -");
}

#[test]
fn a_nested_root_is_a_step_only_at_a_higher_level() {
    for (outer, inner, expected) in [(1, 1, "0 0 0"), (2, 1, "0 0 0"), (1, 2, "1 0 0"), (0, 0, "0 0 0")] {
        let text = format!("outer[0,100]{{_r={outer}}} inner[10,50]{{_r={inner}}} work[20,5]");
        assert_eq!(groups(&grouped(&text)), expected, "{text}");
    }
    assert_eq!(groups(&grouped("BatchingSessionRun[0,100] ProcessBatch[10,50]")), "1 0");
    assert_eq!(groups(&grouped("a[0,100]{_r=1} a[10,10]{_r=1} b[200,10]{_r=1}")), "0 0 1");
}

#[test]
fn roots_in_a_cycle_or_linked_to_themselves_are_steps() {
    assert_eq!(groups(&grouped("a[0,10]{_r=1,P(1,1),C(1,2)} / b[5,10]{_r=1,P(1,2),C(1,1)}")), "0 0");
    assert_eq!(groups(&grouped("a[0,10]{_r=1,P(1,1),C(1,1)} b[20,10]{_r=1,C(1,2)} c[22,2]{P(1,2)}")), "0 1 1");
}

#[test]
fn input_pipeline_functions_are_no_steps_and_hide_none() {
    let text = "InstantiatedCapturedFunction::Run[0,100]{id=9} FunctionRun[10,80]{id=9,_r=1} step[20,10]{_r=1}";
    assert_eq!(groups(&grouped(text)), "- - 0");
    assert_eq!(groups(&grouped("InstantiatedCapturedFunction::RunAsync[0,5]{id=9} EP[10,5]{id=9,iter_num=1}")), "- -");
}

#[test]
fn a_loop_keeps_iteration_0_and_lasts_as_long_as_its_events() {
    let profile = grouped(
        "EP[0,10]{id=1,iter_num=0} EP[20,10]{id=1,iter_num=1} EP[90,5]{id=2,iter_num=0} / EP[25,40]{id=1,iter_num=1}",
    );
    assert_eq!(groups(&profile), "0 1 - 1");
    assert!(profile.steps().map(|step| step.duration()).eq([10, 45].map(Duration::from_nanos)));
    assert_eq!(outcome(&reloaded(&profile)), outcome(&profile));
}

#[test]
fn iterations_of_two_calls_with_one_id_stay_apart() {
    let text =
        "FunctionRun[0,50]{id=1} FunctionRun[100,50]{id=1} / EP[10,5]{id=1,iter_num=1} EP[110,5]{id=1,iter_num=1}";
    assert_eq!(groups(&with_roots(text, [Root::LoopIterations])), "- - 0 1");
}

#[test]
fn a_loop_neither_overrides_roots_nor_turns_grouping_off() {
    let text = "step[0,100]{_r=1} WhileOp-StartBody[5,2] EP[10,5]{id=1,iter_num=1} EP[20,5]{id=1,iter_num=2}";
    assert_eq!(groups(&grouped(text)), "0 0 0 0");
    assert_eq!(groups(&with_roots(text, [Root::LoopIterations, Root::Explicit])), "- - 0 1");
}

#[test]
fn an_async_executors_call_takes_the_ops_after_it_on_its_thread() {
    let text = "EagerKernelExecute[0,5]
        EagerKernelExecute[10,20] FunctionRun[12,10]{id=1} EagerKernelExecute[40,10]
        EagerKernelExecute[60,20] KernelAndDeviceFunc::Run[61,15] FunctionRun[62,10]{id=2}
        / EagerKernelExecute[45,5] / EP[15,5]{id=1}";
    let profile = with_roots(text, [Root::AsyncExecutor]);
    assert_eq!(groups(&profile), "- 0 0 0 1 1 1 - 0");
    assert!(profile.steps().map(|step| step.duration()).eq([40, 20].map(Duration::from_nanos)));
    assert_eq!(outcome(&reloaded(&profile)), outcome(&profile));
}

#[test]
fn names_take_a_prefix_and_the_nearest_number() {
    let profile = grouped(
        "plain[0,5]{_r=1} both[10,5]{_r=1,step_num=1,iter_num=2} SessionRun[20,5]{_r=1}
         epoch[30,50]{graph_type=eval,iter_num=9} inherits[31,5]{_r=1} own[40,5]{_r=1,step_num=4}",
    );
    assert_eq!(names(&profile), ["plain 0", "both 2", "2", "eval 9", "eval 4"]);
    for profile in [&profile, &reloaded(&profile)] {
        assert!(profile.steps().map(|step| step.number()).eq([None, Some(2), None, Some(9), Some(4)]));
    }
}

#[test]
fn a_steps_kind_and_number_survive_saving_whatever_its_name_looks_like() {
    let profile = grouped(
        "'layer 2'[0,5]{_r=1} request[10,5]{_r=1,step_num='order 66'} SessionRun[20,5]{_r=1,step_num=abc}
         train[30,5]{_r=1,step_num=18446744073709551615}",
    );
    assert_eq!(names(&profile), ["layer 2 0", "request order 66", "abc", "train 18446744073709551615"]);
    for profile in [&profile, &reloaded(&profile)] {
        let ids = Vec::from_iter(profile.steps().map(|step| (step.kind(), step.number())));
        assert_eq!(ids, [("layer 2", None), ("request", None), ("", None), ("train", Some(-1))]);
    }
}

#[test]
fn old_eager_marks_are_kept_and_new_ones_made_again() {
    assert_eq!(eager_marks(&grouped("a:Add[0,5]{is_eager=1}"), "a:Add"), [1]);
    assert_eq!(eager_marks(&grouped("EagerExecute[0,9]{is_func=1} a:Add[1,5]{is_eager=1}"), "a:Add"), [0]);
    let nested = "EagerExecute[0,50]{is_func=1} EagerExecute[5,20]{is_func=0} a:Add[6,5] a:Add[30,5]";
    assert_eq!(eager_marks(&grouped(nested), "a:Add"), [1, 0]);
}

#[test]
fn custom_rules_survive_saving_and_loading() {
    let text = "run[0,10]{_r=1,step_id=1} run[20,10]{_r=1,step_id=2}
        / node[40,10]{step_id=2} part[41,2]{step_id=2} other[60,5]{step_id=1} node[70,5]{step_id=3}";
    let mut renamed = Rule::new("run", "other", []);
    renamed.keys.push(("_r".into(), "step_id".into()));
    for (rule, expected, expected_parents) in [
        (Rule::new("run", "node", ["step_id"]), "0 1 1 1 - -", ["-", "-", "run", "node", "-", "-"]),
        (Rule::new("run", Events::Any, ["step_id"]), "0 1 1 1 0 -", ["-", "-", "run", "node", "run", "-"]),
        (Rule::new(Events::Any, "other", ["step_id"]), "0 1 - - 0 -", ["-", "-", "-", "node", "run", "-"]),
        (renamed, "0 1 - - 1 -", ["-", "-", "-", "node", "run", "-"]),
    ] {
        let profile = with_rule(text, rule);
        assert_eq!((groups(&profile), parents(&profile)), (expected.into(), expected_parents.into()));
        let directory = tempfile::tempdir().unwrap();
        profile.save(directory.path().join("run.xplane.pb")).unwrap();
        let mut loaded = Profile::load(directory.path().join("run.xplane.pb")).unwrap();
        assert_eq!(outcome(loaded.group()), outcome(&profile));
        assert_eq!(outcome(loaded.regroup(&Grouping::default())), outcome(&grouped(text)));
    }
}

#[test]
fn stored_groups_are_kept_until_regrouping_is_asked_for() {
    let mut profile = ungrouped("a[0,10]{_r=1,group_id=7,step_name=seven} b[20,10]{group_id=3}");
    assert_eq!((groups(profile.group()), names(&profile)), ("7 3".into(), vec!["3", "seven"]));
    assert_eq!((groups(profile.regroup(&Grouping::default())), names(&profile)), ("0 -".into(), vec!["a 0"]));
}

#[test]
fn a_trace_with_unknown_planes_is_grouped_like_any_other() {
    assert_eq!(groups(&grouped("#mine step[0,10]{_r=1} work[1,2]")), "0 0");
}

#[test]
fn a_files_own_arrows_are_kept() {
    let profile = grouped("a[0,10]{_r=1,P(1,1),flow=6} / b[20,5]{C(1,1),flow=5}");
    assert!(profile.events().map(|event| event.arg("flow").unwrap().as_i64()).eq([Some(6), Some(5)]));
}

#[test]
fn derived_gpu_lines_follow_their_kernels() {
    const FIRST_DERIVED_LINE: i64 = 0xdead_beef;
    let mut space = xspace(
        "step[0,50]{_r=1,step_num=8} launch[10,5]{correlation_id=1}
         #/device:GPU:0 k[100,10]{correlation_id=1} / 5[100,10]{group_id=5,step_name=old} 6[200,10]{group_id=6}",
    );
    let line = &mut space.planes[1].lines[1];
    line.id = FIRST_DERIVED_LINE;
    line.name = "Steps".into();
    let mut profile = Profile::from_xspace(&space).unwrap();
    assert_eq!(groups(profile.regroup(&Grouping::default())), "0 0 0 0 -");
    assert_eq!(profile.events().nth(3).unwrap().arg("step_name").unwrap().as_str(), Some("step 8"));
}

#[test]
fn tpu_steps_and_ops_follow_their_modules() {
    let mut space = xspace(
        "step[0,10]{_r=1} DoEnqueueProgram[1,2]{P(12,1)} step[20,10]{_r=1} DoEnqueueProgram[21,2]{P(12,2)}
         #/device:TPU:0 module[105,95]{C(12,1)} module[200,50]{C(12,2)}
         / op[110,90] op[200,10] op[250,10] / 0[100,100]",
    );
    space.planes[1].lines[0].name = "XLA Modules".into();
    assert_eq!(groups(Profile::from_xspace(&space).unwrap().group()), "0 0 1 1 0 1 0 1 - 0");
}
