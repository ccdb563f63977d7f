//! Tasks that never completed, and whether anybody was waiting for them.
//!
//! A query that timed out and a shutdown signal that never came look alike: each is pending, and then dropped. What
//! tells them apart is how the other tasks of their ops fared.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::limits::{LEAST_REPEATS, MOST_CANDIDATES, MOST_ROUNDS, OVERDUE_RATIO};
use crate::explain::edges::facts::Facts;
use crate::explain::edges::polls::{Outcome, Poll};
use crate::trace::model::{Flags, Str};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Abandoned {
    /// The task that polled it.
    outer: usize,
    end: i64,
    task: usize,
}

#[derive(Clone, Copy, Default)]
struct OpRecord {
    completed: usize,
    completed_ps: f64,
    /// How many were dropped by a task that went on without them.
    lost: usize,
    /// How many of those no timeout ended. A timeout polls its call one last time, and nothing else has a result then.
    outraced: usize,
}

#[derive(Default)]
pub struct Rivals {
    /// Ascending.
    abandoned: Vec<Abandoned>,
    by_op: HashMap<Str, OpRecord>,
}

/// A task's last poll, apart from the entry for its drop.
fn last_poll<'a>(facts: &'a Facts, task: usize) -> Option<&'a Poll> {
    let last = facts.polls.last_of(task)?;
    if last.outcome == Outcome::Dropped { facts.polls.get(last.previous.get()?) } else { Some(last) }
}

fn is_complete(facts: &Facts, task: usize) -> bool {
    last_poll(facts, task).is_some_and(|poll| poll.outcome == Outcome::Done)
}

impl Rivals {
    pub fn new(facts: &Facts) -> Self {
        let mut rivals = Self::default();
        for task in facts.polls.tasks.iter().copied() {
            let pending = last_poll(facts, task).filter(|poll| poll.outcome == Outcome::Pending);
            let Some(turn) = pending.and_then(|poll| facts.polls.get(poll.outer.get()?)) else { continue };
            let outer = turn.task;
            let event = facts.event(task);
            rivals.abandoned.push(Abandoned { outer, end: event.end(), task });
            let has_gone_on = is_complete(facts, outer) || facts.event(outer).flags.has(Flags::UNFINISHED);
            if has_gone_on && !event.flags.has(Flags::UNFINISHED) {
                let record = rivals.by_op.entry(facts.trace.op_of(event)).or_default();
                record.lost += 1;
                record.outraced += usize::from(turn.has_resumed_result || facts.event(turn.event).end() < event.end());
            }
        }
        if rivals.abandoned.is_empty() {
            return rivals;
        }
        rivals.abandoned.sort_unstable();
        for task in facts.polls.tasks.iter().filter(|task| is_complete(facts, **task)) {
            let record = rivals.by_op.entry(facts.trace.op_of(facts.event(*task))).or_default();
            record.completed += 1;
            record.completed_ps += facts.event(*task).duration as f64;
        }
        rivals
    }

    fn record(&self, facts: &Facts, task: usize) -> OpRecord {
        self.by_op.get(&facts.trace.op_of(facts.event(task))).copied().unwrap_or_default()
    }

    /// `None` unless tasks of its op mostly complete.
    fn is_overdue(&self, facts: &Facts, task: usize) -> Option<bool> {
        let OpRecord { completed, completed_ps, lost, .. } = self.record(facts, task);
        (completed > lost).then(|| facts.event(task).duration as f64 > OVERDUE_RATIO * completed_ps / completed as f64)
    }

    /// Whether tasks of its op are there to be dropped, as a shutdown signal is.
    fn always_loses(&self, facts: &Facts, task: usize) -> bool {
        let record = self.record(facts, task);
        record.completed == 0 && record.outraced >= LEAST_REPEATS
    }

    /// The tasks that `outer` polled and that ended unfinished at these times, the latest first.
    fn dropped_by(&self, outer: usize, times: RangeInclusive<i64>) -> impl Iterator<Item = usize> {
        let count = self.abandoned.partition_point(|other| (other.outer, other.end) <= (outer, *times.end()));
        let earlier = self.abandoned[..count].iter().rev().take(MOST_CANDIDATES);
        earlier.take_while(move |other| other.outer == outer && times.contains(&other.end)).map(|other| other.task)
    }

