//! The process that recorded a trace, and the time of which the trace has all events.

use super::event::{Event, Value};
use super::excerpt::{PS_PER_NS, Window};
use super::names;
use super::piece::{Piece, Seam};
use super::trace::{Group, Trace};
use crate::base::time::Time;

/// What a capture says of its program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// Empty if it is not known.
    pub name: String,
    /// Whether a `FlightRecorder` made the capture, so that its dumps and its recording are pieces of one story.
    pub has_flight_recorder: bool,
}

impl Trace {
    pub fn process_name(&self) -> Option<&str> {
        let name = self.planes.iter().find_map(|plane| plane.stat(names::PROCESS_NAME)?.as_text())?;
        Some(&self.strings[name])
    }

    /// The time of which it has all events. A ring has overwritten some from before that, and a dump left some out.
    pub fn held(&self) -> Window {
        let time = |key| self.event_time(self.planes.iter().find_map(|plane| self.integer(plane.stat(key)?))?);
        Window { start: time(names::HELD_SINCE).unwrap_or(i64::MIN), end: time(names::HELD_UNTIL).unwrap_or(i64::MAX) }
    }

    /// A task that outlasts this time has its span in the trace, but not its later polls.
    pub fn read_until(&self) -> i64 {
        self.window().end.min(self.held().end)
    }

    /// A Unix time in picoseconds from the trace's origin, if that is known.
    pub fn event_time(&self, unix_ns: i64) -> Option<i64> {
        Some(unix_ns.saturating_sub(self.origin_ns?).saturating_mul(PS_PER_NS))
    }

    /// The reverse of that.
    pub fn unix_time(&self, ps: i64) -> Option<Time> {
        Some(Time::from_ns(self.origin_ns?) + Time::from_ps(ps))
    }

    /// Whether the tower layer recorded the step.
    pub fn is_request(&self, step: &Group) -> bool {
        self.site_of(&self.events[step.root]).is_some_and(|site| &self.strings[site.module] == names::REQUEST_MODULE)
    }

    /// Whether a root of it has the argument `error = true`.
    pub fn has_failed(&self, step: &Group) -> bool {
        let mut errors =
            self.roots_of(step).filter_map(|root| self.value(self.stat(&self.events[root], names::ERROR)?));
        errors.any(|error| matches!(error, Value::Bool(true) | Value::Str("true")))
    }

    /// Whether the step counts: it was asked for, and belongs to no other piece of the same process.
    pub fn owns(&self, step: &Group) -> bool {
        self.piece.is_none_or(|piece| piece.has_end(step.end)) && self.only_kind.is_none_or(|kind| kind == step.kind)
    }

    /// Whether the event belongs to no other piece of the same process. `is_in_chosen_step` is for a command that reads
    /// only some steps: each is chosen in one of two files that overlap, so all that this file has of it is wanted.
    #[inline]
    pub fn owns_event(&self, event: &Event, is_in_chosen_step: bool) -> bool {
        let Some(Piece { start, end }) = self.piece else { return true };
        if is_in_chosen_step {
            return start.is_none_or(|seam| !seam.is_gap() || self.belongs_after(seam, event));
        }
        start.is_none_or(|seam| self.belongs_after(seam, event))
            && end.is_none_or(|seam| !self.belongs_after(seam, event))
    }

    /// Whether the event is the later file's: it ends after the seam, or its step does and that file has all of the step.
    fn belongs_after(&self, seam: Seam, event: &Event) -> bool {
        let step = event.group_index().map(|index| &self.groups[index]);
        event.end() > seam.at || step.is_some_and(|step| step.end > seam.at && step.start >= seam.later_start)
    }
}
