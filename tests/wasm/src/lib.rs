//! Uses all that the core gives a library. `.ci/platforms` runs it in Node.js, where reading a clock or a file traps.

use std::alloc::System;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use traceme_core::{
    CountingAllocator, Link, activity, annotate, annotation, threadpool, trace, trace_add, trace_counter, trace_guard,
    trace_instant, trace_me, trace_range, trace_span, trace_step, trace_task, trace_wait, watch,
};

#[global_allocator]
static ALLOCATOR: CountingAllocator<System> = CountingAllocator::new(System);

fn never<T>() -> T {
    panic!("an argument was evaluated")
}

#[trace(n = never::<u32>())]
fn twenty() -> u32 {
    20
}

#[trace]
async fn two() -> u32 {
    2
}

fn scopes() {
    trace_step!("train", never::<u32>());
    trace_me!("load", rows = never::<u32>());
    trace_wait!("lock");
    trace_instant!("ready");
    trace_counter!("queued", never::<u32>());
    trace_add!(rows = never::<u32>());
    trace_range!(never()..never(), "copy");
    annotation::set_enabled(true);
    annotate!(never::<String>());
    assert!(annotation::stack().is_empty());
    assert!(!trace_guard!("parse").arg("rows", 1).is_recording());
    assert!(!trace_span!(produces: Link::new(), "download").is_recording());
    activity::set_level(2);
    activity::end(watch!("fetch", n = never::<u32>()).into_id());
}

/// Returns 42, unless it traps.
#[unsafe(no_mangle)]
pub extern "C" fn answer() -> u32 {
    scopes();
    let from_job = threadpool::record().run(twenty);
    let task = pin!(trace_task!(step: 1, "request").wrap(two()));
    let Poll::Ready(from_task) = task.poll(&mut Context::from_waker(Waker::noop())) else { return 0 };
    let mut parts = black_box(vec![twenty()]);
    parts.extend([from_job, from_task]);
    parts.iter().sum()
}
