//! The split of some of a thread's time, and how far the readings leave it in doubt.
//!
//! ```text
//! stretches   |── CPU ──|── half CPU, half asleep ──|── asleep ──|
//! scope            |──────────────|
//!                  certain     in doubt: its part may be all of the CPU time, or none
//! ```

use crate::Event;
use crate::base::time::Time;
use crate::trace::model::states::{Amounts, History, Stretch, ThreadState};

/// Nothing is said of less time than this, in picoseconds.
const SHORTEST: f64 = 1e9;
/// Nor if the readings leave out this share of it, or would allow a figure to be off by this share.
const MOST_UNREAD: f64 = 0.05;
const MOST_DOUBT: f64 = 0.1;
/// It would take a hundred hosts with less time than this before anything could be said.
const BRIEF: f64 = SHORTEST / 100.0;
/// What is enough to tell where most of a step's time went.
const MOST_ROUGH_DOUBT: f64 = 0.2;

/// How time on a thread divides. It is given only where the readings of the thread's counters bound each part to
/// within 10% of the whole, and for no less than 1 ms in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ThreadTimes {
    /// On a CPU.
    #[cfg_attr(feature = "serde", serde(rename = "cpu_ns"))]
    pub cpu: Time,
    /// Ready but not running.
    #[cfg_attr(feature = "serde", serde(rename = "ready_ns"))]
    pub ready: Time,
    /// Blocked.
    #[cfg_attr(feature = "serde", serde(rename = "blocked_ns"))]
    pub blocked: Time,
    /// The state that has the most of that time, unless there is none.
    pub blocked_as: Option<ThreadState>,
    /// Those between two readings are shared out evenly over the time that the thread was active.
    pub page_faults: u64,
}

/// Times are in picoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    /// All the time that was asked about.
    pub length: f64,
    pub amounts: Amounts,
    /// The most that the time on a CPU, and the time blocked, can be off by.
    cpu_doubt: f64,
    blocked_doubt: f64,
}

impl Estimate {
    pub fn merge(&mut self, other: &Self) {
        self.length += other.length;
        self.amounts.add(&other.amounts, 1.0);
        self.cpu_doubt += other.cpu_doubt;
        self.blocked_doubt += other.blocked_doubt;
    }

    fn is_within(&self, doubt: f64, share: f64) -> bool {
        let unread = self.length - self.amounts.total();
        self.length >= SHORTEST && unread <= self.length * MOST_UNREAD && doubt + unread <= self.length * share
    }

    /// Whether it is roughly known how much of it was blocked, however the rest divides.
    pub fn knows_blocked(&self) -> bool {
        self.is_within(self.blocked_doubt, MOST_ROUGH_DOUBT)
    }

    pub fn is_roughly_known(&self) -> bool {
        self.is_within(self.cpu_doubt.max(self.blocked_doubt), MOST_ROUGH_DOUBT)
    }

    pub fn thread_times(&self) -> Option<ThreadTimes> {
        let amounts = &self.amounts;
        let blocked_states = ThreadState::ALL.into_iter().filter(|state| state.is_blocked());
        let blocked_as = blocked_states.max_by(|a, b| amounts[*a].total_cmp(&amounts[*b]));
        self.is_within(self.cpu_doubt.max(self.blocked_doubt), MOST_DOUBT).then(|| ThreadTimes {
            cpu: Time::rounded(amounts.cpu()),
            ready: Time::rounded(amounts.ready()),
            blocked: Time::rounded(amounts.blocked()),
            blocked_as: blocked_as.filter(|_| Time::rounded(amounts.blocked()) > Time::ZERO),
            page_faults: amounts.faults.round() as u64,
        })
    }

    fn add_part(&mut self, stretch: &Stretch, overlap: i64) {
        self.amounts.add_part(stretch, overlap);
        self.cpu_doubt += doubt(stretch.cpu, stretch.length(), overlap);
        self.blocked_doubt += doubt(stretch.blocked(), stretch.length(), overlap);
    }
}

/// An estimate that is kept to be merged with other hosts'. Of a million ops most are brief, and only their length is kept.
#[derive(Clone, Debug)]
pub enum RowEstimate {
    Brief { length: f64 },
    Whole(Box<Estimate>),
}

impl From<Estimate> for RowEstimate {
    fn from(estimate: Estimate) -> Self {
        if estimate.length < BRIEF { Self::Brief { length: estimate.length } } else { Self::Whole(Box::new(estimate)) }
    }
}

impl RowEstimate {
    /// A brief time counts as unread.
    fn whole(&self) -> Estimate {
        match self {
            Self::Brief { length } => Estimate { length: *length, ..Estimate::default() },
            Self::Whole(estimate) => **estimate,
        }
    }

