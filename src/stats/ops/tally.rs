//! Counts one trace's events into the rows of an op table.

use std::ops::Range;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use indexmap::map::Entry;

use super::durations::DurationCounter;
use super::key::OpKey;
use super::keys::{OpKeys, stored_key};
use super::on_path;
use super::paths::Lineage;
use super::query::OpQuery;
use super::sites::NumberedSiteTimes;
use super::sums::SumTally;
use super::totals::{Amount, RowTotals};
use super::work::{analysed_sections, is_on_tpu, visit_section};
use crate::Profile;
use crate::base::time::Time;
use crate::stats::allocations::counts::Counts;
use crate::stats::device::TpuClock;
use crate::stats::states::Tally;
use crate::trace::model::{Event, Flags, Shares, Str, Trace, names};

/// Rows are boxed, so that they go from a share's tally to a table, and on to other tables, without a copy.
pub type Rows = IndexMap<OpKey, Box<RowTotals>, RandomState>;
/// How many steps there are of each kind.
pub type StepCounts<Kind> = IndexMap<Kind, u64, RandomState>;

/// Of the count of allocations or bytes that has this name. A poll has the count, and its task the time.
fn allocated_amount(trace: &Trace, event: &Event, name: &str) -> Option<Amount> {
    let has_time = !trace.is_poll(event);
    let sum = Counts::of(trace, event).named(name)? as f64;
    Some(Amount { sum, time: Time::from_ps(if has_time { event.duration } else { 0 }) })
}

/// One row's events in one share.
struct EventTally<'a> {
    totals: Box<RowTotals>,
    durations: DurationCounter,
    site_times: NumberedSiteTimes,
    last_kind: Option<Str>,
    sums: Option<Box<SumTally>>,
    states: Option<Tally<'a>>,
}

/// What is left of that once the share is counted. The states go on in the next share.
struct ShareRow<'a> {
    totals: Box<RowTotals>,
    states: Option<Tally<'a>>,
}

impl<'a> EventTally<'a> {
    fn new(totals: RowTotals) -> Self {
        Self {
            totals: Box::new(totals),
            durations: DurationCounter::default(),
            site_times: NumberedSiteTimes::default(),
            last_kind: None,
            sums: None,
            states: None,
        }
    }

    #[inline]
    fn add_self_time(&mut self, event: &Event, self_time: Time) {
        if event.flags.has(Flags::WAIT) {
            self.totals.rare_mut().waiting += self_time;
        } else {
            self.totals.self_time += self_time;
        }
    }

    #[inline]
    fn add(&mut self, trace: &Trace, kinds: &StepCounts<Str>, event: &Event, duration_ps: i64, site: u32) {
        let totals = &mut *self.totals;
        if let Some(allocated) = &mut totals.allocated {
            allocated.add(Counts::of(trace, event));
        }
        let duration = Time::from_ps(duration_ps);
        if trace.is_poll(event) {
            let rare = totals.rare_mut();
            // What a function does before it returns its future is busy time, but no poll.
            rare.polls += u64::from(trace.stat(event, names::PRELUDE).is_none());
            rare.items += u64::from(event.flags.has(Flags::ITEM));
            rare.busy += duration;
            // A poll adds nothing to the total, but has a site where its task is filtered out.
            self.site_times.add(site, Time::ZERO);
            return;
        }
        totals.count += 1;
        totals.total += duration;
        if let Some(step) = event.group_index() {
            totals.total_in_steps += duration;
            let kind = trace.groups[step].kind;
            if self.last_kind.replace(kind) != Some(kind) {
                totals.step_kinds.extend(kinds.get_index_of(&kind).map(|position| position as u32));
            }
        }
        self.site_times.add(site, duration);
        let is_async = event.flags.has(Flags::ASYNC);
        if is_async && trace.stat(event, names::CANCELLED).is_some() {
            totals.rare_mut().cancelled += 1;
        }
        if event.flags.has(Flags::UNFINISHED) {
            totals.rare_mut().unfinished += 1;
            return;
        }
        self.durations.add(duration_ps, &mut totals.durations);
        if is_async && trace.stat(event, names::INSTRUMENTED).is_some() {
            totals.rare_mut().drops += 1;
        }
    }