    /// The innermost task that this one was waiting for at `time`, and that never completed. It may be the task itself.
    pub fn innermost(&self, facts: &Facts, mut task: usize, time: i64) -> usize {
        for _ in 0..MOST_CANDIDATES {
            let was_waiting = |inner: &usize| facts.event(*inner).start < time && !self.always_loses(facts, *inner);
            let waiting = self.dropped_by(task, time..=i64::MAX).filter(was_waiting);
            // Of several, one that could have completed comes first, and then the one that had waited longest.
            let rank = |inner: &usize| (self.record(facts, *inner).completed == 0, facts.event(*inner).start);
            let Some(inner) = waiting.min_by_key(rank) else { break };
            task = inner;
        }
        task
    }

    /// Whether this is a branch of a `select!` in a loop, such as a ticker, that won and was made anew in the same poll
    /// of its task, which drops one like it in the end.
    pub fn is_round(&self, facts: &Facts, branch: &Poll) -> bool {
        let Some(outer) = branch.outer.get().filter(|_| branch.is_resumed && branch.outcome == Outcome::Done) else {
            return false;
        };
        let is_alike =
            |other: &usize| facts.trace.op_of(facts.event(*other)) == facts.trace.op_of(facts.event(branch.event));
        let mut losers = self.dropped_by(facts.polls[outer].task, facts.event(branch.event).end()..=i64::MAX);
        let later = facts.threads.children(outer).take(MOST_CANDIDATES).take_while(|child| *child > branch.event);
        let is_pending = |child: usize| facts.polls.get(child).is_some_and(|poll| poll.outcome == Outcome::Pending);
        losers.any(|loser| is_alike(&loser)) && later.filter(is_alike).any(is_pending)
    }

    /// Whether all that went on in this poll was such a round.
    fn is_only_round(&self, facts: &Facts, poll: &Poll) -> bool {
        let children = || facts.threads.children(poll.event).take(MOST_CANDIDATES).map(|child| facts.polls.get(child));
        let Some(branch) = children().flatten().find(|branch| self.is_round(facts, branch)) else { return false };
        let op = |poll: &Poll| facts.trace.op_of(facts.event(poll.event));
        let is_pending = |child: &Poll| child.outcome == Outcome::Pending && child.previous.get().is_some();
        children().all(|child| child.is_some_and(|child| op(child) == op(branch) || is_pending(child)))
    }

    /// The poll with which the wait began that this one ends. It goes on through the rounds of such a loop.
    pub fn start_of_wait(&self, facts: &Facts, poll: &Poll) -> Option<usize> {
        let mut since = &facts.polls[poll.waits_since.get()?];
        for _ in 0..MOST_ROUNDS {
            let is_round = since.has_resumed_result && since.wake.get().is_none() && self.is_only_round(facts, since);
            let Some(earlier) = since.waits_since.get().filter(|_| is_round) else { break };
            since = &facts.polls[earlier];
        }
        Some(since.event)
    }

    /// For a poll that a timer or I/O resumed: the task that was given up because of it, as under a timeout.
    pub fn given_up_for(&self, facts: &Facts, winner: &Poll, wait_start: i64) -> Option<usize> {
        if self.abandoned.is_empty() {
            return None;
        }
        let turn_start = facts.event(winner.top).start;
        // A task does nothing else while a call of its own times out.
        let is_waited_out = |rival: usize| turn_start - wait_start > facts.event(rival).duration / 2;
        for poll in facts.polls.outwards(winner) {
            let times = facts.event(winner.event).start..=facts.event(poll.event).end();
            let is_own_timer = poll.event == winner.event;
            let was_awaited = |rival: &usize| match self.is_overdue(facts, *rival) {
                _ if facts.event(*rival).start >= turn_start => false,
                Some(is_overdue) => is_overdue && (is_own_timer || self.is_overdue(facts, winner.task) != Some(true)),
                None => is_own_timer && is_waited_out(*rival) && self.record(facts, *rival).outraced < LEAST_REPEATS,
            };
            if let Some(rival) = self.dropped_by(poll.task, times).find(was_awaited) {
                return Some(self.innermost(facts, rival, turn_start));
            }
            if poll.outcome != Outcome::Done {
                break;
            }
        }
        None
    }
}
