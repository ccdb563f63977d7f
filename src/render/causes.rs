//! Slow steps and their causes as sentences.

use std::fmt;

use super::findings::quoted;
use crate::base::text::{counted, grouped, printable};
use crate::base::time::Time;
use crate::explain::compare::{Blamed, Cause, LargerInput, SlowGroup, SlowStep};
use crate::explain::path::{Relation, SegmentKind};
use crate::trace::model::states::ThreadState;

const CAUSES_TOLD: usize = 3;

/// As it follows "was" or "were".
impl fmt::Display for ThreadState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::OnCpu => "running",
            Self::PageFaults => "in page faults",
            Self::Ready => "ready but not running",
            Self::Throttled => "throttled by a cgroup's CPU limit",
            Self::Lock => "blocked on a lock or channel",
            Self::Read => "blocked in a read",
            Self::Write => "blocked in a write",
            Self::Sleep => "asleep",
            Self::Poll => "blocked until I/O is ready",
            Self::Paging => "blocked on a page from the disk",
            Self::Blocked => "blocked",
        })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} more {}", self.excess, printable(&doing(self)))?;
        if let Some(faults) = self.page_faults {
            write!(f, " ({} more of them, most in {})", grouped(faults), printable(&quoted(&self.name)))?;
        }
        match &self.culprit {
            Some(Blamed { relation: Relation::ServedBy, name, step }) => {
                let step = step.as_ref().map(|step| format!(" with step {}", quoted(step))).unwrap_or_default();
                write!(f, " (in the {} that it shares{})", printable(&quoted(name)), printable(&step))?;
            }
            Some(Blamed { step: Some(step), .. }) => write!(f, " (in step {})", printable(&quoted(step)))?,
            _ => {}
        }
        Ok(())
    }
}

/// What the step was doing, in words that hold for any step with this cause.
fn doing(cause: &Cause) -> String {
    let name = quoted(&cause.name);
    if let Some(Blamed { relation, name: other, .. }) = cause.waited_for() {
        let other = quoted(other);
        return match (relation, cause.kind) {
            (Relation::HeldBy, SegmentKind::Queued) => format!("queued in {name} while its worker was in {other}"),
            (Relation::QueuedBehind, _) => format!("in the queue for {name} behind {other}"),
            (Relation::HeldBy, _) => format!("waiting in {name} while its worker was in {other}"),
            _ => format!("waiting in {name} to be woken by {other}"),
        };
    }
    match (cause.state, cause.meanwhile) {
        (Some(_), Some(theirs)) if theirs.is_imposed() => format!("blocked while threads without scopes were {theirs}"),
        (Some(own), Some(theirs)) => format!("{own} in {name} while threads without scopes were {theirs}"),
        (Some(own), None) if own.is_imposed() => own.to_string(),
        (Some(ThreadState::OnCpu), None) => format!("running {name}"),
        (Some(own), None) => format!("{own} in {name}"),
        (None, _) => match cause.kind {
            SegmentKind::Run => format!("in {name}"),
            SegmentKind::Queued => format!("in the queue for {name}"),
            SegmentKind::Wait => format!("waiting in {name}"),
        },
    }
}

/// What the steps of the group have in common, such as `time asleep in "retry"`.
pub fn reason(group: &SlowGroup) -> String {
    match (&group.example.larger_input, group.example.causes.first()) {
        (Some(input), _) => format!("a larger {}", quoted(&input.key)),
        (None, Some(cause)) => format!("time {}", doing(cause)),
        (None, None) => "many small causes".into(),
    }
}

pub(super) fn write_group(f: &mut fmt::Formatter, group: &SlowGroup, has_several_hosts: bool) -> fmt::Result {
    let step = &group.example;
    if group.count == 1 {
        write!(f, "Step {} ", quoted(&step.step))?;
        write_step(f, step, has_several_hosts)?;
        if group.percent < 100.0 {
            write!(f, " That is {} of all slow steps' excess.", share(group.percent))?;
        }
        return Ok(());
    }
    write!(f, "{} were slow from {}: ", steps_of_kind(group.count, &step.kind), reason(group))?;
    write!(f, "{} of all slow steps' excess. The worst, {}, ", share(group.percent), quoted(&step.step))?;
    write_step(f, step, has_several_hosts)
}

/// It never rounds to all or nothing.
pub(super) fn share(percent: f64) -> String {
    if percent > 0.0 && percent < 1.0 {
        "under 1%".into()
    } else if percent > 99.0 && percent < 100.0 {
        "over 99%".into()
    } else {
        format!("{percent:.0}%")
    }
}

/// Such as `3 "train" steps`.
pub(super) fn steps_of_kind(count: u64, kind: &str) -> String {
    let noun = if kind.is_empty() { "step".into() } else { format!("{} step", quoted(kind)) };
    counted(count, &noun)
}

fn write_step(f: &mut fmt::Formatter, step: &SlowStep, has_several_hosts: bool) -> fmt::Result {
    write!(f, "took {}", step.duration)?;
    if has_several_hosts {
        write!(f, " on host {}", quoted(&step.host))?;
    }
    write!(f, ", {} over the median step", step.excess)?;
    if let Some(LargerInput { key, value, median_value }) = &step.larger_input {
        write!(f, ", with a larger input ({} is {value} against {median_value})", quoted(key))?;
    } else if let Some(key) = &step.sized_by {
        write!(f, " of about its {}", quoted(key))?;
    }
    if step.causes.is_empty() {
        return write!(f, ": no single op accounts for {}% of that.", Cause::LEAST_PERCENT);
    }
    let told = &step.causes[..step.causes.len().min(CAUSES_TOLD)];
    let mut parts: Vec<_> = told.iter().map(Cause::to_string).collect();
    let rest = step.excess - told.iter().map(|cause| cause.excess).sum();
    if rest.abs().percent_of(step.excess) >= Cause::LEAST_PERCENT {
        let direction = if rest > Time::ZERO { "more" } else { "less" };
        parts.push(format!("{} {direction} elsewhere", rest.abs()));
    }
    write!(f, ": {}.", parts.join(", "))
}
