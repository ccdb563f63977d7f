//! The step table.

use std::fmt;

use super::table::TextTable;
use super::text::{arguments, byte_size};
use crate::base::text::{counted, grouped};
use crate::base::time::Time;
use crate::base::time_of_day::TimeOfDay;
use crate::stats::{HostStep, StepRow, StepSelector, StepTable};

/// The shared steps, each as on its slowest host.
impl fmt::Display for StepTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let are_matched = self.shared.iter().any(|row| row.hosts.len() > 1);
        let mut table = TextTable::new(&self.shared);
        table.text("step", |row| &row.name);
        if self.has_several_hosts && !are_matched {
            table.text("process", |row| &row.slowest_host);
        }
        table.optional("time (UTC)", |row| row.slowest().start_time.map(TimeOfDay));
        table.number("start", |row| row.slowest().start);
        table.number("duration", |row| row.duration);
        table.optional("cpu", |row| Some(row.slowest().thread_times.as_ref()?.cpu));
        table.optional("ready", |row| Some(row.slowest().thread_times.as_ref()?.ready));
        table.optional("blocked", |row| Some(row.slowest().thread_times.as_ref()?.blocked));
        table.optional("allocs", |row| row.slowest().allocations.map(grouped));
        table.optional("allocated", |row| row.slowest().allocated_bytes.map(byte_size));
        table.optional("jobs", |row| slowest_with_jobs(row).map(|step| step.jobs));
        table.optional("queue wait", |row| row.slowest().queue_wait.nonzero());
        if are_matched {
            table.optional("fastest", |row| row.hosts.iter().map(|step| step.duration).min());
            table.text("slowest host", |row| &row.slowest_host);
        }
        table.text("arguments", |row| arguments(&row.slowest().args));
        table.text("", remarks);
        table.write(f)
    }
}

fn slowest_with_jobs(row: &StepRow) -> Option<&HostStep> {
    let step = row.slowest();
    (step.jobs > 0).then_some(step)
}

fn remarks(row: &StepRow) -> String {
    let mut remarks = Vec::new();
    if row.has_failed() {
        remarks.push("failed".to_owned());
    }
    if row.is_partial() {
        remarks.push("partial".to_owned());
    }
    if !row.is_finished() {
        remarks.push("unfinished".to_owned());
    }
    let queued: u64 = row.hosts.iter().map(|step| step.still_queued).sum();
    if queued > 0 {
        remarks.push(format!("{} still queued", counted(queued, "job")));
    }
    remarks.join(", ")
}

impl fmt::Display for StepSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::from_iter(self.name.clone());
        parts.extend(self.conditions.iter().map(|condition| format!("with {condition}")));
        parts.extend(self.longer_than.map(|length| format!("longer than {}", Time::from(length))));
        parts.join(" ").fmt(f)
    }
}

impl StepSelector {
    /// If this picks none of the profile's steps, an error that says which there are.
    pub(crate) fn require_in(&self, profile: &crate::Profile) -> crate::Result<()> {
        if self.occurs_in(profile) {
            return Ok(());
        }
        if self.is_search() && profile.steps().len() > 0 {
            return Err(crate::Error::NoStepFound { search: self.to_string() });
        }
        let hint = match (profile.steps().next(), profile.steps().next_back()) {
            (Some(first), Some(last)) => format!("The steps go from {:?} to {:?}.", first.name(), last.name()),
            _ if profile.trace.excerpt.is_some() => crate::stats::summary::note::Note::NoStepsInPeriod.to_string(),
            _ if profile.is_grouped() => {
                crate::stats::summary::note::Note::NoSteps(crate::stats::summary::author::Author::of(&profile.trace))
                    .to_string()
            }
            _ => "The profile is not grouped; call `group` first.".into(),
        };
        Err(crate::Error::NoSuchStep { step: self.to_string(), hint })
    }
}
