//! One trace's self times, by step and name.

use std::ops::Range;

use bytemuck::Zeroable;

use super::load::Load;
use super::names::NameNumbers;
use super::sums::{self, Sum, Sums};
use crate::Profile;
use crate::base::large::{self, LargeVec};
use crate::base::time::Time;
use crate::stats::ops::work::{analysed_lines, analysed_sections, visit_section};
use crate::stats::steps::packed::Packer;
use crate::trace::model::{Event, Flags, Line, Trace};

/// The key of each sum is a name's number.
#[derive(Clone, Debug, Default)]
pub struct SelfTimes {
    /// For each run of neighbouring events of one step: its `Event::group`, and its sums.
    runs: Vec<Packer>,
    /// Over all steps.
    pub totals: Vec<Sum>,
}

/// Each has a name once.
pub struct SelfTimesByStep {
    /// In the order of the trace's groups.
    pub steps: Vec<Vec<Sum>>,
    pub outside_steps: Vec<Sum>,
}

impl SelfTimes {
    pub fn new(shares: Vec<ShareWork>) -> Self {
        let mut totals = Sums::default();
        for sum in shares.iter().flat_map(|share| &share.totals) {
            totals.add(sum.key, sum.time);
        }
        Self { runs: shares.into_iter().map(|share| share.packed).collect(), totals: totals.drain().collect() }
    }

    /// `same_as` has, for each name's number, the one to count it under.
    pub fn by_step(&self, step_count: usize, same_as: &[u32]) -> SelfTimesByStep {
        let mut by_group = vec![Vec::new(); step_count + 1];
        for mut runs in self.runs.iter().map(Packer::unpack) {
            while !runs.is_at_end() {
                let group = runs.number() as usize;
                by_group[group].extend(sums::unpack(&mut runs));
            }
        }
        let mut sums = Sums::default();
        for times in &mut by_group {
            for Sum { key, time } in times.drain(..) {
                sums.add(same_as[key as usize], time);
            }
            times.extend(sums.drain());
        }
        let outside_steps = by_group.remove(0);
        SelfTimesByStep { steps: by_group, outside_steps }
    }
}

/// Neighbouring events of one step.
struct Run {
    step: u32,
    is_on_worker: bool,
    self_time_ps: f64,
    last_end: i64,
}

/// The work in one share of a trace.
pub struct ShareWork {
    packed: Packer,
    totals: Vec<Sum>,
    runs: Vec<Run>,
}

impl ShareWork {
    /// `name_of` takes an event's index, and may leave it out. `are_workers` is by line, and may be empty.
    #[inline]
    pub fn of(
        trace: &Trace,
        share: Range<usize>,
        are_workers: &[bool],
        mut name_of: impl FnMut(usize) -> Option<u32>,
    ) -> Self {
        let mut counter = RunCounter::default();
        for section in analysed_sections(trace, share) {
            counter.is_on_worker = are_workers.get(section.line_index) == Some(&true);
            visit_section(trace, &section, |index, self_time| {
                let event = &trace.events[index];
                if !event.flags.has(Flags::WAIT | Flags::ASYNC)
                    && let Some(name) = name_of(index)
                {
                    counter.add(event, name, Time::from_ps(self_time));
                }
            });
            counter.end_run();
        }
        counter.runs.shrink_to_fit();
        Self { packed: counter.packed.finish(), totals: counter.totals.drain().collect(), runs: counter.runs }
    }
}

#[derive(Default)]
struct RunCounter {
    packed: Packer,
    totals: Sums,
    runs: Vec<Run>,
    /// These are of the current run.
    group: u32,
    sums: Sums,
    last_end: i64,
    is_on_worker: bool,
}

impl RunCounter {
    #[inline(always)]
    fn add(&mut self, event: &Event, name: u32, self_time: Time) {
        if event.group != self.group {
            self.end_run();
            self.group = event.group;
        }
        self.sums.add(name, self_time);
        self.last_end = self.last_end.max(event.end());
    }

    fn end_run(&mut self) {
        if self.sums.is_empty() {
            return;
        }
        self.packed.number(self.group.into());
        let Some(step) = self.group.checked_sub(1) else {
            self.last_end = 0;
            return self.sums.pack(&mut self.packed, drop);
        };
        let mut total = Time::ZERO;
        self.sums.pack(&mut self.packed, |sum| {
            self.totals.add(sum.key, sum.time);
            total += sum.time;
        });
        let last_end = std::mem::take(&mut self.last_end);
        self.runs.push(Run { step, is_on_worker: self.is_on_worker, self_time_ps: total.ps_f64(), last_end });
    }
}

/// How much of the machine each step's scopes took.
#[derive(Clone, Debug)]
pub struct StepLoads {
    parallelism: LargeVec<f64>,
    /// Empty if no thread ran any pool job or poll.
    worker_utilisation: Vec<f64>,
}

#[derive(Clone, Copy, Zeroable)]
struct StepWork {
    total_ps: f64,
    on_workers_ps: f64,
    last_end: i64,
}

impl StepLoads {
    fn new(trace: &Trace, shares: &mut [ShareWork], workers: usize) -> Self {
        let mut work: LargeVec<StepWork> = large::zeroed(trace.groups.len());
        for run in shares.iter_mut().flat_map(|share| std::mem::take(&mut share.runs)) {
            let work = &mut work[run.step as usize];
            work.total_ps += run.self_time_ps;
            if run.is_on_worker {
                work.on_workers_ps += run.self_time_ps;
            }
            work.last_end = work.last_end.max(run.last_end);
        }
        let window = trace.window();
        let mut loads = Self { parallelism: large::with_capacity(work.len()), worker_utilisation: Vec::new() };
        for (step, work) in trace.groups.iter().zip(work) {
            let length_ps = window.share(step.start, step.end.max(work.last_end)).max(1) as f64;
            loads.parallelism.push(work.total_ps / length_ps);
            if workers > 0 {
                loads.worker_utilisation.push(work.on_workers_ps / length_ps / workers as f64);
            }
        }
        loads
    }

    pub fn get(&self, step: usize) -> Load {
        let worker_utilisation = self.worker_utilisation.get(step).copied();
        Load { parallelism: self.parallelism[step], worker_utilisation, ..Load::default() }
    }
}

/// By op.
pub fn measure(profile: &Profile, names: &NameNumbers) -> (SelfTimes, StepLoads) {
    let trace = &profile.trace;
    let is_job_or_poll = |event: &Event| event.flags.has(Flags::GUEST) && !event.flags.has(Flags::ASYNC);
    let has_guests = profile.overview().flags.has(Flags::GUEST);
    let is_worker = |line: &&Line| has_guests && trace.events[line.events.clone()].iter().any(is_job_or_poll);
    let mut are_workers = vec![false; trace.lines.len()];
    for line in analysed_lines(trace).filter(is_worker) {
        are_workers[trace.line_index(line.events.start)] = true;
    }
    let name_of = |event: usize| Some(names.of(&trace.events[event]));
    let mut shares = profile.shares().map(|share| ShareWork::of(trace, share, &are_workers, name_of));
    let loads = StepLoads::new(trace, &mut shares, are_workers.iter().filter(|is_worker| **is_worker).count());
    (SelfTimes::new(shares), loads)
}
