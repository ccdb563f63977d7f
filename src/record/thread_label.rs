//! What a thread is called in reports, which is what its line is called in a trace.

use std::sync::Arc;
use std::thread::Thread;

use super::local;

thread_local!(static LABEL: Arc<str> = new_label());

pub fn unnamed_thread(serial: u32) -> String {
    format!("thread {serial}")
}

fn new_label() -> Arc<str> {
    let thread = local::current_thread();
    thread.as_ref().and_then(Thread::name).map_or_else(|| unnamed_thread(local::serial()).into(), Arc::from)
}

/// Sets `label` to the calling thread's, which costs nothing if it is that already.
#[inline]
pub fn thread_label(label: &mut Option<Arc<str>>) {
    let update = |own: &Arc<str>| {
        if !label.as_ref().is_some_and(|known| Arc::ptr_eq(known, own)) {
            *label = Some(Arc::clone(own));
        }
    };
    if LABEL.try_with(update).is_err() {
        *label = Some(unnamed_thread(local::serial()).into());
    }
}
