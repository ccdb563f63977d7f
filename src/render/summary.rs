//! A summary as a heading, two tables and notes.

use std::fmt::{self, Display};

use super::devices;
use super::memory::growing_memory;
use super::ops::OpRows;
use super::table::{TextTable, split_at_most};
use super::text::{figure, or_unnamed};
use crate::base::text::{counted, grouped, printable};
use crate::stats::{DeviceSummary, HostSummary, StepKind, Summary};

const KINDS_SHOWN: usize = 10;
const COUNTERS_SHOWN: usize = 20;

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_heading(f, &self.hosts)?;
        if let Some(summary) = &self.devices {
            devices::write_duty(f, summary)?;
            writeln!(f)?;
        }
        for sentence in growing_memory(&Vec::from_iter(&self.hosts)) {
            writeln!(f, "{}", printable(&sentence))?;
        }
        if !self.steps.is_empty() {
            writeln!(f)?;
            write_kinds(f, &self.steps)?;
        }
        if let Some(summary) = &self.devices {
            write_device_tables(f, summary, self.steps.is_empty())?;
        }
        if !self.top_ops.is_empty() {
            writeln!(f)?;
            OpRows { rows: &self.top_ops, per: None }.fmt(f)?;
        }
        let other_ops = self.ops.saturating_sub(self.top_ops.len() as u64);
        if other_ops > 0 {
            writeln!(f, "and {} with less self time", counted(other_ops, "more op"))?;
        }
        write_counters(f, &self.hosts)?;
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        for note in &self.notes {
            writeln!(f, "{}", printable(note))?;
        }
        Ok(())
    }
}

fn write_heading(f: &mut fmt::Formatter, hosts: &[HostSummary]) -> fmt::Result {
    match hosts {
        [only] => f.write_str(&printable(&only.host))?,
        _ if hosts.iter().any(|host| host.is_part_of_long_run) => f.write_str(&counted(hosts.len(), "trace"))?,
        _ => f.write_str(&counted(hosts.len(), "host"))?,
    }
    let devices: usize = hosts.iter().map(|host| host.devices.len()).sum();
    if devices > 0 {
        write!(f, " with {}", counted(devices, "device"))?;
    }
    let events: u64 = hosts.iter().map(|host| host.events).sum();
    let lines: u64 = hosts.iter().map(|host| host.lines).sum();
    let length = HostSummary::length(hosts);
    write!(f, ": {} on {}, over {length}", counted(events, "event"), counted(lines, "track"))?;
    if let Some(bytes) = hosts.iter().filter_map(|host| host.peak_resident_bytes).max() {
        write!(f, ", with up to {} MiB resident", grouped(bytes.div_ceil(1 << 20)))?;
    }
    writeln!(f)?;
    match HostSummary::time_range(hosts) {
        Some(range) => writeln!(f, "From {range}."),
        None => Ok(()),
    }
}

/// Modules' runs stand in for steps.
fn write_device_tables(f: &mut fmt::Formatter, summary: &DeviceSummary, lacks_steps: bool) -> fmt::Result {
    if lacks_steps && !summary.modules.is_empty() {
        writeln!(f)?;
        devices::write_module_table(f, &summary.modules)?;
    }
    for (title, shares) in [("device category", &summary.categories), ("device source line", &summary.sources)] {
        if !shares.is_empty() {
            writeln!(f)?;
            devices::write_share_table(f, title, shares)?;
        }
    }
    Ok(())
}

fn write_kinds(f: &mut fmt::Formatter, kinds: &[StepKind]) -> fmt::Result {
    let (shown, rest) = split_at_most(kinds, KINDS_SHOWN);
    let mut table = TextTable::new(shown);
    table.text("steps", |steps| or_unnamed(&steps.kind));
    table.text("process", |steps| steps.process.as_deref().unwrap_or_default());
    table.number("count", |steps| grouped(steps.count));
    table.optional("failed", |steps| (steps.failed > 0).then(|| grouped(steps.failed)));
    table.number("median", |steps| steps.p50);
    table.number("p99", |steps| steps.p99);
    table.text("slowest", |steps| format!("{} ({})", steps.slowest_duration, steps.slowest));
    table.write(f)?;
    if !rest.is_empty() {
        writeln!(f, "and {}", counted(rest.len(), "more kind"))?;
    }
    Ok(())
}

fn write_counters(f: &mut fmt::Formatter, hosts: &[HostSummary]) -> fmt::Result {
    let mut counters = Vec::new();
    for host in hosts {
        counters.extend(host.counters.iter().map(|counter| (counter, host.host.as_str())));
    }
    if counters.is_empty() {
        return Ok(());
    }
    counters.sort_by_key(|(counter, _)| &counter.name);
    let (shown, rest) = split_at_most(&counters, COUNTERS_SHOWN);
    writeln!(f)?;
    let mut table = TextTable::new(shown);
    table.text("counter", |(counter, _)| &counter.name);
    table.text("host", |(_, host)| if hosts.len() > 1 { *host } else { "" });
    table.number("values", |(counter, _)| grouped(counter.count));
    table.number("min", |(counter, _)| figure(counter.min));
    table.number("max", |(counter, _)| figure(counter.max));
    table.number("last", |(counter, _)| figure(counter.last));
    table.write(f)?;
    if !rest.is_empty() {
        writeln!(f, "and {}", counted(rest.len(), "more counter"))?;
    }
    Ok(())
}
