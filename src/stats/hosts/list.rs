//! The trace files of a run, and going through them on all cores.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::period_check::PeriodCheck;
use crate::base::parallel;
use crate::base::time::Time;
use crate::trace::files::label::Label;
use crate::trace::group::Purpose;
use crate::trace::model::{Piece, Seam, Trace};
use crate::{Period, Profile, Result};

/// A trace file, with what it says of itself if this crate wrote it.
#[derive(Clone, Debug)]
pub struct TraceFile {
    pub path: PathBuf,
    pub label: Option<Label>,
}

impl Piece<Time> {
    /// From Unix times to the trace's own. Only the empty stand-in for a deleted file has no origin.
    fn in_trace(self, trace: &Trace) -> Piece {
        let event_time = |time: Time| trace.event_time(time.ns() as i64).unwrap_or_default();
        let convert = |seam: Seam<Time>| Seam { at: event_time(seam.at), later_start: event_time(seam.later_start) };
        Piece { start: self.start.map(convert), end: self.end.map(convert) }
    }
}

/// One host's trace file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Host {
    /// Its position among the hosts.
    pub index: usize,
    /// Its process's [name](crate::Options::name), with its machine or its id where others need that to be told apart.
    /// A file that its writer did not name for the machine has its own name, without the ending.
    pub name: String,
    /// The file.
    pub path: PathBuf,
    pub(crate) label: Option<Label>,
    pub(crate) piece: Option<Piece<Time>>,
    /// The name that all pieces of its process share. For any other file, it is the same as `name`.
    #[cfg_attr(not(feature = "export"), expect(dead_code, reason = "only exports go by process"))]
    pub(crate) process_name: String,
    /// The period to read, counted from this host's own start.
    pub(crate) period: Period,
    /// How long after the earliest host it started, where the period depends on that.
    pub(crate) delay: Duration,
    /// Reads at least a period of a file. Whoever found the file gives it, so statistics need not know its formats.
    pub(crate) read: fn(&Path, &Period) -> Result<Profile>,
    /// Files to name its sampled functions from.
    #[cfg(feature = "stacks")]
    pub(crate) symbol_files: Vec<PathBuf>,
}

impl Host {
    /// Loads the host's period, and whatever else its format must read, without grouping or cutting it.
    pub(crate) fn load_uncut(&self) -> Result<Profile> {
        let mut profile = match (self.read)(&self.path, &self.period) {
            Err(_) if self.piece.is_some() && !self.path.exists() => {
                Profile::empty("it was deleted just now, to make room")
            }
            outcome => outcome?,
        };
        if let Some(piece) = self.piece {
            profile.trace.piece = Some(piece.in_trace(&profile.trace));
            // Hundreds of pieces would each say that they are only a part. A panic's or a stall's says more.
            let trigger = self.label.as_ref().and_then(Label::trigger);
            if trigger.is_none_or(|trigger| trigger.is_of_step()) && profile.dropped() == 0 && self.path.exists() {
                profile.trace.warnings.clear();
            }
        }
        #[cfg(feature = "stacks")]
        let profile = crate::stats::functions::naming::with_names(profile, &self.symbol_files)?;
        Ok(profile)
    }

    /// Loads the host's period, grouped and cut.
    pub(crate) fn load(&self, purpose: Purpose) -> Result<Profile> {
        let mut profile = self.load_uncut()?;
        profile.group_for(purpose);
        Ok(profile.cut())
    }

    /// Fails if a period was asked for and has no events, for a run that has only this host.
    pub(crate) fn require_events(&self, profile: &Profile) -> Result<()> {
        let check = PeriodCheck::default();
        check.add(self.delay, profile);
        check.finish()
    }
}

/// The trace files of one run, each taken as a host of its own.
#[derive(Clone, Debug)]
pub struct Hosts {
    pub(crate) hosts: Vec<Host>,
    /// The runs found in each log directory, newest first. The newest is the one that was taken.
    pub(crate) runs_found: Vec<Vec<PathBuf>>,
    /// All recordings and dumps in the directories of flight recorders, the newest first.
    pub(crate) recorded: Vec<TraceFile>,
}

impl Hosts {
    /// The hosts, in the order given.
    pub fn list(&self) -> &[Host] {
        &self.hosts
    }

    /// The files of each process, in the order given. Only a flight recorder's has several, and its latest comes first.
    #[cfg(feature = "export")]
    pub(crate) fn by_process(&self) -> Vec<Vec<&Host>> {
        let mut positions = std::collections::HashMap::new();
        let mut processes: Vec<Vec<&Host>> = Vec::new();
        for host in &self.hosts {
            let position = *positions.entry(&host.process_name).or_insert(processes.len());
            if position == processes.len() {
                processes.push(Vec::new());
            }
            processes[position].push(host);
        }
        for files in &mut processes {
            files.sort_by_key(|file| std::cmp::Reverse(file.label.as_ref().map(|label| label.held.end)));
        }
        processes
    }

    /// Names sampled functions from these files, which are unstripped copies of the program or its libraries. Loading a
    /// host that has samples is then an error, unless one of the files has the build id of one of its binaries.
    #[cfg(feature = "stacks")]
    #[must_use]
    pub fn with_symbols(mut self, files: &[impl AsRef<Path>]) -> Self {
        for host in &mut self.hosts {
            host.symbol_files = files.iter().map(|file| file.as_ref().into()).collect();
        }
        self
    }

    /// Loads and groups each host's trace, and folds it into a state. Each core has one state and holds one trace at
    /// a time; which hosts go into which state is left to chance.
    ///
    /// # Errors
    ///
    /// If a file cannot be loaded, or the [period](Self::during) has no events.
    pub fn fold<S: Default + Send>(&self, add: impl Fn(&mut S, &Host, Profile) + Sync) -> Result<Vec<S>> {
        self.fold_for(Purpose::Anything, add)
    }

    pub(crate) fn fold_for<S: Default + Send>(
        &self,
        purpose: Purpose,
        add: impl Fn(&mut S, &Host, Profile) + Sync,
    ) -> Result<Vec<S>> {
        let has_failed = AtomicBool::new(false);
        let period_check = PeriodCheck::default();
        let add_host = |outcome: &mut Result<S>, host: &Host| {
            let Ok(state) = outcome else { return };
            match host.load(purpose) {
                Ok(profile) => {
                    period_check.add(host.delay, &profile);
                    add(state, host, profile);
                }
                Err(error) => {
                    has_failed.store(true, Relaxed);
                    *outcome = Err(error);
                }
            }
        };
        let hosts = self.hosts.iter().take_while(|_| !has_failed.load(Relaxed));
        let threads = parallel::threads_for(usize::MAX).min(self.hosts.len());
        let outcomes = parallel::fold(threads, hosts, || Ok(S::default()), add_host);
        let states = outcomes.into_iter().collect::<Result<_>>()?;
        period_check.finish()?;
        Ok(states)
    }

    /// What `summarise` makes of each host's grouped trace, in the hosts' order.
    ///
    /// # Errors
    ///
    /// As for [`fold`](Self::fold).
    pub fn map<T: Send>(&self, summarise: impl Fn(&Host, Profile) -> T + Sync) -> Result<Vec<T>> {
        let states = self.fold(|all: &mut Vec<_>, host, profile| all.push((host.index, summarise(host, profile))))?;
        let mut all: Vec<_> = states.into_iter().flatten().collect();
        all.sort_by_key(|(index, _)| *index);
        Ok(all.into_iter().map(|(_, summary)| summary).collect())
    }
}
