//! Who woke a task whose wakes are not recorded. `tracing` never sees a waker, so that is so for instrumented futures.
//!
//! A task that another woke resumes straight after that one's poll. So may one that a timer woke, by chance. All the
//! waits of its op tell which it is: only timers and I/O resume a task while the whole runtime is idle.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::limits::{HAND_OVER_PS, IDLE_POLL_PS, LEAST_REPEATS, MOST_CANDIDATES, TIMER_IDLE_DIVISOR, is_prompt};
use super::waits::{busy_since, wakes_between};
use crate::explain::edges::edge::{Evidence, Waker};
use crate::explain::edges::facts::Facts;
use crate::explain::edges::polls::{Outcome, Poll};
use crate::explain::edges::recorded::was_asked_for;
use crate::trace::model::{Flags, Str};

/// How far back a run of polls is searched for a waker. Runtimes poll a woken task soon.
const MOST_POLLS_BETWEEN: usize = 8;

/// The end of an outermost poll or of a job.
#[derive(Clone, Copy)]
struct Ending {
    time: i64,
    event: usize,
    /// The innermost poll in it that went on and did not complete, or else the event itself.
    focus: usize,
    /// A hash of the ops that went on in it, and of which of them stayed pending.
    shape: u64,
    /// The position of the last ending before it with that shape.
    previous_alike: Option<usize>,
}

/// Waits that are alike: an op's last wait may be for a timer though the one before it is for a lock.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Sort {
    op: Str,
    is_last: bool,
}

#[derive(Clone, Copy, Default)]
struct Habit {
    waits: u32,
    ended_while_idle: u32,
}

#[derive(Default)]
pub struct Wakers {
    /// By time.
    endings: Vec<Ending>,
    habits: HashMap<Sort, Habit>,
    /// The position of an ending, with each op that resumed straight after it.
    followers: HashSet<(usize, Str)>,
}

impl Wakers {
    pub fn new(facts: &Facts) -> Self {
        let mut wakers = Self { endings: all_endings(facts), ..Self::default() };
        let is_wait = |poll: &&Poll| poll.is_resumed && !poll.is_exact && !poll.is_spurious && !poll.has_resumed_result;
        for poll in facts.polls.all.iter().filter(is_wait) {
            let sort = Sort::of(facts, poll);
            let run: Vec<usize> = wakers.run_before(facts, poll).collect();
            // A brief wait is a yield, or ends with whatever began it.
            if facts.event(poll.top).start - last_turn_end(facts, poll) >= HAND_OVER_PS {
                let habit = wakers.habits.entry(sort).or_default();
                habit.waits += 1;
                habit.ended_while_idle += u32::from(run.is_empty());
            }
            wakers.followers.extend(run.into_iter().map(|ending| (ending, sort.op)));
        }
        wakers
    }

    /// The positions of the endings during this poll's wait, the latest first.
    fn endings_in_wait(&self, facts: &Facts, poll: &Poll) -> impl Iterator<Item = usize> {
        let start = facts.event(poll.top).start;
        let since = last_turn_end(facts, poll);
        let count = self.endings.partition_point(|ending| ending.time <= start);
        (0..count).rev().take_while(move |position| self.endings[*position].time > since)
    }

    /// Those of them that led up to it with no idle time between.
    fn run_before(&self, facts: &Facts, poll: &Poll) -> impl Iterator<Item = usize> {
        let mut busy_since = facts.event(poll.top).start;
        self.endings_in_wait(facts, poll).take(MOST_POLLS_BETWEEN).take_while(move |position| {
            let ending = &self.endings[*position];
            let is_near = busy_since - ending.time < HAND_OVER_PS;
            if facts.are_on_one_line(ending.event, poll.top) {
                busy_since = facts.event(ending.event).start;
            }
            is_near
        })
    }

