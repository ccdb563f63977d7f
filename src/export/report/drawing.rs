//! The events that a timeline draws, and their rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::budget::{self, Budget, TextId};
use super::states::DrawnState;
use super::windows::StepWindow;
use crate::base::time::Time;
use crate::export::content;
use crate::export::track::Stacking;
use crate::stats::Describer;
use crate::trace::model::{DeviceKind, Trace, lanes};
use crate::{Event, Profile};

/// No event takes fewer bytes.
const LEAST_EVENT_BYTES: usize = 32;
pub const ROWS_PER_THREAD: usize = 64;

#[derive(Clone, Serialize)]
pub struct ThreadRows {
    /// A position among the trace's lines. `None` for a thread without scopes.
    #[serde(skip)]
    pub line: Option<usize>,
    pub name: TextId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_id: Option<String>,
    pub device: Option<&'static str>,
    /// For a device's line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plane: Option<TextId>,
    pub rows: Vec<Vec<DrawnEvent>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<DrawnState>,
}

#[derive(Clone, Serialize)]
pub struct DrawnEvent {
    #[serde(skip)]
    index: usize,
    name: TextId,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<TextId>,
    start: Time,
    duration: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<TextId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<TextId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    wait: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
    /// It is not of this step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    other: bool,
}

pub struct Drawing {
    /// Those with the step's own work first.
    pub threads: Vec<ThreadRows>,
    /// How many of the step's own events did not fit, and how many others.
    pub own_left_out: usize,
    pub others_left_out: usize,
    pub threads_left_out: usize,
    /// How many events lie below a thread's last row.
    pub too_deep: usize,
}

/// A thread, with its events not yet in rows.
struct ChosenEvents {
    thread: ThreadRows,
    events: Vec<DrawnEvent>,
}

struct Chooser<'a, 'trace> {
    describer: &'a mut Describer<'trace>,
    profile: &'a Profile,
    window: StepWindow,
    by_line: BTreeMap<usize, ChosenEvents>,
}

impl Drawing {
    /// Of `candidates`, which are in the order of the trace. Work that is not the step's takes up to `other_bytes`.
    pub fn new(
        profile: &Profile,
        describer: &mut Describer,
        window: StepWindow,
        candidates: Vec<usize>,
        other_bytes: usize,
        budget: &mut Budget,
    ) -> Self {
        let trace = &profile.trace;
        let longest = longest_of_each_line(trace, &candidates);
        let (own, others): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|index| trace.events[*index].group_index() == window.group);

        let mut chooser = Chooser { describer, profile, window, by_line: BTreeMap::new() };
        // A little is kept back, so that a large step does not hide the threads that did other work.
        let own_bytes = if others.is_empty() { budget.left() } else { budget.left() / 10 * 9 };
        let own_left_out = budget.part(own_bytes, |budget| chooser.add_foremost(own, &longest, budget));
        let others_left_out = budget.part(other_bytes, |budget| chooser.add_foremost(others, &longest, budget));

        let threads_left_out = longest.len() - chooser.by_line.len();
        let mut threads = Vec::new();
        let mut too_deep = 0;
        for ChosenEvents { mut thread, events } in chooser.by_line.into_values() {
            thread.rows = rows(trace, events);
            too_deep += thread.rows.iter().skip(ROWS_PER_THREAD).map(Vec::len).sum::<usize>();
            thread.rows.truncate(ROWS_PER_THREAD);
            threads.push(thread);
        }
        threads.sort_by_cached_key(|thread| thread.rows.iter().flatten().all(|event| event.other));
        Self { threads, own_left_out, others_left_out, threads_left_out, too_deep }
    }
}

/// In ascending order, as `indices` are.
fn longest_of_each_line(trace: &Trace, indices: &[usize]) -> Vec<usize> {
    let mut longest = Vec::new();
    let mut rest = indices;
    while let Some(first) = rest.first() {
        let line_end = trace.lines[trace.line_index(*first)].events.end;
        let (of_line, later) = rest.split_at(rest.partition_point(|index| *index < line_end));
        longest.extend(of_line.iter().min_by_key(|index| Reverse(trace.events[**index].duration)));
        rest = later;
    }
    longest
}

