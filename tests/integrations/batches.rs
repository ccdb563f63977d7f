//! Events that consume several links.

use traceme::stats::CriticalPaths;
use traceme::{HostTracer, Link, Options, Profile};
use traceme::{trace, trace_instant, trace_me, trace_span, trace_step, trace_task, trace_wait, watch};

use crate::polling::finish;
use crate::row;
use crate::support::{isolated, named, on_thread, only, step_name};

fn request(number: usize) -> Link {
    let link = Link::new();
    trace_step!("request", number);
    trace_instant!(produces: link, "send");
    link
}

/// The ids of the links that it consumed, as a file has them.
fn consumed(profile: &Profile, name: &str) -> Vec<u64> {
    let event = named(profile, name).find(|event| event.kind() != traceme::EventKind::Poll).unwrap();
    let lists = ["_c", "_more_c"].into_iter().filter_map(|key| event.arg(key));
    let all = lists.map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    all.split_terminator(',').map(|id| id.parse().unwrap()).collect()
}

#[trace(consumes: links)]
fn function(links: &[Link]) {}

#[trace(consumes: first, consumes: &rest)]
async fn async_function(first: Link, rest: Vec<Link>) -> usize {
    rest.len()
}

#[test]
fn every_macro_takes_any_number_of_links() {
    let mut links = Vec::new();
    let profile = isolated(|| {
        links = (0..3).map(request).collect();
        let [a, b, c] = links[..] else { unreachable!() };
        {
            trace_me!(consumes: a, consumes: b, level: 2, consumes: c, "scope", size = 3);
        }
        {
            trace_wait!(consumes: &links, produces: Link::new(), "wait");
        }
        trace_instant!(consumes: links.iter().copied(), "instant");
        trace_span!(consumes: Some(a), consumes: [b, c], "span").end();
        watch!(consumes: &links[..], category: "Batch", "activity").end();
        finish(trace_task!(consumes: links.clone(), "task").wrap(async {}));
        function(&links);
        assert_eq!(finish(async_function(a, vec![b, c])), 2);
    });
    let ids: Vec<_> = links.iter().map(|link| link.id()).collect();
    for name in ["scope", "wait", "instant", "span", "activity", "task", "function", "async_function"] {
        assert_eq!(consumed(&profile, name), ids, "{name}");
        assert!(named(&profile, name).all(|event| step_name(event) == Some("request 0")), "{name}");
        assert_eq!(row(&profile, name).count, 1, "{name}");
    }
    assert_eq!(only(&profile, "scope").args().count(), 1);
    assert_eq!(profile.warnings().len(), 0);
}

#[test]
fn with_no_links_an_event_stays_where_it_is_nested() {
    let profile = isolated(|| {
        trace_step!("step", 1);
        trace_span!(consumes: Vec::<Link>::new(), "span").end();
        trace_me!(consumes: None::<Link>, "scope");
    });
    assert!(profile.events().all(|event| step_name(event) == Some("step 1")));
    assert_eq!(consumed(&profile, "scope"), [0; 0]);
    assert_eq!(profile.warnings().len(), 0);
}

#[test]
fn a_long_list_is_whole_in_a_persisted_recording_and_any_of_it_leads_into_an_isolated_capture() {
    let directory = tempfile::tempdir().unwrap();
    let tracer = HostTracer::start(Options::default().isolated(true).persist(directory.path())).unwrap();
    let mut links: Vec<_> = (0..5000).map(|_| Link::new()).collect();
    let strangers = links.clone();
    links.push(request(1));
    let ids: Vec<_> = links.iter().map(|link| link.id()).collect();
    on_thread("batcher", move || {
        trace_instant!(consumes: strangers, "another test's");
        trace_me!(consumes: links, "batch");
    });
    let profile = tracer.stop();
    assert_eq!(consumed(&profile, "batch"), ids);
    assert_eq!(step_name(only(&profile, "batch")), Some("request 1"));
    assert_eq!(named(&profile, "another test's").count(), 0);
}

#[test]
fn a_batch_is_on_the_paths_of_threads_that_wait_for_it_also_in_a_saved_file() {
    let profile = isolated(|| {
        let starts = [Link::new(), Link::new()];
        let links = [Link::new(), Link::new()];
        for start in starts {
            trace_instant!(produces: start, "start");
        }
        let barrier = &std::sync::Barrier::new(3);
        std::thread::scope(|scope| {
            for number in 0..2 {
                scope.spawn(move || {
                    trace_step!(consumes: starts[number], "request", number);
                    trace_instant!(produces: links[number], "send");
                    trace_wait!("reply");
                    barrier.wait();
                    barrier.wait();
                });
            }
            barrier.wait();
            {
                trace_me!(consumes: links, "batch");
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            barrier.wait();
        });
    });
    let mut file = tempfile::NamedTempFile::new().unwrap();
    profile.write_to(&mut file).unwrap();
    for profile in [Profile::load(file.path()).unwrap(), profile] {
        let paths = CriticalPaths::of(&profile);
        assert_eq!(paths.steps().len(), 2);
        for path in paths.steps() {
            assert!(
                path.segments().any(|segment| segment.name == "batch" && segment.duration.ns() > 1_900_000),
                "{path}"
            );
        }
    }
}
