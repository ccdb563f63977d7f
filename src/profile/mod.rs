//! A finished trace, as users see it.

mod event;
#[cfg(feature = "analysis")]
mod jobs;
mod members;
#[cfg(feature = "analysis")]
mod pollers;
mod relatives;
mod save;
mod step;

use std::fmt;
use std::time::{Duration, SystemTime};

pub use event::Event;
use once_cell::sync::OnceCell;
pub use step::Step;

use self::members::Members;
use self::relatives::Relatives;
use crate::trace::group::{self, Forest, Grouping, Purpose};
use crate::trace::model::states::ThreadStates;
use crate::trace::model::{Flags, Overview, Shares, Trace, names};

/// One host's trace: what a [`HostTracer`](crate::HostTracer) collected, or any XSpace file.
///
/// ```
/// use traceme::{HostTracer, Options, trace_me};
///
/// let tracer = HostTracer::start(Options::default())?;
/// {
///     trace_me!("outer");
///     trace_me!("inner");
/// }
/// let profile = tracer.stop();
/// let inner = profile.events().find(|event| event.name() == "inner").unwrap();
/// assert_eq!(inner.parent().unwrap().name(), "outer");
/// assert_eq!(profile.dropped(), 0);
/// # Ok::<(), traceme::Error>(())
/// ```
#[derive(Clone)]
pub struct Profile {
    pub(crate) trace: Trace,
    forest: OnceCell<Forest>,
    members: OnceCell<Members>,
    #[cfg(feature = "analysis")]
    pollers: OnceCell<pollers::Pollers>,
    #[cfg(feature = "analysis")]
    jobs: OnceCell<jobs::Jobs>,
    relatives: OnceCell<Relatives>,
    states: OnceCell<ThreadStates>,
    shares: OnceCell<Shares>,
    overview: OnceCell<Overview>,
}

impl Profile {
    /// An empty profile with `why` as its only warning, for a capture that has no trace to give.
    pub(crate) fn empty(why: &str) -> Self {
        Self::new(Trace { warnings: vec![why.into()], ..Trace::default() })
    }

    pub(crate) fn new(trace: Trace) -> Self {
        Self {
            trace,
            forest: OnceCell::new(),
            members: OnceCell::new(),
            #[cfg(feature = "analysis")]
            pollers: OnceCell::new(),
            #[cfg(feature = "analysis")]
            jobs: OnceCell::new(),
            relatives: OnceCell::new(),
            states: OnceCell::new(),
            shares: OnceCell::new(),
            overview: OnceCell::new(),
        }
    }

