//! The scenarios of TensorFlow's grouping tests: those of 2020 by letter, and today's by number.

use traceme::Value;

use crate::grouping::{eager_marks, groups, names, relatives};
use crate::literal::grouped;

/// A launch on the current line, and its kernel.
const K: &str = "matmul[30,70]{correlation_id=100} #/device:GPU:0 matmul[200,300]{correlation_id=100}";

#[test]
fn a_trace_context_reaches_the_kernel_by_rules() {
    let profile =
        grouped(&format!("TraceContext[0,100]{{step_num=123}} FunctionRun[10,90]{{id=0}} / EP[20,80]{{id=0}} {K}"));
    assert_eq!((groups(&profile), names(&profile)), ("0 0 0 0 0".into(), vec!["123"]));
}

#[test]
fn b_host_training_loop() {
    let profile = grouped(&format!("EP[20,80]{{id=0,iter_num=10}} {K}"));
    assert_eq!((groups(&profile), names(&profile)), ("0 0 0".into(), vec!["10"]));
}

#[test]
fn c_functional_op() {
    let profile = grouped(
        "TraceContext[0,200] FunctionRun[10,190]{id=0}
         / EP[20,80]{id=0} RemoteCallOp[30,70]{function_step_id=1} EP[100,150]{id=1}",
    );
    assert_eq!(groups(&profile), "0 0 0 0 0");
}

#[test]
fn gpu_step_under_either_root() {
    for root in ["TraceContext[0,100]{graph_type=train,step_num=123}", "train[0,100]{step_num=123,_r=1}"] {
        let profile = grouped(&format!("{root} FunctionRun[10,90]{{id=0,P(2,0)}} / EP[20,80]{{id=0,C(2,0)}} {K}"));
        assert_eq!((groups(&profile), names(&profile)), ("0 0 0 0 0".into(), vec!["train 123"]));
        let device = &profile.to_xspace().planes[1];
        let keys = device.lines[0].events[0].stats.iter().map(|stat| &device.stat_metadata[&stat.metadata_id].name);
        // The arrow is ours to write, as XProf adds none to a grouped file.
        assert_eq!(keys.collect::<Vec<_>>(), ["correlation_id", "group_id", "is_eager", "flow"]);
    }
}

#[test]
fn loop_iteration_leaves_an_unlinked_device_event_alone() {
    let profile = grouped(&format!("EP[5,10]{{id=0,iter_num=10}} EP[20,80]{{id=0,iter_num=10}} {K} sync[600,10]"));
    assert_eq!((groups(&profile), names(&profile)), ("0 0 0 0 -".into(), vec!["10"]));
    assert_eq!(profile.to_xspace().planes[1].lines[0].events[1].stats, []);
}

#[test]
fn two_loops_take_ids_by_time() {
    let profile = grouped(
        "EP[220,80]{id=1,iter_num=0} EP[320,80]{id=1,iter_num=1} / EP[20,80]{id=0,iter_num=10} EP[120,80]{id=0,iter_num=11}",
    );
    assert_eq!((groups(&profile), names(&profile)), ("2 3 0 1".into(), vec!["10", "11", "0", "1"]));
}

#[test]
fn ops_outside_functions_are_marked_eager() {
    let profile = grouped(
        "launch[0,10]{correlation_id=1}
         EagerExecute[100,50] launch[110,10]{correlation_id=2}
         EagerExecute[200,50]{is_func=0} launch[210,10]{correlation_id=3}
         EagerExecute[300,50]{is_func=1} launch[310,10]{correlation_id=4}
         EagerExecute[400,50]{is_func=0} x:Matmul[410,10]
         EagerExecute[500,50]{is_func=1} x:Matmul[510,10]
         #/device:GPU:0 k[20,5]{correlation_id=1} k[120,5]{correlation_id=2}
         k[220,5]{correlation_id=3} k[320,5]{correlation_id=4}",
    );
    assert_eq!(eager_marks(&profile, "k"), [0, 0, 1, 0]);
    assert_eq!(eager_marks(&profile, "x:Matmul"), [1, 0]);
}

#[test]
fn function_ops_are_not_eager() {
    let profile = grouped(
        "TraceContext[0,100]{step_num=123} EagerExecute[10,90] FunctionRun[10,90]{id=0,P(2,0)}
         / EP[20,80]{id=0,C(2,0)} launch[30,30]{correlation_id=100} add:Add[70,20]
         #/device:GPU:0 matmul[200,300]{correlation_id=100}",
    );
    assert_eq!(groups(&profile), "0 0 0 0 0 0 0");
    assert_eq!([eager_marks(&profile, "add:Add"), eager_marks(&profile, "matmul")], [[0], [0]]);
}

#[test]
fn producer_and_consumer_need_equal_ids() {
    for (producer, consumer, expected) in
        [(456, 456, "0 0 0"), (456, 789, "0 0 -"), (u64::MAX, u64::MAX, "0 0 0"), (u64::MAX, u64::MAX - 1, "0 0 -")]
    {
        let text = format!(
            "TraceContext[0,100]{{_r=1}} FunctionRun[10,90]{{P(123,{producer})}} / EP[20,80]{{C(123,{consumer})}}"
        );
        assert_eq!(groups(&grouped(&text)), expected, "{text}");
    }
}

#[test]
fn an_async_event_takes_no_part_in_nesting() {
    assert_eq!(groups(&grouped("parent[0,100]{_r=1} async[10,200]{_a=1} child[20,80]")), "0 - 0");
}

#[test]
fn a_batch_works_for_its_requests() {
    let profile = grouped(
        "BatchingSessionRun[0,100]{_r=1} Schedule[0,100]{P(4,123)} BatchingSessionRun[200,100]{_r=1} Schedule[200,100]{P(4,123)}
         / ProcessBatch[200,100]{_r=2,C(4,123)}",
    );
    assert_eq!(groups(&profile), "1 1 2 2 0");
    assert_eq!(relatives(&profile), [(vec![1, 2], vec![]), (vec![], vec![0]), (vec![], vec![0])]);
}

#[test]
fn a_link_crosses_processes_only_if_it_says_so() {
    for (pid, expected) in [(",_pid=1000", "0 1 1 1"), ("", "0 1 1 -")] {
        let profile = grouped(&format!(
            "#/host:CPU{{process_id=1000}} root1[0,10]{{_r=1}} root2[10,100]{{_r=1}} producer[10,90]{{P(123,456)}}
             #'/host:CPU [2000]'{{process_id=2000}} consumer[20,80]{{C(123,456){pid}}}"
        ));
        assert_eq!(groups(&profile), expected);
    }
}

#[test]
fn a_lone_iteration_is_a_step_with_a_name() {
    let profile = grouped("EP[20,50]{id=123,iter_num=456}");
    assert_eq!(groups(&profile), "0");
    assert_eq!(profile.events().next().unwrap().arg("step_name"), Some(Value::Str("456")));
}

#[test]
fn tpu_enqueues_join_their_session_run() {
    for enqueue in [
        "EnqueueRequestLocked[20,50]{request_id=1,queue_addr=2}",
        "DoEnqueueProgram[20,50]{device_ordinal=0,queue_id=1,run_id=2}",
    ] {
        assert_eq!(groups(&grouped(&format!("SessionRun[0,100]{{_r=1}} {enqueue}"))), "0 0");
    }
}
