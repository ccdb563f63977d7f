//! What a dump was saved for. It is kept in the dump's environment plane, so it can be read without the events.

use std::hash::Hash;
use std::time::Duration;

use foldhash::HashMap;

use super::environment::Environment;
use crate::base::time::Time;
use crate::trace::model::{Stat, Trace, names};

/// A step this many times as long as the others of an incident is no mere repeat.
pub const WORSE: u32 = 4;
/// Shorter steps count as this long, as their lengths differ many times over by chance.
const SHORTEST_PS: i128 = 1_000_000_000;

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

/// Numbers the incidents of dumps that are given oldest first. A dump repeats an incident if it has the same `Cause`, and
/// its step is about as long as the onset's.
pub struct Incidents<Cause> {
    onsets: HashMap<Cause, Vec<Onset>>,
    count: usize,
}

struct Onset {
    length_ps: i128,
    number: usize,
}

impl<Cause: Eq + Hash> Incidents<Cause> {
    pub fn new() -> Self {
        Self { onsets: HashMap::default(), count: 0 }
    }

    /// The number of the dump's incident. A new incident has the next number, from 0.
    pub fn add(&mut self, cause: Cause, step_length: Time) -> usize {
        let length_ps = step_length.ps().max(SHORTEST_PS);
        let is_alike =
            |onset: &&Onset| onset.length_ps.max(length_ps) / i128::from(WORSE) < onset.length_ps.min(length_ps);
        let onsets = self.onsets.entry(cause).or_default();
        if let Some(onset) = onsets.iter().find(is_alike) {
            return onset.number;
        }
        let number = self.count;
        onsets.push(Onset { length_ps, number });
        self.count += 1;
        number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_of_about_one_length_are_one_incident_and_a_far_longer_one_is_another() {
        let dumps =
            [("lock", 65), ("lock", 63), ("disk", 65), ("lock", 17), ("lock", 260), ("lock", 259), ("lock", 900)];
        let mut incidents = Incidents::new();
        let numbers = dumps.map(|(cause, ms)| incidents.add(cause, Duration::from_millis(ms).into()));
        assert_eq!(numbers, [0, 0, 1, 0, 2, 0, 2]);
    }
}
