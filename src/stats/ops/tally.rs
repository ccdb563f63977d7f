//! Counts one trace's events into the rows of an op table.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::durations::DurationCounter;
use super::keys::{OpKey, OpKeys, stored_key};
use super::on_path;
use super::paths::Lineage;
use super::query::OpQuery;
use super::row::OpRow;
use super::sites::{NumberedSiteTimes, SiteTimes};
use super::sums::SumTally;
use super::work::{analysed_sections, is_on_tpu, visit_section};
use crate::Profile;
use crate::base::time::Time;
use crate::stats::allocations::counts::Counts;
use crate::stats::device::TpuClock;
use crate::stats::states::Tally;
use crate::trace::model::{Event, Flags, Shares, Str, Trace, names};

/// The sum of an argument, and the time that it took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    sum: f64,
    time: Time,
}

impl Amount {
    /// Of the count of allocations or bytes that has this name. A poll has the count, and its task the time.
    fn allocated(trace: &Trace, event: &Event, name: &str) -> Option<Self> {
        let has_time = !trace.is_poll(event);
        let sum = Counts::of(trace, event).named(name)? as f64;
        Some(Self { sum, time: Time::from_ps(if has_time { event.duration } else { 0 }) })
    }

    pub fn add(&mut self, other: Self) {
        self.sum += other.sum;
        self.time += other.time;
    }

    pub fn per_second(self) -> Option<f64> {
        const PS_PER_SECOND: f64 = 1e12;
        Some(self.sum * PS_PER_SECOND / self.time.ps() as f64).filter(|rate| rate.is_finite())
    }
}

/// One row's events in one trace.
#[derive(Default)]
pub struct EventTally<'a> {
    pub figures: OpRow,
    /// Of those that finished.
    pub durations: DurationCounter,
    /// Polls that only dropped an instrumented future.
    pub drops: u64,
    site_times: NumberedSiteTimes,
    /// Empty until all events are counted.
    pub sites: SiteTimes,
    pub total_in_steps: Time,
    /// Of the steps that they are in.
    pub step_kinds: HashSet<Str>,
    last_kind: Option<Str>,
    pub amount: Amount,
    pub sums: SumTally,
    pub allocated: Counts,
    pub states: Option<Box<Tally<'a>>>,
}

impl EventTally<'_> {
    /// Adds the same row's in a later share.
    fn append(&mut self, later: Self) {
        self.figures.add(later.figures);
        self.durations.append(later.durations);
        self.drops += later.drops;
        self.sites.merge(later.sites);
        self.total_in_steps += later.total_in_steps;
        self.step_kinds.extend(later.step_kinds);
        self.amount.add(later.amount);
        self.sums.append(later.sums);
        self.allocated.add(later.allocated);
        if let Some(states) = later.states {
            self.states.get_or_insert_default().append(*states);
        }
    }

    #[inline]
    fn add_self_time(&mut self, event: &Event, self_time: Time) {
        if event.flags.has(Flags::WAIT) {
            self.figures.waiting += self_time;
        } else {
            self.figures.self_time += self_time;
        }
    }

    #[inline]
    fn add(&mut self, trace: &Trace, event: &Event, duration_ps: i64, site: u32) {
        self.allocated.add(Counts::of(trace, event));
        let figures = &mut self.figures;
        let duration = Time::from_ps(duration_ps);
        if trace.is_poll(event) {
            // What a function does before it returns its future is busy time, but no poll.
            figures.polls += u64::from(trace.stat(event, names::PRELUDE).is_none());
            figures.items += u64::from(event.flags.has(Flags::ITEM));
            figures.busy += duration;
            // A poll adds nothing to the total, but has a site where its task is filtered out.
            self.site_times.add(site, Time::ZERO);
            return;
        }
        figures.count += 1;
        figures.total += duration;
        if let Some(step) = event.group_index() {
            self.total_in_steps += duration;
            let kind = trace.groups[step].kind;
            if self.last_kind.replace(kind) != Some(kind) {
                self.step_kinds.insert(kind);
            }
        }
        self.site_times.add(site, duration);
        if event.flags.has(Flags::ASYNC) && trace.stat(event, names::CANCELLED).is_some() {
            figures.cancelled += 1;
        }
        if event.flags.has(Flags::UNFINISHED) {
            figures.unfinished += 1;
        } else {
            self.durations.add(duration_ps);
            self.drops += u64::from(event.flags.has(Flags::ASYNC) && trace.stat(event, names::INSTRUMENTED).is_some());
        }
    }
}

/// Finds how much of an argument each event stands for.
struct Amounts<'a> {
    trace: &'a Trace,
    key: Str,
    holders: Lineage<'a, Option<u32>>,
    /// Each row, with each event that it has inherited the argument from.
    counted: HashSet<(u32, u32)>,
}

