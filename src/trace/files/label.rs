//! Who recorded one of this crate's files and what it holds, found without reading its events.

use std::path::Path;

use super::environment::Environment;
use super::trigger::Trigger;
use crate::base::time::Time;
use crate::base::time_of_day::TimeRange;
use crate::trace::model::{Program, names};

#[derive(Clone, Debug)]
pub struct Label {
    pub program: Program,
    pub hostname: String,
    pub process_id: u64,
    /// From the trace's origin to its end.
    pub whole: TimeRange,
    /// The part of that of which it has all events.
    pub held: TimeRange,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// The trace of a capture that was stopped, or a snapshot.
    Saved,
    Dump(Trigger),
    Recording(Fate),
}

/// What has become of a recording's process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Running,
    Finished,
    Unfinished,
}

impl Label {
    /// `None` if the file is no XSpace, or does not name its process.
    pub fn of_xspace(path: &Path) -> Option<Self> {
        let environment = Environment::read(path)?;
        let time = |key| Some(Time::from_ns(environment.number(key)?.try_into().ok()?));
        let whole = TimeRange { start: time(names::PROFILE_START)?, end: time(names::PROFILE_STOP)? };
        Some(Self {
            program: Program {
                name: environment.text(names::PROCESS_NAME)?.into(),
                has_flight_recorder: environment.number(names::FLIGHT_RECORDER).is_some(),
            },
            hostname: environment.hostname.clone(),
            process_id: environment.number(names::PROCESS_ID)?,
            whole,
            held: TimeRange {
                start: time(names::HELD_SINCE).unwrap_or(whole.start),
                end: time(names::HELD_UNTIL).unwrap_or(whole.end),
            },
            origin: Trigger::read(&environment).map_or(Origin::Saved, Origin::Dump),
        })
    }

    /// What the files of one process have in common.
    pub fn process(&self) -> (&str, &str, u64) {
        (&self.program.name, &self.hostname, self.process_id)
    }

    pub fn trigger(&self) -> Option<&Trigger> {
        match &self.origin {
            Origin::Dump(trigger) => Some(trigger),
            _ => None,
        }
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.origin, Origin::Recording(_))
    }
}