    fn finish(mut self, trace: &Trace, keys: &mut OpKeys) -> ShareRow<'a> {
        self.durations.count(&mut self.totals.durations);
        self.totals.settle_step_kinds();
        self.totals.sites = self.site_times.into_sites(|site| keys.location(site));
        if let Some(sums) = self.sums {
            self.totals.rare_mut().sums = sums.finish(trace);
        }
        ShareRow { totals: self.totals, states: self.states }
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

/// Of the steps that are picked. It has every kind.
fn step_counts(trace: &Trace, picked: Option<&[bool]>) -> StepCounts<Str> {
    let mut counts = StepCounts::default();
    let mut first = 0;
    for steps in trace.groups.chunk_by(|a, b| a.kind == b.kind) {
        let positions = first..first + steps.len();
        first = positions.end;
        let count =
            positions.filter(|step| picked.map_or(trace.owns(&trace.groups[*step]), |picked| picked[*step])).count();
        *counts.entry(steps[0].kind).or_default() += count as u64;
    }
    counts
}

/// The rows, and the kinds of step that they refer to.
pub fn tally_events(profile: &Profile, query: &OpQuery) -> (Rows, StepCounts<String>) {
    let trace = &profile.trace;
    let picked_steps = query.step.as_ref().map(|step| step.pick(trace));
    let kinds = step_counts(trace, picked_steps.as_deref());
    // What an event inherits may come from any share.
    let inherits = query.is_tree || query.is_rolled_up || query.per.is_some() || !query.split_by.is_empty();
    let shares = if inherits { &Shares::whole(trace) } else { profile.shares() };

    let mut rows = Rows::default();
    let mut states_by_row: Vec<Option<Tally>> = Vec::new();
    let tally = |share| {
        let mut keys = OpKeys::new(profile, query);
        let share_rows = tally_share(profile, query, picked_steps.as_deref(), &kinds, &mut keys, share);
        (keys, share_rows)
    };
    shares.stream(tally, |(keys, share_rows)| {
        for (key, ShareRow { totals, states }) in keys.keys().zip(share_rows) {
            match rows.entry(key) {
                Entry::Occupied(mut entry) => {
                    entry.get_mut().append(*totals);
                    if let Some(states) = states {
                        states_by_row[entry.index()].get_or_insert_default().append(states);
                    }
                }
                Entry::Vacant(entry) => {
                    entry.insert(totals);
                    states_by_row.push(states);
                }
            }
        }
    });
    for (totals, states) in rows.values_mut().zip(states_by_row) {
        totals.settle();
        totals.states = states.map(|states| states.finish().into());
    }
    (rows, kinds.into_iter().map(|(kind, count)| (trace.strings[kind].into(), count)).collect())
}

fn tally_share<'a>(
    profile: &'a Profile,
    query: &OpQuery,
    picked_steps: Option<&[bool]>,
    kinds: &StepCounts<Str>,
    keys: &mut OpKeys,
    share: Range<usize>,
) -> Vec<ShareRow<'a>> {
    let trace = &profile.trace;
    let counts = |event: &Event| match picked_steps {
        Some(picked) => event.group_index().is_some_and(|group| picked[group]) && trace.owns_event(event, true),
        None => trace.owns_event(event, false),
    };
    let per = query.per.as_ref().and_then(|key| stored_key(trace, key));
    let per_count = query.per.as_deref().filter(|_| per.is_none() && trace.counts_allocations());
    let mut amounts =
        per.map(|key| Amounts { trace, key, holders: Lineage::new(profile), counted: HashSet::default() });
    // A tree is made in one share.
    let on_path = if query.is_tree { on_path::by_event(profile, picked_steps) } else { Vec::new() };
    let mut empty_row = RowTotals::default();
    empty_row.allocated = trace.counts_allocations().then(Counts::default);
    empty_row.has_paths = !on_path.is_empty();
    let mut tallies: Vec<EventTally> = Vec::new();
    let states = profile.states();
    for section in analysed_sections(trace, share).filter(|section| query.wants_line(trace, section.line)) {
        let history = states.of_line(section.line_index);
        let clock = is_on_tpu(trace, section.line).then(|| TpuClock::of(trace));
        visit_section(trace, &section, |index, self_time| {
            let event = &trace.events[index];
            let Some(row) = counts(event).then(|| keys.label_of(index)).flatten() else { return };
            if row as usize == tallies.len() {
                tallies.push(EventTally::new(empty_row.clone()));
            }
            let tally = &mut tallies[row as usize];
            tally.add_self_time(event, Time::from_ps(self_time));
            if let Some(time) = on_path.get(index) {
                tally.totals.on_path += Time::from_ps(*time);
            }
            // Like self time, a sum is one event's alone, so those of inner events count too.
            if event.flags.has(Flags::SUMS) {
                tally.sums.get_or_insert_default().add_event(trace, event);
            }
            if query.is_rolled_up && !keys.is_outermost(index) {
                return;
            }
            let duration = clock.map_or(event.duration, |clock| clock.duration(event));
            tally.add(trace, kinds, event, duration, keys.site_of(event));
            if !states.is_empty() && !event.flags.has(Flags::ASYNC) {
                tally.states.get_or_insert_default().add(history, event.start, event.end());
            }
            if let Some(name) = per_count {
                tally.totals.rare_mut().amount.add(allocated_amount(trace, event, name).unwrap_or_default());
            }
            if let Some(amounts) = amounts.as_mut().filter(|_| !trace.is_poll(event)) {
                tally.totals.rare_mut().amount.add(amounts.of(index, row).unwrap_or_default());
            }
        });
    }
    tallies.into_iter().map(|tally| tally.finish(trace, keys)).collect()
}
