//! The work of threads without scopes that steps may have waited for.
//!
//! Nothing records whom such a thread works for. One that is always busy has more samples in a slow step only because
//! the step is longer, so a thread counts only if it runs while steps wait, and seldom otherwise.

use std::ops::Range;

use foldhash::HashSet;

use super::excess::StackTime;
use crate::Profile;
use crate::stats::functions::sampled::Sampled;
use crate::trace::model::states::{ThreadState, WatchedThread};

/// A bystander is active up to twice as much while a step leaves it a core or a lock, so twice that is asked for.
const LEAST_RATE_FACTOR: f64 = 4.0;

/// The parts of this time in which the event's thread was mostly blocked, in a way that another thread ends.
pub fn waits_in(profile: &Profile, event: usize, time: Range<i64>) -> Vec<Range<i64>> {
    let Some(history) = profile.states().of_line(profile.trace.line_index(event)) else { return Vec::new() };
    let mut waits = Vec::new();
    for stretch in &history.stretches[history.touching(time.start, time.end)] {
        let part = stretch.start.max(time.start)..stretch.end.min(time.end);
        let amounts = history.amounts(part.start, part.end);
        if 2.0 * (amounts[ThreadState::Lock] + amounts[ThreadState::Blocked]) > (part.end - part.start) as f64 {
            waits.push(part);
        }
    }
    waits
}

/// Each time comes with the position of its wait.
pub fn work_during(
    profile: &Profile,
    sampled: &Sampled,
    waits: impl Iterator<Item = Range<i64>> + Clone,
) -> Vec<(usize, StackTime)> {
    let waiting = union(waits.clone().collect());
    if waiting.is_empty() {
        return Vec::new();
    }
    let steps = &profile.trace.groups;
    let start = steps.iter().map(|step| step.start).min().unwrap_or(0);
    let end = steps.iter().map(|step| step.end).max().unwrap_or(0);
    let waiting_time: f64 = waiting.iter().map(|time| (time.end - time.start) as f64).sum();
    let other_time = end.saturating_sub(start) as f64 - waiting_time;

    // Thread states are exact, and samples are not.
    let works_for_steps = |thread: &&WatchedThread| {
        let active = |time: &Range<i64>| {
            let amounts = thread.history.amounts(time.start, time.end);
            amounts.cpu() + amounts.ready()
        };
        let during: f64 = waiting.iter().map(active).sum();
        let otherwise = active(&(start..end)) - during;
        during * other_time > LEAST_RATE_FACTOR * otherwise * waiting_time
    };
    let mut running: Vec<_> = sampled.all.iter().filter(|sighting| !sighting.stack.is_blocked).cloned().collect();
    let ran: HashSet<u32> = running.iter().map(|sighting| sighting.thread).collect();
    let unscoped = profile.states().threads.iter().filter(|thread| !thread.has_scopes && ran.contains(&thread.id));
    let workers: HashSet<u32> = unscoped.filter(works_for_steps).map(|thread| thread.id).collect();
    running.retain(|sighting| workers.contains(&sighting.thread));
    running.sort_by_key(|sighting| sighting.at);

    let mut work = Vec::new();
    for (position, wait) in waits.enumerate() {
        work.extend(StackTime::during(&running, wait).map(|time| (position, time)));
    }
    work
}

/// In order, and without overlaps.
fn union(mut times: Vec<Range<i64>>) -> Vec<Range<i64>> {
    times.sort_by_key(|time| time.start);
    let mut merged: Vec<Range<i64>> = Vec::new();
    for time in times {
        match merged.last_mut() {
            Some(last) if time.start <= last.end => last.end = last.end.max(time.end),
            _ => merged.push(time),
        }
    }
    merged
}
