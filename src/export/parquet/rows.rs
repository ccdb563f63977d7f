//! The events of one trace as rows, a batch at a time.

use std::ops::Range;

use crate::Step;
use crate::export::content;
use crate::export::selection::Selection;
use crate::stats::device::{Describer, Description, TpuClock};
use crate::stats::ops::work::{analysed_lines, is_work, visit_work};
use crate::trace::model::{Event, EventKind, Flags, Group, Line, Str, Strings, Trace, Value, names};

/// Bounds the memory of a batch whose events have many arguments. A usual row group has fewer.
const MOST_ARGUMENTS: usize = 500_000;
/// In place of the self time of an event that no op counts.
const NO_OP: i64 = -1;

pub struct RowSource<'a, 's> {
    selection: &'s mut Selection<'a>,
    describer: Describer<'a>,
    /// By event, in picoseconds.
    self_times: Vec<i64>,
    /// By key, one more than the index of the last event that had it.
    last_with_key: Vec<u32>,
    unread: Range<usize>,
}

pub struct RowBatch<'a> {
    selection: &'a Selection<'a>,
    /// The texts of the descriptions.
    texts: &'a Strings,
    clock: TpuClock<'a>,
    process: Process<'a>,
    entries: Vec<Entry<'a>>,
    arguments: Vec<Argument<'a>>,
}

/// What several columns need of an event, and is found once.
struct Entry<'a> {
    index: usize,
    line: &'a Line,
    self_time: Option<i64>,
    /// `None` for a host's event.
    description: Option<Description>,
    arguments: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    batch: &'a RowBatch<'a>,
    entry: &'a Entry<'a>,
}

#[derive(Clone, Copy)]
pub struct Process<'a> {
    pub machine: Option<&'a str>,
    pub name: Option<&'a str>,
    pub id: Option<i64>,
}

/// Where an event is in the user's program.
pub struct Source<'a> {
    pub category: Option<&'a str>,
    pub module: Option<&'a str>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
}

pub struct Argument<'a> {
    pub key: &'a str,
    pub value: Value<'a>,
}

impl<'a, 's> RowSource<'a, 's> {
    pub fn new(selection: &'s mut Selection<'a>) -> Self {
        let trace = &selection.profile.trace;
        let mut self_times = vec![NO_OP; trace.events.len()];
        for line in analysed_lines(trace) {
            visit_work(trace, line, |index, self_time| self_times[index] = self_time);
        }
        let last_with_key = vec![0; trace.strings.len()];
        Self { selection, describer: Describer::new(trace), self_times, last_with_key, unread: 0..trace.events.len() }
    }

    pub fn next_batch(&mut self, most_rows: usize) -> Option<RowBatch<'_>> {
        let profile = self.selection.profile;
        let trace = &profile.trace;
        let mut entries = Vec::new();
        let mut arguments = Vec::new();
        while entries.len() < most_rows
            && arguments.len() < MOST_ARGUMENTS
            && let Some(index) = self.unread.next()
        {
            if !self.selection.sieve.admit(trace, index) {
                continue;
            }
            let event = &trace.events[index];
            entries.push(Entry {
                index,
                line: &trace.lines[trace.line_index(index)],
                self_time: Some(self.self_times[index]).filter(|time| *time != NO_OP),
                description: self.describer.number_of(event).map(|number| self.describer.get(number)),
                arguments: self.push_arguments(index, &mut arguments),
            });
        }
        if entries.is_empty() {
            return None;
        }
        let process = Process {
            machine: profile.hostname(),
            name: trace.process_name(),
            id: trace.planes.iter().find_map(|plane| trace.process_of(plane)),
        };
        let clock = TpuClock::of(trace);
        Some(RowBatch { selection: self.selection, texts: self.describer.texts(), clock, process, entries, arguments })
    }

    /// Returns where they are. Engines refuse a map that has a key twice, so only a key's first value is taken.
    fn push_arguments(&mut self, index: usize, arguments: &mut Vec<Argument<'a>>) -> Range<usize> {
        let trace = &self.selection.profile.trace;
        let first = arguments.len();
        let mark = index as u32 + 1;
        content::visit_own_arguments(trace, &trace.events[index], |key, value| {
            if self.last_with_key[key.index()] != mark {
                self.last_with_key[key.index()] = mark;
                arguments.push(Argument { key: &trace.strings[key], value });
            }
        });
        first..arguments.len()
    }
}

