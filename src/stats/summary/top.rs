//! What a process has done lately, and what it has open at the end of its trace.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::Serialize;

use super::run::HostSummary;
use super::step_rates::StepRate;
use crate::Profile;
use crate::base::time::Time;
use crate::stats::hosts::part_read::PartRead;
use crate::stats::ops::query::OpQuery;
use crate::stats::ops::row::OpRow;
use crate::stats::ops::table::{ListedOp, OpTable};
use crate::stats::ops::work::{analysed_lines, is_work};
use crate::trace::model::{Event, EventKind, Flags, Trace};

/// Of ops, and of tasks and the like, which can be open by the hundred thousand.
const MOST_LISTED: usize = 100;

/// The end of one trace.
#[derive(Clone, Debug, Serialize)]
pub struct ProcessTop {
    /// The host's name.
    pub name: String,
    /// If the trace says.
    pub process_id: Option<i64>,
    /// The Unix time at which the trace ends, if it says. Ages count up to that moment.
    #[serde(rename = "end_unix_ns")]
    pub end: Option<Time>,
    /// What the figures are of.
    pub period: PartRead,
    /// How much of that it has all events of. A ring may hold less.
    #[serde(rename = "held_ns")]
    pub held: Time,
    /// How many events were read.
    pub events: u64,
    /// The most frequent kind first.
    pub steps: Vec<StepRate>,
    /// The most self time first.
    pub top_ops: Vec<OpRow>,
    /// How many different ops there are.
    pub ops: u64,
    /// Those with an open scope. The one that has been in its innermost for the longest comes first.
    pub threads: Vec<BusyThread>,
    /// The oldest open task, span or activity of each op, and then the oldest of the rest. The oldest comes first.
    pub oldest_open: Vec<OpenEvent>,
    /// How many of those are open.
    pub open: u64,
    /// As [`Profile::dropped`].
    pub dropped: u64,
    /// As [`Profile::overwritten`].
    pub overwritten: u64,
    /// What the trace lacks.
    pub warnings: Vec<String>,
}

/// A thread that is inside a scope.
#[derive(Clone, Debug, Serialize)]
pub struct BusyThread {
    /// Its name.
    pub name: String,
    /// The operating system's id for it, if the trace says.
    pub system_id: Option<u64>,
    /// From the outermost to the innermost.
    pub scopes: Vec<OpenEvent>,
}

/// An event that had not ended when the trace did.
#[derive(Clone, Debug, Serialize)]
pub struct OpenEvent {
    /// For a root, that of its step.
    pub name: String,
    /// What it is.
    pub kind: OpenKind,
    /// The step that it belongs to.
    pub step: Option<String>,
    /// From its start to the trace's end.
    #[serde(rename = "age_ns")]
    pub age: Time,
    #[serde(skip)]
    pub is_oldest_of_its_op: bool,
}

/// The kinds of event that can be open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "they are those of `EventKind`")]
pub enum OpenKind {
    Scope,
    Wait,
    Poll,
    Task,
    Span,
    Activity,
}

impl ProcessTop {
    /// From a grouped profile, or from a period at the end of one.
    pub fn of(name: &str, profile: &Profile) -> Self {
        let trace = &profile.trace;
        let whole = trace.extent();
        let length = Time::from(whole.length);
        let summary = HostSummary::of(name, profile);
        let period = summary.period.unwrap_or(PartRead { since: Time::ZERO, until: length, trace_length: length });
        // In events' own time.
        let lead = Time::from_ns(whole.lead_ns);
        let end = period.until - lead;

        let held = summary.period.map_or(period.length(), |_| summary.duration);

        let table = OpTable::of(profile, &OpQuery::default());
        let ops = table.len() as u64;
        let top_ops = table.first(None, MOST_LISTED).into_iter().take(MOST_LISTED).map(ListedOp::to_row).collect();
        drop(table);
        let open = open_async_events(trace);
        Self {
            name: name.into(),
            process_id: trace.planes.iter().find_map(|plane| trace.process_of(plane)),
            end: trace.origin_ns.map(|origin_ns| Time::from_ns(origin_ns) + end),
            period,
            events: summary.events,
            steps: StepRate::all(name, profile, end - held, end),
            held,
            top_ops,
            ops,
            threads: busy_threads(trace, end),
            oldest_open: oldest_open(trace, &open, end),
            open: open.len() as u64,
            dropped: summary.dropped,
            overwritten: summary.overwritten,
            warnings: summary.warnings,
        }
    }
}

