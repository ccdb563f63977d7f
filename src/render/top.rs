//! The live view: a heading for each process, its warnings, and some tables.

use std::cmp::Reverse;
use std::time::{Duration, SystemTime};

use console::{measure_text_width, truncate_str};
use serde::Serialize;

use super::screen::{self, Section};
use super::table::TextTable;
use super::text::{or_unnamed, unless_zero};
use crate::base::text::{counted, grouped, printable};
use crate::base::time::Time;
use crate::base::time_of_day::TimeOfDay;
use crate::stats::OpRow;
use crate::stats::hosts::incidents::Incident;
use crate::stats::summary::top::{BusyThread, OpenEvent, OpenKind, ProcessTop};

/// Of kinds of step, of ops and of open events, where there is no screen to fill.
const ROWS_WITHOUT_A_SCREEN: usize = 10;
/// A trace that ends longer ago than this is not the present.
const STALE_AFTER: Duration = Duration::from_secs(3);
/// A process's or thread's name takes no more than the width divided by this.
const NAME_SHARE: usize = 5;
/// With less, ops' percentiles would leave no room for their names.
const WIDTH_FOR_PERCENTILES: usize = 64;
/// With less, the column for processes would push what is in flight off the screen.
const WIDTH_FOR_ALL_OF_STEPS: usize = 100;
/// The other commands list more.
const INCIDENTS_SHOWN: usize = 3;
const ELLIPSIS: &str = "…";

/// One look at some processes.
#[derive(Debug, Default, Serialize)]
pub struct Top {
    /// Those that could be read.
    pub processes: Vec<ProcessTop>,
    /// What their flight recorders have saved dumps for.
    pub incidents: Vec<Incident>,
    /// Why the others could not.
    pub errors: Vec<String>,
}

impl Top {
    /// At most `height` lines, none wider than `width`.
    pub fn lines(&self, width: usize, height: Option<usize>, now: SystemTime) -> Vec<String> {
        let latest_end = self.processes.iter().filter_map(|process| process.end).max();
        let view = View { top: self, width, height, latest_end };
        let sections = [
            view.headings(now),
            view.notes(),
            view.steps(),
            view.incidents(now),
            view.ops(),
            view.threads(),
            view.open(),
        ];
        let lines = match height {
            Some(height) => screen::fit(&sections, height),
            None => screen::whole(&sections),
        };
        lines.iter().map(|line| clipped(line, width)).collect()
    }
}

struct View<'a> {
    top: &'a Top,
    width: usize,
    height: Option<usize>,
    latest_end: Option<Time>,
}

/// Something of a process, in a table of all processes.
struct Row<'a, T> {
    process: &'a ProcessTop,
    item: &'a T,
}

impl<'a> View<'a> {
    fn headings(&self, now: SystemTime) -> Section {
        let rows = self.top.processes.iter().map(|process| self.wrapped(&heading(process, now))).collect();
        Section { rows, ..Section::default() }
    }

    fn notes(&self) -> Section {
        let mut rows: Vec<_> = self.top.errors.iter().map(|error| self.wrapped(&format!("error: {error}"))).collect();
        for process in &self.top.processes {
            let source = if self.has_several() { &process.name } else { "warning" };
            for warning in &process.warnings {
                rows.push(self.wrapped(&format!("{source}: {warning}")));
            }
        }
        Section { rows, ..Section::default() }
    }

    fn steps(&self) -> Section {
        let mut rows = self.rows(|process| &process.steps);
        rows.sort_by_key(|row| self.has_ended(row.process));
        let mut table = self.table(&rows, ROWS_WITHOUT_A_SCREEN);
        table.text("steps", |row| or_unnamed(&row.item.kind));
        table.optional("per second", |row| row.item.per_second.map(rate));
        if !self.has_several() || self.width >= WIDTH_FOR_ALL_OF_STEPS {
            table.optional("p50", |row| row.item.p50);
        }
        table.optional("p99", |row| row.item.p99);
        table.optional("in flight", |row| unless_zero(row.item.in_flight));
        table.optional("oldest", |row| row.item.oldest);
        table.optional("errors", |row| unless_zero(row.item.errors));
        table.optional("cancelled", |row| unless_zero(row.item.cancelled));
        table.optional("body p99", |row| row.item.body_p99);
        table.optional("sending", |row| unless_zero(row.item.bodies_in_flight));
        self.section(table, rows.len() as u64)
    }

