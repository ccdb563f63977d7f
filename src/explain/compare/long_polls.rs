//! Polls that held their worker for long.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::run::Analysis;
use crate::base::time::Time;
use crate::explain::path::{HoldingPoll, job_name};
use crate::trace::model::Trace;

const NS_PER_MS: i128 = 1_000_000;
/// A poll is long from here on if it kept a task waiting.
const LONG_MS: i128 = 10;
/// And from here on in any case, as the tasks behind it may not be traced.
const VERY_LONG_MS: i128 = 50;
const MOST_FINDINGS: usize = 3;

/// The longest of one task's long polls.
#[derive(Clone, Debug)]
pub struct LongPoll {
    /// The innermost task that took most of it.
    pub name: String,
    /// The innermost scope in that which did, if any.
    pub scope: Option<String>,
    pub step: Option<String>,
    pub duration: Time,
    /// How many tasks were ready and waited for its worker, and the longest that one did.
    pub delayed: usize,
    pub longest_delay: Time,
    /// How many other tasks were woken straight after it.
    pub woken_after: usize,
    /// How many other long polls have this name.
    pub others: usize,
}

impl LongPoll {
    /// One for each name.
    pub(super) fn all_in(trace: &Trace, polls: &[HoldingPoll]) -> Vec<Self> {
        let is_in_window = |poll: &HoldingPoll| {
            let event = &trace.events[poll.innermost];
            trace.window().overlaps(event.start, event.end())
        };
        let long = polls.iter().filter(|poll| is_long(poll) && is_in_window(poll));
        longest_by_name(long.map(|poll| Self::new(trace, poll)))
    }

    fn new(trace: &Trace, poll: &HoldingPoll) -> Self {
        let event = &trace.events[poll.innermost];
        Self {
            name: trace.strings[trace.op_of(event)].into(),
            scope: poll.scope.map(|scope| trace.strings[job_name(trace, scope)].into()),
            step: event.group_index().map(|step| trace.strings[trace.groups[step].name].into()),
            duration: poll.duration,
            delayed: poll.delayed,
            longest_delay: poll.longest_delay,
            woken_after: poll.woken_after,
            others: 0,
        }
    }
}

fn is_long(poll: &HoldingPoll) -> bool {
    let least_ms = if poll.delayed + poll.woken_after > 0 { LONG_MS } else { VERY_LONG_MS };
    poll.duration.ns() >= least_ms * NS_PER_MS
}

/// The longest first.
fn longest_by_name(polls: impl Iterator<Item = LongPoll>) -> Vec<LongPoll> {
    let mut by_name: BTreeMap<String, LongPoll> = BTreeMap::new();
    for poll in polls {
        let Some(longest) = by_name.get_mut(&poll.name) else {
            by_name.insert(poll.name.clone(), poll);
            continue;
        };
        let others = longest.others + poll.others + 1;
        if poll.duration > longest.duration {
            *longest = poll;
        }
        longest.others = others;
    }
    let mut longest: Vec<_> = by_name.into_values().collect();
    longest.sort_by_key(|poll| Reverse(poll.duration));
    longest
}

impl Analysis {
    /// Those worth a finding, over all hosts.
    pub(super) fn long_polls(&self) -> Vec<LongPoll> {
        let mut polls = longest_by_name(self.hosts.iter().flat_map(|host| host.long_polls.iter().cloned()));
        polls.truncate(MOST_FINDINGS);
        polls
    }
}
