//! What changed between two runs.

mod change;
mod display;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use change::Sample;
pub use change::{Change, Verdict};

use super::{Analysis, StepRow, Time};

/// Two runs compared per step, so that their lengths do not matter. It displays as tables.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Diff {
    /// The median step time of each kind.
    pub steps: Vec<Change>,
    /// If neither run has steps: the time from the first event to the last.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub total: Option<Change>,
    /// Each op's self time: what changed first, and of that the largest change first.
    pub ops: Vec<Change>,
}

type Samples<'a> = BTreeMap<&'a str, Sample>;

/// Each op's self time in these steps, on each host that has them.
fn in_steps<'a>(run: &'a Analysis, rows: &[&StepRow]) -> Samples<'a> {
    let (mut samples, mut count) = (foldhash::HashMap::<_, Vec<_>>::default(), 0);
    for (host, costs) in rows
        .iter()
        .flat_map(|row| &row.hosts)
        .filter_map(|step| run.host_of(step).map(|host| (host, host.step(step.id))))
    {
        count += 1;
        for (name, time) in costs.iter().flat_map(|costs| &costs.self_times) {
            samples.entry(host.names[*name as usize].as_str()).or_default().push(Time::from_ps(*time));
        }
    }
    samples.into_iter().map(|(name, times)| (name, Sample { times, count })).collect()
}

/// Each op's total self time in no step, or with `everywhere`, in steps too.
fn totals(run: &Analysis, everywhere: bool) -> Samples<'_> {
    let mut totals = BTreeMap::<_, Time>::new();
    for host in &run.hosts {
        let in_steps = host.costs.iter().filter(|_| everywhere).flat_map(|step| &step.self_times);
        for (name, time) in host.outside_steps.iter().chain(in_steps) {
            *totals.entry(host.names[*name as usize].as_str()).or_default() += Time::from_ps(*time);
        }
    }
    totals.into_iter().map(|(name, total)| (name, Sample::of(vec![total]))).collect()
}

fn compare(per_step: Option<&str>, mut samples: [Samples; 2]) -> Vec<Change> {
    let names: BTreeSet<_> = samples.iter().flat_map(|run| run.keys().copied()).collect();
    let change = |name| Change::new(name, per_step, samples.each_mut().map(|run| run.remove(name).unwrap_or_default()));
    names.into_iter().map(change).collect()
}

impl Diff {
    /// Compares two runs.
    pub fn new(before: &Analysis, after: &Analysis) -> Self {
        let (runs, kinds) = ([before, after], [before.comparable_steps(), after.comparable_steps()]);
        let durations = |(kind, rows): (&&'_ str, &Vec<&StepRow>)| {
            (String::from(*kind), Sample::of(rows.iter().map(|row| row.duration).collect()))
        };
        let durations = kinds.each_ref().map(|kinds| kinds.iter().map(durations).collect::<Vec<_>>());
        let steps = compare(
            None,
            durations.each_ref().map(|run| run.iter().map(|(kind, sample)| (kind.as_str(), sample.clone())).collect()),
        );
        let shared: Vec<_> =
            kinds[0].iter().filter_map(|(kind, first)| Some((*kind, [first, kinds[1].get(kind)?]))).collect();
        let mut ops = compare(None, runs.map(|run| totals(run, shared.is_empty())));
        for (kind, rows) in &shared {
            ops.extend(compare(Some(kind), [0, 1].map(|run| in_steps(runs[run], rows[run]))));
        }
        let rank = |op: &Change| {
            (op.per_step.is_none(), op.verdict == Verdict::Unchanged, Reverse((op.after - op.before).ps().abs()))
        };
        ops.sort_by_key(rank);
        let length =
            |run: &Analysis| Sample::of(run.hosts.iter().map(|host| host.summary.duration).max().into_iter().collect());
        let total = steps.is_empty().then(|| Change::new("total time", None, runs.map(length)));
        Self { steps, total, ops }
    }

    /// What a gate judges: the kinds of step that both runs have, or the total time if neither has any. It is empty
    /// if the runs have nothing of the sort in common.
    pub fn gated(&self) -> impl Iterator<Item = &Change> {
        self.steps
            .iter()
            .chain(&self.total)
            .filter(|change| !matches!(change.verdict, Verdict::New | Verdict::Vanished))
    }
}
