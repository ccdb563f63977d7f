//! The situation, and the facts behind it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::dispatch::Dispatch;
use super::overload::Overload;
use super::stuck::Stuck;
use crate::explain::compare::SlowGroup;
use crate::explain::compare::run::Run;
use crate::stats::steps::comparable::Kind;

/// At most this many kinds of step are told as stuck, and as overloaded.
const MOST_KINDS: usize = 2;

/// What sort of trouble a run is in. Where several apply, it is the first of stuck, overloaded and slow steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Situation {
    /// No step is slower than jitter explains. All may be equally slow.
    Quiet,
    /// Some steps are slower than others of their kind.
    SlowSteps,
    /// Some steps never finished, and had waited for far longer than any other took.
    Stuck,
    /// Steps came faster than they were served, so a backlog grew.
    Overloaded,
}

/// Each list has the worst first.
#[derive(Clone, Debug)]
pub struct State {
    pub situation: Situation,
    pub stuck: Vec<Stuck>,
    pub overloads: Vec<Overload>,
    pub dispatch: Option<Dispatch>,
}

impl State {
    pub fn of(run: Run, groups: &[SlowGroup]) -> Self {
        let kinds = run.steps.kinds();
        let mut unfinished = BTreeMap::<&str, Vec<usize>>::new();
        if run.hosts.iter().any(|host| !host.paths.final_waits.is_empty()) {
            for step in run.steps.all().filter(|step| !step.is_finished()) {
                unfinished.entry(step.kind()).or_default().push(step.position);
            }
        }
        let unfinished_of = |kind: &Kind| unfinished.get(kind.name.as_str()).map_or(&[][..], Vec::as_slice);
        let mut overloads: Vec<_> =
            kinds.iter().filter_map(|kind| Overload::of(run, kind, unfinished_of(kind))).collect();
        overloads.sort_by_key(|overload| Reverse(overload.delay));
        overloads.truncate(MOST_KINDS);
        let dispatch = kinds.iter().find_map(|kind| Dispatch::of(run, kind));
        let mut stuck = Stuck::all(run, unfinished.into_values().flatten());
        stuck.truncate(MOST_KINDS);
        let mut state = Self { situation: Situation::Quiet, stuck, overloads, dispatch };
        if !state.stuck.is_empty() {
            state.situation = Situation::Stuck;
        } else if !state.overloads.is_empty() {
            state.situation = Situation::Overloaded;
        } else if groups.iter().any(|group| state.is_incident(group)) {
            state.situation = Situation::SlowSteps;
        }
        state
    }

    /// Steps that only dispatch are slow whenever the runtime's queue is full, which is no incident.
    pub fn is_incident(&self, group: &SlowGroup) -> bool {
        group.is_beyond_jitter && self.dispatch.as_ref().is_none_or(|dispatch| dispatch.kind != group.example.kind)
    }
}
