//! Op statistics of recorded traces, against what XProf makes of them.

use std::path::Path;

use serde_json::{Value, json};
use traceme::Profile;
use traceme::stats::Hosts;
use traceme::stats::op_stats::{OpMetrics, OpMetricsDb, OpStats, PerCoreStepInfo};

use crate::literal::recorded;
use crate::public_traces::public_trace;

/// Our statistics and XProf's.
fn both(trace: &Path) -> (OpStats, Value) {
    let expected = std::fs::read(trace.with_extension("").with_extension("expected.json")).unwrap();
    (OpStats::of(Profile::load(trace).unwrap().group()), serde_json::from_slice(&expected).unwrap())
}

fn as_json(db: Option<OpMetricsDb>) -> Value {
    let mut db = db.unwrap();
    db.metrics_db.sort_by(|a, b| a.name.cmp(&b.name));
    let row = |op: &OpMetrics| {
        json!({"name": op.name, "type": op.category, "occurrences": op.occurrences, "time_ps": op.time_ps,
            "self_time_ps": op.self_time_ps, "eager": op.is_eager})
    };
    let ops = Vec::from_iter(db.metrics_db.iter().map(row));
    json!({"total_time_ps": db.total_time_ps, "total_op_time_ps": db.total_op_time_ps, "ops": ops})
}

#[test]
fn host_ops_agree_to_the_picosecond() {
    let files = std::fs::read_dir(recorded("any").parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let traces = Vec::from_iter(files.filter(|file| file.extension().is_some_and(|ending| ending == "pb")));
    assert!(traces.len() >= 8);
    for trace in traces {
        let (ours, expected) = both(&trace);
        assert_eq!(as_json(ours.host_op_metrics_db), expected["host_ops"], "{trace:?}");
    }
}

#[test]
fn steps_agree_to_the_picosecond() {
    let as_json = |step: &PerCoreStepInfo| {
        let core = &step.step_info_per_core[&1];
        json!({"step": step.step_num, "core": 1, "name": core.step_name, "begin_ps": core.begin_ps,
            "duration_ps": core.duration_ps, "event_type_ps": core.breakdown().unwrap().type_ps})
    };
    for name in ["jax_steps", "tf_host_a", "tf_host_b"] {
        let (ours, expected) = both(&recorded(name));
        assert_eq!(Value::from_iter(ours.steps().iter().map(as_json)), expected["steps"], "{name}");
    }
}

#[test]
fn two_tensorflow_hosts_share_steps_2_to_5() {
    let hosts = Hosts::find(["tf_host_a", "tf_host_b"].map(recorded)).unwrap();
    let all = OpStats::of_hosts(&hosts, || {}).unwrap();
    assert_eq!(all.steps().len(), 4);
    for (step, number) in all.steps().iter().zip(2..) {
        assert_eq!(step.step_num, number);
        assert_eq!([1, 1001].map(|core| &step.step_info_per_core[&core].step_name), [&format!("train {number}"); 2]);
    }
    assert!(all.unshared_steps().eq(["train 0", "train 1", "train 6", "train 7"]));
}

#[test]
#[ignore = "needs the public traces"]
fn gpu_ops_of_public_traces_agree() {
    let trace = public_trace("tracelens_gpu_jax_conv");
    let (ours, expected) = both(&trace);
    assert_eq!(as_json(ours.device_op_metrics_db), expected["device_ops"]);
    assert_eq!(as_json(ours.host_op_metrics_db), expected["host_ops"]);
}

#[test]
#[ignore = "needs the public traces"]
fn tpu_ops_of_public_traces_agree() {
    let trace = public_trace("xprof_tpu_inference");
    let (ours, expected) = both(&trace);
    assert_eq!((ours.steps().len(), Vec::from_iter(ours.core_id_to_details.keys())), (0, vec![&2, &10, &18, &26]));
    let db = ours.device_op_metrics_db.unwrap();
    assert_eq!((db.metrics_db.len(), db.busy_time_ps, db.idle_time_ps), (18, 315_122_705_519_396, 49_077_649_552_010));
    assert_eq!(as_json(Some(db)), expected["device_ops"]);
}
