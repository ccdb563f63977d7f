//! The edges that the trace records: nesting, links, wakes, and how polls ended.

use super::edge::{Edge, Evidence, Submission, Waker};
use super::facts::Facts;
use super::inferred::limits::is_prompt;
use super::polls::{Outcome, Poll};
use super::threads::outwards;
use crate::trace::model::{Flags, names};

/// Why a scope that is no poll began, for the path of the step `group`. `is_awaited` says that the path came to it as
/// the work that ended a wait, and not by way of the scope round it.
pub fn before_scope(facts: &Facts, scope: usize, group: u32, is_awaited: bool) -> Edge {
    let event = facts.event(scope);
    let enclosing = facts.forest.enclosing(scope);
    let by_nesting =
        enclosing.filter(|outer| may_go_on_in(facts, scope, *outer, group)).map_or(Edge::Unknown, Edge::Enclosed);
    // Most scopes have no link, and this spares them the search among batches.
    if !event.flags.has(Flags::CONSUMER | Flags::GUEST | Flags::RULE_LINK) && facts.forest.producer(scope).is_none() {
        return by_nesting;
    }
    let Some(producer) = producer_for(facts, scope, group) else { return by_nesting };
    let is_job = event.flags.has(Flags::GUEST);
    let is_by_link = match enclosing.filter(|outer| facts.event(*outer).group == facts.event(producer).group) {
        None => true,
        // Inside a pool job, it began when the job got to it. TensorFlow links each node from the start of the run.
        Some(outer) if is_awaited => is_job || !is_in_pool_job(facts, outer),
        // A job that its own submitter ran was held up by that thread's work, which is better shown as such.
        Some(outer) => is_job && facts.event(outer).flags.has(Flags::WAIT) && !facts.are_on_one_line(producer, scope),
    };
    if !is_by_link {
        return by_nesting;
    }
    Edge::Submitted(submission(facts, scope, producer))
}

/// Work that was queued from the end of the event that it is linked from.
pub fn submission(facts: &Facts, work: usize, producer: usize) -> Submission {
    Submission { work, time: facts.event(producer).end(), submitter: Some(producer), is_queued: true }
}

/// Why a task's first poll began.
pub fn before_first_poll(facts: &Facts, poll: &Poll, group: u32) -> Edge {
    let producer = producer_for(facts, poll.task, group);
    let made_in = producer.filter(|marker| facts.trace.name_of(facts.event(*marker)) == names::SPAN_START);
    let is_queued = producer.is_some() && made_in.is_none();
    if let Some(outer) = facts.forest.enclosing(poll.event)
        && !is_queued
        && may_go_on_in(facts, poll.event, outer, group)
        && (poll.outer.get().is_some() || made_in.is_none_or(|marker| facts.forest.enclosing(marker) == Some(outer)))
    {
        return Edge::Enclosed(outer);
    }
    let time = producer.map_or(facts.event(poll.task).start, |producer| facts.event(producer).end());
    Edge::Submitted(Submission { work: poll.task, time, submitter: producer, is_queued })
}

/// The event that this work is linked from. A batch has one for each step that it serves.
pub fn producer_for(facts: &Facts, work: usize, group: u32) -> Option<usize> {
    if facts.event(work).group == group {
        return facts.forest.producer(work).filter(|producer| facts.event(*producer).group == group);
    }
    facts.links.request_to(group, work).or(facts.forest.producer(work))
}

/// A step's own work does not lead out to another's that it happened to run in. Nor does any lead to a runtime's loop.
pub fn may_go_on_in(facts: &Facts, inner: usize, outer: usize, group: u32) -> bool {
    let is_in_step = facts.event(outer).group == group;
    is_in_step || (facts.event(inner).group != group && !facts.is_executor(outer))
}

fn is_in_pool_job(facts: &Facts, event: usize) -> bool {
    outwards(facts.forest, event).any(|scope| facts.trace.name_of(facts.event(scope)) == names::REGION)
}

/// The traced work that made this wake, for a task that had waited since `wait_start`.
pub fn waker(facts: &Facts, marker: usize, woken: &Poll, wait_start: i64) -> Option<Waker> {
    let time = facts.event(marker).start;
    let is_at_work = |scope: &usize| !facts.is_executor(*scope) && !facts.event(*scope).flags.has(Flags::WAIT);
    if let Some(scope) = facts.forest.enclosing(marker).filter(is_at_work) {
        let holder = facts.poll_round(scope).map_or(scope, |poll| poll.task);
        return Some(Waker { time, event: marker, holder: Some(holder), spawned: None, evidence: Evidence::Recorded });
    }
    // A runtime wakes whoever holds a job's or task's handle as the next thing after it, on the same thread.
    let finished = facts.finished_before(marker)?;
    let is_next = is_prompt(time - facts.event(facts.threads.previous(marker)?).end(), time - wait_start);
    if !is_next || !was_asked_for(facts, finished, woken) {
        return None;
    }
    Some(Waker {
        time: facts.event(finished).end(),
        event: finished,
        holder: None,
        spawned: None,
        evidence: Evidence::Recorded,
    })
}

/// Whether this scope or poll completed work that is linked from the waiter's step, or from its outermost task.
pub fn was_asked_for(facts: &Facts, finished: usize, waiter: &Poll) -> bool {
    if facts.polls.get(finished).is_some_and(|poll| poll.outcome != Outcome::Done) {
        return false;
    }
    let group = facts.event(waiter.event).group;
    let Some(producer) = producer_for(facts, facts.work_of(finished), group) else { return false };
    if group != 0 {
        return facts.event(producer).group == group;
    }
    facts.poll_round(producer).is_some_and(|asker| facts.outermost_task(asker) == facts.outermost_task(waiter))
}
