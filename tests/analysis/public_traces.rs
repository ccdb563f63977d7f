//! Other people's GPU and TPU traces. For where they must be, see `tests/traces/README.md`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use traceme::group::Grouping;
use traceme::stats::{OpQuery, OpTable};
use traceme::{Event, Profile};

use crate::grouping::{names, reloaded};
use crate::reading::assert_round_trips;

const MULTI_WORKER: &str = "xprof_gpu_tf_multi_worker";
const SCOPES_BETWEEN_OPS: [&str; 2] = ["barrier-cores", "dependency-wait"];

pub fn public_trace(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../shared/traces/public/{name}.xplane.pb"))
}

/// The trace with TensorFlow's groups, and with ours.
fn stored_and_regrouped() -> (Profile, Profile) {
    let stored = Profile::load(public_trace(MULTI_WORKER)).unwrap();
    let mut ours = stored.clone();
    ours.regroup(&Grouping::default());
    (stored, ours)
}

fn id(event: Event) -> Option<i64> {
    event.step().map(|step| step.id())
}

#[test]
#[ignore = "needs the public traces"]
fn all_load_round_trip_and_regroup() {
    for name in [MULTI_WORKER, "xprof_tpu_inference", "tracelens_gpu_jax_conv"] {
        let path = public_trace(name);
        assert_round_trips(&path);
        let mut profile = Profile::load(path).unwrap();
        let once = profile.regroup(&Grouping::default()).to_xspace();
        assert!(profile.regroup(&Grouping::default()).to_xspace() == once, "{name}");
    }
}

#[test]
#[ignore = "needs the public traces"]
fn each_kernel_is_in_the_group_of_its_launch() {
    let (stored, ours) = stored_and_regrouped();
    let correlation = |event: Event| event.arg("correlation_id")?.as_i64();
    let on_host = ours.events().filter(|event| event.plane() == "/host:CPU");
    let launches: HashMap<_, _> = on_host.filter_map(|event| Some((correlation(event)?, event))).collect();
    let mut kernels = HashMap::new();
    for (kernel, before) in ours.events().zip(stored.events()).filter(|(event, _)| event.plane() != "/host:CPU") {
        if let Some(correlation) = correlation(kernel) {
            assert_eq!(kernel.parent(), launches.get(&correlation).copied());
            assert_eq!(id(kernel), kernel.parent().and_then(id));
            *kernels.entry((kernel.plane(), id(before), id(kernel))).or_insert(0) += 1;
        }
    }
    kernels.retain(|(_, before, now), _| before.or(*now).is_some());
    // The three calls have one id, so TensorFlow gave the work of all to the first. GPU 6 ran 650 ms later.
    let (early, late) = ("/device:GPU:4", "/device:GPU:6");
    let expected = [((early, Some(0), Some(0)), 671), ((late, Some(0), Some(1)), 665), ((late, Some(0), Some(2)), 6)];
    assert_eq!(kernels, expected.into());
}

#[test]
#[ignore = "needs the public traces"]
fn steps_start_at_their_call_and_span_their_events() {
    let (stored, ours) = stored_and_regrouped();
    let starts = |profile: &Profile, thread: &str| -> Vec<_> {
        let roots = profile.steps().map(|step| step.root());
        roots.filter(|root| root.thread().starts_with(thread)).map(Event::start_ps).collect()
    };
    assert_eq!(names(&stored), ["0", "1", "2", "3", "4", "5", "6"]);
    // In 2020, the input pipeline's functions counted as steps too.
    assert_eq!(starts(&stored, "tf_data").len(), 4);
    assert_eq!((names(&ours), starts(&ours, "")), (vec!["0", "1", "2"], starts(&stored, "python")));
    assert!(ours.steps().all(|step| (5..30).contains(&step.duration().as_millis())));
    for profile in [&stored, &ours, &reloaded(&ours)] {
        for step in profile.steps() {
            let (root, end) = (step.root(), step.events().map(Event::end_ps).max().unwrap());
            assert_eq!(root.name(), "FunctionRun");
            assert_eq!(step.duration().as_nanos() as i64, (end - root.start_ps() + 500) / 1000);
        }
    }
}

#[test]
#[ignore = "needs the public traces"]
fn jax_summaries_time_their_modules_and_name_source_lines() {
    for (name, module, runs, category, source) in [
        ("xprof_tpu_inference", "jit_f", 400, "copy-done", "host_offload_stress_test.py"),
        ("tracelens_gpu_jax_conv", "jit_forward_3d_conv", 40, "input fusion", "generate_conv_trace.py:23"),
    ] {
        let path = public_trace(name);
        let summary = Profile::load(path).unwrap().group().summary();
        assert!(summary.to_string().contains("jax.profiler.StepTraceAnnotation"), "{name}");
        let devices = summary.devices.unwrap();
        assert_eq!((&*devices.modules[0].name, devices.modules[0].count), (module, runs));
        assert_eq!(devices.categories[0].name, category);
        assert!(devices.sources[0].name.contains(source), "{:?}", devices.sources);
    }
}

#[test]
#[ignore = "needs the public traces"]
fn the_op_table_has_op_stats_times_for_tpu_ops() {
    let path = public_trace("xprof_tpu_inference");
    let profile = Profile::load(path).unwrap();
    let [ours, xprofs] = [OpTable::of, OpTable::of_framework_ops].map(|table_of| {
        let rows = table_of(&profile, &OpQuery::default()).rows().into_iter().filter(|row| row.on_device);
        let rows = rows.filter(|row| !SCOPES_BETWEEN_OPS.contains(&&*row.name));
        Vec::from_iter(rows.map(|row| (row.name, row.module, row.category, row.count, row.total, row.self_time)))
    });
    assert_eq!((ours.len(), &*ours[0].0), (17, "copy-done.4"));
    assert_eq!(ours, xprofs);
}

#[test]
#[ignore = "needs the public traces"]
fn a_tpus_scopes_have_rows_and_the_profilers_calls_have_no_self_time() {
    let rows = |name| OpTable::of(&Profile::load(public_trace(name)).unwrap(), &OpQuery::default()).rows();
    let on_tpu = rows("xprof_tpu_inference");
    let [barrier, wait] = SCOPES_BETWEEN_OPS.map(|name| on_tpu.iter().find(|row| row.name == name).unwrap());
    assert_eq!((barrier.count, barrier.self_time, wait.count), (12, barrier.total, 414));
    let on_gpu = rows("tracelens_gpu_jax_conv");
    let last = Vec::from_iter(on_gpu.iter().rev().take(2).map(|row| (&*row.name, row.self_time.ns())));
    assert_eq!(last, [("$profiler.py:101 start_trace", 0), ("$profiler.py:213 stop_trace", 0)]);
}
