//! One step's critical path as a table.

use std::fmt;

use super::ops::NOTABLE_FAULTS;
use super::table::TextTable;
use super::text::arguments;
use crate::base::text::{counted, printable};
use crate::base::time::Time;
use crate::explain::path::{Relation, Segment, SegmentKind, StepPath};
use crate::stats::ops::row::PATH_SEPARATOR;
use crate::trace::model::states::ThreadState;

/// Segments below this share of their step are left out of its table.
const SHOWN_PERCENT: f64 = 0.2;
/// A state with less of its segment is not told.
const STATE_PERCENT: f64 = 10.0;
const HOLDERS_SHOWN: usize = 3;

impl fmt::Display for SegmentKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Run => "run",
            Self::Queued => "queued",
            Self::Wait => "wait",
        })
    }
}

impl fmt::Display for StepPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let whole = Time::from(self.step().duration());
        let (shown, short): (Vec<_>, Vec<_>) =
            self.segments().partition(|segment| segment.duration.percent_of(whole) >= SHOWN_PERCENT);
        let remark = if self.step().is_partial() { ", partial" } else { "" };
        writeln!(f, "Critical path of {} ({whole}{remark}):", printable(self.step().name()))?;

        let mut table = TextTable::new(&shown);
        table.number("start", |segment| segment.start);
        table.number("duration", |segment| segment.duration);
        table.number("share", |segment| format!("{:.1}%", segment.duration.percent_of(whole)));
        table.number("kind", |segment| segment.kind);
        table.text("name", |segment| segment.name);
        table.text("in", outer_scopes);
        table.text("arguments", |segment| arguments(&segment.args));
        table.text("thread", |segment| segment.thread);
        table.text("state", state);
        table.text("thread held by", holders);
        if shown.iter().any(|segment| segment.culprit.is_some()) {
            table.text("because", culprit);
        }
        table.write(f)?;

        if !short.is_empty() {
            let total: Time = short.iter().map(|segment| segment.duration).sum();
            writeln!(f, "and {} of under {SHOWN_PERCENT}% each, {total} in all", counted(short.len(), "segment"))?;
        }
        Ok(())
    }
}

fn culprit(segment: &Segment) -> String {
    let Some(culprit) = &segment.culprit else { return String::new() };
    let relation = match culprit.relation {
        Relation::WokenBy => "waits for",
        Relation::HeldBy if segment.kind == SegmentKind::Wait => "is woken only after",
        Relation::HeldBy => "has its worker held by",
        Relation::QueuedBehind => "is queued behind",
        Relation::ServedBy => "is served by",
    };
    let step = culprit.step.map(|step| format!(" in {step}")).unwrap_or_default();
    format!("{} {relation} {}{step}", culprit.waiter, culprit.name)
}

/// Between the step's root and its own.
fn outer_scopes(segment: &Segment) -> String {
    let first = usize::from(segment.culprit.is_none());
    segment.path.get(first..segment.path.len().saturating_sub(1)).unwrap_or_default().join(PATH_SEPARATOR)
}

/// The states that have much of it.
fn state(segment: &Segment) -> String {
    let Some(times) = segment.thread_times else { return String::new() };
    let blocked_as = times.blocked_as.unwrap_or(ThreadState::Blocked);
    let mut texts = Vec::new();
    for (state, time) in
        [(ThreadState::OnCpu, times.cpu), (ThreadState::Ready, times.ready), (blocked_as, times.blocked)]
    {
        let percent = time.percent_of(segment.duration);
        if percent >= 100.0 - STATE_PERCENT {
            texts.push(state.to_string());
        } else if percent > STATE_PERCENT {
            texts.push(format!("{percent:.0}% {state}"));
        }
    }
    if times.page_faults >= NOTABLE_FAULTS {
        texts.push(counted(times.page_faults, "page fault"));
    }
    texts.join(", ")
}

fn holders(segment: &Segment) -> String {
    let shown = segment.held_by.iter().take(HOLDERS_SHOWN);
    let texts: Vec<_> = shown.map(|holder| format!("{} {}", holder.name, holder.duration)).collect();
    texts.join(", ")
}
