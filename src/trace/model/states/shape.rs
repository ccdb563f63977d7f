//! Turns one thread's changes into stretches.
//!
//! A change says how much of its time the thread ran, but not when. Its two ends and its count of turns on a CPU often
//! settle that too:
//!
//! ```text
//! asleep            on a CPU     one turn, 2 ms of CPU time: it woke 2 ms before the end
//!   |─── asleep ───|─ CPU ─|
//! ```

use super::history::Stretch;
use super::state::ThreadState;
use crate::trace::model::readings::{Change, Seen};

const PS_PER_NS: i64 = 1000;
/// No trace is this long, and differences of such times still fit.
const LONGEST_NS: i64 = 52 * 24 * 3600 * 1_000_000_000;
/// A new thread that had more turns than this may have blocked since it began.
const MOST_TURNS_OF_A_START: u32 = 3;

pub fn to_ps(ns: i64) -> i64 {
    ns.clamp(-LONGEST_NS, LONGEST_NS) * PS_PER_NS
}

/// A change in picoseconds.
struct Draft {
    stretch: Stretch,
    turns: u32,
    before: Seen,
    after: Seen,
}

impl Draft {
    fn new(change: &Change) -> Self {
        let ps = |ns: u64| ns.min(LONGEST_NS as u64) as f64 * PS_PER_NS as f64;
        let stretch = Stretch {
            start: to_ps(change.start_ns),
            end: to_ps(change.end_ns()),
            cpu: ps(change.cpu_ns),
            faulting: ps(change.faulting_ns),
            ready: ps(change.ready_ns),
            throttled: ps(change.throttled_ns),
            faults: change.faults.into(),
            blocked_as: ThreadState::Blocked,
        };
        Self { stretch, turns: change.turns, before: change.before(), after: change.after() }
    }

    fn active(&self) -> f64 {
        self.stretch.cpu + self.stretch.ready
    }

    /// Gives what does not fit in it to the change that ends where it starts. The kernel reports a wait for the CPU only
    /// once that is over, and a thread's waking may be noticed a round late.
    fn spill_into(&mut self, earlier: &mut Self) {
        let mut excess = self.active() - self.stretch.length() as f64;
        if excess <= 0.0 {
            return;
        }
        if earlier.active() == 0.0 && !earlier.after.is_runnable() {
            let taken = (excess as i64).min(earlier.stretch.length());
            earlier.stretch.end -= taken;
            self.stretch.start -= taken;
            excess -= taken as f64;
        }
        let ready = excess.min(self.stretch.ready);
        self.stretch.ready -= ready;
        earlier.stretch.ready += ready;
        let throttled = ready.min(self.stretch.throttled - self.stretch.ready).max(0.0);
        earlier.stretch.throttled += throttled;
    }

    /// Whether it had too few turns to have blocked. Any time that is missing then went to a hypervisor or to interrupts.
    fn never_blocked(&self) -> bool {
        matches!(
            (self.before, self.turns, self.after),
            (Seen::OnCpu, 0, Seen::OnCpu) | (Seen::Ready, 1, Seen::OnCpu) | (Seen::Ready, 0, Seen::Ready)
        )
    }

    /// Each wait ends in a turn. With more turns than its start accounts for, the thread may have blocked on something
    /// that neither reading saw.
    fn blocked_as(&self) -> ThreadState {
        let known_turns = u32::from(self.before != Seen::OnCpu);
        let seen = match (ThreadState::blocked_as(self.before), ThreadState::blocked_as(self.after)) {
            _ if self.turns > known_turns => None,
            _ if self.before == Seen::Unknown || self.after == Seen::Unknown => None,
            (Some(before), Some(after)) => (before == after).then_some(before),
            (before, after) => before.or(after),
        };
        seen.unwrap_or(ThreadState::Blocked)
    }

    fn add_to(mut self, stretches: &mut Vec<Stretch>) {
        let length = self.stretch.length() as f64;
        let most_ready = length - self.stretch.cpu.min(length);
        let ready = if self.never_blocked() { most_ready } else { self.stretch.ready.min(most_ready) };
        self.stretch.cpu = self.stretch.cpu.min(length);
        self.stretch.ready = ready;
        self.stretch.faulting = self.stretch.faulting.min(self.stretch.cpu);
        self.stretch.throttled = self.stretch.throttled.min(ready);
        self.stretch.blocked_as = self.blocked_as();

        let whole = self.stretch;
        let active = (self.active() as i64).min(whole.length());
        let was_blocked = ThreadState::blocked_as(self.before).is_some();
        let is_blocked = ThreadState::blocked_as(self.after).is_some();
        let mut add = |stretch: Stretch| stretches.extend(Some(stretch).filter(|stretch| stretch.length() > 0));
        if is_blocked && matches!((self.before, self.turns), (Seen::OnCpu, 0) | (Seen::Ready, 1)) {
            add(Stretch { end: whole.start + active, ..whole });
            add(Stretch::all_blocked(whole.start + active..whole.end, whole.blocked_as));
        } else if was_blocked && self.after.is_runnable() && self.turns <= 1 {
            add(Stretch::all_blocked(whole.start..whole.end - active, whole.blocked_as));
            add(Stretch { start: whole.end - active, ..whole });
        } else if self.before == Seen::Unborn && self.after.is_runnable() && self.turns <= MOST_TURNS_OF_A_START {
            add(Stretch { start: whole.end - active, ..whole });
        } else {
            add(whole);
        }
    }
}

/// `changes` are by start, the longer first.
pub fn shape(changes: &[Change]) -> Vec<Stretch> {
    let mut drafts: Vec<Draft> = Vec::with_capacity(changes.len());
    for change in changes {
        let mut draft = Draft::new(change);
        let known_until = drafts.last().map_or(i64::MIN, |last| last.stretch.end);
        // A file may hold a quiet time as well as the changes that took its place.
        draft.stretch.start = draft.stretch.start.max(known_until);
        if draft.stretch.start < draft.stretch.end {
            drafts.push(draft);
        }
    }
    for later in (1..drafts.len()).rev() {
        if let [earlier, later] = &mut drafts[later - 1..=later]
            && earlier.stretch.end == later.stretch.start
        {
            later.spill_into(earlier);
        }
    }
    let mut stretches = Vec::with_capacity(drafts.len());
    for draft in drafts {
        draft.add_to(&mut stretches);
    }
    stretches
}
