//! One HTML file that says why steps were slow. The data is made here, and the scripts in `web/` draw it.

mod budget;
mod calls;
mod causes;
mod charts;
mod counters;
mod drawing;
mod findings;
mod flame;
mod functions;
mod hosts;
mod html;
mod ops;
mod page;
mod stacks;
mod states;
mod steps;
mod tabs;
mod timeline;
mod timelines;
mod unfinished;
mod windows;

use std::borrow::Cow;
use std::fmt;
use std::io::Write;
use std::path::Path;

use self::calls::Calls;
use self::page::{Page, RunTotals};
use crate::explain::path::PathFinder;
use crate::stats::{Hosts, StepSelector};
use crate::trace::files::atomic_file::AtomicFile;
use crate::trace::group::Purpose;
use crate::{Profile, Result};

/// A run's findings, step times, ops, flame graph and timelines, as one HTML file of under 10 MB that works offline.
///
/// ```
/// use traceme::export::Report;
/// use traceme::{HostTracer, Options, trace_me, trace_step};
///
/// let tracer = HostTracer::start(Options::default())?;
/// for step in 0..3 {
///     trace_step!("train", step);
///     trace_me!("load");
/// }
/// let report = Report::of(&tracer.stop());
/// assert!(report.findings().iter().any(|finding| finding.starts_with("3 \"train\" steps took")));
/// # let directory = tempfile::tempdir().unwrap();
/// report.save(directory.path().join("report.html"))?;
/// # Ok::<(), traceme::Error>(())
/// ```
#[derive(Clone)]
pub struct Report(Page);

impl Report {
    /// The report of one host. If the profile is not grouped, a copy of it is.
    pub fn of(profile: &Profile) -> Self {
        let mut profile = Cow::Borrowed(profile);
        if !profile.is_grouped() {
            profile.to_mut().group();
        }
        let mut totals = RunTotals::default();
        let finder = PathFinder::new(&profile);
        let host = profile.hostname().unwrap_or("localhost");
        totals.add(0, host, &finder, None);
        Self::of_only_host(totals, host, &finder)
    }

    fn of_only_host(totals: RunTotals, host: &str, finder: &PathFinder) -> Self {
        let mut draft = totals.into_draft(|listed| Calls::of_ops(host, finder.profile, listed));
        for host in draft.hosts_to_draw() {
            draft.draw(&host, finder);
        }
        Self(draft.finish())
    }

    /// The report of a run, calling `on_host` as each host is done. Each core holds one trace at a time, so of several
    /// hosts, those with a step that gets a timeline are read twice.
    ///
    /// # Errors
    ///
    /// That of a file that cannot be loaded.
    pub fn of_hosts(hosts: &Hosts, on_host: impl Fn() + Sync) -> Result<Self> {
        Self::of_run(hosts, None, on_host)
    }

    /// As [`of_hosts`](Self::of_hosts), but the page opens at these steps, and their timelines come before all others.
    ///
    /// # Errors
    ///
    /// That of a file that cannot be loaded, or if no host has such a step.
    pub fn of_step(hosts: &Hosts, step: impl Into<StepSelector>, on_host: impl Fn() + Sync) -> Result<Self> {
        Self::of_run(hosts, Some(&step.into()), on_host)
    }

    fn of_run(hosts: &Hosts, step: Option<&StepSelector>, on_host: impl Fn() + Sync) -> Result<Self> {
        if let [only] = hosts.list() {
            let profile = only.load(Purpose::Statistics)?;
            only.require_events(&profile)?;
            let mut totals = RunTotals::default();
            let finder = PathFinder::new(&profile);
            totals.add(0, &only.name, &finder, step);
            totals.require_chosen_step()?;
            let report = Self::of_only_host(totals, &only.name, &finder);
            on_host();
            return Ok(report);
        }
        let parts =
            hosts.fold_for(Purpose::Statistics, |(totals, calls): &mut (RunTotals, Calls), host, profile| {
                totals.add(host.index, &host.name, &PathFinder::new(&profile), step);
                // Which ops the page lists is not known until all hosts have been read.
                calls.add(&host.name, &profile);
                on_host();
            })?;
        let (totals, calls): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut totals = totals.into_iter().reduce(RunTotals::merge).unwrap_or_default();
        totals.require_chosen_step()?;
        let mut draft = totals.into_draft(|_| calls.into_iter().reduce(Calls::merge).unwrap_or_default());
        for name in draft.hosts_to_draw() {
            if let Some(host) = hosts.list().iter().find(|host| host.name == name) {
                draft.draw(&name, &PathFinder::new(&host.load(Purpose::Statistics)?));
            }
        }
        Ok(Self(draft.finish()))
    }

    /// Sets what names the traces in the commands that the page suggests.
    pub(crate) fn set_input(&mut self, arguments: &[String]) {
        self.0.set_input(arguments);
    }

    /// The sentences that the page starts with.
    pub fn findings(&self) -> &[String] {
        &self.0.findings
    }

    /// What the traces lack, and any rule that had to be assumed.
    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// What the traces have and the page does not, in sentences.
    pub fn left_out(&self) -> &[String] {
        &self.0.left_out
    }

    /// The page.
    pub fn to_html(&self) -> String {
        html::of(&self.0)
    }

    /// Writes the page, whole or not at all.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        AtomicFile::write(path.as_ref(), |file| file.write_all(self.to_html().as_bytes()))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Report").field("findings", &self.0.findings).finish_non_exhaustive()
    }
}
