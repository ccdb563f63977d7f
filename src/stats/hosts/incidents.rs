//! What flight recorders have saved dumps for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::list::Hosts;
use crate::base::time::Time;
use crate::base::time_of_day::TimeRange;
use crate::trace::files::trigger::Trigger;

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

impl Hosts {
    /// Those that may still be going on come first, and then the others. Within each, panics and stalls lead, as they
    /// have no step, and then those that cost the most time.
    pub(crate) fn incidents(&self) -> Vec<Incident> {
        let mut by_trigger = BTreeMap::<_, (Incident, Time)>::new();
        for label in self.recorded.iter().filter_map(|file| file.label.as_ref()).filter(|label| !label.is_recording()) {
            let (what, time, length) = match label.trigger() {
                Some(trigger) => {
                    (trigger.what.as_str(), Time::from_ns(trigger.unix_ns as i64), trigger.step_length.into())
                }
                None => ("the program saved a dump", label.held.end, Time::ZERO),
            };
            let process = label.program.name.as_str();
            let new = Incident {
                process: process.into(),
                what: what.into(),
                dumps: 0,
                first: time,
                latest: time,
                longest: length,
                onset: label.held,
            };
            let (incident, cost) =
                by_trigger.entry((process, label.trigger().map(Trigger::incident))).or_insert((new, Time::ZERO));
            if time < incident.first {
                incident.first = time;
                incident.onset = label.held;
            }
            incident.dumps += 1;
            incident.latest = incident.latest.max(time);
            incident.longest = incident.longest.max(length);
            *cost += length;
        }
        let mut incidents = Vec::from_iter(by_trigger.into_values());
        let now = self.recorded.iter().filter_map(|file| Some(file.label.as_ref()?.held.end)).max().unwrap_or_default();
        let is_over = |incident: &Incident| now - incident.latest > Time::from_ns(ONGOING_NS);
        incidents
            .sort_by_key(|(incident, cost)| (is_over(incident), *cost > Time::ZERO, Reverse((*cost, incident.latest))));
        incidents.into_iter().map(|(incident, _)| incident).collect()
    }
}
