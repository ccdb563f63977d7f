//! Steps that never finished.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::time::Time;
use crate::explain::compare::HostAnalysis;
use crate::explain::compare::cause::JITTER;
use crate::explain::compare::run::Run;

/// A step is stuck once it has waited for this many usual steps, and for twice the longest that finished.
const STUCK_STEPS: i128 = 10;
/// A second, in picoseconds. It is the limit for a kind of which no step finished.
const STUCK_ALONE: i64 = 1_000_000_000_000;

/// Steps of one kind that never got past one op.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stuck {
    /// Their kind.
    pub kind: String,
    /// The op.
    pub op: String,
    /// How many were in it at the end of the trace.
    pub count: u64,
    /// The name of the one that had been there longest.
    pub first: String,
    /// When that one got there, from the start of the trace.
    pub since: Time,
    /// The same as a Unix time, if they are requests or from a flight recorder.
    pub since_time: Option<Time>,
    /// For how long it had been there.
    pub duration: Time,
    /// Other work that began shortly before that and never ended, and so may hold what they wait for.
    pub suspect: Option<String>,
}

impl Stuck {
    /// The most steps first.
    pub(super) fn all(run: Run, unfinished: impl Iterator<Item = usize>) -> Vec<Self> {
        let mut by_place = BTreeMap::<(&str, &str), Self>::new();
        for step in unfinished.map(|position| run.steps.get(position)) {
            for on_host in step.hosts() {
                let host = &run.hosts[on_host.host_position()];
                let waits = &host.paths.final_waits;
                let Ok(found) = waits.binary_search_by_key(&on_host.position(), |wait| wait.step) else { continue };
                let (op, duration) = (host.name(waits[found].op), waits[found].duration);
                let since = on_host.start() + on_host.duration() - duration;
                let new = || Self {
                    kind: step.kind().into(),
                    op: op.into(),
                    count: 0,
                    first: step.name().into(),
                    since,
                    since_time: run.time_of_day(on_host, since),
                    duration,
                    suspect: suspect(host, on_host.position(), waits[found].op, duration),
                };
                let stuck = by_place.entry((step.kind(), op)).or_insert_with(new);
                if duration > stuck.duration {
                    *stuck = Self { count: stuck.count, ..new() };
                }
                stuck.count += 1;
            }
        }
        let mut all: Vec<_> = by_place.into_values().filter(|stuck| stuck.duration >= stuck.limit(run)).collect();
        all.sort_by_key(|stuck| Reverse((stuck.count, stuck.duration)));
        all
    }

    fn limit(&self, run: Run) -> Time {
        let kinds = run.steps.kinds();
        let Ok(found) = kinds.binary_search_by_key(&&self.kind, |kind| &kind.name) else {
            return Time::from_ps(STUCK_ALONE);
        };
        let (usual, longest) = (kinds[found].median().duration(), kinds[found].percentile(100).duration());
        Time::from_ps(STUCK_STEPS * usual.ps()).max(longest + longest).max(Time::from_ps(JITTER))
    }
}

/// The latest op to begin before a step's final wait did, of those that are still open and are not stuck there too.
fn suspect(host: &HostAnalysis, step: usize, stuck_in: u32, waited: Time) -> Option<String> {
    /// A server's own loops have been open for far longer than a lock's holder had, when the first step came for it.
    const LONGEST_LEAD: i64 = STUCK_ALONE;
    /// Bounds the time that each step takes, where thousands are stuck.
    const MOST_CANDIDATES: usize = 64;
    let facts = &host.steps.facts[step];
    let since = facts.start + facts.duration - waited.ps() as i64;
    let waits = &host.paths.final_waits;
    let is_stuck_too = |other: usize| {
        waits.binary_search_by_key(&other, |wait| wait.step).is_ok_and(|found| waits[found].op == stuck_in)
    };
    let earlier =
        host.open_work[..host.open_work.partition_point(|work| work.start <= since)].iter().rev().take(MOST_CANDIDATES);
    let mut recent = earlier.take_while(|work| since - work.start <= LONGEST_LEAD);
    recent
        .find(|work| work.op != stuck_in && !work.step.is_some_and(is_stuck_too))
        .map(|work| host.name(work.op).into())
}
