//! What a dump was saved for. It is kept in the dump's environment plane, so it can be read without the events.

use std::time::Duration;

use super::environment::Environment;
use crate::trace::model::{Stat, Trace, names};

/// A step this many times as long as the others of an incident is no mere repeat.
pub const WORSE: u32 = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    /// The same for each repeat of one fault, as in `"GET /users/{id}" was slow in "find_user"`.
    pub what: String,
    /// When it happened. For a step, that is its end.
    pub unix_ns: u64,
    /// The length of a slow or failed step, or else zero.
    pub step_length: Duration,
}

impl Trigger {
    pub fn read(environment: &Environment) -> Option<Self> {
        Some(Self {
            what: environment.text(names::TRIGGER)?.into(),
            unix_ns: environment.number(names::TRIGGER_TIME)?,
            step_length: Duration::from_nanos(environment.number(names::TRIGGER_LENGTH)?),
        })
    }

    pub fn of(trace: &Trace) -> Option<Self> {
        let what = trace.planes.iter().find_map(|plane| plane.stat(names::TRIGGER)?.as_text())?;
        Some(Self {
            what: trace.strings[what].into(),
            unix_ns: trace.plane_total(names::TRIGGER_TIME),
            step_length: Duration::from_nanos(trace.plane_total(names::TRIGGER_LENGTH)),
        })
    }

    /// What the dumps of one incident have in common. A step that is far longer than the others is another incident.
    pub fn incident(&self) -> (&str, u32) {
        (&self.what, self.step_length.as_millis().checked_ilog(WORSE.into()).unwrap_or(0))
    }

    #[cfg(feature = "analysis")]
    pub fn is_of_step(&self) -> bool {
        !self.step_length.is_zero()
    }

    pub fn add_to(&self, trace: &mut Trace) {
        let what = trace.strings.intern(&self.what);
        if let Some(plane) = trace.planes.iter_mut().find(|plane| plane.name == names::ENVIRONMENT_PLANE) {
            plane.stats.push(Stat::text(names::TRIGGER, what));
            plane.stats.push(Stat::uint(names::TRIGGER_TIME, self.unix_ns));
            plane.stats.push(Stat::uint(names::TRIGGER_LENGTH, self.step_length.as_nanos() as u64));
        }
    }

    /// For what has no step, and happened at the end of the trace.
    pub fn at_end_of(trace: &Trace, what: String) -> Self {
        Self { what, unix_ns: trace.plane_total(names::PROFILE_STOP), step_length: Duration::ZERO }
    }
}
