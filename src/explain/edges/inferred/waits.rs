//! What a thread was waiting for. A blocking wait does not record that, and a timer does not record when it was due.

use std::ops::Range;

use super::limits::{
    HOLDING_PS, IDLE_DIVISOR, IDLE_POLL_PS, LEAST_REPEATS, MOST_CANDIDATES, MOST_ROUNDS, NEGLIGIBLE, OVERSHOOT_DIVISOR,
    UNMARKED_WAIT_DIVISOR,
};
use crate::explain::edges::edge::{Evidence, Waker};
use crate::explain::edges::facts::Facts;
use crate::explain::edges::links::Finish;
use crate::explain::edges::polls::{Outcome, Poll};
use crate::explain::edges::threads::{covers_most, last_started, outwards};
use crate::trace::model::{Flags, names};

/// The linked work that ended a stretch of a scope's or span's self time. `is_marked` says that it is known to be a wait.
pub fn awaited(facts: &Facts, waiter: usize, wait: Range<i64>, is_marked: bool) -> Option<Waker> {
    let (earlier, later) = facts.links.finishes_round(facts.event(waiter).group, wait.end);
    // Outside steps, only the link itself relates work to its waiter.
    let is_related = |work: usize| {
        let submitter = facts.forest.producer(work);
        facts.event(waiter).group != 0 || submitter.is_some_and(|submitter| facts.are_on_one_line(submitter, waiter))
    };
    let is_elsewhere = |finish: &&Finish| {
        let work = finish.work as usize;
        let is_async = facts.event(work).flags.has(Flags::ASYNC);
        work != waiter
            && is_related(work)
            && facts.event(work).start < wait.end
            && (is_async || !facts.are_on_one_line(work, waiter))
    };
    let mut within = earlier.iter().rev().take(MOST_CANDIDATES).take_while(|finish| finish.time > wait.start);
    let last_within = within.find(is_elsewhere);
    let unexplained = wait.end - last_within.map_or(wait.start, |finish| finish.time);
    let finish = if is_marked {
        // Work that signals as its last act may end just after the wait does.
        let is_near = |finish: &&Finish| finish.time - wait.end < unexplained / OVERSHOOT_DIVISOR;
        later
            .iter()
            .take(MOST_CANDIDATES)
            .take_while(is_near)
            .filter(is_elsewhere)
            .find(|finish| !led_to(facts, finish.work as usize, waiter))
            .or(last_within)?
    } else {
        last_within.filter(|_| unexplained <= (wait.end - wait.start) / UNMARKED_WAIT_DIVISOR)?
    };
    Some(Waker {
        time: finish.time,
        event: finish.work as usize,
        holder: None,
        spawned: None,
        evidence: Evidence::Inferred,
    })
}

/// Whether the event lies in this work, or in work that this submitted. Then the work is waiting for the event.
fn led_to(facts: &Facts, work: usize, event: usize) -> bool {
    let cause = |event: &usize| facts.forest.producer(*event).or(facts.forest.enclosing(*event));
    std::iter::successors(Some(event), cause).take(MOST_ROUNDS).any(|earlier| earlier == work)
}

/// A scope that holds a worker may itself be waiting for a job. This is what was at work behind it for most of the window.
pub fn at_work_behind(facts: &Facts, mut holder: usize, window: &Range<i64>) -> usize {
    for _ in 0..MOST_CANDIDATES {
        let event = facts.event(holder);
        let wait = event.start..event.end();
        let job = event.flags.has(Flags::WAIT).then(|| awaited(facts, holder, wait, true)).flatten();
        let Some(job) = job else { break };
        // The job may have been queued behind others for most of that time.
        holder = match facts.holder(job.event, window) {
            Some(ahead) if !covers_most(facts.event(job.event), window) => ahead,
            _ => facts.busiest_in(job.event, window),
        };
    }
    holder
}

/// What let a job start, long after it was linked.
pub enum Ahead {
    /// Its thread had other work until then.
    BusyThread,
    /// Its thread was idle, and this op had only just ended on another. Such a link is no submission: TensorFlow links
    /// each node from the start of the run, and starts it once its inputs are there.
    Input(usize),
    Nothing,
}

