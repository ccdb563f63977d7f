//! What an export says of itself.

use super::narrow::LeftOut;
use super::selection::Selection;
use crate::stats::HostSummary;

/// What an export holds, and what it lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// How many of the traces' events were written.
    pub events: u64,
    /// How many steps were written, over all hosts.
    pub steps: u64,
    /// How many samples of stacks were written. Only pprof's format has them, and it has nothing else.
    pub samples: u64,
    /// The events that were not asked for.
    pub left_out: LeftOut,
    /// Which part of the traces was read, in a sentence, if they were loaded for a [period](crate::Period).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<String>,
    /// What the traces themselves lack, in sentences.
    pub warnings: Vec<String>,
}

/// An [`Exported`] in the making.
#[derive(Default)]
pub struct Totals {
    pub exported: Exported,
    hosts: Vec<HostSummary>,
}

impl Totals {
    /// Notes what a trace lacks, and what was left out of it, once it has been written.
    pub fn add(&mut self, selection: Selection) {
        self.exported.left_out += selection.sieve.left_out;
        self.hosts.push(selection.summary);
    }

    pub fn finish(self) -> Exported {
        Exported {
            period: HostSummary::period_read(&self.hosts),
            warnings: HostSummary::all_warnings(&self.hosts),
            ..self.exported
        }
    }
}
