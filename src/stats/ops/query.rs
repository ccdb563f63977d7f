//! Which events a table counts.

use crate::stats::steps::selector::StepSelector;
use crate::trace::model::{Line, Trace};

/// Narrows and splits an [`OpTable`](crate::stats::OpTable). The default counts everything, by name.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpQuery {
    pub(super) step: Option<StepSelector>,
    thread: Option<String>,
    name: Option<String>,
    pub(super) split_by: Vec<String>,
    pub(super) is_tree: bool,
    pub(super) numbers_siblings: bool,
    pub(super) is_rolled_up: bool,
    pub(super) per: Option<String>,
}

impl OpQuery {
    /// Only events of these steps.
    pub fn step(self, step: impl Into<StepSelector>) -> Self {
        Self { step: Some(step.into()), ..self }
    }

    /// Only threads whose name contains this.
    pub fn thread(self, part: &str) -> Self {
        Self { thread: Some(part.into()), ..self }
    }

    /// Only events whose name contains this.
    pub fn name(self, part: &str) -> Self {
        Self { name: Some(part.into()), ..self }
    }

    /// A row for each value of this argument, and of any given before. An event that lacks it takes it from the nearest
    /// scope or task that it is a part of.
    pub fn split_by(mut self, key: &str) -> Self {
        self.split_by.push(key.into());
        self
    }

    /// A row for each value of those arguments, whatever the op. Its count, total and percentiles are of the outermost
    /// events that have the value, and its self time is of all.
    pub fn roll_up(self) -> Self {
        Self { is_rolled_up: true, is_tree: false, numbers_siblings: false, ..self }
    }

    /// A row for each [path](crate::stats::OpRow::path) of scopes.
    pub fn tree(self) -> Self {
        Self { is_tree: true, is_rolled_up: false, ..self }
    }

    /// The same, with an event's children of one name numbered by their start, as in `layer#2`.
    pub fn numbered_tree(self) -> Self {
        Self { numbers_siblings: true, ..self.tree() }
    }

    /// Gives each row [this argument's rate](crate::stats::OpRow::per_second).
    pub fn per(self, key: &str) -> Self {
        Self { per: Some(key.into()), ..self }
    }

    pub(super) fn wants_line(&self, trace: &Trace, line: &Line) -> bool {
        self.thread.as_ref().is_none_or(|part| trace.strings[line.label()].contains(part))
    }

    pub(super) fn wants_name(&self, name: &str) -> bool {
        self.name.as_ref().is_none_or(|part| name.contains(part))
    }
}