pub fn ahead_of_job(facts: &Facts, job: usize, submitted: i64) -> Ahead {
    let event = facts.event(job);
    let queued = event.start - submitted;
    let previous = facts.threads.previous(job).map(|previous| facts.event(previous).end());
    if previous.is_some_and(|end| event.start - end < queued / IDLE_DIVISOR) {
        return Ahead::BusyThread;
    }
    if event.flags.has(Flags::GUEST) || facts.has_wait_marks {
        return Ahead::Nothing;
    }
    // The work that has the input may go on to another op, so it may finish at any time from here on.
    let since = event.start - queued / NEGLIGIBLE;
    let (_, later) = facts.links.finishes_round(event.group, since);
    let others = later.iter().take(MOST_CANDIDATES).map(|finish| finish.work as usize);
    let running = others.filter(|other| facts.event(*other).start < since);
    let inputs = running.filter_map(|other| last_ended_in(facts, other, since..event.start));
    inputs.max_by_key(|op| facts.event(*op).end()).map_or(Ahead::Nothing, Ahead::Input)
}

/// The outermost scope of some work, or the work itself, that ended last in the window.
fn last_ended_in(facts: &Facts, work: usize, window: Range<i64>) -> Option<usize> {
    if facts.event(work).end() <= window.end {
        return Some(work);
    }
    let line = &facts.trace.lines[facts.trace.line_index(work)];
    let open_before = last_started(facts.trace, work..line.events.end, window.start)?;
    let ended = outwards(facts.forest, open_before).take_while(|scope| facts.event(*scope).end() <= window.end);
    ended.last().filter(|scope| facts.event(*scope).end() > window.start)
}

/// Whether something came so soon after work that held its thread that it may have been waiting for that thread.
pub fn is_straight_after(gap: i64, busy: i64) -> bool {
    busy >= HOLDING_PS && gap < busy / NEGLIGIBLE
}

/// A worker delivers timers and I/O only between polls. If this wake or poll came straight after its thread had been
/// busy, it may have been due at any time since that began, which this returns.
pub fn busy_since(facts: &Facts, delivery: usize, wait_start: i64) -> Option<i64> {
    let time = facts.event(delivery).start;
    let mut since = None;
    let mut next = delivery;
    let mut busy = 0_i64;
    let mut polled = Vec::new();
    for scope in facts.threads.before(delivery).take(MOST_CANDIDATES) {
        let event = facts.event(scope);
        let gap = (time - event.end()).saturating_sub(busy);
        if event.end() <= wait_start || gap > (time - wait_start) / NEGLIGIBLE {
            break;
        }
        // The worker looked at its timers if it made a wake between two polls, other than of a finished task's handle,
        // or if it polled again a task whose wakes are not recorded.
        let poll = facts.polls.get(scope);
        if poll.is_none() && (event.flags.has(Flags::WAIT) || facts.is_executor(scope)) {
            break;
        }
        let handles = usize::from(poll.is_none_or(|poll| matches!(poll.outcome, Outcome::Done | Outcome::Dropped)));
        let has_delivered = next != delivery && wakes_between(facts, scope, next) > handles;
        let maybe_timed = poll.filter(|poll| !poll.is_exact && poll.is_resumed && event.duration >= IDLE_POLL_PS);
        if has_delivered || maybe_timed.is_some_and(|poll| polled.contains(&poll.task)) {
            break;
        }
        polled.extend(maybe_timed.map(|poll| poll.task));
        busy = busy.saturating_add(event.duration);
        next = scope;
        if is_straight_after(gap, busy) {
            since = Some(event.start.max(wait_start));
        }
    }
    since
}

/// How many wakes the thread made between this scope and a later event beside it.
pub fn wakes_between(facts: &Facts, scope: usize, next: usize) -> usize {
    let is_between = |event: &usize| facts.forest.enclosing(*event) == facts.forest.enclosing(scope);
    let instants = (scope + 1..next).rev().take(MOST_CANDIDATES).take_while(is_between);
    instants.filter(|instant| facts.trace.name_of(facts.event(*instant)) == names::WAKE).count()
}

/// When a task began to wait, whose last poll before the wait's end was `since`. A wait in a loop round a `select!` is
/// cut up by a ticker: brief polls in a row, which no traced work woke and which resumed no call.
pub fn start_before_ticks(facts: &Facts, since: usize) -> i64 {
    let is_from_outside = |marker: usize| facts.is_outermost(marker);
    let is_tick = |poll: &Poll| {
        let is_brief = facts.event(poll.event).duration < HOLDING_PS;
        poll.is_resumed && is_brief && !poll.has_resumed_child && poll.wake.get().is_none_or(is_from_outside)
    };
    let earlier = |poll: &usize| facts.polls[*poll].waits_since.get().filter(|_| is_tick(&facts.polls[*poll]));
    let polls = std::iter::successors(Some(since), earlier).take(MOST_ROUNDS);
    let first = polls.skip(LEAST_REPEATS).last().unwrap_or(since);
    facts.event(first).end()
}
