//! Polls that held their worker for long, and delayed a step by it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::successors;

use crate::Profile;
use crate::base::time::Time;
use crate::explain::functions::excess::{Contrast, Pool, SlowFunction, StackTime};
use crate::explain::functions::on_paths::missing;
use crate::explain::path::{PathPiece, Relation, job_name};
use crate::stats::functions::sampled::{MissingStacks, Sampled};

/// Ten milliseconds, in picoseconds. Polls of a few are common in healthy programs.
const LONG_POLL: i64 = 10_000_000_000;
/// A millisecond, in picoseconds. A shorter delay is not worth a finding.
const LEAST_DELAY: i64 = 1_000_000_000;
/// Bounds the search for the poll that a scope lies in.
const MOST_LEVELS: usize = 256;

/// The longest of one task's polls that held a worker for 10 ms or more while a step's critical path waited for it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LongPoll {
    /// The innermost task that took most of it.
    pub name: String,
    /// The innermost op that did, if that is another.
    pub op: Option<String>,
    /// The name of its step, if it is in one.
    pub step: Option<String>,
    /// How long it held its worker.
    pub duration: Time,
    /// How many tasks it delayed.
    pub delayed: usize,
    /// The longest of those delays.
    pub longest_delay: Time,
    /// How many other long polls have this name.
    pub others: usize,
    /// The functions that took much of it, if there are enough samples to tell.
    pub functions: Vec<SlowFunction>,
    /// What the trace lacks to name them.
    pub missing_stacks: Option<MissingStacks>,
}

/// A piece of a path in which a long poll had the worker. The numbers are those of events.
#[derive(Clone, Copy)]
pub struct Delay {
    poll: usize,
    waiter: u32,
    op: usize,
    duration: i64,
}

impl Delay {
    #[inline]
    pub fn of(profile: &Profile, piece: &PathPiece) -> Option<Self> {
        let blame = piece.blame.filter(|blame| blame.relation == Relation::HeldBy && piece.duration >= LEAST_DELAY)?;
        let op = blame.other as usize;
        let poll = polls_round(profile, op).last()?;
        let is_long = profile.trace.events[poll].duration >= LONG_POLL;
        is_long.then_some(Self { poll, waiter: blame.waiter, op, duration: piece.duration })
    }
}

/// From the event itself outwards.
fn polls_round(profile: &Profile, event: usize) -> impl Iterator<Item = usize> {
    let enclosing = successors(Some(event), |inner| profile.forest().enclosing(*inner)).take(MOST_LEVELS);
    enclosing.filter(|outer| profile.trace.is_poll(&profile.trace.events[*outer]))
}

impl LongPoll {
    /// One for each name.
    pub(super) fn all(profile: &Profile, sampled: &Sampled, mut delays: Vec<Delay>) -> Vec<Self> {
        delays.sort_by_key(|delay| (delay.poll, delay.waiter));
        Self::longest_by_name(
            delays.chunk_by(|a, b| a.poll == b.poll).map(|delays| Self::new(profile, sampled, delays)),
        )
    }

    /// From the delays by one poll, in the order of their waiters.
    fn new(profile: &Profile, sampled: &Sampled, delays: &[Delay]) -> Self {
        let trace = &profile.trace;
        let longest = delays.iter().max_by_key(|delay| delay.duration).unwrap_or(&delays[0]);
        let duration = trace.events[longest.poll].duration;
        let innermost = polls_round(profile, longest.op).find(|poll| trace.events[*poll].duration > duration / 2);
        let poll = &trace.events[innermost.unwrap_or(longest.poll)];
        let name = trace.op_of(poll);
        let op = job_name(trace, longest.op);
        let sightings = sampled.of_line(trace.line_index(longest.poll));
        let times: Vec<_> = StackTime::during(sightings, poll.start..poll.end()).collect();
        let slow = &Vec::from_iter(&times);
        let functions =
            Contrast { slow, usual: &Pool::default(), scale: 0.0, excess: Time::from_ps(duration) }.functions();
        Self {
            missing_stacks: missing(profile, functions.is_empty()),
            functions,
            name: trace.strings[name].into(),
            op: (op != name).then(|| trace.strings[op].into()),
            step: poll.group_index().map(|step| trace.strings[trace.groups[step].name].into()),
            duration: Time::from_ps(duration),
            delayed: delays.chunk_by(|a, b| a.waiter == b.waiter).count(),
            longest_delay: Time::from_ps(longest.duration),
            others: 0,
        }
    }

    /// The longest first.
    pub(super) fn longest_by_name(polls: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut by_name: BTreeMap<String, Self> = BTreeMap::new();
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
}
