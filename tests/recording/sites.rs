//! What an event knows of where it was recorded, and by which thread.

use traceme::{Profile, Value, trace_guard, trace_instant, trace_me, trace_span, trace_task, watch};

use crate::child::alone;
use crate::support::*;

#[test]
fn every_sort_of_event_has_its_site_also_after_a_save() {
    alone(|| {
        let first_line = line!() + 2;
        let recorded = capture(|| {
            trace_me!("scope");
            trace_instant!(level: 2, String::from("instant"));
            trace_span!("span").end();
            drop(trace_task!("task"));
            watch!("activity").end();
        });
        let loaded = Profile::from_xspace(&recorded.to_xspace()).unwrap();
        for profile in [&recorded, &loaded] {
            for (name, line) in ["scope", "instant", "span", "task", "activity"].into_iter().zip(first_line..) {
                let event = only(profile, name);
                let level = if name == "instant" { 2 } else { 1 };
                assert_eq!(event.module(), Some("recording::sites"));
                assert_eq!(event.file(), Some(file!()));
                assert_eq!(event.line(), Some(line));
                assert_eq!(event.level(), Some(level));
            }
        }
    });
}

#[test]
fn a_level_that_is_computed_is_recorded_as_it_was_each_time() {
    let profile = isolated(|| {
        for level in [1, 2, 3, 1] {
            trace_instant!(level: level, "varied");
        }
    });
    assert!(profile.events().map(|event| event.level().unwrap()).eq([1, 2, 1]));
}

#[test]
fn no_key_of_a_users_is_a_role() {
    let keys = ["\0", "\0_r", "\0_p", "\0_c:15", "\0_activity", ""];
    let profile = isolated(|| {
        let mut scope = trace_guard!("scope", "\0_r" = 0);
        let mut span = trace_span!("span");
        for key in keys {
            scope.arg(key, 7);
            span.arg(key, 7);
        }
    });
    assert_eq!(profile.steps().len(), 0);
    for name in ["scope", "span"] {
        let event = only(&profile, name);
        assert_eq!(event.args().count(), keys.len());
        assert!(keys.iter().all(|key| event.arg(key) == Some(Value::Int(7))), "{event:?}");
    }
}

#[cfg(linux)]
#[allow(unsafe_code)]
mod system {
    use std::ptr;
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::Relaxed;

    use traceme::Dumps;

    use super::*;
    use crate::child::observe;

    static THREAD_ID: AtomicU64 = AtomicU64::new(0);

    fn note_thread_id() {
        // SAFETY: `gettid` takes nothing and cannot fail.
        THREAD_ID.store(unsafe { libc::gettid() } as u64, Relaxed);
    }

    extern "C" fn on_thread_exit(_: *mut libc::c_void) {
        note_thread_id();
        trace_me!("at exit");
        watch!("watched at exit").end();
    }

    /// Makes the calling thread run `on_thread_exit` after all of Rust's own destructors.
    fn trace_at_exit() {
        let mut key = 0;
        // SAFETY: the pointer is to a live value, and the key's value is never read.
        unsafe {
            assert_eq!(libc::pthread_key_create(&mut key, Some(on_thread_exit)), 0);
            assert_eq!(libc::pthread_setspecific(key, ptr::without_provenance(8)), 0);
        }
    }

    #[test]
    fn a_thread_has_its_whole_name_and_the_systems_id() {
        alone(|| {
            let name = "a name that is too long for the kernel";
            let profile = capture(|| {
                on_thread(name, || {
                    note_thread_id();
                    trace_instant!("e");
                });
            });
            let event = only(&profile, "e");
            assert_eq!((event.thread(), event.system_thread_id()), (name, Some(THREAD_ID.load(Relaxed))));
        });
    }

    #[test]
    fn a_first_event_in_a_thread_exit_callback_does_not_panic() {
        observe(
            |directory| {
                Dumps::new(directory).unwrap().on_panic();
                let profile = capture(|| on_thread("leaving", trace_at_exit));
                let event = only(&profile, "at exit");
                assert_eq!((event.thread(), event.system_thread_id()), ("leaving", Some(THREAD_ID.load(Relaxed))));
                only(&profile, "watched at exit");
            },
            |status, output, _| assert!(status.success() && !output.contains("panicked"), "{output}"),
        );
    }

    #[test]
    fn a_thread_that_c_made_has_the_name_that_c_gave_it() {
        extern "C" fn run(_: *mut libc::c_void) -> *mut libc::c_void {
            // SAFETY: the name is a C string of under 16 bytes.
            assert_eq!(unsafe { libc::pthread_setname_np(libc::pthread_self(), c"made-by-c".as_ptr()) }, 0);
            trace_at_exit();
            ptr::null_mut()
        }

        alone(|| {
            let profile = capture(|| {
                // SAFETY: the pointers are null or to live values, and the thread is joined once.
                unsafe {
                    let mut thread = std::mem::zeroed();
                    assert_eq!(libc::pthread_create(&mut thread, ptr::null(), run, ptr::null_mut()), 0);
                    assert_eq!(libc::pthread_join(thread, ptr::null_mut()), 0);
                }
            });
            let event = only(&profile, "at exit");
            assert_eq!((event.thread(), event.system_thread_id()), ("made-by-c", Some(THREAD_ID.load(Relaxed))));
        });
    }
}
