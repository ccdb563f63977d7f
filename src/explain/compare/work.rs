//! What each op did in each step of one trace, on the critical path or off it.

use std::iter::successors;
use std::ops::Range;

use super::sums::Sums;
use crate::base::time::Time;
use crate::explain::edges::Facts;
use crate::stats::ops::work::{analysed_sections, visit_section};
use crate::stats::steps::packed::{Packer, Unpacker};
use crate::trace::model::{Flags, Trace};

/// The calls of one op.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Waiting scopes have none.
    pub self_time: Time,
    /// A task is one call, however often it is polled.
    pub calls: u64,
    /// The calls' durations, with their waits and whatever is inside them.
    pub total: Time,
    pub longest: Time,
    /// The most time that one call had a thread. A task is also long if it only waited for a worker.
    pub busiest: Time,
}

impl Work {
    #[inline(always)]
    pub fn of_call(duration: Time, busy: Time) -> Self {
        Self { self_time: Time::ZERO, calls: 1, total: duration, longest: duration, busiest: busy.min(duration) }
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.self_time += other.self_time;
        self.calls += other.calls;
        self.total += other.total;
        self.longest = self.longest.max(other.longest);
        self.busiest = self.busiest.max(other.busiest);
    }

    #[inline(always)]
    pub fn pack(self, packer: &mut Packer) {
        packer.time(self.self_time);
        packer.number(self.calls);
        packer.time(self.longest);
        packer.time(self.total - self.longest);
        packer.time(self.longest - self.busiest);
    }

    pub fn unpack(record: &mut Unpacker) -> Self {
        let (self_time, calls, longest) = (record.time(), record.number(), record.time());
        let total = longest + record.time();
        let busiest = longest - record.time();
        Self { self_time, calls, total, longest, busiest }
    }
}

/// Neighbouring events of one step on one line.
pub struct Stint<'a> {
    pub line: usize,
    /// When the last of its self time ended, if it has any.
    pub last_end: Option<i64>,
    ops: Unpacker<'a>,
}

impl Stint<'_> {
    /// By the number of each op's name.
    pub fn ops(mut self) -> impl Iterator<Item = (u32, Work)> {
        std::iter::from_fn(move || {
            let name = (!self.ops.is_at_end()).then(|| self.ops.number() as u32)?;
            Some((name, Work::unpack(&mut self.ops)))
        })
    }
}

/// The stints of a trace. They are numbered from 1, so that 0 ends a list.
#[derive(Clone, Debug, Default)]
pub struct StepWork {
    /// A record for each stint, share by share, with how many stints the shares before have.
    shares: Vec<(u32, Packer)>,
    /// For each `Event::group`, its latest stint; and for each stint, the one of its group before it.
    latest: Vec<u32>,
    earlier: Vec<u32>,
    /// Each name's self time over all steps.
    pub totals: Vec<(u32, Time)>,
}

/// Each has a name's number once.
pub struct SelfTimesByStep {
    /// In the order of the trace's groups.
    pub steps: Vec<Vec<(u32, Time)>>,
    pub outside_steps: Vec<(u32, Time)>,
}

impl StepWork {
    pub fn new(trace: &Trace, shares: Vec<ShareWork>) -> Self {
        let mut work = Self { latest: vec![0; trace.groups.len() + 1], ..Self::default() };
        work.earlier.reserve_exact(shares.iter().map(|share| share.groups.len()).sum());
        for share in shares {
            work.shares.push((work.earlier.len() as u32, share.stints));
            work.totals.extend(share.totals);
            for group in share.groups {
                work.earlier.push(work.latest[group as usize]);
                work.latest[group as usize] = work.earlier.len() as u32;
            }
        }
        work
    }

    /// Those of one line come together.
    pub fn stints(&self, step: usize) -> impl Iterator<Item = Stint<'_>> {
        self.stints_of_group(step + 1)
    }

    fn stints_of_group(&self, group: usize) -> impl Iterator<Item = Stint<'_>> {
        let indices =
            successors(self.latest[group].checked_sub(1), |stint| self.earlier[*stint as usize].checked_sub(1));
        indices.map(|index| {
            let (first, share) = &self.shares[self.shares.partition_point(|(first, _)| *first <= index) - 1];
            let mut ops = share.record((index - first) as usize);
            let line = ops.number() as usize;
            let last_end = (ops.number() != 0).then(|| ops.number() as i64);
            Stint { line, last_end, ops }
        })
    }

    /// `same_as` has, for each name's number, the one to count it under.
    pub fn self_times(&self, same_as: &[u32]) -> SelfTimesByStep {
        let mut sums = Sums::<Time>::default();
        let mut of_group = |group: usize| {
            for (name, work) in self.stints_of_group(group).flat_map(Stint::ops) {
                if work.self_time > Time::ZERO {
                    *sums.entry(same_as[name as usize]) += work.self_time;
                }
            }
            sums.drain().collect()
        };
        SelfTimesByStep { outside_steps: of_group(0), steps: (1..self.latest.len()).map(of_group).collect() }
    }
}

/// The work in one share of a trace.
pub struct ShareWork {
    stints: Packer,
    /// For each stint, its `Event::group`.
    groups: Vec<u32>,
    totals: Vec<(u32, Time)>,
}

/// The same while it is counted. Its sums have room for every name of the trace, so no share keeps them.
#[derive(Default)]
struct WorkCounter {
    stints: Packer,
    groups: Vec<u32>,
    totals: Sums,
    /// These are of the current stint.
    group: u32,
    is_in_counted_step: bool,
    line: usize,
    last_end: Option<i64>,
    ops: Sums<Work>,
}

impl ShareWork {
    /// `name_of` takes an event's index, and may leave it out.
    #[inline]
    pub fn of(facts: &Facts, share: Range<usize>, mut name_of: impl FnMut(usize) -> Option<u32>) -> Self {
        let trace = facts.trace;
        let mut work = WorkCounter::default();
        for section in analysed_sections(trace, share) {
            work.line = section.line_index;
            visit_section(trace, &section, |index, self_time| {
                if let Some(name) = name_of(index) {
                    work.add(facts, index, name, self_time);
                }
            });
            work.end_stint();
        }
        Self { stints: work.stints.finish(), groups: work.groups, totals: work.totals.drain().collect() }
    }
}

impl WorkCounter {
    #[inline(always)]
    fn add(&mut self, facts: &Facts, index: usize, name: u32, self_time: i64) {
        let trace = facts.trace;
        let event = facts.event(index);
        if event.group != self.group {
            self.end_stint();
            self.group = event.group;
            self.is_in_counted_step = event.group_index().is_some_and(|step| trace.owns(&trace.groups[step]));
        }
        let work = self.ops.entry(name);
        if !event.flags.has(Flags::WAIT | Flags::ASYNC) {
            work.self_time += Time::from_ps(self_time);
            self.last_end = self.last_end.max(Some(event.end()));
        }
        if !trace.is_poll(event) {
            work.add(Work::of_call(Time::from_ps(event.duration), Time::from_ps(facts.busy_time(index))));
        }
    }

    fn end_stint(&mut self) {
        if self.ops.is_empty() {
            return;
        }
        self.groups.push(self.group);
        self.stints.number(self.line as u64);
        self.stints.number(self.last_end.is_some().into());
        if let Some(end) = self.last_end.take() {
            self.stints.number(end as u64);
        }
        for (name, work) in self.ops.drain() {
            self.stints.number(name.into());
            work.pack(&mut self.stints);
            if self.is_in_counted_step {
                *self.totals.entry(name) += work.self_time;
            }
        }
        self.stints.end_record();
    }
}
