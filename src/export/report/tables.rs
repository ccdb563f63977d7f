//! The rows of the page's tables.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::budget;
use crate::Profile;
use crate::stats::{Analysis, OpRow, Time};

const OP_BYTES: usize = 800_000;
const UNFINISHED_SHOWN: usize = 100;

#[derive(Clone, Serialize)]
pub struct Op {
    name: String,
    count: u64,
    total: Time,
    own: Time,
    waiting: Time,
    /// Running, on the critical path.
    path: Time,
    /// Queued or waiting, on the critical path.
    stalled: Time,
    p50: Option<Time>,
    p99: Option<Time>,
}

pub fn ops(rows: Vec<OpRow>, analysis: &Analysis, left_out: &mut Vec<String>) -> Vec<Op> {
    let mut paths: HashMap<_, _> = analysis.ops().into_iter().map(|op| (op.name.clone(), op)).collect();
    let op = |row: OpRow| {
        let path = paths.remove(&row.name).unwrap_or_default();
        let OpRow { count, total, self_time: own, waiting, p50, p99, .. } = row;
        let (name, stalled) = (budget::op_name(&row.label()), path.queued + path.wait);
        Op { name, count, total, own, waiting, path: path.run, stalled, p50, p99 }
    };
    let mut all: Vec<_> = rows.into_iter().map(op).collect();
    all.sort_by_key(|op| Reverse((op.own + op.waiting).max(op.path + op.stalled)));
    let (count, shown) = (all.len(), budget::within(OP_BYTES, all));
    left_out.extend(budget::omitted(count - shown.len(), "op", " with the least time, from the op table"));
    shown
}

/// A scope that was open at the end of the trace.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unfinished {
    duration: Reverse<Time>,
    host: String,
    thread: String,
    name: String,
    arguments: String,
}

impl Unfinished {
    pub fn longest(host: &str, profile: &Profile) -> impl Iterator<Item = Self> {
        let mut open: Vec<_> = profile.events().filter(|event| event.is_unfinished()).collect();
        open.sort_by_key(|event| Reverse(event.duration_ps()));
        open.into_iter().take(UNFINISHED_SHOWN).map(|event| Self {
            duration: Reverse(Time::from_ps(event.duration_ps())),
            host: budget::name(host),
            thread: budget::name(event.thread()),
            name: budget::op_name(event.name()),
            arguments: budget::arguments(event),
        })
    }

    /// The longest of all hosts', which have `count` between them.
    pub fn shown(mut all: Vec<Self>, count: u64, left_out: &mut Vec<String>) -> Vec<Self> {
        all.sort();
        all.truncate(UNFINISHED_SHOWN);
        let more = (count as usize).saturating_sub(all.len());
        left_out.extend(budget::omitted(more, "unfinished scope", ", the shortest, from their list"));
        all
    }
}
