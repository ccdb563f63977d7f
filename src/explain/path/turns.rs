//! Chains of tasks that each wake the next, as the waiters on a lock do, with a short cut to the longest turn.
//!
//! ```text
//! a   |==== its turn ====|
//! b      ................|==|          each turn ends in a wake
//! c        .................|==|
//! d          ..................|       from here, `longer` leads straight to a
//! ```

use foldhash::HashMap;

use super::tasks::polls_round;
use super::wakes::{Wake, Wakes};
use crate::trace::group::Forest;
use crate::trace::model::Trace;

/// The time from when a waker was itself woken by another, or else began, until its wake. Turns and wakes have the
/// same positions.
#[derive(Clone, Copy)]
struct Turn {
    start: i64,
    end: i64,
    /// The one that woke its waker.
    previous: Option<u32>,
    /// The nearest before it in its chain with a greater magnitude.
    longer: Option<u32>,
}

impl Turn {
    /// There are only 64, which bounds the steps along `longer`.
    fn magnitude(self) -> u32 {
        (self.end - self.start).max(1).ilog2()
    }
}

#[derive(Default)]
pub struct Turns(Vec<Turn>);

impl Turns {
    pub fn new(trace: &Trace, forest: &Forest, wakes: &Wakes) -> Self {
        let mut turns = Self(Vec::with_capacity(wakes.all().len()));
        // For each task, the latest wake that it got from another.
        let mut last_wakes: HashMap<usize, u32> = HashMap::default();
        for (position, wake) in wakes.all().iter().enumerate() {
            let wakers = waking_tasks(trace, forest, *wake);
            let previous = wakers.iter().filter_map(|task| last_wakes.get(task)).max().copied();
            let start = match previous {
                Some(previous) => turns.0[previous as usize].end,
                None => wake.culprit(trace, forest).map_or(wake.time, |culprit| trace.events[culprit].start),
            };
            turns.push(Turn { start, end: wake.time, previous, longer: None });
            if wake.waker.is_some() && !wakers.contains(&(wake.task as usize)) {
                last_wakes.insert(wake.task as usize, position as u32);
            }
        }
        turns
    }

    fn push(&mut self, turn: Turn) {
        let longer = self.ever_longer(turn.previous).find(|other| self.0[*other].magnitude() > turn.magnitude());
        self.0.push(Turn { longer: longer.map(|position| position as u32), ..turn });
    }

    fn ever_longer(&self, first: Option<u32>) -> impl Iterator<Item = usize> {
        std::iter::successors(first, |turn| self.0[*turn as usize].longer).map(|turn| turn as usize)
    }

    /// When the turn began that ended in this wake.
    pub fn start(&self, wake: usize) -> i64 {
        self.0[wake].start
    }

    /// Of the turns before this one in its chain, one that has at least half as much time after `since` as any other.
    pub fn longest_before(&self, wake: usize, since: i64) -> Option<usize> {
        let recent = self.ever_longer(self.0[wake].previous).take_while(|turn| self.0[*turn].end > since);
        recent.max_by_key(|turn| self.0[*turn].end - self.0[*turn].start.max(since))
    }
}

/// The tasks that were being polled round the call of the waker.
fn waking_tasks(trace: &Trace, forest: &Forest, wake: Wake) -> Vec<usize> {
    let Some(scope) = wake.waker.map(|scope| scope as usize) else { return Vec::new() };
    let own_poll = trace.is_poll(&trace.events[scope]).then_some(scope);
    let polls = own_poll.into_iter().chain(polls_round(trace, forest, scope));
    polls.filter_map(|poll| forest.producer(poll)).collect()
}