    fn incidents(&self, now: SystemTime) -> Section {
        let incidents = &self.top.incidents;
        let time = |time| TimeOfDay(time).seen_from(unix_time(now));
        let mut table = TextTable::new(&incidents[..incidents.len().min(INCIDENTS_SHOWN)]);
        if self.has_several() {
            table.text("process", |incident| self.short_name(&incident.process));
        }
        table.text("incident", |incident| &incident.what);
        table.number("dumps", |incident| grouped(incident.dumps));
        table.number("first", |incident| time(incident.first));
        table.number("latest", |incident| time(incident.latest));
        self.section(table, incidents.len() as u64)
    }

    fn ops(&self) -> Section {
        let mut rows = self.rows(|process| &process.top_ops);
        rows.sort_by_key(|row| Reverse(row.item.self_time));
        let mut table = self.table(&rows, ROWS_WITHOUT_A_SCREEN);
        table.text("op", |row| OpRow::label(row.item));
        table.number("count", |row| grouped(row.item.count));
        table.number("self", |row| row.item.self_time);
        table.optional("waiting", |row| row.item.waiting.nonzero());
        let process_column = if self.has_several() { self.width / NAME_SHARE } else { 0 };
        if self.width - process_column >= WIDTH_FOR_PERCENTILES {
            table.optional("p50", |row| row.item.p50);
            table.optional("p99", |row| row.item.p99);
        }
        self.section(table, self.top.processes.iter().map(|process| process.ops).sum())
    }

    fn threads(&self) -> Section {
        let mut rows = self.rows(|process| &process.threads);
        rows.sort_by_key(|row| Reverse(row.item.innermost_age()));
        let mut table = self.table(&rows, usize::MAX);
        table.text("thread", |row| self.short_name(&row.item.name));
        let mut section = self.section(table, rows.len() as u64);

        // The table would cut off the end of a long chain of scopes, which is the part that matters.
        let lines = section.header.iter().chain(section.rows.iter().flatten());
        let column = lines.map(|line| measure_text_width(line)).max().unwrap_or(0) + 2;
        let extend = |line: &mut String, text: &str| {
            let padding = " ".repeat(column - measure_text_width(line));
            line.push_str(&padding);
            line.push_str(text);
        };
        if let Some(header) = &mut section.header {
            extend(header, "open scopes");
        }
        for (line, row) in section.rows.iter_mut().flatten().zip(&rows) {
            extend(line, &chain(row.item, self.width.saturating_sub(column)));
        }
        section
    }

    fn open(&self) -> Section {
        let mut rows = self.rows(|process| &process.oldest_open);
        rows.sort_by_key(|row| (self.has_ended(row.process), !row.item.is_oldest_of_its_op, Reverse(row.item.age)));
        let mut table = self.table(&rows, ROWS_WITHOUT_A_SCREEN);
        table.text("oldest open", |row| or_unnamed(&row.item.name));
        table.text("kind", |row| kind_name(row.item.kind));
        table.number("age", |row| row.item.age);
        table.text("step", |row| row.item.step.as_deref().filter(|step| *step != row.item.name).unwrap_or_default());
        self.section(table, self.top.processes.iter().map(|process| process.open).sum())
    }

    /// Whether its trace ends well before another's, so that its figures are of the past.
    fn has_ended(&self, process: &ProcessTop) -> bool {
        process.end.zip(self.latest_end).is_some_and(|(end, latest)| latest - end > STALE_AFTER.into())
    }

    fn has_several(&self) -> bool {
        self.top.processes.len() + self.top.errors.len() > 1
    }

    fn rows<T>(&self, items: impl Fn(&'a ProcessTop) -> &'a [T]) -> Vec<Row<'a, T>> {
        let mut rows = Vec::new();
        for process in &self.top.processes {
            rows.extend(items(process).iter().map(|item| Row { process, item }));
        }
        rows
    }

