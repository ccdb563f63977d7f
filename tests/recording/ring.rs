//! The flight recorder and snapshots.

use std::sync::mpsc;
use std::thread;

use traceme::{HostTracer, Options, Profile, trace_guard, trace_instant, trace_me, trace_step};

use crate::child::alone;
use crate::support::*;

/// Of the scopes that `spin` records, this many fill a chunk.
const PER_CHUNK: i64 = CHUNK as i64 / 32;

fn ring(chunks: usize) -> HostTracer {
    HostTracer::start(Options::default().keep_latest(true).memory_limit(chunks * CHUNK)).unwrap()
}

fn spin(chunks: i64) {
    for i in 0..chunks * PER_CHUNK {
        trace_guard!("spin", i).end();
    }
}

fn accounted(profile: &Profile) -> i64 {
    profile.events().len() as i64 + (profile.dropped() + profile.overwritten()) as i64
}

#[test]
fn a_snapshot_takes_nothing_away() {
    on_thread("test", || {
        let tracer = HostTracer::start(Options::default().isolated(true)).unwrap();
        let open = trace_guard!("open");
        assert_eq!(tree(&tracer.snapshot()), "test:\n  open (unfinished)\n");
        trace_instant!("later");
        open.end();
        assert_eq!(tree(&tracer.stop()), "test:\n  open\n    later\n");
    });
}

#[test]
fn every_snapshot_of_a_wrapped_ring_loads_alone_with_names_and_open_scopes() {
    alone(|| {
        let tracer = ring(8);
        trace_me!(String::from("serve"), port = %80);
        for _ in 0..10 {
            spin(80);
            let profile = Profile::from_xspace(&tracer.snapshot().to_xspace()).unwrap();
            assert!(tree(&profile).starts_with("test:\n  serve port=80 (unfinished)\n    spin i="));
            let kept: Vec<_> = named(&profile, "spin").map(|event| number(event, "i")).collect();
            let kept_count = kept.len() as i64;
            assert!(kept_count > 4 * PER_CHUNK);
            assert!(profile.overwritten() > 0);
            assert_eq!(profile.dropped(), 0);
            let emitted = 80 * PER_CHUNK;
            assert!(kept.into_iter().eq(emitted - kept_count..emitted));
        }
    });
}

#[test]
fn snapshots_beside_busy_threads_have_no_holes() {
    alone(|| {
        let tracer = ring(16);
        let workers = [thread::spawn(|| spin(400)), thread::spawn(|| spin(400))];
        while !workers.iter().all(|worker| worker.is_finished()) {
            let profile = tracer.snapshot();
            for (event, next) in profile.events().zip(profile.events().skip(1)) {
                if event.thread_id() == next.thread_id() {
                    assert_eq!(number(event, "i") + 1, number(next, "i"), "{event:?}, {next:?}");
                }
            }
        }
        assert_eq!(accounted(&tracer.stop()), 800 * PER_CHUNK);
    });
}

#[test]
fn a_busy_thread_starves_neither_a_quiet_one_nor_a_new_one() {
    alone(|| {
        let tracer = ring(16);
        let (ask, asked) = mpsc::channel();
        let (done, is_done) = mpsc::channel();
        thread::spawn(move || {
            for i in asked {
                trace_instant!("quiet", i);
                done.send(()).unwrap();
            }
        });
        for i in 0..5_i64 {
            ask.send(i).unwrap();
            is_done.recv().unwrap();
            spin(40);
        }
        on_thread("new", || trace_instant!("new"));
        spin(40);
        let profile = tracer.stop();
        assert!(named(&profile, "quiet").map(|event| number(event, "i")).eq(0..5));
        assert_eq!(only(&profile, "new").thread(), "new");
        assert_eq!(profile.dropped(), 0);
    });
}

#[test]
fn a_step_is_partial_if_and_only_if_it_lost_events() {
    alone(|| {
        let tracer = ring(8);
        for (step, chunks) in [(0, 1), (1, 50), (2, 1), (3, 1)] {
            trace_step!("train", step);
            spin(chunks);
        }
        let profile = tracer.stop();
        let steps: Vec<_> = profile.steps().map(|step| (step.name(), step.is_partial())).collect();
        assert_eq!(steps, [("train 1", true), ("train 2", false), ("train 3", false)]);
        assert!(named(&profile, "spin").all(|event| event.step().is_some()));
        assert_eq!(accounted(&profile), 4 + 53 * PER_CHUNK);
    });
}

#[test]
fn a_long_step_keeps_its_formatted_name_and_late_arguments_when_its_chunk_is_reused() {
    alone(|| {
        let tracer = ring(8);
        trace_instant!("before");
        let mut step = trace_guard!(step: 1, format_args!("request {}", 'a'), user = %"ann");
        spin(30);
        step.arg("rows", 2);
        step.end();
        // The hand comes round to the step's chunk meanwhile.
        for _ in 0..7 {
            let tree = tree(&tracer.snapshot());
            assert_eq!(tree.lines().nth(1), Some("  request a step_num=1 user=ann rows=2"));
            spin(1);
        }
    });
}

#[test]
fn kept_dropped_and_overwritten_add_up_however_small_the_ring() {
    alone(|| {
        for chunks in [1, 2, 3, 8, 40] {
            let tracer = ring(chunks);
            let work = || {
                for _ in 0..4 {
                    trace_step!("step");
                    spin(3);
                }
            };
            on_threads(6, work);
            let profile = tracer.stop();
            assert_eq!(accounted(&profile), 24 * (1 + 3 * PER_CHUNK), "{chunks} chunks");
            for step in profile.steps().filter(|step| !step.is_partial()) {
                assert_eq!(step.events().len() as i64, 1 + 3 * PER_CHUNK, "{step:?} of {profile:?}, {chunks} chunks");
            }
        }
    });
}

#[test]
fn memory_stays_level_and_open_scopes_survive_a_thousand_wraps() {
    alone(|| {
        let tracer = ring(4);
        // With its padding, an event takes 512 bytes.
        let padding = [0_u8; 480];
        let events_per_wrap = 4 * CHUNK as i64 / 512;
        let wrap = |times: i64| {
            for _ in 0..times * events_per_wrap {
                trace_instant!("e", padding);
            }
        };
        trace_me!("outer");
        wrap(10);
        trace_me!("inner");
        assert_grows_less_than(4 << 20, || wrap(1000));
        let profile = tracer.stop();
        assert_eq!(only(&profile, "inner").parent(), Some(only(&profile, "outer")));
        assert_eq!(accounted(&profile), 2 + 1010 * events_per_wrap);
        assert_eq!(profile.dropped(), 0);
    });
}
