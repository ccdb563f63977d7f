//! Comparing the steps and ops of the runs before with those of the runs after.

use super::allocations::add_allocations;
use super::change::Change;
use super::gate::Gate;
use super::ops::op_changes;
use super::steps::{Run, step_rows, total_row};
use crate::explain::compare::Analysis;

/// Runs compared per step, so that their lengths do not matter. It displays as tables.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Diff {
    /// How many runs there are before.
    pub runs_before: usize,
    /// How many runs there are after.
    pub runs_after: usize,
    /// The check against the limit, if one was given.
    pub gate: Option<Gate>,
    /// The step time of each kind: its median, then its mean and its tail.
    pub steps: Vec<Change>,
    /// If no run has steps: the time from the first event to the last.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub total: Option<Change>,
    /// The change in each op's self time: per-step times, then totals. In each, changed ops lead, the largest first.
    pub ops: Vec<Change>,
}

impl Diff {
    /// Compares two runs.
    pub fn new(before: &Analysis, after: &Analysis) -> Self {
        Self::of_runs(std::slice::from_ref(before), std::slice::from_ref(after), None)
    }

    /// Compares any number of runs a side. With a limit, in percent, it has a [`Gate`].
    pub fn of_runs(before: &[Analysis], after: &[Analysis], fail_above: Option<f64>) -> Self {
        let before: Vec<_> = before.iter().map(Run::of).collect();
        let after: Vec<_> = after.iter().map(Run::of).collect();
        let mut rows = step_rows(&before, &after);
        let has_steps = !rows.is_empty();
        if !has_steps {
            rows.push(total_row(&before, &after));
        }
        let gate = fail_above.map(|limit| Gate::judge(&mut rows, &before, &after, limit));

        let mut steps: Vec<_> = rows.into_iter().map(|row| row.change).collect();
        steps.shrink_to_fit();
        let mut ops = op_changes(&before, &after);
        add_allocations(&before, &after, &mut steps, has_steps, &mut ops);
        let total = if has_steps { None } else { steps.pop() };
        Self { runs_before: before.len(), runs_after: after.len(), gate, steps, total, ops }
    }

    /// The times that a gate judges: those of the kinds of step that both sides have, or the total time if neither has
    /// any. It is empty if they have nothing of the sort in common.
    pub fn gated(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().chain(&self.total).filter(|change| change.is_on_both_sides())
    }
}
