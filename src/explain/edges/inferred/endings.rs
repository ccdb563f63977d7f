//! The ends of outermost polls, of jobs and of calls in no step, in the order of time. Any may have woken a task.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::limits::{HAND_OVER_PS, HOLDING_PS, MOST_POLLS_BETWEEN};
use super::unlinked::is_stray_call;
use crate::explain::edges::facts::Facts;
use crate::explain::edges::polls::{Outcome, Poll};
use crate::trace::model::Flags;

#[derive(Clone, Copy)]
pub struct Ending {
    pub time: i64,
    pub event: usize,
    /// The innermost poll in it that went on and stayed pending, or else the event itself.
    pub focus: usize,
    /// When the work began that it brought to an end: its longest wait or completed task, or else itself.
    pub since: i64,
    /// A hash of the ops that went on in it, and of which of them stayed pending.
    pub shape: u64,
    /// The position of the last ending before it with that shape.
    pub previous_alike: Option<usize>,
}

pub struct Endings(pub Vec<Ending>);

impl Endings {
    pub fn new(facts: &Facts) -> Self {
        let mut endings = Vec::new();
        for together in facts.polls.all.chunk_by(|a, b| a.top == b.top) {
            if together[0].outcome != Outcome::Dropped && !together.iter().all(|poll| poll.is_spurious) {
                endings.push(Ending::new(facts, together[0].event, together));
            }
        }
        for (position, event) in facts.trace.events.iter().enumerate() {
            let is_scope = event.duration > 0 && !event.flags.has(Flags::ASYNC);
            let is_stray = || facts.is_outermost(position) && is_stray_call(facts, position);
            if is_scope
                && (facts.forest.producer(position).is_some() || is_stray())
                && facts.poll_round(position).is_none()
            {
                endings.push(Ending::new(facts, position, &[]));
            }
        }
        endings.sort_by_key(|ending| ending.time);
        let mut last_by_shape = HashMap::default();
        for (position, ending) in endings.iter_mut().enumerate() {
            ending.previous_alike = last_by_shape.insert(ending.shape, position);
        }
        Self(endings)
    }

    /// The positions of those since the outermost poll in which this poll's wait began, the latest first.
    pub fn during_wait(&self, facts: &Facts, poll: &Poll) -> impl Iterator<Item = usize> {
        let since = facts.event(poll.waits_since.get().map_or(poll.top, |since| facts.polls[since].top)).end();
        let top = facts.event(poll.top);
        let count = self.0.partition_point(|ending| ending.time <= top.start);
        // A waker on another thread may lose its processor to the task that it woke, and so end just after a brief poll.
        let is_soon = |ending: &&Ending| top.duration < HOLDING_PS && ending.time <= top.end() + HAND_OVER_PS;
        let soon_after = self.0[count..].iter().take(MOST_POLLS_BETWEEN).take_while(is_soon).count();
        let was_under_way = move |position: &usize| {
            let event = self.0[*position].event;
            facts.event(event).start < top.start - HAND_OVER_PS && !facts.are_on_one_line(event, poll.top)
        };
        let earlier = (0..count).rev().take_while(move |position| self.0[*position].time > since);
        (count..count + soon_after).rev().filter(was_under_way).chain(earlier)
    }

    /// Those of them that led up to it with no idle time between.
    pub fn run_before(&self, facts: &Facts, poll: &Poll) -> impl Iterator<Item = usize> {
        let mut busy_since = facts.event(poll.top).start;
        self.during_wait(facts, poll).take(MOST_POLLS_BETWEEN).take_while(move |position| {
            let ending = &self.0[*position];
            let is_near = busy_since - ending.time < HAND_OVER_PS;
            if facts.are_on_one_line(ending.event, poll.top) {
                busy_since = facts.event(ending.event).start;
            }
            is_near
        })
    }
}

impl Ending {
    /// `polls` are those that the event is or holds.
    fn new(facts: &Facts, event: usize, polls: &[Poll]) -> Self {
        let op = |event: usize| facts.trace.op_of(facts.event(event));
        let mut shape = FixedState::default().build_hasher();
        op(event).hash(&mut shape);
        let mut focus = event;
        let mut since = facts.event(event).start;
        for poll in polls.iter().filter(|poll| !poll.is_spurious) {
            (op(poll.event), poll.outcome == Outcome::Pending).hash(&mut shape);
            if poll.is_resumed {
                since = since.min(facts.wait_start(poll));
            }
            if poll.outcome == Outcome::Done {
                since = since.min(facts.event(poll.task).start);
            }
            if poll.is_resumed && poll.outcome == Outcome::Pending {
                focus = poll.event;
            }
        }
        Self { time: facts.event(event).end(), event, focus, since, shape: shape.finish(), previous_alike: None }
    }
}