    pub(crate) fn forest(&self) -> &Forest {
        self.forest.get_or_init(|| group::forest_by_default_rules(&self.trace, self.shares()))
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn jobs(&self) -> &jobs::Jobs {
        self.jobs.get_or_init(|| {
            // Without jobs, nothing may need the forest.
            if self.trace.types.iter().all(|ty| ty.name != names::POOL_RECORD) {
                return jobs::Jobs::default();
            }
            jobs::Jobs::new(&self.trace, self.forest(), self.shares())
        })
    }

    pub(crate) fn states(&self) -> &ThreadStates {
        self.states.get_or_init(|| ThreadStates::of(&self.trace))
    }

    pub(crate) fn shares(&self) -> &Shares {
        self.shares.get_or_init(|| Shares::of(&self.trace))
    }

    pub(crate) fn overview(&self) -> &Overview {
        self.overview.get_or_init(|| Overview::of(&self.trace))
    }

    /// The indices of the events that have this flag. It is quick if none has.
    pub(crate) fn events_with(&self, flag: Flags) -> impl Iterator<Item = usize> {
        let searched = if self.overview().flags.has(flag) { self.trace.events.len() } else { 0 };
        (0..searched).filter(move |event| self.trace.events[*event].flags.has(flag))
    }

    /// The indices of a group's events, ascending.
    pub(crate) fn members(&self, group: usize) -> &[u32] {
        self.members.get_or_init(|| Members::new(&self.trace)).of(group)
    }

    /// The scope or poll of another task in which this task was first polled.
    #[cfg(feature = "analysis")]
    #[inline]
    pub(crate) fn poller_of(&self, event: usize) -> Option<usize> {
        if !self.trace.events[event].flags.has(Flags::ASYNC) {
            return None;
        }
        self.pollers.get_or_init(|| pollers::Pollers::new(&self.trace, self.forest())).of(event)
    }

    fn relatives(&self) -> &Relatives {
        self.relatives.get_or_init(|| Relatives::new(&self.trace, self.forest()))
    }

    /// Groups the events into steps by the default rules, unless they are grouped already.
    pub fn group(&mut self) -> &mut Self {
        self.group_for(Purpose::Anything)
    }

    pub(crate) fn group_for(&mut self, purpose: Purpose) -> &mut Self {
        if self.trace.is_grouped { self } else { self.regroup_for(&Grouping::default(), purpose) }
    }

    /// Groups the events into steps, replacing any groups that they have.
    pub fn regroup(&mut self, grouping: &Grouping) -> &mut Self {
        self.regroup_for(grouping, Purpose::Anything)
    }

    fn regroup_for(&mut self, grouping: &Grouping, purpose: Purpose) -> &mut Self {
        // What was derived from the old groups goes first, so that it does not add to the peak of memory.
        self.forest.take();
        self.members.take();
        #[cfg(feature = "analysis")]
        self.pollers.take();
        #[cfg(feature = "analysis")]
        self.jobs.take();
        self.relatives.take();
        self.shares.take();
        self.overview.take();
        let (forest, shares) = group::group(&mut self.trace, grouping, purpose);
        self.forest = OnceCell::with_value(forest);
        self.shares = OnceCell::with_value(shares);
        self
    }

    /// Leaves out what lies outside the trace's excerpt, and what came before the steps of a piece. It must be grouped.
    pub(crate) fn cut(mut self) -> Self {
        let trace = &self.trace;
        let mut window = trace.window();
        if let Some(seam) = trace.piece.and_then(|piece| piece.start).filter(|seam| !seam.is_gap()) {
            let own_starts = trace.groups.iter().filter(|step| trace.owns(step)).map(|step| step.start);
            window.start = own_starts.fold(seam.at + 1, i64::min).max(window.start);
        } else if trace.excerpt.is_none() {
            return self;
        }
        let forest = self.forest.take().unwrap_or_else(|| group::forest_by_default_rules(&self.trace, self.shares()));
        group::cut(&mut self.trace, &forest, window);
        self.trace.cut_readings();
        Self::new(self.trace)
    }

    /// Whether the events have been grouped, even if no step was found.
    pub fn is_grouped(&self) -> bool {
        self.trace.is_grouped
    }

    /// How many events found no room under the memory limit.
    pub fn dropped(&self) -> u64 {
        self.trace.plane_total(names::DROPPED_EVENTS)
    }

    /// How many events a [flight recorder](crate::Options::keep_latest) has replaced with newer ones.
    pub fn overwritten(&self) -> u64 {
        self.trace.plane_total(names::OVERWRITTEN_EVENTS)
    }

    /// What the trace lacks, in sentences.
    pub fn warnings(&self) -> &[String] {
        &self.trace.warnings
    }

    /// The name of the host that recorded the trace, if the trace says.
    pub fn hostname(&self) -> Option<&str> {
        self.trace.hostnames.first().map(String::as_str)
    }

    /// The wall-clock time that events' times count from, if the trace says.
    pub fn start_time(&self) -> Option<SystemTime> {
        let unix_ns = u64::try_from(self.trace.origin_ns?).ok()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(unix_ns))
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Profile")
            .field("events", &self.trace.events.len())
            .field("steps", &self.trace.groups.len())
            .field("warnings", &self.warnings())
            .finish()
    }
}

/// Converts picoseconds to a `Duration`, rounded to the nearest nanosecond. A negative time gives zero.
pub(crate) fn duration(ps: i64) -> Duration {
    const PS_PER_NS: u64 = 1000;
    Duration::from_nanos((ps.max(0) as u64 + PS_PER_NS / 2) / PS_PER_NS)
}
