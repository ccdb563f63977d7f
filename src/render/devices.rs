//! Device time, as sentences and tables.

use std::fmt;

use super::table::TextTable;
use super::text::or_unnamed;
use super::text::quoted;
use crate::base::text::{counted, grouped};
use crate::stats::{DeviceShare, DeviceSummary, ModuleRuns};

const SHARES_NAMED: usize = 3;
/// Only the first is named with less.
const NOTABLE_PERCENT: f64 = 1.0;

/// `app/model.py:7` gives `model.py:7`.
pub fn without_directory(source: &str) -> &str {
    source.rsplit('/').next().unwrap_or(source)
}

pub fn write_duty(f: &mut fmt::Formatter, devices: &DeviceSummary) -> fmt::Result {
    let DeviceSummary { kind, count, busy, idle, .. } = devices;
    let percent = busy.percent_of(*busy + *idle);
    let (were, their) = if *count == 1 { ("was", "its") } else { ("were", "their") };
    write!(f, "{} {were} busy for {percent:.0}% of the time from {their} first op ", counted(*count, kind))?;
    write!(f, "to {their} last: {busy}, with {idle} idle.")
}

/// `by` says what the shares are of.
pub fn write_shares(f: &mut fmt::Formatter, by: &str, shares: &[DeviceShare]) -> fmt::Result {
    let share = |share: &DeviceShare| format!("{} {:.1}%", quoted(without_directory(&share.name)), share.self_percent);
    let notable = shares.partition_point(|share| share.self_percent >= NOTABLE_PERCENT);
    let named: Vec<_> = shares.iter().take(notable.clamp(1, SHARES_NAMED)).map(share).collect();
    write!(f, "Device time by {by}: {}.", named.join(", "))
}

pub fn write_module(f: &mut fmt::Formatter, module: &ModuleRuns) -> fmt::Result {
    write!(f, "The module {} ran {} ", quoted(&module.name), counted(module.count, "time"))?;
    write!(f, "on {}: median {}, p99 {}.", counted(module.devices, "device"), module.p50, module.p99)
}

pub fn write_module_table(f: &mut fmt::Formatter, modules: &[ModuleRuns]) -> fmt::Result {
    let mut table = TextTable::new(modules);
    table.text("module", |module| or_unnamed(&module.name));
    table.number("runs", |module| grouped(module.count));
    table.number("devices", |module| grouped(module.devices));
    table.number("median", |module| module.p50);
    table.number("p99", |module| module.p99);
    table.write(f)
}

pub fn write_share_table(f: &mut fmt::Formatter, title: &str, shares: &[DeviceShare]) -> fmt::Result {
    let mut table = TextTable::new(shares);
    table.text(title, |share| &share.name);
    table.number("self", |share| share.self_time);
    table.number("share", |share| format!("{:.1}%", share.self_percent));
    table.write(f)
}
