//! What the layer keeps for each thread: counts of its calls, and the spans that it is in.

use std::cell::{Cell, RefCell};

use traceme_core::__runtime::{Target, replace_current_task, thread_event_count, thread_serial};

use super::visits::Call;

/// An entry that is exited on another thread stays in the list, which must not grow for ever.
const MOST_ENTERED: usize = 1024;

/// What came of entering a span, and so what its exit has to do.
#[derive(Clone, Copy)]
pub enum Outcome {
    Unrecorded,
    /// A span's only entry so far, at a site whose spans have just one. It is ended without the span's lock.
    Call(Target),
    Recorded,
    /// With the task that the thread was polling before.
    Poll {
        outer_task: u64,
    },
}

/// One time that this thread entered a span.
struct Entered {
    span: u64,
    outcome: Outcome,
}

thread_local! {
    static CALLS: Cell<u32> = const { Cell::new(0) };
    static ENTRIES: Cell<u32> = const { Cell::new(0) };
    static OPEN_SPANS: Cell<u32> = const { Cell::new(0) };
    static RUNNING_FUTURES: Cell<u32> = const { Cell::new(0) };
    static ENTERED: RefCell<Vec<Entered>> = const { RefCell::new(Vec::new()) };
}

/// For each call that the layer gets during a capture.
#[inline(always)]
pub fn next_call() -> Call {
    let number = CALLS.get().wrapping_add(1);
    CALLS.set(number);
    Call {
        thread: thread_serial(),
        number,
        entries: ENTRIES.get(),
        open_spans: OPEN_SPANS.get(),
        running_futures: RUNNING_FUTURES.get(),
        events: thread_event_count(),
    }
}

/// For a call that makes a span.
#[inline(always)]
pub fn next_making() -> Call {
    OPEN_SPANS.set(OPEN_SPANS.get().wrapping_add(1));
    next_call()
}

#[inline(always)]
pub fn next_entry() -> Call {
    ENTRIES.set(ENTRIES.get().wrapping_add(1));
    next_call()
}

#[inline(always)]
pub fn next_close() -> Call {
    OPEN_SPANS.set(OPEN_SPANS.get().wrapping_sub(1));
    next_call()
}

#[inline(always)]
pub fn count_running_futures(change: i32) {
    RUNNING_FUTURES.set(RUNNING_FUTURES.get().wrapping_add_signed(change));
}

/// `None` as the thread ends, or if the allocator comes back here.
#[inline(always)]
fn with_entered<T>(visit: impl FnOnce(&mut Vec<Entered>) -> T) -> Option<T> {
    ENTERED.try_with(|entered| Some(visit(&mut *entered.try_borrow_mut().ok()?))).ok()?
}

#[inline(always)]
pub fn enter(span: u64, outcome: Outcome) {
    with_entered(|entered| {
        if entered.len() == MOST_ENTERED {
            entered.drain(..MOST_ENTERED / 2);
        }
        entered.push(Entered { span, outcome });
    });
}

/// Returns whether the span itself has to end an entry, as it may if another thread entered it.
#[inline(always)]
pub fn exit(span: u64) -> bool {
    let remove = |entered: &mut Vec<Entered>| match entered.pop_if(|entry| entry.span == span) {
        Some(innermost) => Some(innermost),
        None => Some(entered.remove(entered.iter().rposition(|entry| entry.span == span)?)),
    };
    match with_entered(remove).flatten().map(|entry| entry.outcome) {
        Some(Outcome::Unrecorded) => false,
        Some(Outcome::Call(target)) => {
            target.end_if_open();
            CALLS.set(CALLS.get().wrapping_add(1));
            false
        }
        Some(Outcome::Poll { outer_task }) => {
            replace_current_task(outer_task);
            true
        }
        Some(Outcome::Recorded) | None => true,
    }
}

#[inline(always)]
pub fn is_in_unrecorded_span() -> bool {
    with_entered(|entered| entered.last().is_some_and(|entry| matches!(entry.outcome, Outcome::Unrecorded)))
        == Some(true)
}
