//! What changed between two runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::analysis::median_and_spread;
use super::{Analysis, StepRow, Time};
use crate::text::{self, Column, counted, printable};

/// A change below this share is not worth telling, however steady the steps are.
const LEAST_PERCENT: f64 = 1.0;
const STANDARD_ERRORS: f64 = 3.0;
const OPS_SHOWN: usize = 20;

/// What a [`Change`] amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum Verdict {
    /// By over 1%, by more than the spread between steps, and by three standard errors.
    Slower,
    /// By the same measure.
    Faster,
    /// Within that.
    Unchanged,
    /// It differs, but a run has fewer than three steps to tell the spread from.
    Undecided,
    /// Only the second run has it.
    New,
    /// Only the first run has it.
    Vanished,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["slower", "faster", "unchanged", "undecided", "new", "vanished"][*self as usize])
    }
}

/// One time, before and after.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Change {
    /// The kind of step, or the op.
    pub name: String,
    /// For an op: the kind of step that its times are per. Without one, they are totals.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub per_step: Option<String>,
    /// In the first run: the median, or for an op that most steps lack, the mean.
    #[cfg_attr(feature = "serde", serde(rename = "before_ns"))]
    pub before: Time,
    /// The same in the second.
    #[cfg_attr(feature = "serde", serde(rename = "after_ns"))]
    pub after: Time,
    /// The growth, unless there was nothing before.
    pub percent: Option<f64>,
    /// How much the steps of a run differ, as a standard deviation: the larger of the two runs'.
    #[cfg_attr(feature = "serde", serde(rename = "spread_ns"))]
    pub spread: Time,
    /// Whether the change stands out from that.
    pub verdict: Verdict,
}

/// The times of the steps that have something, out of `count` steps.
#[derive(Clone, Default)]
struct Sample {
    times: Vec<Time>,
    count: usize,
}

impl Sample {
    fn of(times: Vec<Time>) -> Self {
        Self { count: times.len(), times }
    }

    fn is_rare(&self) -> bool {
        !self.times.is_empty() && 2 * self.times.len() <= self.count
    }

    /// The centre, the spread, and the centre's standard error.
    fn measure(mut self, by_mean: bool) -> (Time, Time, f64) {
        let count = self.count.max(1) as f64;
        if by_mean || self.times.is_empty() {
            let mean = self.times.iter().map(|time| time.ps() as f64).sum::<f64>() / count;
            let squares = self.times.iter().map(|time| (time.ps() as f64).powi(2)).sum::<f64>() / count;
            let spread = (squares - mean * mean).max(0.0).sqrt();
            return (Time::from_ps(mean as i128), Time::from_ps(spread as i128), spread / count.sqrt());
        }
        self.times.resize(self.count, Time::ZERO);
        let (centre, spread) = median_and_spread(self.times);
        // A median's standard error is this much larger than a mean's.
        (centre, spread, 1.2533 * spread.ps() as f64 / count.sqrt())
    }
}

impl Change {
    fn new(name: &str, per_step: Option<&str>, [before, after]: [Sample; 2]) -> Self {
        let (is_new, has_vanished) = (before.times.is_empty(), after.times.is_empty());
        let (by_mean, is_few) = (before.is_rare() || after.is_rare(), before.count.min(after.count) < 3);
        let [(before, first_spread, first_error), (after, second_spread, second_error)] =
            [before, after].map(|sample| sample.measure(by_mean));
        let (growth, spread) = ((after - before).ps(), first_spread.max(second_spread));
        let percent = (before > Time::ZERO).then(|| (after - before).percent_of(before));
        // A rare op's spread is mostly its absence, which says nothing of whether it changed.
        let noise =
            (STANDARD_ERRORS * first_error.hypot(second_error)).max(if by_mean { 0.0 } else { spread.ps() as f64 });
        let verdict = match growth {
            _ if is_new => Verdict::New,
            _ if has_vanished => Verdict::Vanished,
            _ if growth == 0 || percent.is_some_and(|percent| percent.abs() <= LEAST_PERCENT) => Verdict::Unchanged,
            _ if is_few => Verdict::Undecided,
            _ if growth.abs() as f64 <= noise => Verdict::Unchanged,
            1.. => Verdict::Slower,
            _ => Verdict::Faster,
        };
        Self { name: name.into(), per_step: per_step.map(Into::into), before, after, percent, spread, verdict }
    }

    /// Whether it grew by more than `percent`, whatever the verdict.
    pub fn grew_by_more_than(&self, percent: f64) -> bool {
        self.verdict != Verdict::New && self.percent.map_or(self.after > self.before, |growth| growth > percent)
    }
}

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

fn table(f: &mut fmt::Formatter, title: &str, changes: &[&Change]) -> fmt::Result {
    let columns = vec![
        Column::text(
            title,
            |change: &&Change| if change.name.is_empty() { "(unnamed)".into() } else { change.name.clone() },
        ),
        Column::optional("before", |change: &&Change| Some(change.before).filter(|_| change.verdict != Verdict::New)),
        Column::optional("after", |change: &&Change| {
            Some(change.after).filter(|_| change.verdict != Verdict::Vanished)
        }),
        Column::number("change", |change: &&Change| format!("{:+}", change.after - change.before)),
        Column::optional("", |change: &&Change| change.percent.map(|percent| format!("{percent:+.1}%"))),
        Column::optional("spread", |change: &&Change| change.spread.nonzero()),
        Column::number("verdict", |change: &&Change| change.verdict),
    ];
    text::table(f, &changes[..changes.len().min(OPS_SHOWN)], columns)?;
    if let more @ 1.. = changes.len().saturating_sub(OPS_SHOWN) {
        let changed = changes[OPS_SHOWN..].iter().filter(|change| change.verdict != Verdict::Unchanged).count();
        writeln!(f, "and {}, of which {changed} changed by less", counted(more, "more row"))?;
    }
    Ok(())
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        table(
            f,
            if self.total.is_some() { "run" } else { "median step" },
            &self.steps.iter().chain(&self.total).collect::<Vec<_>>(),
        )?;
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        self.ops
            .iter()
            .for_each(|op| kinds.entry((op.per_step.is_none(), op.per_step.as_deref())).or_default().push(op));
        let has_steps = kinds.keys().any(|(_, kind)| kind.is_some());
        for ((_, kind), ops) in &kinds {
            let title = match kind {
                Some(kind) => format!("self time per {} step", printable(kind)).replace("  ", " "),
                None if has_steps => "total self time outside steps".into(),
                None => "total self time".into(),
            };
            writeln!(f)?;
            table(f, &title, ops)?;
        }
        Ok(())
    }
}