impl RowBatch<'_> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn has_most_arguments(&self) -> bool {
        self.arguments.len() >= MOST_ARGUMENTS
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.entries.iter().map(|entry| Row { batch: self, entry })
    }
}

impl<'a> Row<'a> {
    fn selection(self) -> &'a Selection<'a> {
        self.batch.selection
    }

    fn trace(self) -> &'a Trace {
        &self.selection().profile.trace
    }

    fn event(self) -> &'a Event {
        &self.trace().events[self.entry.index]
    }

    fn view(self) -> crate::Event<'a> {
        crate::Event::new(self.selection().profile, self.entry.index)
    }

    pub fn host(self) -> &'a str {
        self.selection().host
    }

    pub fn process(self) -> Process<'a> {
        self.batch.process
    }

    pub fn device(self) -> Option<&'a str> {
        self.entry.description.map(|_| self.view().plane())
    }

    pub fn thread(self) -> &'a str {
        &self.trace().strings[self.entry.line.label()]
    }

    pub fn thread_id(self) -> Option<i64> {
        self.entry.line.system_id?.try_into().ok()
    }

    pub fn id(self) -> i64 {
        self.selection().id_of(self.entry.index)
    }

    pub fn parent_id(self) -> Option<i64> {
        Some(self.selection().id_of(self.view().parent()?.index))
    }

    pub fn step(self) -> Option<Step<'a>> {
        self.view().step()
    }

    pub fn step_id(self) -> Option<i64> {
        Some(self.selection().id_of(self.step()?.root().index))
    }

    /// The step whose first root it is.
    pub fn step_that_it_starts(self) -> Option<&'a Group> {
        let step = &self.trace().groups[self.event().group_index()?];
        (step.root == self.entry.index).then_some(step)
    }

    pub fn kind(self) -> &'static str {
        if self.entry.self_time.is_none() && is_work(self.trace(), self.event()) {
            return "derived";
        }
        match self.view().kind() {
            EventKind::Counter => "counter",
            EventKind::Marker => "marker",
            EventKind::Poll => "poll",
            EventKind::Task => "task",
            EventKind::Wait => "wait",
            EventKind::Activity => "activity",
            EventKind::Span => "span",
            EventKind::Instant => "instant",
            EventKind::Scope => "scope",
        }
    }

    pub fn name(self) -> &'a str {
        &self.trace().strings[self.trace().op_of(self.event())]
    }

    pub fn source(self) -> Source<'a> {
        let Some(description) = self.entry.description else {
            let event = self.view();
            return Source { category: None, module: event.module(), file: event.file(), line: event.line() };
        };
        let known = |text: Str| (text != names::EMPTY).then(|| &self.batch.texts[text]);
        Source {
            category: known(description.category),
            module: known(description.module),
            file: known(description.file),
            line: description.line,
        }
    }

    pub fn start_unix_ns(self) -> Option<i64> {
        self.trace().unix_time(self.event().start)?.ns().try_into().ok()
    }

    pub fn start_ns(self) -> f64 {
        self.selection().shift_ns as f64 + nanoseconds(self.event().start)
    }

    /// A TPU's ops go by its own clock, as in the table of ops.
    pub fn duration_ns(self) -> f64 {
        let event = self.event();
        let is_tpu_op = self.entry.self_time.is_some() && self.trace().plane_of(event).is_tpu();
        nanoseconds(if is_tpu_op { self.batch.clock.duration(event) } else { event.duration })
    }

    pub fn self_ns(self) -> Option<f64> {
        let time = self.entry.self_time?;
        Some(if self.event().flags.has(Flags::WAIT) { 0.0 } else { nanoseconds(time) })
    }

    pub fn waiting_ns(self) -> Option<f64> {
        let time = self.entry.self_time?;
        Some(if self.event().flags.has(Flags::WAIT) { nanoseconds(time) } else { 0.0 })
    }

    pub fn step_duration_ns(self) -> Option<f64> {
        self.step_that_it_starts().map(|step| nanoseconds(step.end - step.start))
    }

    pub fn is_unfinished(self) -> bool {
        self.view().is_unfinished()
    }

    pub fn arguments(self) -> &'a [Argument<'a>] {
        &self.batch.arguments[self.entry.arguments.clone()]
    }
}

/// Not rounded, so that a sum of many is that of the table of ops.
fn nanoseconds(ps: i64) -> f64 {
    ps as f64 / 1000.0
}
