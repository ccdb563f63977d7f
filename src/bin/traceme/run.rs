//! The traces that a command was given.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use traceme::Profile;
use traceme::stats::{Host, HostSummary, Hosts, NO_STEPS_HINT, StepSelector};

use crate::{Failure, Outcome, output};

pub struct Run {
    pub hosts: Hosts,
    step: Option<StepSelector>,
}

/// Shown on a terminal only, and cleared when dropped.
pub fn progress(what: &'static str, hosts: usize) -> ProgressBar {
    let template = if hosts > 1 { "{spinner} {msg} {wide_bar} {pos}/{len} hosts" } else { "{spinner} {msg} {elapsed}" };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = ProgressBar::new(hosts as u64).with_style(style).with_message(what).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

impl Run {
    pub fn find(paths: &[PathBuf]) -> Outcome<Self> {
        let hosts = Hosts::find(paths)?;
        hosts.chosen_runs().iter().for_each(|run| output::note(&format!("Reading the newest run, {}", run.display())));
        Ok(Self { hosts, step: None })
    }

    /// Makes it an error if no host has this step.
    pub fn expecting(self, step: Option<&StepSelector>) -> Self {
        Self { step: step.cloned(), ..self }
    }

    /// As `Hosts::map`, with progress.
    pub fn map_quietly<T: Send>(&self, work: impl Fn(&Host, Profile) -> T + Sync) -> Outcome<Vec<T>> {
        let bar = progress("reading", self.hosts.list().len());
        let (has_step, known_steps) = (AtomicBool::new(false), Mutex::new(None));
        let results = self.hosts.map(|host, profile| {
            has_step.fetch_or(self.step.as_ref().is_none_or(|step| step.occurs_in(&profile)), Relaxed);
            if let Some((first, last)) = profile.steps().next().zip(profile.steps().next_back()) {
                known_steps
                    .lock()
                    .get_or_insert_with(|| format!("The steps go from {:?} to {:?}.", first.name(), last.name()));
            }
            let result = work(host, profile);
            bar.inc(1);
            result
        })?;
        match &self.step {
            Some(step) if !has_step.into_inner() => {
                let hint = known_steps.into_inner().unwrap_or(NO_STEPS_HINT.into());
                Err(Failure::Request(format!("there is no step \"{step}\". {hint}")))
            }
            _ => Ok(results),
        }
    }

    /// As `Hosts::map`, and tells of anything that the traces lack.
    pub fn map<T: Send>(&self, work: impl Fn(&Host, Profile) -> T + Sync) -> Outcome<Vec<T>> {
        let both = self.map_quietly(|host, profile| (HostSummary::of(&host.name, &profile), work(host, profile)))?;
        let (hosts, results): (Vec<_>, _) = both.into_iter().unzip();
        HostSummary::all_warnings(&hosts).iter().for_each(|warning| output::note(&format!("warning: {warning}")));
        Ok(results)
    }

    /// Refuses an output that would replace one of the traces.
    pub fn protect(&self, output: &std::path::Path) -> Outcome {
        let same = |host: &&Host| {
            host.path.canonicalize().is_ok_and(|path| output.canonicalize().is_ok_and(|out| out == path))
        };
        match self.hosts.list().iter().find(same) {
            Some(host) => Err(Failure::Request(format!("the output would replace the trace {}", host.path.display()))),
            None => Ok(()),
        }
    }
}
