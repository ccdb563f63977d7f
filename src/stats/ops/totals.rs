//! A row of the op table, in a form that can be added to. A trace may have a million, so it is kept small.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::durations::Durations;
use super::row::OpRow;
use super::sites::SiteTimes;
use super::sums;
use crate::base::time::Time;
use crate::stats::allocations::counts::Counts;
use crate::stats::percentile::MEDIAN;
use crate::stats::states::RowEstimate;

/// The sum of an argument, and the time that it took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    pub sum: f64,
    pub time: Time,
}

impl Amount {
    pub fn add(&mut self, other: Self) {
        self.sum += other.sum;
        self.time += other.time;
    }

    fn per_second(self) -> Option<f64> {
        const PS_PER_SECOND: f64 = 1e12;
        Some(self.sum * PS_PER_SECOND / self.time.ps() as f64).filter(|rate| rate.is_finite())
    }
}

/// Fields are as those of an [`OpRow`].
#[derive(Clone, Debug, Default)]
pub struct RowTotals {
    pub count: u64,
    pub total: Time,
    pub self_time: Time,
    pub total_in_steps: Time,
    /// Whether any trace that has the row was searched for critical paths.
    pub has_paths: bool,
    pub on_path: Time,
    /// Of those that finished.
    pub durations: Durations,
    pub sites: SiteTimes,
    /// The kinds of the steps that they are in, by their positions in the table.
    pub step_kinds: SmallVec<[u32; 2]>,
    /// `None` unless every host that has the row counted allocations.
    pub allocated: Option<Counts>,
    /// `None` if the trace has no thread states.
    pub states: Option<RowEstimate>,
    rare: Option<Box<RareTotals>>,
}

/// What a plain scope has none of.
#[derive(Clone, Debug, Default)]
pub struct RareTotals {
    pub category: Option<String>,
    pub waiting: Time,
    pub unfinished: u64,
    pub busy: Time,
    pub polls: u64,
    /// Of those polls, the ones that only dropped an instrumented future.
    pub drops: u64,
    pub items: u64,
    pub cancelled: u64,
    pub sums: BTreeMap<String, f64>,
    pub amount: Amount,
}

impl RareTotals {
    fn add(&mut self, other: Self) {
        // The greater, so that the order of the hosts does not matter.
        self.category = self.category.take().max(other.category);
        self.waiting += other.waiting;
        self.unfinished += other.unfinished;
        self.busy += other.busy;
        self.polls += other.polls;
        self.drops += other.drops;
        self.items += other.items;
        self.cancelled += other.cancelled;
        for (key, number) in other.sums {
            sums::add(self.sums.entry(key).or_default(), number);
        }
        self.amount.add(other.amount);
    }
}

impl RowTotals {
    pub fn rare(&self) -> Option<&RareTotals> {
        self.rare.as_deref()
    }

    #[inline]
    pub fn rare_mut(&mut self) -> &mut RareTotals {
        self.rare.get_or_insert_default()
    }

    /// Adds the same row of a later share of one trace. Call [`settle`](Self::settle) after the last.
    pub fn append(&mut self, mut later: Self) {
        self.durations.append(std::mem::take(&mut later.durations));
        self.add_the_rest(later);
    }

    /// Puts in order what was appended.
    pub fn settle(&mut self) {
        self.durations.settle();
        self.settle_step_kinds();
        if let Some(rare) = &mut self.rare {
            rare.polls = rare.polls.saturating_sub(std::mem::take(&mut rare.drops));
        }
    }

    /// Adds the same row of another host.
    pub fn merge(&mut self, mut other: Self) {
        self.durations.merge(std::mem::take(&mut other.durations));
        self.add_the_rest(other);
        self.settle_step_kinds();
    }

    pub fn settle_step_kinds(&mut self) {
        self.step_kinds.sort();
        self.step_kinds.dedup();
    }

    fn add_the_rest(&mut self, other: Self) {
        self.count += other.count;
        self.total += other.total;
        self.self_time += other.self_time;
        self.total_in_steps += other.total_in_steps;
        self.has_paths |= other.has_paths;
        self.on_path += other.on_path;
        self.sites.merge(other.sites);
        self.step_kinds.extend(other.step_kinds);
        match (&mut self.allocated, other.allocated) {
            (Some(own), Some(others)) => own.add(others),
            _ => self.allocated = None,
        }
        match (&mut self.states, other.states) {
            (Some(own), Some(others)) => own.merge(others),
            _ => self.states = None,
        }
        if let Some(rare) = other.rare {
            self.rare_mut().add(*rare);
        }
    }

    /// A row with no texts or sums, and with nothing that depends on the rest of its table.
    pub fn figures(&self) -> OpRow {
        let none = RareTotals::default();
        let rare = self.rare().unwrap_or(&none);
        let times = self.states.as_ref().and_then(|states| states.thread_times());
        // A scope gets its counts as it ends.
        let allocated = self.allocated.filter(|_| self.count > rare.unfinished || rare.polls > 0);
        OpRow {
            count: self.count,
            total: self.total,
            self_time: self.self_time,
            waiting: rare.waiting,
            on_path: self.has_paths.then_some(self.on_path),
            p50: self.durations.percentile(MEDIAN),
            p99: self.durations.percentile(99),
            unfinished: rare.unfinished,
            busy: rare.busy,
            polls: rare.polls,
            items: rare.items,
            cancelled: rare.cancelled,
            cpu: times.map(|times| times.cpu),
            ready: times.map(|times| times.ready),
            blocked: times.map(|times| times.blocked),
            page_faults: times.map(|times| times.page_faults),
            allocations: allocated.map(|counts| counts.allocations),
            allocated_bytes: allocated.map(|counts| counts.bytes),
            per_second: rare.amount.per_second(),
            ..OpRow::default()
        }
    }
}
