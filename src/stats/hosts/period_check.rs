//! Finds out whether any host has an event in its period.

use std::time::Duration;

use parking_lot::Mutex;

use crate::{Error, Profile, Result};

#[derive(Default)]
pub struct PeriodCheck(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    is_satisfied: bool,
    run_length: Duration,
}

impl PeriodCheck {
    /// Notes whether a host's period has events. `delay` is how long after the earliest host it started.
    pub fn add(&self, delay: Duration, profile: &Profile) {
        let trace = &profile.trace;
        let Some(excerpt) = &trace.excerpt else {
            // A whole trace may be empty.
            self.0.lock().is_satisfied = true;
            return;
        };
        let window = excerpt.window();
        let has_events = trace.events.iter().any(|event| window.overlaps(event.start, event.end()));
        let mut seen = self.0.lock();
        seen.is_satisfied |= has_events;
        seen.run_length = seen.run_length.max(delay + excerpt.whole.length);
    }

    pub fn finish(self) -> Result<()> {
        let seen = self.0.into_inner();
        if seen.is_satisfied { Ok(()) } else { Err(Error::EmptyPeriod { length: seen.run_length }) }
    }
}