    pub fn of(&self, facts: &Facts, poll: &Poll, wait_start: i64) -> Option<Waker> {
        let start = facts.event(poll.top).start;
        let sort = Sort::of(facts, poll);
        let habit = self.habits.get(&sort).copied().unwrap_or_default();
        let has_timers = habit.ended_while_idle * TIMER_IDLE_DIVISOR > habit.waits;

        let is_near = |position: &usize| is_prompt(start - self.endings[*position].time, start - wait_start);
        let near = self.endings_in_wait(facts, poll).take(MOST_CANDIDATES).take_while(is_near);
        let mut recent = near.chain(self.run_before(facts, poll)).map(|position| self.endings[position]);
        let is_awaited = |ending: &Ending| match has_timers {
            // A job that is run in the waiter's span shows as one more poll of it.
            _ if facts.work_of(ending.event) == poll.task && !facts.are_on_one_line(ending.event, poll.event) => true,
            true => was_spawned_by(facts, ending.event, poll),
            false => was_asked_for(facts, ending.event, poll),
        };
        if let Some(Ending { time, event, .. }) = recent.find(is_awaited) {
            return Some(Waker { time, event, holder: None, evidence: Evidence::Inferred });
        }
        // After a long poll, a timer that was held up looks the same, and a wait or two do not tell which it was.
        let may_be_late = (habit.waits as usize) < LEAST_REPEATS && busy_since(facts, poll.top, wait_start).is_some();
        if has_timers || may_be_late {
            return None;
        }
        let outermost_task = facts.polls[poll.top].task;
        let is_other_task = |position: &usize| facts.work_of(self.endings[*position].event) != outermost_task;
        let mut run = self.run_before(facts, poll).filter(is_other_task);
        let focus = self.endings[run.find(|position| !self.is_routine(*position, sort.op, wait_start))?].focus;
        let holder = Some(facts.work_of(focus));
        Some(Waker { time: facts.event(focus).end(), event: focus, holder, evidence: Evidence::Inferred })
    }

    /// Whether the same thing happened again and again during the wait, as a ticker does, with no waiter resuming after it.
    fn is_routine(&self, ending: usize, waiter: Str, wait_start: i64) -> bool {
        let earlier = std::iter::successors(Some(ending), |later| self.endings[*later].previous_alike).skip(1);
        let in_wait = earlier.take(LEAST_REPEATS).take_while(|other| self.endings[*other].time > wait_start);
        in_wait.filter(|other| !self.followers.contains(&(*other, waiter))).count() == LEAST_REPEATS
    }
}

impl Sort {
    fn of(facts: &Facts, poll: &Poll) -> Self {
        Self { op: facts.trace.op_of(facts.event(poll.task)), is_last: poll.outcome == Outcome::Done }
    }
}

/// The end of the outermost poll in which this poll's wait began.
fn last_turn_end(facts: &Facts, poll: &Poll) -> i64 {
    facts.event(poll.waits_since.get().map_or(poll.top, |since| facts.polls[since].top)).end()
}

fn was_spawned_by(facts: &Facts, finished: usize, waiter: &Poll) -> bool {
    let spawner = facts.forest.producer(facts.work_of(finished)).and_then(|marker| facts.poll_round(marker));
    spawner.is_some_and(|spawner| spawner.task == waiter.task) && was_asked_for(facts, finished, waiter)
}

fn all_endings(facts: &Facts) -> Vec<Ending> {
    let ending = |event, focus, shape| Ending { time: facts.event(event).end(), event, focus, shape, previous_alike: None };
    let op = |event: usize| facts.trace.op_of(facts.event(event));
    let mut endings = Vec::new();
    for together in facts.polls.all.chunk_by(|a, b| a.top == b.top) {
        let mut shape = FixedState::default().build_hasher();
        let mut focus = together[0].event;
        for poll in together.iter().filter(|poll| !poll.is_spurious) {
            (op(poll.event), poll.outcome == Outcome::Pending).hash(&mut shape);
            if poll.is_resumed && poll.outcome == Outcome::Pending {
                focus = poll.event;
            }
        }
        if together[0].outcome != Outcome::Dropped {
            endings.push(ending(together[0].event, focus, shape.finish()));
        }
    }
    for (position, event) in facts.trace.events.iter().enumerate() {
        let is_linked = event.duration > 0 && !event.flags.has(Flags::ASYNC) && facts.forest.producer(position).is_some();
        if is_linked && facts.poll_round(position).is_none() {
            endings.push(ending(position, position, op(position).index() as u64));
        }
    }
    endings.sort_by_key(|ending| ending.time);
    let mut last_by_shape = HashMap::default();
    for (position, ending) in endings.iter_mut().enumerate() {
        ending.previous_alike = last_by_shape.insert(ending.shape, position);
    }
    endings
}

/// For a wake that came from outside any scope: the task that had just completed on that thread, if it began while the
/// waiter's was alive. A task from a runtime's own `spawn` has no link, and its handle is woken like this.
pub fn unlinked_task(facts: &Facts, marker: usize, woken: &Poll) -> Option<Waker> {
    let finished = facts.polls.get(facts.finished_before(marker)?).filter(|poll| poll.outcome == Outcome::Done)?;
    let time = facts.event(finished.event).end();
    let task = facts.event(finished.task);
    let is_younger = task.start > facts.event(facts.polls[woken.top].task).start;
    let is_next = facts.event(marker).start - time < IDLE_POLL_PS && wakes_between(facts, finished.event, marker) == 0;
    let waker = Waker { time, event: finished.event, holder: None, evidence: Evidence::Inferred };
    (is_younger && is_next && !task.flags.has(Flags::ROOT)).then_some(waker)
}
