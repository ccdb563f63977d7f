//! A global allocator that traces, which takes a binary of its own.
#![cfg(not(feature = "off"))]
#![allow(unsafe_code)]

#[path = "../recording/child.rs"]
mod child;
#[path = "../recording/runner.rs"]
mod runner;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::thread;

use traceme::{HostTracer, Options, Value, trace_me};

struct Traced;

// SAFETY: every call is passed on to the system's allocator as it is.
unsafe impl GlobalAlloc for Traced {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        trace_me!("alloc", size = layout.size(), align = %layout.align());
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        trace_me!("free");
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Traced = Traced;

#[test]
fn an_allocator_traces_through_first_events_rollovers_snapshots_and_thread_exits() {
    const SIZE: usize = 1237;

    child::alone(|| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        let work = || {
            for _ in 0..5000 {
                drop(black_box(Vec::<u8>::with_capacity(SIZE)));
            }
        };
        let mut workers = Vec::new();
        for _ in 0..4 {
            workers.push(thread::Builder::new().name("worker".into()).spawn(work).unwrap());
        }
        for worker in workers {
            worker.join().unwrap();
        }
        for profile in [tracer.snapshot(), tracer.stop()] {
            let on_workers = || profile.events().filter(|event| event.thread() == "worker");
            let of_our_size = on_workers().filter(|event| event.arg("size") == Some(Value::Uint(SIZE as u64)));
            assert_eq!(of_our_size.count(), 20_000);
            assert!(on_workers().all(|event| event.parent().is_none()), "recording allocated");
            assert_eq!(profile.dropped(), 0);
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_childs_first_event_may_come_from_the_allocator() {
    child::alone(|| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        // SAFETY: the child does only what glibc allows there.
        let child = unsafe { libc::fork() };
        if child == 0 {
            drop(black_box(Vec::<u8>::with_capacity(4321)));
            let has_it = tracer.stop().events().any(|event| event.arg("size") == Some(Value::Uint(4321)));
            std::process::exit(if has_it { 0 } else { 1 });
        }
        let mut status = -1;
        // SAFETY: the pointer is to a live value.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
    });
}
