//! A row of the step table.

use super::arguments::Arguments;
use crate::base::time::Time;
use crate::stats::states::ThreadTimes;

/// One step on one host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct HostStep {
    /// The host's name.
    pub host: String,
    /// The step's `group_id` there.
    pub id: i64,
    /// From the start of the earliest host's capture, by the hosts' wall clocks.
    #[cfg_attr(feature = "serde", serde(rename = "start_ns"))]
    pub start: Time,
    /// The same as a Unix time, if the trace says.
    #[cfg_attr(feature = "serde", serde(rename = "start_unix_ns"))]
    pub start_time: Option<Time>,
    /// The length of its root.
    #[cfg_attr(feature = "serde", serde(rename = "duration_ns"))]
    pub duration: Time,
    /// How many pool jobs it queued that started.
    pub jobs: u64,
    /// The time that its critical path spends in queues.
    #[cfg_attr(feature = "serde", serde(rename = "queue_wait_ns"))]
    pub queue_wait: Time,
    /// Its root's arguments.
    pub args: Arguments,
    /// The sum of the times that its jobs were queued, whether or not that held it up.
    #[cfg_attr(feature = "serde", serde(rename = "jobs_queued_ns"))]
    pub jobs_queued: Time,
    /// The longest of those times.
    #[cfg_attr(feature = "serde", serde(rename = "longest_queue_wait_ns"))]
    pub longest_queue_wait: Time,
    /// How many of its jobs were still queued when the trace ended.
    pub still_queued: u64,
    /// Whether some of its events may have been overwritten or dropped, or lie outside the period that was read.
    pub partial: bool,
    /// Whether its root has the argument `error = true`.
    pub failed: bool,
    /// Whether it is cut at the end of the trace.
    pub unfinished: bool,
    /// How the time in its scopes divides, summed over its threads.
    pub thread_times: Option<Box<ThreadTimes>>,
    /// How often its scopes and polls allocated, on all threads, if there was a
    /// [`CountingAllocator`](crate::CountingAllocator).
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub allocations: Option<u64>,
    /// The bytes that those allocations asked for.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub allocated_bytes: Option<u64>,
}

/// One step, on each host that has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StepRow {
    /// Such as `train 3`.
    pub name: String,
    /// The name without its number, such as `train`. Where different programs each serve requests of one kind, the
    /// program's name follows, as in `GET /health in front`.
    pub kind: String,
    /// The number that the program gave it.
    pub number: Option<i64>,
    /// Its duration on the slowest host.
    #[cfg_attr(feature = "serde", serde(rename = "duration_ns"))]
    pub duration: Time,
    /// That host.
    pub slowest_host: String,
    /// In the order that the hosts were given.
    pub hosts: Vec<HostStep>,
}

impl StepRow {
    /// The step on its slowest host.
    pub(crate) fn slowest(&self) -> &HostStep {
        self.hosts.iter().find(|step| step.host == self.slowest_host).unwrap_or(&self.hosts[0])
    }

    /// Whether its duration is the whole of it on every host.
    pub(crate) fn is_finished(&self) -> bool {
        self.hosts.iter().all(|step| !step.unfinished)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.hosts.iter().any(|step| step.failed)
    }

    /// Whether any host may have lost some of its events.
    pub(crate) fn is_partial(&self) -> bool {
        self.hosts.iter().any(|step| step.partial)
    }
}
