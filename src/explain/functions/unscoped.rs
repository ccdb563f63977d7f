//! The work of threads without scopes that steps may have waited for.
//!
//! Nothing records whom such a thread works for. One that is always busy has more samples in a slow step only because
//! the step is longer, so a function counts only if it runs while steps wait, and seldom otherwise.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::excess::StackTime;
use crate::Profile;
use crate::stats::functions::sampled::{Sampled, Sighting};
use crate::stats::states::SHORTEST_STEP;
use crate::trace::model::states::ThreadState;

/// A bystander runs up to twice as fast while a step leaves it the core, so twice that is asked for.
const LEAST_RATE_FACTOR: f64 = 4.0;
/// In less time without waits than this, a bystander could go unsampled. It is three samples' worth, in picoseconds.
const LEAST_OTHER_TIME: f64 = 30e9;

/// Whether the event's thread was blocked for most of this time, in a way that another thread ends.
#[inline]
pub fn is_wait(profile: &Profile, event: usize, time: &Range<i64>) -> bool {
    let length = time.end - time.start;
    if length < SHORTEST_STEP {
        return false;
    }
    let Some(history) = profile.states().of_line(profile.trace.line_index(event)) else { return false };
    let amounts = history.amounts(time.start, time.end);
    2.0 * (amounts[ThreadState::Lock] + amounts[ThreadState::Blocked]) > length as f64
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

    let with_scopes: HashSet<u64> = profile.trace.lines.iter().filter_map(|line| line.system_id).collect();
    let is_unscoped = |sighting: &&Sighting| !with_scopes.contains(&sighting.thread.into());
    let mut running: Vec<_> = sampled.all.iter().filter(is_unscoped).cloned().collect();
    running.retain(|sighting| !sighting.stack.is_blocked && (start..end).contains(&sighting.at));
    running.sort_by_key(|sighting| sighting.at);

    // For each function of each thread, its samples during waits and at other times.
    let key_of = |sighting: &Sighting| sighting.stack.chain().next().map(|name| (sighting.thread, name.to_owned()));
    let mut counts = HashMap::<_, (f64, f64)>::default();
    for sighting in &running {
        let next = waiting.get(waiting.partition_point(|time| time.end <= sighting.at));
        let (during, otherwise) = counts.entry(key_of(sighting)).or_default();
        *(if next.is_some_and(|time| time.contains(&sighting.at)) { during } else { otherwise }) += 1.0;
    }
    running.retain(|sighting| {
        let (during, otherwise) = counts[&key_of(sighting)];
        other_time >= LEAST_OTHER_TIME && during / waiting_time >= LEAST_RATE_FACTOR * otherwise / other_time
    });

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
