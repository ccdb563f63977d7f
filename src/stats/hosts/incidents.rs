//! What flight recorders have saved dumps for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::list::Hosts;
use crate::base::time::Time;
use crate::base::time_of_day::TimeRange;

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
    /// Those without a step come first, as they are panics and stalls, and then those that cost the most time.
    pub(crate) fn incidents(&self) -> Vec<Incident> {
        let mut by_trigger = BTreeMap::<(&str, &str), (Incident, Time)>::new();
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
            let (incident, cost) = by_trigger.entry((process, what)).or_insert((new, Time::ZERO));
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
        incidents.sort_by_key(|(incident, cost)| (*cost > Time::ZERO, Reverse((*cost, incident.latest))));
        incidents.into_iter().map(|(incident, _)| incident).collect()
    }
}
