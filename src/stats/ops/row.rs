//! A row of the op table.

use std::collections::BTreeMap;

use crate::base::time::Time;

/// All events of one name.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct OpRow {
    /// The events' name.
    pub name: String,
    /// In a [tree](crate::stats::OpQuery::tree), the names of the scopes and tasks that they are a part of, from the outermost
    /// to their own. A job is a part of the scope that queued it.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub path: Vec<String>,
    /// The value of the argument that the table is split by, if these events have it. For several arguments, it is
    /// `key=value, key=value`.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub split: Option<String>,
    /// In a tree that is split, the same for each name of the path but the last. Two nodes of one name that have different
    /// values each have their own rows below them.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub outer_splits: Vec<Option<String>>,
    /// For a device's op, its category, such as `loop fusion`. For a framework op, its type.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub category: Option<String>,
    /// The module of the call site that recorded them, if the trace has it. Of several sites, it is the one with the
    /// most total time. For a device's op, it is the XLA module.
    pub module: Option<String>,
    /// That site's source file.
    pub file: Option<String>,
    /// That site's line.
    pub line: Option<u32>,
    /// Whether they ran on a device.
    pub on_device: bool,
    /// If so, `GPU`, `TPU`, or `device` for any other.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub device: Option<&'static str>,
    /// How many there are.
    pub count: u64,
    /// The sum of their durations. For tasks this is wall time; recursion counts twice.
    #[cfg_attr(feature = "serde", serde(rename = "total_ns"))]
    pub total: Time,
    /// The time that threads spent in them and in no scope inside them, other than waiting.
    #[cfg_attr(feature = "serde", serde(rename = "self_ns"))]
    pub self_time: Time,
    /// The same, for [`trace_wait!`](crate::trace_wait) scopes.
    #[cfg_attr(feature = "serde", serde(rename = "waiting_ns"))]
    pub waiting: Time,
    /// In a tree of a trace with steps: their time on the steps' critical paths, running, queued or waiting, without that
    /// of the rows below them.
    #[cfg_attr(feature = "serde", serde(rename = "on_path_ns", skip_serializing_if = "Option::is_none"))]
    pub on_path: Option<Time>,
    /// The median duration of those that finished.
    #[cfg_attr(feature = "serde", serde(rename = "p50_ns"))]
    pub p50: Option<Time>,
    /// The 99th percentile of the same.
    #[cfg_attr(feature = "serde", serde(rename = "p99_ns"))]
    pub p99: Option<Time>,
    /// How many were cut at the end of the trace.
    pub unfinished: u64,
    /// For tasks: the time spent in their polls.
    #[cfg_attr(feature = "serde", serde(rename = "busy_ns"))]
    pub busy: Time,
    /// For tasks: how often they were polled.
    pub polls: u64,
    /// For streams: how many of those polls yielded an item.
    pub items: u64,
    /// For tasks: how many were dropped before they completed.
    pub cancelled: u64,
    /// Of their total, or for tasks their busy time, the part on a CPU. This and the next three are `None` where
    /// [the readings do not tell](crate::stats::ThreadTimes).
    #[cfg_attr(feature = "serde", serde(rename = "cpu_ns"))]
    pub cpu: Option<Time>,
    /// The part ready but not running.
    #[cfg_attr(feature = "serde", serde(rename = "ready_ns"))]
    pub ready: Option<Time>,
    /// The part blocked.
    #[cfg_attr(feature = "serde", serde(rename = "blocked_ns"))]
    pub blocked: Option<Time>,
    /// The page faults in that time.
    pub page_faults: Option<u64>,
    /// How often their threads allocated during their total, or for tasks during their polls. It is `None` without a
    /// [`CountingAllocator`](crate::CountingAllocator), and if none of them has ended.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub allocations: Option<u64>,
    /// The bytes that those allocations asked for, whether or not they were freed.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub allocated_bytes: Option<u64>,
    /// By key, what [`trace_add!`](crate::trace_add) added to them, without what it added to scopes inside them.
    #[cfg_attr(
        feature = "serde",
        serde(skip_serializing_if = "BTreeMap::is_empty", serialize_with = "super::sums::serialize")
    )]
    pub sums: BTreeMap<String, f64>,
    /// Their self time as a percentage of that of all the table's ops on hosts, or of all on devices.
    pub self_percent: f64,
    /// Their total in steps, divided by the number of steps of the kinds that they occur in.
    #[cfg_attr(feature = "serde", serde(rename = "per_step_ns"))]
    pub per_step: Option<Time>,
    /// For [`OpQuery::per`](crate::stats::OpQuery::per): the argument's sum, for each second of the events that have it. Events
    /// of one row that take it from the same scope count it once.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub per_second: Option<f64>,
}

/// Its figures are never NaN.
impl Eq for OpRow {}

impl OpRow {
    pub(crate) fn place(&self) -> Vec<(&str, Option<&str>)> {
        place(&self.path, &self.outer_splits, self.split.as_deref()).collect()
    }
}

/// A row's place in a tree: each name of its path, with that scope's split value.
pub fn place<'a>(
    path: &'a [String],
    outer_splits: &'a [Option<String>],
    split: Option<&'a str>,
) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
    let splits = outer_splits.iter().map(Option::as_deref).chain([split]).chain(std::iter::repeat(None));
    path.iter().map(String::as_str).zip(splits)
}

/// Tells a device's op from the host's of the same name.
pub fn device_label(name: &str, device: Option<&str>) -> String {
    match device {
        Some(device) => format!("{name} ({device})"),
        None => name.into(),
    }
}

pub const PATH_SEPARATOR: &str = " > ";

/// A row's name with its split value. One that is rolled up has no name.
pub fn split_label(name: &str, split: Option<&str>) -> String {
    match (name, split) {
        ("", Some(value)) => value.into(),
        ("", None) => "(none)".into(),
        (_, Some(value)) => format!("{name} [{value}]"),
        (_, None) => name.into(),
    }
}
