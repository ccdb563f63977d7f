//! Other people's GPU and TPU traces, from the directory in `TRACEME_PUBLIC_TRACES`. See `tests/traces/README.md`.

use std::collections::HashMap;
use std::path::PathBuf;

use traceme::group::Grouping;
use traceme::{Event, Profile};

use crate::grouping::{names, reloaded};
use crate::reading::assert_round_trips;

const MULTI_WORKER: &str = "xprof_gpu_tf_multi_worker";

fn path(name: &str) -> PathBuf {
    let directory = std::env::var_os("TRACEME_PUBLIC_TRACES").expect("TRACEME_PUBLIC_TRACES should name a directory");
    PathBuf::from(directory).join(format!("{name}.xplane.pb"))
}

fn id(event: Event) -> Option<i64> {
    event.step().map(|step| step.id())
}

#[test]
#[ignore = "needs TRACEME_PUBLIC_TRACES"]
fn all_load_round_trip_and_regroup() {
    for name in [MULTI_WORKER, "xprof_tpu_inference", "tracelens_gpu_jax_conv"] {
        assert_round_trips(&path(name));
        let mut profile = Profile::load(path(name)).unwrap();
        let once = profile.regroup(&Grouping::default()).to_xspace();
        assert!(profile.regroup(&Grouping::default()).to_xspace() == once, "{name}");
    }
}

#[test]
#[ignore = "needs TRACEME_PUBLIC_TRACES"]
fn each_kernel_is_in_the_group_of_its_launch() {
    let stored = Profile::load(path(MULTI_WORKER)).unwrap();
    let mut ours = stored.clone();
    ours.regroup(&Grouping::default());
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
    // Calls 0 and 3 have one id, so TensorFlow gave the work of both to the first. GPU 6 ran after call 3 began.
    let expected = [(("/device:GPU:4", Some(0), Some(0)), 671), (("/device:GPU:6", Some(0), Some(3)), 671)];
    assert_eq!(kernels, expected.into());
}

#[test]
#[ignore = "needs TRACEME_PUBLIC_TRACES"]
fn steps_start_at_their_call_and_span_their_events() {
    let stored = Profile::load(path(MULTI_WORKER)).unwrap();
    let mut ours = stored.clone();
    ours.regroup(&Grouping::default());
    for profile in [&stored, &ours, &reloaded(&ours)] {
        println!("{:?}", profile.steps().collect::<Vec<_>>());
        assert_eq!(names(profile), ["0", "1", "2", "3", "4", "5", "6"]);
        for (step, before) in profile.steps().zip(stored.steps()) {
            let (root, end) = (step.root(), step.events().map(Event::end_ps).max().unwrap());
            assert_eq!((root.name(), root.start_ps()), ("FunctionRun", before.root().start_ps()));
            assert_eq!(step.duration().as_nanos() as i64, (end - root.start_ps() + 500) / 1000);
        }
    }
    assert!(ours.steps().all(|step| step.duration().as_millis() < 50));
}
