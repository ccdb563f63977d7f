//! Names, numbers and arguments as tables and sentences show them.

use super::shorten::shorten_all;
use crate::base::text::{counted, grouped};
use crate::stats::Arguments;
use crate::trace::model::names::{REGION, WELL_KNOWN};

/// In columns.
const LONGEST_NAME: usize = 80;

pub(super) fn unless_zero(count: u64) -> Option<String> {
    (count > 0).then(|| grouped(count))
}

/// A name as part of a sentence.
pub(super) fn quoted(name: &str) -> String {
    if name == WELL_KNOWN[REGION.index()] {
        "pool jobs' untraced code".into()
    } else {
        format!("\"{}\"", shorten_all(&[name.into()], LONGEST_NAME).concat())
    }
}

/// Such as `3 "train" steps`.
pub(super) fn steps_of_kind(count: u64, kind: &str) -> String {
    let noun = if kind.is_empty() { "step".into() } else { format!("{} step", quoted(kind)) };
    counted(count, &noun)
}

/// A name for a table's cell, which must not be empty.
pub(super) fn or_unnamed(name: &str) -> &str {
    if name.is_empty() { "(unnamed)" } else { name }
}

/// A number of any size: whole from a hundred on, and below that to about four figures.
pub(super) fn figure(number: f64) -> String {
    let size = number.abs();
    let sign = if number < 0.0 { "-" } else { "" };
    if size >= 1e15 || (size > 0.0 && size < 1e-3) {
        format!("{number:.3e}")
    } else if size >= 100.0 || size.fract() == 0.0 {
        format!("{sign}{}", grouped(size.round() as u64))
    } else {
        let decimals = (3.0 - size.log10().floor()) as usize;
        format!("{number:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
    }
}

/// Such as `rows=64 file=a.csv`.
pub(super) fn arguments(arguments: &Arguments) -> String {
    let texts: Vec<_> = arguments.iter().map(|(key, value)| format!("{key}={value}")).collect();
    texts.join(" ")
}

/// Such as `512 B` or `1.50 MiB`.
pub(super) fn byte_size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    let size = bytes as f64 / 1024_u64.pow(power) as f64;
    let decimals = if power == 0 { 0 } else { 2_usize.saturating_sub(size.log10() as usize) };
    format!("{size:.decimals$} {}", UNITS[power as usize])
}
