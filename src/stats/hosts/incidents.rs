//! What flight recorders have saved dumps for.

use std::cmp::Reverse;

use serde::Serialize;

use super::list::Hosts;
use crate::base::time::Time;
use crate::base::time_of_day::TimeRange;
use crate::trace::files::label::Label;
use crate::trace::files::trigger::Incidents;

/// A fault that goes on has a dump at least this often, in nanoseconds.
const ONGOING_NS: i64 = 60_000_000_000;

/// The dumps of one program that have the same trigger. Its times are Unix times.
#[derive(Clone, Debug, Serialize)]
pub struct Incident {
    pub process: String,
    pub what: String,
    pub dumps: u64,
    #[serde(rename = "first_unix_ns")]
    pub first: Time,
    #[serde(rename = "latest_unix_ns")]
    pub latest: Time,
    /// The longest of the steps that triggered it, or zero.
    #[serde(rename = "longest_ns")]
    pub longest: Time,
    /// What its first dump holds.
    #[serde(skip)]
    pub onset: TimeRange,
}

impl Incident {
    fn of_dump(label: &Label) -> Self {
        let (what, time, longest) = match label.trigger() {
            Some(trigger) => (trigger.what.as_str(), Time::from_ns(trigger.unix_ns as i64), trigger.step_length.into()),
            None => ("the program saved a dump", label.held.end, Time::ZERO),
        };
        let process = label.program.name.clone();
        Self { process, what: what.into(), dumps: 1, first: time, latest: time, longest, onset: label.held }
    }
}

impl Hosts {
    /// Those that may still be going on come first, and then the others. Within each, panics and stalls lead, as they
    /// have no step, and then those that cost the most time.
    pub(crate) fn incidents(&self) -> Vec<Incident> {
        let labels = self.recorded.iter().filter_map(|file| file.label.as_ref());
        let mut dumps: Vec<Incident> = labels.filter(|label| !label.is_recording()).map(Incident::of_dump).collect();
        dumps.sort_by_key(|dump| dump.first);
        let mut numbers = Incidents::new();
        // Each has the sum of its steps' lengths.
        let mut incidents: Vec<(Incident, Time)> = Vec::new();
        for dump in dumps {
            let length = dump.longest;
            let number = numbers.add((dump.process.clone(), dump.what.clone()), length);
            let Some((incident, cost)) = incidents.get_mut(number) else {
                incidents.push((dump, length));
                continue;
            };
            incident.dumps += 1;
            incident.latest = dump.latest;
            incident.longest = incident.longest.max(length);
            *cost += length;
        }
        let now = self.recorded.iter().filter_map(|file| Some(file.label.as_ref()?.held.end)).max().unwrap_or_default();
        let is_over = |incident: &Incident| now - incident.latest > Time::from_ns(ONGOING_NS);
        incidents
            .sort_by_key(|(incident, cost)| (is_over(incident), *cost > Time::ZERO, Reverse((*cost, incident.latest))));
        incidents.into_iter().map(|(incident, _)| incident).collect()
    }
}
