//! A thread has the name that it had at the end.

use std::ffi::c_void;
use std::sync::mpsc;
use std::thread;

use traceme::{HostTracer, Options, trace_instant, trace_me};

use super::support::*;
use super::unix;

cases! {
    a_thread_has_the_name_that_the_program_gave_it_last: names_its_threads needs Linux,
    a_first_event_in_a_c_librarys_exit_callback_never_panics: traces_as_a_thread_exits needs Linux,
}

fn names_its_threads(role: &str) {
    let tracer = HostTracer::start(Options::default().thread_states(role == "states")).unwrap();
    // The names that Rust gives it, and that C gives it before and after its event.
    let cases = [
        (None, Some(c"before"), None),
        (None, None, Some(c"after")),
        (Some("first"), None, Some(c"renamed")),
        (Some("a name of over fifteen bytes"), None, None),
        (None, None, None),
    ];
    for goes_on in [false, true] {
        for (name, before, after) in cases {
            let (done, is_done) = mpsc::channel();
            let builder = name.map_or_else(thread::Builder::new, |name| thread::Builder::new().name(name.into()));
            let run = move || {
                before.into_iter().for_each(unix::name_this_thread);
                trace_instant!("e");
                after.into_iter().for_each(unix::name_this_thread);
                done.send(()).unwrap();
                if goes_on {
                    hang();
                }
            };
            let thread = builder.spawn(run).unwrap();
            is_done.recv().unwrap();
            if !goes_on {
                thread.join().unwrap();
            }
        }
    }
    println!("{}", tracer.stop().events().map(|event| event.thread()).collect::<Vec<_>>().join(", "));
}

fn a_thread_has_the_name_that_the_program_gave_it_last(scene: &Scene) {
    let named = "before, after, renamed, a name of over fifteen bytes";
    for role in ["states", "no states"] {
        assert_eq!(scene.run(role, &[]), format!("{named}, thread 5, {named}, thread 10\n"), "{role}");
    }
}

fn traces_as_a_thread_exits(_: &str) {
    extern "C" fn destructor(_: *mut c_void) {
        trace_me!("destructor");
    }
    let tracer = HostTracer::start(Options::default()).unwrap();
    trace_instant!("first");
    // Rust's own key is made by now, so its destructor runs before this one.
    thread::spawn(|| ()).join().unwrap();
    let mut key = 0;
    // SAFETY: the pointer is to a live value, and the destructor ignores its argument.
    assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(destructor)) }, 0);
    // SAFETY: the key exists, and its value is never read.
    let set_key = move || assert_eq!(unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) }, 0);
    thread::Builder::new().name("a name of over fifteen bytes".into()).spawn(set_key).unwrap().join().unwrap();
    println!("{}", tracer.stop().events().last().unwrap().thread());
}

fn a_first_event_in_a_c_librarys_exit_callback_never_panics(scene: &Scene) {
    assert_eq!(scene.run("", &[]), "a name of over \n");
}