    /// Of as many rows as could be shown, with a column for the process if there are several.
    fn table<'t, T>(&'t self, rows: &'t [Row<T>], most_without_a_screen: usize) -> TextTable<'t, Row<'t, T>> {
        let most = self.height.unwrap_or(most_without_a_screen);
        let mut table = TextTable::new(&rows[..rows.len().min(most)]);
        if self.has_several() {
            table.text("process", |row: &Row<T>| {
                let remark = if self.has_ended(row.process) { " (ended)" } else { "" };
                self.short_name(&format!("{}{remark}", row.process.name))
            });
        }
        table
    }

    fn section<T>(&self, table: TextTable<T>, total: u64) -> Section {
        let mut lines = table.lines(self.width).into_iter();
        let header = lines.next();
        let rows: Vec<_> = lines.map(|line| vec![line]).collect();
        Section { header, unlisted: total.saturating_sub(rows.len() as u64), rows }
    }

    /// Keeps the end, where names such as `worker-12` differ.
    fn short_name(&self, name: &str) -> String {
        let name = printable(or_unnamed(name));
        let characters: Vec<char> = name.chars().collect();
        let most = (self.width / NAME_SHARE).max(2);
        if characters.len() <= most {
            return name.into();
        }
        format!("{ELLIPSIS}{}", String::from_iter(&characters[characters.len() - most + 1..]))
    }

    /// Breaks a sentence at its spaces.
    fn wrapped(&self, text: &str) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in printable(text).split(' ') {
            match lines.last_mut() {
                Some(line) if measure_text_width(line) + measure_text_width(word) < self.width => {
                    line.push(' ');
                    line.push_str(word);
                }
                Some(_) => lines.push(format!("  {word}")),
                None => lines.push(word.into()),
            }
        }
        lines
    }
}

fn heading(process: &ProcessTop, now: SystemTime) -> String {
    let mut text = process.name.clone();
    if let Some(id) = process.process_id {
        text += &format!(" (pid {id})");
    }
    let period = process.period;
    text += &format!(": {} in the last {} of {}", counted(process.events, "event"), process.held, period.trace_length);
    for (count, what) in [(process.dropped, "dropped"), (process.overwritten, "overwritten")] {
        if count > 0 {
            text += &format!(", {} {what}", grouped(count));
        }
    }
    if let Some(end) = process.end {
        text += &format!(", at {} UTC", TimeOfDay(end).seen_from(unix_time(now)));
        let ago = unix_time(now) - end;
        if ago > STALE_AFTER.into() {
            text += &format!(", {ago} ago");
        }
    }
    text
}

fn unix_time(time: SystemTime) -> Time {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().into()
}

/// Such as `train 3 (2.00 s) > load (1.50 s)`. The outer scopes give way if it does not fit.
fn chain(thread: &BusyThread, width: usize) -> String {
    let mut scopes = thread.scopes.iter().rev();
    let Some(innermost) = scopes.next() else { return String::new() };
    let cut_mark = format!("{ELLIPSIS} > ");
    let room = |outer_scopes: usize| match outer_scopes {
        0 => width,
        _ => width.saturating_sub(measure_text_width(&cut_mark)),
    };
    let mut text = link(innermost, room(scopes.len()));
    while let Some(outer) = scopes.next() {
        let longer = format!("{} > {text}", link(outer, width));
        if measure_text_width(&longer) > room(scopes.len()) {
            return cut_mark + &text;
        }
        text = longer;
    }
    text
}

/// The name gives way to the age.
fn link(scope: &OpenEvent, width: usize) -> String {
    let age = match scope.kind {
        OpenKind::Wait => format!(" (waiting {})", scope.age),
        _ => format!(" ({})", scope.age),
    };
    let name = printable(or_unnamed(&scope.name));
    clipped(&name, width.saturating_sub(measure_text_width(&age))) + &age
}

fn clipped(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width {
        return text.into();
    }
    truncate_str(text, width, if width > 0 { ELLIPSIS } else { "" }).into()
}

fn kind_name(kind: OpenKind) -> &'static str {
    match kind {
        OpenKind::Scope => "scope",
        OpenKind::Wait => "wait",
        OpenKind::Poll => "poll",
        OpenKind::Task => "task",
        OpenKind::Span => "span",
        OpenKind::Activity => "activity",
    }
}

/// To at least three figures, from 1 up.
fn rate(per_second: f64) -> String {
    match per_second {
        ..9.995 => format!("{per_second:.2}"),
        ..99.95 => format!("{per_second:.1}"),
        _ => grouped(per_second.round() as u64),
    }
}