    pub fn merge(&mut self, other: Self) {
        let mut sum = self.whole();
        sum.merge(&other.whole());
        *self = sum.into();
    }

    pub fn thread_times(&self) -> Option<ThreadTimes> {
        self.whole().thread_times()
    }
}

/// How far an even share of `amount` can be from the truth, for `overlap` of a stretch's `length`.
fn doubt(amount: f64, length: i64, overlap: i64) -> f64 {
    // The calls of a recursive op count some time twice.
    let (length, overlap) = (length as f64, overlap.min(length) as f64);
    let even = amount * overlap / length;
    let least = (amount - (length - overlap)).max(0.0);
    let most = amount.min(overlap);
    (even - least).max(most - even)
}

/// Adds up many short times. Those in one stretch are judged together, as together they may be certain.
#[derive(Default)]
pub struct Tally<'a> {
    length: f64,
    /// Without its length. There is a tally for each op and step, and few reach over enough stretches to need this.
    estimate: Option<Box<Estimate>>,
    /// Kept out of the estimate, as an earlier tally may end in the same stretch.
    first: Option<Part<'a>>,
    unfinished: Option<Part<'a>>,
}

struct Part<'a> {
    history: &'a History,
    stretch: &'a Stretch,
    overlap: i64,
}

impl<'a> Tally<'a> {
    /// With no `history`, nothing is known of this time.
    #[inline]
    pub fn add(&mut self, history: Option<&'a History>, start: i64, end: i64) {
        self.length += (end - start) as f64;
        let Some(history) = history.filter(|_| start < end) else { return };
        if let Some(part) = &mut self.unfinished
            && std::ptr::eq(part.history, history)
            && part.stretch.start <= start
            && end <= part.stretch.end
        {
            part.overlap = part.overlap.saturating_add(end - start);
            return;
        }
        self.add_slowly(history, start, end);
    }

    fn add_slowly(&mut self, history: &'a History, start: i64, end: i64) {
        let mut positions = history.touching(start, end);
        for edge in [positions.next(), positions.next_back()].into_iter().flatten() {
            let stretch = &history.stretches[edge];
            self.add_part(Part { history, stretch, overlap: stretch.overlap(start, end) });
        }
        if !positions.is_empty() {
            history.add_whole(positions, &mut self.estimate.get_or_insert_default().amounts);
        }
    }

    fn add_part(&mut self, next: Part<'a>) {
        if let Some(part) = &mut self.unfinished
            && std::ptr::eq(part.stretch, next.stretch)
        {
            part.overlap = part.overlap.saturating_add(next.overlap);
        } else if self.first.is_none() {
            self.first = self.unfinished.replace(next);
        } else if let Some(part) = self.unfinished.replace(next) {
            self.estimate.get_or_insert_default().add_part(part.stretch, part.overlap);
        }
    }

    /// As if its times had been added to this one.
    pub fn append(&mut self, later: Self) {
        self.length += later.length;
        if let Some(estimate) = later.estimate {
            self.estimate.get_or_insert_default().merge(&estimate);
        }
        for part in [later.first, later.unfinished].into_iter().flatten() {
            self.add_part(part);
        }
    }

    pub fn finish(self) -> Estimate {
        let mut estimate =
            Estimate { length: self.length, ..self.estimate.map_or_else(Estimate::default, |boxed| *boxed) };
        for part in [self.first, self.unfinished].into_iter().flatten() {
            estimate.add_part(part.stretch, part.overlap);
        }
        estimate
    }
}

impl Event<'_> {
    /// How a scope's time on its thread divides, that of the scopes inside it included. `None` for a span or task, which
    /// holds no thread; where the system told nothing; and where the scope is too short to tell.
    ///
    /// ```
    /// use traceme::{HostTracer, Options, trace_me};
    ///
    /// let tracer = HostTracer::start(Options::default())?;
    /// {
    ///     trace_me!("nap");
    ///     std::thread::sleep(std::time::Duration::from_millis(100));
    /// }
    /// let profile = tracer.stop();
    /// if let Some(times) = profile.events().next().unwrap().thread_times() {
    ///     assert!(times.blocked > times.cpu);
    /// }
    /// # Ok::<(), traceme::Error>(())
    /// ```
    pub fn thread_times(self) -> Option<ThreadTimes> {
        self.thread_times_during(self.start_ps(), self.end_ps())
    }

    pub(crate) fn thread_times_during(self, start: i64, end: i64) -> Option<ThreadTimes> {
        let history = self.profile.states().of_line(self.profile.trace.line_index(self.index))?;
        let mut tally = Tally::default();
        tally.add(Some(history), start, end);
        tally.finish().thread_times()
    }
}
