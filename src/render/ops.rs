//! The op table.

use std::collections::BTreeSet;
use std::fmt;

use foldhash::HashMap;

use super::devices::without_directory;
use super::table::TextTable;
use super::text::{byte_size, figure, unless_zero};
use crate::base::text::{counted, grouped};
use crate::base::time::Time;
use crate::stats::ops::row::{PATH_SEPARATOR, device_label, split_label};
use crate::stats::{OpRow, OpTable};

/// Less than these would only add columns.
const NOTABLE_PERCENT: f64 = 5.0;
pub(super) const NOTABLE_FAULTS: u64 = 1000;
/// Each sum is a column of every row, and no screen holds more.
const MOST_SUMS: usize = 32;

/// Shows rows as a table.
#[derive(Clone, Copy, Debug)]
pub struct OpRows<'a> {
    /// In their order.
    pub rows: &'a [OpRow],
    /// The argument whose rate they have.
    pub per: Option<&'a str>,
}

impl OpRow {
    /// The name, with the split value and where it ran.
    pub(crate) fn label(&self) -> String {
        self.label_for(&self.name)
    }

    fn label_for(&self, name: &str) -> String {
        device_label(&split_label(name, self.split.as_deref()), self.device)
    }
}

/// In a tree, a row is indented below the nearest row above it on its path, and names the scopes between.
fn labels(rows: &[OpRow]) -> Vec<String> {
    const MOST_INDENTS: usize = 16;
    let mut above: Vec<Vec<_>> = Vec::new();
    let mut labels = Vec::new();
    for row in rows {
        let place = row.place();
        while above.last().is_some_and(|outer| outer.len() >= place.len() || !place.starts_with(outer)) {
            above.pop();
        }
        let unsaid = &row.path[above.last().map_or(0, Vec::len)..];
        let label = if unsaid.is_empty() { row.label() } else { row.label_for(&unsaid.join(PATH_SEPARATOR)) };
        labels.push("  ".repeat(above.len().min(MOST_INDENTS)) + &label);
        above.push(place);
    }
    labels
}

/// Ops of several modules may have one name, and then each has its module before it.
fn device_labels(rows: &[OpRow]) -> Vec<String> {
    let mut counts = HashMap::<String, u32>::default();
    for row in rows {
        *counts.entry(row.label()).or_default() += 1;
    }
    let label = |row: &OpRow| match &row.module {
        Some(module) if counts[&row.label()] > 1 => format!("{module}/{}", row.label()),
        _ => row.label(),
    };
    rows.iter().map(label).collect()
}

fn source(row: &OpRow) -> String {
    let file = without_directory(row.file.as_deref().unwrap_or_default());
    match row.line {
        Some(line) if !file.is_empty() => format!("{file}:{line}"),
        _ => file.into(),
    }
}

fn sum_keys(rows: &[OpRow]) -> BTreeSet<&str> {
    rows.iter().flat_map(|row| row.sums.keys()).map(String::as_str).collect()
}

fn notable(time: Time, row: &OpRow) -> Option<Time> {
    let whole = if row.polls > 0 { row.busy } else { row.total };
    (time.percent_of(whole) >= NOTABLE_PERCENT).then_some(time)
}

/// The devices' ops have a table of their own, except in a tree.
impl fmt::Display for OpRows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let device_rows = self.rows.iter().take_while(|row| row.on_device && row.path.is_empty()).count();
        let (on_devices, others) = self.rows.split_at(device_rows);
        if on_devices.is_empty() {
            return self.write_host_rows(f, "op", others);
        }
        self.write_device_rows(f, on_devices)?;
        if !others.is_empty() {
            writeln!(f)?;
        }
        self.write_host_rows(f, "host op", others)
    }
}

impl OpRows<'_> {
    fn rate_title(&self) -> String {
        format!("{}/s", self.per.unwrap_or_default())
    }

    fn write_device_rows(&self, f: &mut fmt::Formatter, rows: &[OpRow]) -> fmt::Result {
        let rate_title = self.rate_title();
        let mut table = TextTable::new(rows);
        table.texts("device op", device_labels(rows));
        table.text("category", |row| row.category.as_deref().unwrap_or_default());
        table.number("count", |row| grouped(row.count));
        // Few ops have others inside them, and names need the room.
        if rows.iter().any(|row| row.total != row.self_time) {
            table.number("total", |row| row.total);
        }
        table.number("self", |row| row.self_time);
        table.number("share", |row| format!("{:.1}%", row.self_percent));
        table.optional("per step", |row| row.per_step);
        table.optional(&rate_title, |row| row.per_second.map(figure));
        table.optional("p50", |row| row.p50);
        table.optional("p99", |row| row.p99);
        table.text("source", source);
        table.write(f)
    }

    fn write_host_rows(&self, f: &mut fmt::Formatter, title: &str, rows: &[OpRow]) -> fmt::Result {
        let rate_title = self.rate_title();
        let mut table = TextTable::new(rows);
        table.texts(title, labels(rows));
        table.text("type", |row| row.category.as_deref().unwrap_or_default());
        table.number("count", |row| grouped(row.count));
        table.number("total", |row| row.total);
        table.optional("busy", |row| (row.polls > 0).then_some(row.busy));
        table.number("self", |row| row.self_time);
        table.number("share", |row| format!("{:.1}%", row.self_percent));
        table.optional("waiting", |row| row.waiting.nonzero());
        table.optional("on path", |row| row.on_path?.nonzero());
        table.optional("items", |row| unless_zero(row.items));
        let sum_keys = sum_keys(rows);
        for key in sum_keys.iter().take(MOST_SUMS) {
            table.optional(key, |row| row.sums.get(*key).copied().map(figure));
        }
        table.optional("per step", |row| row.per_step);
        table.optional(&rate_title, |row| row.per_second.map(figure));
        table.optional("p50", |row| row.p50);
        table.optional("p99", |row| row.p99);
        table.optional("cpu", |row| row.cpu);
        table.optional("ready", |row| notable(row.ready?, row));
        table.optional("blocked", |row| notable(row.blocked?, row));
        table.optional("faults", |row| row.page_faults.filter(|faults| *faults >= NOTABLE_FAULTS).map(grouped));
        table.optional("allocs", |row| row.allocations.map(grouped));
        table.optional("allocated", |row| row.allocated_bytes.map(byte_size));
        table.optional("polls", |row| unless_zero(row.polls));
        table.optional("cancelled", |row| unless_zero(row.cancelled));
        table.optional("open", |row| unless_zero(row.unfinished));
        table.write(f)?;
        if sum_keys.len() > MOST_SUMS {
            writeln!(f, "and {}, which `--json` has", counted(sum_keys.len() - MOST_SUMS, "more sum"))?;
        }
        Ok(())
    }
}

impl fmt::Display for OpTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        OpRows { rows: &self.rows(), per: None }.fmt(f)
    }
}
