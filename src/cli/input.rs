//! The traces that a command was given.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::neighbours::{Replaced, replaced_by, siblings_left_out};
use crate::Profile;
use crate::base::text::counted;
use crate::stats::ops::keys::stored_key;
use crate::stats::steps::inner::keep_to_kind;
use crate::stats::{Host, HostSummary, Hosts, StepSelector};
use crate::trace::files::unpacked::look_ahead;

use super::args::SymbolArgs;
use super::failure::{Failure, Outcome};
use super::period::PeriodArgs;
use super::{inventory, output};

const MOST_RUNS_LISTED: usize = 5;
const NOT_ALL_ARE_KEPT: &str = "Beyond its ring, a flight recorder keeps only examples of what went wrong; --since and \
                                --until, with no choice of steps, show those of a time.";

pub struct Input {
    pub hosts: Hosts,
    expected_step: Option<StepSelector>,
    /// The only kind of step that counts.
    kind: Option<String>,
    split_by: Vec<String>,
}

/// Why one host does not have the expected step.
struct MissingStep {
    error: crate::Error,
    has_no_steps: bool,
}

impl Input {
    pub fn find(paths: &[impl AsRef<Path>], period: &PeriodArgs) -> Outcome<Self> {
        Self::with_steps(paths, period, None)
    }

    /// The traces that may have these steps. It is an error, once they are read, if none has.
    pub fn with_steps(paths: &[impl AsRef<Path>], period: &PeriodArgs, steps: Option<&StepSelector>) -> Outcome<Self> {
        let hosts = look_ahead(|| Hosts::find(paths))?;
        for runs in &hosts.runs_found {
            tell_of_runs(runs);
        }
        if let [host] = hosts.list()
            && hosts.recorded.is_empty()
        {
            tell_of_siblings(&host.path, &hosts);
        }
        if steps.is_none() && period.is_everything() {
            inventory::tell(&hosts);
        } else if let Some(brief) = inventory::in_brief(&hosts) {
            output::note(&format!("Searching the flight recorder's {brief}."));
        }
        Ok(Self {
            hosts: look_ahead(|| period.apply(hosts, steps.is_some()))?,
            expected_step: steps.cloned(),
            kind: None,
            split_by: Vec::new(),
        })
    }

    /// Only steps of this kind count. It is an error, once the traces are read, if none has any.
    pub fn of_kind(self, kind: Option<&String>) -> Self {
        Self { kind: kind.cloned(), ..self }
    }

    pub fn split_by(self, keys: &[String]) -> Self {
        Self { split_by: keys.to_vec(), ..self }
    }

    pub fn with_symbols(self, symbols: &SymbolArgs) -> Self {
        Self { hosts: self.hosts.with_symbols(&symbols.files), ..self }
    }

    pub fn host_count(&self) -> usize {
        self.hosts.list().len()
    }

    /// As `host_count`, but a flight recorder's ring and dumps count as one.
    pub fn process_count(&self) -> usize {
        self.hosts.by_process().len()
    }

    /// As `Hosts::map`, with progress.
    pub fn map<T: Send>(&self, work: impl Fn(&Host, Profile) -> T + Sync) -> Outcome<Vec<T>> {
        let bar = output::progress("reading", self.host_count());
        let has_kind = AtomicBool::new(false);
        let keys_found: Vec<_> = self.split_by.iter().map(|_| AtomicBool::new(false)).collect();
        let by_host = self.hosts.map(|host, mut profile| {
            if let Some(kind) = &self.kind {
                has_kind.fetch_or(keep_to_kind(&mut profile, kind), Relaxed);
            }
            for (key, is_found) in self.split_by.iter().zip(&keys_found) {
                is_found.fetch_or(stored_key(&profile.trace, key).is_some(), Relaxed);
            }
            profile.split_ops_by(&self.split_by);
            let missing = self.missing_step(&profile);
            let result = work(host, profile);
            bar.inc(1);
            (result, missing)
        })?;
        if let Some(kind) = self.kind.as_ref().filter(|_| !has_kind.load(Relaxed)) {
            return Err(Failure::Request(format!(
                "no step or event is named {kind:?}; `traceme summary` lists the kinds"
            )));
        }
        for (key, _) in self.split_by.iter().zip(&keys_found).filter(|(_, is_found)| !is_found.load(Relaxed)) {
            output::warn(&format!("no event has an argument \"{key}\" to split by"));
        }
        let (results, missing): (Vec<_>, Vec<_>) = by_host.into_iter().unzip();
        if missing.iter().all(Option::is_some) {
            // The first host with steps can say which there are.
            if let Some(best) = missing.into_iter().flatten().min_by_key(|missing| missing.has_no_steps) {
                if self.hosts.recorded.is_empty() || best.has_no_steps {
                    return Err(best.error.into());
                }
                let wanted = self.expected_step.as_ref().map(StepSelector::to_string).unwrap_or_default();
                return Err(Failure::Request(format!("there is no step {wanted}. {NOT_ALL_ARE_KEPT}")));
            }
        }
        Ok(results)
    }

    fn missing_step(&self, profile: &Profile) -> Option<MissingStep> {
        let error = self.expected_step.as_ref()?.require_in(profile).err()?;
        Some(MissingStep { error, has_no_steps: profile.steps().next().is_none() })
    }

    /// As `map`, and tells of anything that the traces lack.
    pub fn map_and_warn<T: Send>(&self, work: impl Fn(&Host, Profile) -> T + Sync) -> Outcome<Vec<T>> {
        let by_host = self.map(|host, profile| (HostSummary::of(&host.name, &profile), work(host, profile)))?;
        let (summaries, results): (Vec<_>, Vec<_>) = by_host.into_iter().unzip();
        output::time_range(&summaries);
        output::notes(HostSummary::period_read(&summaries).as_slice());
        output::warnings(&HostSummary::all_warnings(&summaries));
        Ok(results)
    }

    /// Refuses an output that would replace one of the traces.
    pub fn protect_from(&self, output: &Path) -> Outcome {
        // An output that does not exist yet replaces nothing.
        let Ok(output) = output.canonicalize() else { return Ok(()) };
        for host in self.hosts.list() {
            if host.path.canonicalize().is_ok_and(|path| path == output) {
                return Err(Failure::Request(format!("the output would replace the trace {}", host.path.display())));
            }
        }
        Ok(())
    }
}

/// Refuses an output that is no trace, and would replace one. A shell's `-o *.xplane.pb` leads to that.
pub fn protect_traces_from(output: &Path) -> Outcome {
    if replaced_by(output) == Replaced::SomethingElse {
        return Ok(());
    }
    Err(Failure::Request(format!("the output would replace the trace {}; give -o another name", output.display())))
}

fn tell_of_siblings(file: &Path, hosts: &Hosts) {
    let others = siblings_left_out(file, hosts);
    let Some(first) = others.first() else { return };
    let count = counted(others.len(), "more file");
    let example = first.display();
    output::warn(&format!(
        "other processes of this run wrote {count}, such as {example}; give them too to read it all"
    ));
}

/// The runs of one log directory, the newest first.
fn tell_of_runs(runs: &[PathBuf]) {
    let Some((newest, others)) = runs.split_first() else { return };
    output::note(&format!("Reading the newest run, {}", newest.display()));
    for other in others.iter().take(MOST_RUNS_LISTED) {
        output::note(&format!("  An older run: {}", other.display()));
    }
    if others.len() > MOST_RUNS_LISTED {
        output::note(&format!("  and {} more", others.len() - MOST_RUNS_LISTED));
    }
}
