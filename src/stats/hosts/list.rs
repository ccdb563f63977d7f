//! The trace files of a run, and going through them on all cores.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::period_check::PeriodCheck;
use crate::base::parallel;
use crate::trace::group::Purpose;
use crate::{Period, Profile, Result};

/// One host's trace file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Host {
    /// Its position among the hosts.
    pub index: usize,
    /// The file's name without its ending, as in XProf; or its whole path, where two have the same name.
    pub name: String,
    /// The file.
    pub path: PathBuf,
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
        let profile = (self.read)(&self.path, &self.period)?;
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
}

impl Hosts {
    /// The hosts, in the order given.
    pub fn list(&self) -> &[Host] {
        &self.hosts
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
