//! Every threshold by which an edge is inferred. Times are in picoseconds.

const PS_PER_US: i64 = 1_000_000;

/// Work holds a thread from a millisecond on, which is how coarse runtimes' timers are.
pub const HOLDING_PS: i64 = 1000 * PS_PER_US;
/// A poll that only finds its future still pending is over well within this time.
pub const IDLE_POLL_PS: i64 = 100 * PS_PER_US;
/// Waking a thread that sleeps takes less than this, unless the machine is short of processors.
pub const HAND_OVER_PS: i64 = 200 * PS_PER_US;
/// A gap is negligible beside a time that is this many times as long.
pub const NEGLIGIBLE: i64 = 16;

/// A scope with no wait mark waited for work that ended in the last fifth of a stretch of its self time.
pub const UNMARKED_WAIT_DIVISOR: i64 = 5;
/// Work that ends after a wait still ended it, if it overshoots by under a quarter of what would be left unexplained.
pub const OVERSHOOT_DIVISOR: i64 = 4;
/// A job queued for its thread, and not for a timer, if the thread was idle for under a quarter of that time.
pub const IDLE_DIVISOR: i64 = 4;

/// A task that is woken by another never resumes on an idle runtime. One in five leaves room for slow hand-overs.
pub const TIMER_IDLE_DIVISOR: usize = 5;
/// On a runtime that is never idle, timers follow one task as readily as another. From this many waits on, a waker must
/// go with them more than that: as one does that comes before a third of them, and a third of the time.
pub const MANY_WAITS: usize = 32;
pub const LEAST_AFFINITY: f64 = 1.0 / 9.0;
/// A task that began in the first quarter of a wait may have been spawned for it, and then queued.
pub const EARLY_DIVISOR: i64 = 4;
/// Waits differ less than this from the usual one at their place, unless something is wrong.
pub const UNUSUAL_RATIO: f64 = 3.0;
/// One event may be chance, so a pattern takes three.
pub const LEAST_REPEATS: usize = 3;
/// A task is overdue once it has taken half as long again as those of its op that completed.
pub const OVERDUE_RATIO: f64 = 1.5;

/// How many events near the end of a wait are candidates for having ended it. A runtime's queue may hold more, but it
/// bounds the time that a wait takes to explain.
pub const MOST_CANDIDATES: usize = 64;
/// The same, for the polls between a wake and the poll that it leads to.
pub const MOST_POLLS_BETWEEN: usize = 16;
/// The same, for the rounds of a loop that one wait lasts through, and for the jobs that led to another.
pub const MOST_ROUNDS: usize = 1024;

/// Whether something followed so soon after an event, at the end of this long a wait, that the event may have caused it.
pub fn is_prompt(gap: i64, wait: i64) -> bool {
    gap < HAND_OVER_PS.max(wait / NEGLIGIBLE)
}
