//! The one source of edges. It takes a recorded edge where there is one, and only then infers.

use std::ops::Range;

use once_cell::sync::OnceCell;

use super::edge::{Edge, Evidence, Resumption, Submission, Waker};
use super::facts::Facts;
use super::inferred::limits::HAND_OVER_PS;
use super::inferred::rivals::Rivals;
use super::inferred::wakers::Wakers;
use super::inferred::{outcomes, unlinked, waits};
use super::polls::{Outcome, Poll};
use super::recorded;
use crate::Profile;

pub struct Edges<'a> {
    pub facts: Facts<'a>,
    rivals: Rivals,
    /// Most traces have all of their wakes, and never need this.
    wakers: OnceCell<Wakers>,
}

impl<'a> Edges<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let facts = Facts::new(profile);
        Self { rivals: Rivals::new(&facts), facts, wakers: OnceCell::new() }
    }

    /// Why this scope or poll began when it did, for the path of the step `group`. `is_awaited` says that the path came
    /// to it as the work that ended a wait.
    #[inline]
    pub fn before(&self, event: usize, group: u32, is_awaited: bool) -> Edge {
        let edge = self.before_in_its_work(event, group, is_awaited);
        match edge {
            Edge::Unknown | Edge::Submitted(Submission { submitter: None, .. }) => {
                unlinked::call_before(&self.facts, event).map_or(edge, Edge::Follows)
            }
            _ => edge,
        }
    }

    #[inline]
    fn before_in_its_work(&self, event: usize, group: u32, is_awaited: bool) -> Edge {
        let facts = &self.facts;
        let Some(poll) = facts.polls.get(event) else { return recorded::before_scope(facts, event, group, is_awaited) };
        if poll.previous.get().is_none() {
            return recorded::before_first_poll(facts, poll, group);
        }
        if let Some(resumption) = self.resumption(poll) {
            return Edge::Resumed(resumption);
        }
        match facts.forest.enclosing(event) {
            Some(outer) if !facts.is_executor(outer) && recorded::may_go_on_in(facts, event, outer, group) => {
                Edge::Enclosed(outer)
            }
            Some(outer) if !poll.is_resumed && facts.event(outer).group == group => Edge::Enclosed(outer),
            _ => Edge::Pending(self.pending_in(poll.task, facts.event(event).start)),
        }
    }

    /// Why a task or span began, for a path that has come to its start with no poll.
    pub fn before_span(&self, span: usize, group: u32) -> Option<Submission> {
        let producer = recorded::producer_for(&self.facts, span, group)?;
        Some(recorded::submission(&self.facts, span, producer))
    }

    /// The innermost task that this one was waiting for at `time`, if it never went on.
    pub fn pending_in(&self, task: usize, time: i64) -> usize {
        self.rivals.innermost(&self.facts, task, time)
    }

    /// The linked work that a scope or span was waiting for in a stretch of its self time.
    #[inline]
    pub fn awaited(&self, waiter: usize, wait: Range<i64>, is_marked: bool) -> Option<Waker> {
        let facts = &self.facts;
        // A program that marks some waits is taken to mark all. Tasks wait between their polls, and their jobs for nobody.
        let is_on_threads = || {
            let step = facts.event(waiter).group_index().map(|step| &facts.trace.groups[step]);
            step.is_some_and(|step| facts.polls.last_of(step.root).is_none()) && facts.poll_round(waiter).is_none()
        };
        let may_wait = is_marked || (!facts.has_wait_marks && facts.links.has_finishes() && is_on_threads());
        if !may_wait || wait.is_empty() {
            return None;
        }
        waits::awaited(facts, waiter, wait, is_marked)
    }

    /// The wait that this poll ended. There is none if the task had been ready before, and was polled only now because
    /// the task round it got to it.
    pub fn resumption(&self, poll: &Poll) -> Option<Resumption> {
        let facts = &self.facts;
        let is_round = |branch: usize| self.rivals.is_round(facts, &facts.polls[branch]);
        let earlier_result = poll.earlier_result.get().filter(|earlier| !is_round(*earlier));
        if !self.ends_wait(poll, earlier_result.is_some()) {
            return None;
        }
        let since = self.rivals.start_of_wait(facts, poll)?;
        let wait_start = facts.event(since).end();
        // A task with no waker of its own shares that of the task round it.
        let shared = || facts.polls.outwards(poll).filter(|_| !poll.is_exact).find_map(|outer| outer.wake.get());
        let marker = poll.wake.get().or_else(shared);
        let delivery = marker.unwrap_or(poll.top);
        let mut resumption = Resumption {
            task: poll.task,
            since,
            wait_start,
            reach: outcomes::earliest_wait_start(facts.trace, &facts.polls, since),
            ready: facts.event(delivery).start.max(wait_start),
            delivery,
            waker: None,
            evidence: if poll.wake.get().is_some() { Evidence::Recorded } else { Evidence::Inferred },
        };
        if let Some(marker) = marker {
            let recorded = recorded::waker(facts, marker, poll, wait_start);
            resumption.waker = recorded.or_else(|| unlinked::waker(facts, marker, poll));
        } else if !poll.is_exact
            && let Some(waker) = self.wakers.get_or_init(|| Wakers::new(facts)).of(facts, poll, earlier_result)
        {
            resumption.waker = Some(waker);
            resumption.ready = waker.time.max(wait_start);
            if let Some(spawner) = unlinked::prompt_spawner(facts, poll, waker.event) {
                resumption.reach = resumption.reach.min(facts.event(spawner.event).end());
                // A poll that seemed to do nothing was not spurious if it spawned the waker.
                if spawner.is_spurious {
                    resumption.since = spawner.event;
                }
            }
        }
        if resumption.waker.is_some_and(|waker| waker.holder.is_some()) {
            resumption.reach = resumption.reach.min(waits::start_before_ticks(facts, since));
        }
        if resumption.waker.is_none()
            && let Some(rival) = self.rivals.given_up_for(facts, poll, wait_start)
        {
            resumption.task = rival;
            resumption.since = facts.last_poll(rival)?;
            resumption.evidence = Evidence::Inferred;
        }
        Some(resumption)
    }

    /// Whether the outermost task was polled for this poll's sake. `follows_result` says that another had a result first.
    fn ends_wait(&self, poll: &Poll, follows_result: bool) -> bool {
        let facts = &self.facts;
        let Some(outer) = poll.outer.get().filter(|_| poll.is_resumed) else { return poll.is_resumed };
        let Some(last_turn) = facts.polls[poll.top].previous.get() else { return false };
        let is_recent = |event: usize| facts.event(event).start >= facts.event(last_turn).start;
        if (follows_result || facts.polls[outer].wake.get().is_some()) && self.rivals.is_round(facts, poll) {
            return false;
        }
        if let Some(marker) = poll.wake.get() {
            return is_recent(marker);
        }
        if poll.is_exact {
            // Its result may have come by the waker of a task that is over, whose wake is put down to one round it.
            return !follows_result && facts.polls.outwards(poll).all(|outer| outer.wake.get().is_none());
        }
        let Some(previous) = poll.previous.get() else { return false };
        if is_recent(previous) {
            return !follows_result || facts.polls[previous].outcome == Outcome::Pending;
        }
        // The last turn passed it over. If that has only just ended, the result was there already, as in a stream's buffer.
        !follows_result && facts.event(poll.top).start - facts.event(last_turn).end() >= HAND_OVER_PS
    }
}
