//! The events that a timeline draws, and their rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::budget::{self, Budget, TextId};
use super::states::DrawnState;
use super::windows::StepWindow;
use crate::base::least::keep_least;
use crate::base::time::Time;
use crate::export::content;
use crate::export::track::Stacking;
use crate::stats::{Describer, TpuClock};
use crate::trace::model::{DeviceKind, Trace, lanes};
use crate::{Event, Profile};

/// No event takes fewer bytes.
pub const LEAST_EVENT_BYTES: usize = 32;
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
    /// By a TPU's own clock, which the op table goes by. `duration` is by the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    device_duration: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<TextId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<TextId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    wait: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    poll: bool,
    /// It is not of this step, and did not hold it up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    other: bool,
    /// It is not of this step, but held it up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    culprit: bool,
}

/// The events that a timeline could draw, each list in the order of the trace.
pub struct Candidates {
    pub all: Vec<usize>,
    /// Those outside the step that held it up. They count as its own.
    pub culprits: Vec<usize>,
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
    culprits: Vec<usize>,
    tpu_clock: TpuClock<'a>,
    by_line: BTreeMap<usize, ChosenEvents>,
}

impl Drawing {
    /// Work that is not the step's takes up to `other_bytes`.
    pub fn new(
        profile: &Profile,
        describer: &mut Describer,
        window: StepWindow,
        Candidates { all, culprits }: Candidates,
        other_bytes: usize,
        budget: &mut Budget,
    ) -> Self {
        let trace = &profile.trace;
        let longest = longest_of_each_line(trace, &all);
        let tpu_clock = TpuClock::of(trace);
        let mut chooser = Chooser { describer, profile, window, culprits, tpu_clock, by_line: BTreeMap::new() };
        let (others, own): (Vec<_>, Vec<_>) = all.into_iter().partition(|index| chooser.is_other(*index));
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
    fn is_culprit(&self, index: usize) -> bool {
        self.culprits.binary_search(&index).is_ok()
    }

    fn is_other(&self, index: usize) -> bool {
        self.profile.trace.events[index].group_index() != self.window.group && !self.is_culprit(index)
    }

    /// Adds each thread's `longest` event, so that none vanishes, and then the longest of the rest. Returns how many
    /// did not fit.
    fn add_foremost(&mut self, mut indices: Vec<usize>, longest: &[usize], budget: &mut Budget) -> usize {
        let count = indices.len();
        let events = &self.profile.trace.events;
        let rank = |index: usize| (longest.binary_search(&index).is_err(), Reverse(events[index].duration));
        keep_least(&mut indices, budget.left() / LEAST_EVENT_BYTES, rank);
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
        let event = self.event(index, budget)?;
        let line = trace.line_index(index);
        if let Some(chosen) = self.by_line.get_mut(&line) {
            chosen.events.push(event);
        } else {
            let thread = ThreadRows::of_line(trace, line, budget)?;
            self.by_line.insert(line, ChosenEvents { thread, events: vec![event] });
        }
        Some(())
    }

    /// `None` if it does not fit.
    fn event(&mut self, index: usize, budget: &mut Budget) -> Option<DrawnEvent> {
        let trace = &self.profile.trace;
        let raw = &trace.events[index];
        let event = Event::new(self.profile, index);
        let device_duration = trace.plane_of(raw).is_tpu().then(|| self.tpu_clock.duration(raw));
        let mut drawn = DrawnEvent {
            index,
            name: budget.text(budget::op_name(&trace.strings[trace.op_of(raw)]))?,
            start: Time::from_ps(raw.start) - Time::from_ps(self.window.time.start),
            duration: Time::from_ps(raw.duration),
            device_duration: device_duration.filter(|ps| *ps != raw.duration).map(Time::from_ps),
            module: None,
            arguments: None,
            source: None,
            wait: event.is_wait(),
            unfinished: event.is_unfinished(),
            poll: trace.is_poll(raw),
            other: self.is_other(index),
            culprit: self.is_culprit(index),
        };
        let arguments = budget::arguments(event.args());
        if !arguments.is_empty() {
            drawn.arguments = Some(budget.text(arguments)?);
        }
        let description = self.describer.describe(raw);
        if let Some(module) = self.describer.text(description.module) {
            drawn.module = Some(budget.text(budget::name(module))?);
        }
        let call_site = trace.site_of(raw).and_then(|site| content::source_of(trace, site));
        if let Some(source) = call_site.or_else(|| self.describer.text(description.source).map(String::from)) {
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
