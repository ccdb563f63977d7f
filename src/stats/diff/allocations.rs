//! The allocations that go with each row of a diff.

use foldhash::HashMap;

use super::change::{Allocated, Change};
use super::steps::Run;
use crate::stats::allocations::counts::Counts;

/// A row: the kind of step that it is per, and its op. A step's own row has no op.
type Row<'a> = (Option<&'a str>, Option<&'a str>);

/// One side's mean allocations by row. A row that it lacks had none.
struct Means<'a>(HashMap<Row<'a>, Allocated>);

impl<'a> Means<'a> {
    /// `None` unless every host of every run counted. With `totals_have_steps`, an op's total includes its steps.
    fn of(runs: &[Run<'a>], totals_have_steps: bool) -> Option<Self> {
        let mut sums = HashMap::<Row, Counts>::default();
        let mut step_counts = HashMap::<&str, usize>::default();
        for run in runs {
            for host in &run.analysis.hosts {
                for entry in host.allocated.as_ref()?.all() {
                    sums.entry((None, None)).or_default().add(entry.counts);
                    if entry.step.is_none() || totals_have_steps {
                        sums.entry((None, Some(host.name(entry.op)))).or_default().add(entry.counts);
                    }
                }
            }
            for (name, kind) in &run.kinds {
                for step in run.steps_of(kind).flat_map(|step| step.hosts()) {
                    let host = &run.analysis.hosts[step.host_position()];
                    *step_counts.entry(name).or_default() += 1;
                    sums.entry((Some(name), None)).or_default().add(host.steps.allocated(step.position())?);
                    for entry in host.allocated.as_ref()?.in_step(step.position()) {
                        sums.entry((Some(name), Some(host.name(entry.op)))).or_default().add(entry.counts);
                    }
                }
            }
        }
        let mean = |((kind, op), sum): (Row<'a>, Counts)| {
            let count = kind.map_or(runs.len(), |kind| step_counts[kind]) as f64;
            (
                (kind, op),
                Allocated { allocations: sum.allocations as f64 / count, allocated_bytes: sum.bytes as f64 / count },
            )
        };
        Some(Self(sums.into_iter().map(mean).collect()))
    }

    fn get(&self, row: Row) -> Allocated {
        self.0.get(&row).copied().unwrap_or_default()
    }
}

/// `overall` are the rows of steps, or without `has_steps` the row of the whole run.
pub fn add_allocations(before: &[Run], after: &[Run], overall: &mut [Change], has_steps: bool, ops: &mut [Change]) {
    let totals_have_steps = ops.iter().all(|op| op.per_step.is_none());
    let sides = [before, after].map(|runs| Means::of(runs, totals_have_steps));
    let of_row = |row: Row| sides.each_ref().map(|side| Some(side.as_ref()?.get(row)));
    // The rows of one kind differ only in how they measure time, so the first has the counts.
    for of_kind in overall.chunk_by_mut(|a, b| a.name == b.name) {
        let change = &mut of_kind[0];
        [change.allocated_before, change.allocated_after] = of_row((has_steps.then_some(&change.name), None));
    }
    for op in ops {
        [op.allocated_before, op.allocated_after] = of_row((op.per_step.as_deref(), Some(&op.name)));
    }
}
