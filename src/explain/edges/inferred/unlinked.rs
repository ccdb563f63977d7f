//! Work from a runtime's own `spawn` or `spawn_blocking`. It has no link, so only the order of events ties it to the task
//! that started it, and to the other calls of its untraced block.

use super::limits::{EARLY_DIVISOR, HAND_OVER_PS, HOLDING_PS, IDLE_POLL_PS, MOST_CANDIDATES, MOST_ROUNDS};
use super::waits::{start_before_ticks, wakes_between};
use crate::explain::edges::edge::{Evidence, Waker};
use crate::explain::edges::facts::Facts;
use crate::explain::edges::polls::{Outcome, Poll};
use crate::trace::model::Flags;

/// Whether this is a call in no step, on a thread that was not merely waiting in it.
pub fn is_stray_call(facts: &Facts, event: usize) -> bool {
    let call = facts.event(event);
    call.group == 0 && !call.flags.has(Flags::WAIT) && !facts.is_executor(event) && facts.polls.get(event).is_none()
}

/// The task or call that was over straight before this event on its thread, with no wake between.
fn just_finished(facts: &Facts, event: usize) -> Option<usize> {
    let finished = facts.finished_before(event)?;
    let is_over = match facts.polls.get(finished) {
        Some(poll) => poll.outcome == Outcome::Done && !facts.event(poll.task).flags.has(Flags::ROOT),
        None => is_stray_call(facts, finished),
    };
    let is_next = facts.event(event).start - facts.event(finished).end() < IDLE_POLL_PS;
    (is_over && is_next && wakes_between(facts, finished, event) == 0).then_some(finished)
}

/// For a call or a task's first poll that nothing leads to: the one before it in the same untraced block.
pub fn call_before(facts: &Facts, event: usize) -> Option<usize> {
    let is_stray = |event: usize| facts.event(event).group == 0 && facts.is_outermost(event);
    if facts.polls.all.is_empty() || !is_stray(event) {
        return None;
    }
    just_finished(facts, event).filter(|earlier| is_stray(*earlier))
}

/// For a wake that came from outside any scope: the work that had just finished, if the waiter may have spawned it.
pub fn waker(facts: &Facts, marker: usize, woken: &Poll) -> Option<Waker> {
    let finished = just_finished(facts, marker);
    let since = woken.waits_since.get()?;
    let wait_start = if finished.is_some() { start_before_ticks(facts, since) } else { facts.event(since).end() };
    // A brief wait is most often a yield, and would gain little.
    if facts.event(marker).start - wait_start < HAND_OVER_PS {
        return None;
    }
    let event = finished.or_else(|| job_elsewhere(facts, marker, wait_start))?;
    let finished = facts.event(event);
    // After one long turn on the waiter's worker, a timer that was held up looks the same, and names the same cause.
    let is_one_turn = match facts.polls.get(event) {
        Some(poll) => poll.previous.get().is_none(),
        None => facts.are_on_one_line(event, woken.event),
    };
    let earlier = call_before(facts, event).and_then(|earlier| facts.polls.get(earlier));
    let follows_wait = earlier.is_some_and(|poll| poll.is_resumed);
    if is_one_turn && finished.duration >= HOLDING_PS && !follows_wait {
        return None;
    }
    let spawner = spawning_poll(facts, &facts.polls[woken.top], event)?;
    let spawned = facts.event(spawner.event).end().min(facts.event(outermost_work(facts, event)).start);
    Some(Waker { time: finished.end(), event, holder: None, spawned: Some(spawned), evidence: Evidence::Inferred })
}

/// A job of no step that took nearly all of the wait. An untraced task that awaited it leaves no poll before the wake.
fn job_elsewhere(facts: &Facts, marker: usize, wait_start: i64) -> Option<usize> {
    let time = facts.event(marker).start;
    let (earlier, _) = facts.links.finishes_round(0, time);
    let recent = earlier.iter().rev().take(MOST_CANDIDATES).take_while(|finish| time - finish.time < HAND_OVER_PS);
    let early = wait_start..wait_start + (time - wait_start) / EARLY_DIVISOR;
    let mut jobs = recent.map(|finish| finish.work as usize);
    jobs.find(|job| !facts.event(*job).flags.has(Flags::ASYNC) && early.contains(&facts.event(*job).start))
}

/// The outermost task that this event is a poll of or lies in, or else the event itself.
fn outermost_work(facts: &Facts, event: usize) -> usize {
    facts.poll_round(event).map_or(event, |poll| facts.outermost_task(poll))
}

/// The last poll of the waiter before this work began. If the waiter spawned the work, it did so then at the latest.
fn spawning_poll<'a>(facts: &'a Facts, waiter: &Poll, work: usize) -> Option<&'a Poll> {
    let began = facts.event(outermost_work(facts, work)).start;
    earlier_polls(facts, waiter).find(|poll| facts.event(poll.event).start < began)
}

/// The polls of its task before this one, the latest first.
fn earlier_polls<'a>(facts: &'a Facts, poll: &Poll) -> impl Iterator<Item = &'a Poll> + use<'a> {
    let earlier = move |poll: &Poll| facts.polls.get(poll.previous.get()?);
    std::iter::successors(earlier(poll), move |poll| earlier(poll)).take(MOST_ROUNDS)
}

/// The same, if the work began so soon after that poll that it was most likely spawned in it, and the waiter has gone
/// on with no call of its own since.
pub fn prompt_spawner<'a>(facts: &'a Facts, waiter: &Poll, work: usize) -> Option<&'a Poll> {
    let began = facts.event(outermost_work(facts, work));
    let spawner = spawning_poll(facts, waiter, work).filter(|_| !began.flags.has(Flags::ROOT))?;
    let mut later = earlier_polls(facts, waiter).take_while(|poll| poll.event != spawner.event);
    let has_own_calls = later.any(|poll| poll.has_resumed_child);
    (began.start - facts.event(spawner.top).end() < HAND_OVER_PS && !has_own_calls).then_some(spawner)
}
