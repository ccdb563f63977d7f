//! What a reader should know beside the figures.

use super::author::Author;
use crate::base::time::Time;
use crate::stats::hosts::part_read::PartRead;
use crate::stats::steps::outside::WorkOutsideSteps;

/// Something that the traces lack, that was left out, or that had to be assumed. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are told by their variants")]
pub enum Note<'a> {
    /// Only these parts were read, one of each host.
    Period { parts: Vec<PartRead> },
    /// A warning that the traces of these `hosts` carry.
    Warning { text: &'a str, hosts: Vec<&'a str>, hosts_in_run: usize },
    /// Pool jobs had not started when the trace ended, or the period if that ends sooner.
    StillQueued { jobs: usize, ends_sooner: bool },
    /// Much work ran during steps, and is in none.
    WorkOutsideSteps(WorkOutsideSteps),
    /// A cgroup's CPU limit kept threads from running for this long, summed over them.
    Throttled { time: Time },
    /// So many samples of the live heap found no room.
    LostHeapSamples { count: u64 },
    /// No host has any step.
    NoSteps(Author),
    /// No host has any step in the part that was read.
    NoStepsInPeriod,
    /// These steps are not on every host.
    UnsharedSteps { names: Vec<&'a str> },
    /// These hosts have no steps, though others do.
    HostsWithoutSteps { hosts: Vec<&'a str> },
    /// So many steps of this kind began inside others, and are parts of those.
    InnerSteps { kind: &'a str, count: u64 },
    /// The trace marks no waits, so its critical paths rest on inferred ones.
    InferredWaits,
}