impl Amounts<'_> {
    fn of(&mut self, event: usize, row: u32) -> Option<Amount> {
        let holder = self.holders.holder_of(event, self.key)?;
        let value = self.trace.value(self.trace.stat(&self.trace.events[holder], self.key)?)?.as_f64()?;
        // An event without a sum added nothing to it, and did not leave it to an outer one.
        if holder != event && self.trace.is_sum(&self.trace.events[holder], self.key) {
            return None;
        }
        let is_new = holder == event || self.counted.insert((row, holder as u32));
        Some(Amount { sum: if is_new { value } else { 0.0 }, time: Time::from_ps(self.trace.events[event].duration) })
    }
}

/// By kind, how many of the trace's steps the query picks.
pub fn step_counts(trace: &Trace, query: &OpQuery) -> BTreeMap<String, u64> {
    let picked = query.step.as_ref().map(|step| step.pick(trace));
    let mut counts = BTreeMap::<Str, u64>::new();
    let mut first = 0;
    for steps in trace.groups.chunk_by(|a, b| a.kind == b.kind) {
        let positions = first..first + steps.len();
        first = positions.end;
        let count = positions.filter(|step| picked.as_ref().is_none_or(|picked| picked[*step])).count();
        *counts.entry(steps[0].kind).or_default() += count as u64;
    }
    counts.into_iter().map(|(kind, count)| (trace.strings[kind].into(), count)).collect()
}

pub fn tally_events<'a>(profile: &'a Profile, query: &OpQuery) -> HashMap<OpKey, EventTally<'a>> {
    let trace = &profile.trace;
    let picked_steps = query.step.as_ref().map(|step| step.pick(trace));
    // What an event inherits may come from any share.
    let inherits = query.is_tree || query.is_rolled_up || query.per.is_some() || !query.split_by.is_empty();
    let shares = if inherits { &Shares::whole(trace) } else { profile.shares() };
    let mut tallies = HashMap::<OpKey, EventTally>::default();
    for of_share in shares.map(|share| tally_share(profile, query, picked_steps.as_deref(), share)) {
        for (key, tally) in of_share {
            match tallies.entry(key) {
                Entry::Occupied(entry) => entry.into_mut().append(tally),
                Entry::Vacant(entry) => {
                    entry.insert(tally);
                }
            }
        }
    }
    tallies
}

fn tally_share<'a>(
    profile: &'a Profile,
    query: &OpQuery,
    picked_steps: Option<&[bool]>,
    share: Range<usize>,
) -> Vec<(OpKey, EventTally<'a>)> {
    let trace = &profile.trace;
    let is_in_picked_step = |event: &Event| match picked_steps {
        Some(picked) => event.group_index().is_some_and(|group| picked[group]),
        None => true,
    };
    let per = query.per.as_ref().and_then(|key| stored_key(trace, key));
    let per_count = query.per.as_deref().filter(|_| per.is_none() && trace.counts_allocations());
    let mut amounts =
        per.map(|key| Amounts { trace, key, holders: Lineage::new(profile), counted: HashSet::default() });
    // A tree is made in one share.
    let on_path = if query.is_tree { on_path::by_event(profile, picked_steps) } else { Vec::new() };
    let mut keys = OpKeys::new(profile, query);
    let mut tallies: Vec<EventTally> = Vec::new();
    let states = profile.states();
    for section in analysed_sections(trace, share).filter(|section| query.wants_line(trace, section.line)) {
        let history = states.of_line(section.line_index);
        let clock = is_on_tpu(trace, section.line).then(|| TpuClock::of(trace));
        visit_section(trace, &section, |index, self_time| {
            let event = &trace.events[index];
            let Some(row) = is_in_picked_step(event).then(|| keys.label_of(index)).flatten() else { return };
            if row as usize == tallies.len() {
                tallies.push(EventTally::default());
            }
            let tally = &mut tallies[row as usize];
            tally.add_self_time(event, Time::from_ps(self_time));
            if let Some(time) = on_path.get(index) {
                *tally.figures.on_path.get_or_insert_default() += Time::from_ps(*time);
            }
            // Like self time, a sum is one event's alone, so those of inner events count too.
            if event.flags.has(Flags::SUMS) {
                tally.sums.add_event(trace, event);
            }
            if query.is_rolled_up && !keys.is_outermost(index) {
                return;
            }
            let duration = clock.map_or(event.duration, |clock| clock.duration(event));
            tally.add(trace, event, duration, keys.site_of(event));
            if !states.is_empty() && !event.flags.has(Flags::ASYNC) {
                tally.states.get_or_insert_default().add(history, event.start, event.end());
            }
            if let Some(name) = per_count {
                tally.amount.add(Amount::allocated(trace, event, name).unwrap_or_default());
            }
            if let Some(amounts) = amounts.as_mut().filter(|_| !trace.is_poll(event)) {
                tally.amount.add(amounts.of(index, row).unwrap_or_default());
            }
        });
    }
    // The rows that an op is split into share their locations.
    let mut locations = HashMap::default();
    for tally in &mut tallies {
        tally.durations.count();
        let location_of = |site| locations.entry(site).or_insert_with(|| keys.location(site)).clone();
        tally.sites = std::mem::take(&mut tally.site_times).into_sites(location_of);
    }
    keys.keys().into_iter().zip(tallies).collect()
}
