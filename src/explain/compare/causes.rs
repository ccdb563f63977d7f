//! What took more of one step's critical path than of another's.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::host::{PartTime, PathTimes};
use super::parts::PathPart;
use crate::base::time::Time;
use crate::explain::path::{Relation, SegmentKind};
use crate::trace::model::states::ThreadState;

/// Something that took more of a slow step's critical path than of the median step's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Cause {
    /// The op, the queued job or the waiting scope. Time ready, throttled or in page faults is summed over the step's
    /// ops, and this is the one that had the most of it.
    pub name: String,
    /// Which of those it is.
    pub kind: SegmentKind,
    /// How much more.
    #[cfg_attr(feature = "serde", serde(rename = "excess_ns"))]
    pub excess: Time,
    /// What its thread was doing, if that is known.
    pub state: Option<ThreadState>,
    /// For a thread that was blocked: what threads without scopes did meanwhile, if any was active.
    pub meanwhile: Option<ThreadState>,
    /// For a cause that is page faults: how many more there were.
    pub page_faults: Option<u64>,
    /// The work that it waited for, was queued behind, or shares with another step.
    pub culprit: Option<Blamed>,
}

/// Other work that a [`Cause`]'s time is owed to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Blamed {
    /// How it held the step up.
    pub relation: Relation,
    /// Its task or scope.
    pub name: String,
    /// The name of its step, if it is in one. Of several, it is the one that held this step up longest.
    pub step: Option<String>,
}

impl Cause {
    /// Causes of less than this share of the excess are left out.
    pub(crate) const LEAST_PERCENT: f64 = 5.0;

    fn new(more: &PartTime) -> Self {
        let PathPart { name, kind, culprit, state, meanwhile } = more.part;
        let step = more.culprit_step.map(String::from);
        let culprit = culprit.or(more.batch.map(|batch| (Relation::ServedBy, batch)));
        let culprit = culprit.map(|(relation, name)| Blamed { relation, name: name.into(), step });
        Self { name: name.into(), kind, excess: more.time, state, meanwhile, page_faults: None, culprit }
    }

    /// The state, if it is one that befalls a step as a whole.
    pub(crate) fn imposed(&self) -> Option<ThreadState> {
        self.meanwhile.or(self.state).filter(|state| state.is_imposed())
    }

    /// The culprit, unless it is a batch.
    pub(crate) fn waited_for(&self) -> Option<&Blamed> {
        self.culprit.as_ref().filter(|culprit| culprit.relation != Relation::ServedBy)
    }

    /// The largest first. `excess` is how much longer the slow step took.
    pub(super) fn all<'a>(slow: &PathTimes<'a>, median: &MedianPath<'a>, excess: Time) -> Vec<Self> {
        let is_notable = |time: Time| time.percent_of(excess) >= Self::LEAST_PERCENT;
        let mut causes = imposed_causes(slow, median);
        causes.retain(|cause| is_notable(cause.excess));
        let is_estimated = !causes.is_empty();
        let mut unexplained = excess - causes.iter().map(|cause| cause.excess).sum();
        for mut more in own_excesses(slow, median) {
            // Which op an imposed state befell is only roughly known, so an op's rest may seem to have grown.
            if is_estimated {
                more.time = more.time.min(unexplained);
            }
            if !is_notable(unexplained) || !is_notable(more.time) {
                break;
            }
            unexplained = unexplained - more.time;
            causes.push(Self::new(&more));
        }
        causes.sort_by_key(|cause| Reverse(cause.excess));
        // So little is noise, and would only make the figures disagree.
        if let Some(largest) = causes.first_mut().filter(|_| unexplained < Time::ZERO && !is_notable(unexplained.abs()))
        {
            largest.excess += unexplained;
        }
        causes
    }
}

/// The path of a step that many slow ones are held against, arranged so that none has to go through all of it.
pub struct MedianPath<'a> {
    own_parts: Vec<PartTime<'a>>,
    imposed: BTreeMap<ThreadState, Time>,
    page_faults: u64,
}

impl<'a> MedianPath<'a> {
    pub fn new(path: &PathTimes<'a>) -> Self {
        let mut imposed = BTreeMap::new();
        for time in &path.parts {
            if let Some(state) = time.part.imposed() {
                *imposed.entry(state).or_default() += time.time;
            }
        }
        Self { own_parts: by_op(path), imposed, page_faults: path.page_faults.unwrap_or(0) }
    }

    fn parts_of(&self, op: PathPart<&str>) -> &[PartTime<'a>] {
        let from_first = &self.own_parts[self.own_parts.partition_point(|time| op_of(time) < op)..];
        &from_first[..from_first.partition_point(|time| op_of(time) == op)]
    }
}

/// One for each state that befalls a step as a whole. Time in it counts the same on its own threads, and on those that
/// it was blocked beside.
fn imposed_causes(slow: &PathTimes, median: &MedianPath) -> Vec<Cause> {
    let mut causes = Vec::new();
    for state in ThreadState::ALL.into_iter().filter(|state| state.is_imposed()) {
        let is_in_state = |time: &&PartTime| time.part.imposed() == Some(state);
        let Some(largest) = slow.parts.iter().filter(is_in_state).max_by_key(|time| time.time) else { continue };
        let total: Time = slow.parts.iter().filter(is_in_state).map(|time| time.time).sum();
        let usual = median.imposed.get(&state).copied().unwrap_or_default();
        let mut cause = Cause { excess: total - usual, ..Cause::new(largest) };
        if state == ThreadState::PageFaults {
            cause.page_faults = slow.page_faults.map(|faults| faults.saturating_sub(median.page_faults));
        }
        causes.push(cause);
    }
    causes
}

/// The part that stands for all of one op's.
fn op_of<'a>(time: &PartTime<'a>) -> PathPart<&'a str> {
    PathPart { state: None, meanwhile: None, ..time.part }
}

/// The parts that are their ops' own doing, op by op.
fn by_op<'a>(path: &PathTimes<'a>) -> Vec<PartTime<'a>> {
    let mut parts: Vec<_> = path.parts.iter().filter(|time| time.part.imposed().is_none()).copied().collect();
    parts.sort_by_key(op_of);
    parts
}

/// How much more each such part took, the most first. An op's add up to no more than it grew.
fn own_excesses<'a>(slow: &PathTimes<'a>, median: &MedianPath<'a>) -> Vec<PartTime<'a>> {
    let total = |parts: &[PartTime]| parts.iter().map(|time| time.time).sum::<Time>();
    let mut excesses = Vec::new();
    for parts in by_op(slow).chunk_by_mut(|a, b| op_of(a) == op_of(b)) {
        let usual = median.parts_of(op_of(&parts[0]));
        let mut growth = total(parts) - total(usual);
        // The states may be known for only one of the two steps. The usual time is then taken to be work.
        parts.sort_by_key(|time| (Reverse(time.part.state.is_some_and(ThreadState::is_blocked)), Reverse(time.time)));
        for time in parts.iter().copied() {
            let usual_time = usual.iter().find(|usual| usual.part == time.part).map_or(Time::ZERO, |usual| usual.time);
            let more = growth.min(time.time - usual_time);
            if more > Time::ZERO {
                growth = growth - more;
                excesses.push(PartTime { time: more, ..time });
            }
        }
    }
    excesses.sort_by_key(|more| Reverse(more.time));
    excesses
}
