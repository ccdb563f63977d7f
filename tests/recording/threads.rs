//! Threads that park, end, overrun the limit, or fork.

use std::collections::HashSet;
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use traceme::{Options, Profile, trace_guard, trace_instant, trace_me, trace_step};

use crate::child::alone;
use crate::support::*;

fn thread_count(profile: &Profile) -> usize {
    let ids: HashSet<_> = profile.events().map(|event| event.thread_id()).collect();
    ids.len()
}

#[test]
fn threads_that_meet_at_a_barrier_share_their_steps_and_have_labels_of_their_own() {
    alone(|| {
        let barrier = Barrier::new(2);
        let work = || {
            for epoch in 0..20 {
                trace_step!("epoch", epoch);
                barrier.wait();
            }
        };
        let profile = capture(|| {
            thread::scope(|scope| {
                for _ in 0..2 {
                    thread::Builder::new().name("peer".into()).spawn_scoped(scope, work).unwrap();
                }
            });
        });
        assert!(profile.steps().map(|step| (step.number(), step.roots().count())).eq((0..20).map(|n| (Some(n), 2))));
        for event in profile.events() {
            assert_eq!((event.thread(), event.thread_label()), ("peer", &*format!("peer [{}]", event.thread_id())));
        }
    });
}

#[test]
fn stop_collects_from_ended_and_parked_threads() {
    alone(|| {
        let work = || {
            for _ in 0..1000 {
                trace_guard!("scope").end();
            }
        };
        let profile = capture(|| {
            for _ in 0..4 {
                on_thread("ends", work);
                let (done, is_done) = mpsc::channel();
                thread::spawn(move || {
                    work();
                    done.send(()).unwrap();
                    loop {
                        thread::park();
                    }
                });
                is_done.recv().unwrap();
            }
        });
        assert_eq!(profile.events().len(), 8000);
        assert_eq!(profile.dropped(), 0);
        assert_eq!(thread_count(&profile), 8);
    });
}

#[test]
fn at_the_limit_every_event_is_kept_or_counted() {
    alone(|| {
        let work = || {
            trace_step!("step");
            for i in 0..10_000 {
                trace_guard!("scope", i).end();
            }
            thread::sleep(Duration::from_millis(20));
        };
        let limited = Options::default().memory_limit(24 * CHUNK);
        let profile = capture_with(limited, || on_threads(16, work));
        assert!(profile.dropped() > 0);
        assert!(profile.steps().len() > 0);
        assert_eq!(profile.events().len() as u64 + profile.dropped(), 16 * 10_001);
        for step in profile.steps() {
            assert!(step.duration() > Duration::from_millis(19) && !step.root().is_unfinished(), "{step:?}");
            assert!(step.is_partial() || step.events().len() == 10_001);
            for (i, scope) in step.events().skip(1).enumerate() {
                assert!(contains(step.root(), scope));
                assert_eq!(number(scope, "i"), i as i64);
            }
        }
        let file = profile.to_xspace();
        assert!(file.warnings[0].starts_with(&format!("{} events were dropped", profile.dropped())));
        assert_eq!(Profile::from_xspace(&file).unwrap().dropped(), profile.dropped());
    });
}

#[test]
fn a_thread_locals_destructor_traces_in_either_order_without_wasting_the_limit() {
    struct Noisy;

    impl Drop for Noisy {
        fn drop(&mut self) {
            trace_me!("destructor");
            for i in 0..100 {
                trace_instant!("freed", i);
            }
        }
    }

    thread_local!(static NOISY: Noisy = const { Noisy });

    alone(|| {
        let profile = capture_with(Options::default().memory_limit(8 * CHUNK), || {
            on_thread("before", || NOISY.with(|_| trace_instant!("body")));
            on_thread("after", || {
                trace_instant!("body");
                NOISY.with(|_| ());
            });
            on_thread("only", || NOISY.with(|_| ()));
        });
        assert_eq!(profile.events().len(), 2 + 3 * 101);
        assert_eq!(profile.dropped(), 0);
        assert!(named(&profile, "destructor").map(|event| event.thread()).eq(["before", "after", "only"]));
        assert!(named(&profile, "freed").all(|event| event.parent().unwrap().name() == "destructor"));
    });
}

#[cfg(linux)]
#[test]
#[allow(unsafe_code)]
fn a_first_event_in_a_foreign_destructor_is_kept_and_gives_its_buffer_back() {
    extern "C" fn destructor(_: *mut libc::c_void) {
        trace_me!("destructor");
    }

    alone(|| {
        // The first key's destructor runs before Rust's own, and the second's after it.
        for _ in 0..2 {
            let mut key = 0;
            // SAFETY: the pointer is to a live value, and the destructor ignores its argument.
            assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(destructor)) }, 0);
            // SAFETY: the key exists, and its value is never read.
            let set_key = move || assert_eq!(unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) }, 0);
            let one_chunk = Options::default().memory_limit(CHUNK);
            let profile = capture_with(one_chunk, || {
                for _ in 0..3 {
                    on_thread("late", set_key);
                }
            });
            assert_eq!(named(&profile, "destructor").count(), 3);
            assert_eq!(profile.dropped(), 0);
        }
    });
}

#[test]
fn short_lived_threads_keep_their_own_lines_and_share_buffers() {
    alone(|| {
        // A chunk for each would take 30 times the limit.
        let profile = capture_with(Options::default().memory_limit(32 * CHUNK), || {
            for i in 0..1000 {
                on_thread(&format!("brief-{i}"), move || trace_instant!("e", i));
            }
        });
        assert_eq!(thread_count(&profile), 1000);
        assert!(profile.events().all(|event| event.thread() == format!("brief-{}", number(event, "i"))));
    });
}

#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn a_forked_child_never_blocks_and_leaves_the_parents_trace_whole() {
    alone(|| {
        let burst = |name| {
            for _ in 0..5000 {
                trace_guard!(name).end();
            }
        };
        let profile = capture(|| {
            trace_me!("parent");
            let busy = thread::spawn(move || {
                for _ in 0..20 {
                    burst("busy");
                }
            });
            for _ in 0..20 {
                let mut status = -1;
                // SAFETY: the child only records, which neither locks nor allocates, and leaves by `_exit`.
                unsafe {
                    let child = libc::fork();
                    if child == 0 {
                        libc::alarm(60);
                        burst("child");
                        libc::_exit(0);
                    }
                    assert_eq!(libc::waitpid(child, &mut status, 0), child);
                }
                assert_eq!(status, 0);
            }
            busy.join().unwrap();
        });
        assert_eq!(named(&profile, "busy").count(), 100_000);
        assert_eq!(profile.events().len(), 100_001);
        assert!(!only(&profile, "parent").is_unfinished());
    });
}