impl Chooser<'_, '_> {
    /// Adds each thread's `longest` event, so that none vanishes, and then the longest of the rest. Returns how many
    /// did not fit.
    fn add_foremost(&mut self, mut indices: Vec<usize>, longest: &[usize], budget: &mut Budget) -> usize {
        let count = indices.len();
        let events = &self.profile.trace.events;
        let rank = |index: &usize| (longest.binary_search(index).is_err(), Reverse(events[*index].duration), *index);
        let most = budget.left() / LEAST_EVENT_BYTES;
        if count > most {
            indices.select_nth_unstable_by_key(most, rank);
            indices.truncate(most);
        }
        indices.sort_by_cached_key(rank);
        let mut left_out = count;
        for index in indices {
            if self.add(index, budget).is_none() {
                break;
            }
            left_out -= 1;
        }
        left_out
    }

    /// `None` if it does not fit.
    fn add(&mut self, index: usize, budget: &mut Budget) -> Option<()> {
        let trace = &self.profile.trace;
        let event = DrawnEvent::new(self.profile, self.describer, index, self.window, budget)?;
        let line = trace.line_index(index);
        if let Some(chosen) = self.by_line.get_mut(&line) {
            chosen.events.push(event);
        } else {
            let thread = ThreadRows::of_line(trace, line, budget)?;
            self.by_line.insert(line, ChosenEvents { thread, events: vec![event] });
        }
        Some(())
    }
}

impl DrawnEvent {
    /// `None` if it does not fit.
    fn new(
        profile: &Profile,
        describer: &mut Describer,
        index: usize,
        window: StepWindow,
        budget: &mut Budget,
    ) -> Option<Self> {
        let trace = &profile.trace;
        let raw = &trace.events[index];
        let event = Event::new(profile, index);
        let mut drawn = Self {
            index,
            name: budget.text(budget::op_name(&trace.strings[trace.op_of(raw)]))?,
            start: Time::from_ps(raw.start) - Time::from_ps(window.time.start),
            duration: Time::from_ps(raw.duration),
            module: None,
            arguments: None,
            source: None,
            wait: event.is_wait(),
            unfinished: event.is_unfinished(),
            other: raw.group_index() != window.group,
        };
        let arguments = budget::arguments(event);
        if !arguments.is_empty() {
            drawn.arguments = Some(budget.text(arguments)?);
        }
        let description = describer.describe(raw);
        if let Some(module) = describer.text(description.module) {
            drawn.module = Some(budget.text(budget::name(module))?);
        }
        let call_site = trace.site_of(raw).and_then(|site| content::source_of(trace, site));
        if let Some(source) = call_site.or_else(|| describer.text(description.source).map(String::from)) {
            drawn.source = Some(budget.text(budget::source(&source))?);
        }
        budget.buy(drawn)
    }
}

impl ThreadRows {
    /// With no rows yet. The line must have events.
    fn of_line(trace: &Trace, position: usize, budget: &mut Budget) -> Option<Self> {
        let line = &trace.lines[position];
        let plane = trace.plane_of(&trace.events[line.events.start]);
        let thread = Self {
            line: Some(position),
            name: budget.text(budget::name(&trace.strings[line.label()]))?,
            system_id: line.system_id.map(|id| id.to_string()),
            device: plane.device_kind().map(DeviceKind::name),
            plane: if plane.is_device() { Some(budget.text(budget::name(&plane.name))?) } else { None },
            rows: Vec::new(),
            states: Vec::new(),
        };
        budget.buy(thread)
    }
}

/// What nests is in the row of its depth. The rest goes below, side by side, with the step's own above the others.
fn rows(trace: &Trace, mut events: Vec<DrawnEvent>) -> Vec<Vec<DrawnEvent>> {
    events.sort_unstable_by_key(|event| event.index);
    let mut stacking = Stacking::default();
    let mut rows: Vec<Vec<DrawnEvent>> = Vec::new();
    let mut own_beside = Vec::new();
    let mut others_beside = Vec::new();
    for drawn in events {
        match stacking.place(&trace.events[drawn.index]) {
            Some(depth) if depth == rows.len() => rows.push(vec![drawn]),
            Some(depth) => rows[depth].push(drawn),
            None if drawn.other => others_beside.push(drawn),
            None => own_beside.push(drawn),
        }
    }
    for beside in [own_beside, others_beside] {
        rows.extend(lanes::pack(beside, |drawn| {
            let event = &trace.events[drawn.index];
            event.start..event.end()
        }));
    }
    rows
}