fn is_open(trace: &Trace, event: &Event) -> bool {
    event.flags.has(Flags::UNFINISHED) && is_work(trace, event)
}

fn busy_threads(trace: &Trace, end: Time) -> Vec<BusyThread> {
    let mut threads = Vec::new();
    for line in analysed_lines(trace) {
        let mut scopes = Vec::new();
        for (index, event) in trace.indexed_events(line.events.clone()) {
            if is_open(trace, event) && !event.flags.has(Flags::ASYNC) {
                scopes.push(OpenEvent::of(trace, index, end));
            }
        }
        if !scopes.is_empty() {
            threads.push(BusyThread { name: trace.strings[line.label()].into(), system_id: line.system_id, scopes });
        }
    }
    threads.sort_by_key(|thread| Reverse(thread.innermost_age()));
    threads
}

/// Their indices, the oldest first.
fn open_async_events(trace: &Trace) -> Vec<usize> {
    let mut open = Vec::new();
    for line in analysed_lines(trace) {
        for (index, event) in trace.indexed_events(line.events.clone()) {
            if is_open(trace, event) && event.flags.has(Flags::ASYNC) {
                open.push(index);
            }
        }
    }
    open.sort_by_key(|index| trace.events[*index].start);
    open
}

/// Each op's oldest is listed before any other, or the waiters for a lock would hide its holder.
fn oldest_open(trace: &Trace, open: &[usize], end: Time) -> Vec<OpenEvent> {
    let mut ops = HashSet::new();
    let mut ranked: Vec<_> =
        open.iter().map(|index| (ops.insert(trace.op_of(&trace.events[*index])), *index)).collect();
    ranked.sort_by_key(|(is_oldest, _)| !is_oldest);
    ranked.truncate(MOST_LISTED);
    ranked.sort_by_key(|(_, index)| trace.events[*index].start);
    let listed = |(is_oldest_of_its_op, index)| OpenEvent { is_oldest_of_its_op, ..OpenEvent::of(trace, index, end) };
    ranked.into_iter().map(listed).collect()
}

impl BusyThread {
    /// How long it has been in its innermost scope.
    pub fn innermost_age(&self) -> Time {
        self.scopes.last().map_or(Time::ZERO, |scope| scope.age)
    }
}

impl OpenEvent {
    fn of(trace: &Trace, index: usize, end: Time) -> Self {
        let event = &trace.events[index];
        let step = event.group_index().map(|group| &trace.groups[group]);
        let name = match step {
            Some(step) if trace.is_root(index) => step.name,
            _ => trace.op_of(event),
        };
        let kind = match EventKind::of(trace, event) {
            EventKind::Wait => OpenKind::Wait,
            EventKind::Poll => OpenKind::Poll,
            EventKind::Task => OpenKind::Task,
            EventKind::Span => OpenKind::Span,
            EventKind::Activity => OpenKind::Activity,
            EventKind::Scope | EventKind::Instant | EventKind::Counter | EventKind::Marker => OpenKind::Scope,
        };
        Self {
            name: trace.strings[name].into(),
            kind,
            step: step.map(|step| trace.strings[step.name].into()),
            is_oldest_of_its_op: false,
            age: (end - Time::from_ps(event.start)).max(Time::ZERO),
        }
    }
}
