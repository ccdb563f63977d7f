//! The steps of a finished `OpStats`.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::proto::{OpStats, PerCoreStepInfo};
use super::table::OpTable;
use crate::trace::model::Trace;

/// The start of the warning for a step that combining left out; its name follows. The message has no field for such
/// steps. Stored files hold these words.
const UNSHARED: &str = "left out, as it is not matched on every host: step ";

pub fn unshared_warning(step_name: &str) -> String {
    format!("{UNSHARED}{step_name}")
}

/// The step that a warning says was left out.
pub fn unshared_step(warning: &str) -> Option<&str> {
    warning.strip_prefix(UNSHARED)
}

/// The start of the note that steps of a kind are requests, which combining pools. The kind follows.
const REQUESTS: &str = "pooled over hosts, as they are requests: steps of the kind ";

/// A note for each kind of step that the tower layer recorded.
pub fn request_notes(trace: &Trace) -> impl Iterator<Item = String> {
    let kinds: BTreeSet<_> = trace.groups.iter().filter(|step| trace.is_request(step)).map(|step| step.kind).collect();
    kinds.into_iter().map(|kind| format!("{REQUESTS}{}", &trace.strings[kind]))
}

/// The kind that a note says is one of requests.
pub fn request_kind(note: &str) -> Option<&str> {
    note.strip_prefix(REQUESTS)
}

impl OpStats {
    /// The steps: after combining, all requests, and the other steps that are on every host which has their kind.
    pub fn steps(&self) -> &[PerCoreStepInfo] {
        self.step_db.as_ref().map_or(&[], |db| &db.step_sequence)
    }

    /// The names of the steps that combining left out, because some host lacks them.
    pub fn unshared_steps(&self) -> impl Iterator<Item = &str> {
        self.diagnostics.iter().flat_map(|all| &all.warnings).filter_map(|warning| unshared_step(warning))
    }

    /// Cuts off all steps after the first `count`. Do it after the last combining.
    pub fn keep_first_steps(&mut self, count: usize) {
        let db = self.step_db.get_or_insert_default();
        let dropped = db.step_sequence.len().saturating_sub(count);
        db.num_steps_dropped = db.num_steps_dropped.saturating_add(dropped.try_into().unwrap_or(u32::MAX));
        db.step_sequence.truncate(count);
        self.sum_step_ops();
    }

    pub(super) fn sum_step_ops(&mut self) {
        let mut sum = OpTable::default();
        for ops in self.steps().iter().filter_map(|step| step.hlo_metrics_db.clone()) {
            sum.add(ops);
        }
        let mut sum = sum.finish();
        // The steps' tables leave out the long texts.
        let described = self.device_op_metrics_db.iter().flat_map(|db| &db.metrics_db).filter(|row| !row.is_idle());
        let described: HashMap<_, _> = described.map(|row| ((row.hlo_module_id, row.name.as_str()), row)).collect();
        for row in &mut sum.metrics_db {
            if let Some(whole) = described.get(&(row.hlo_module_id, row.name.as_str())).copied() {
                row.long_name.clone_from(&whole.long_name);
                row.source_info.clone_from(&whole.source_info);
            }
        }
        self.hlo_metrics_db_complete_steps_only = Some(sum);
    }
}
