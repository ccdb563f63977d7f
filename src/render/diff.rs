//! A diff as tables.

use std::collections::BTreeMap;
use std::fmt;

use super::table::{TextTable, split_at_most};
use super::text::{byte_size, figure, or_unnamed};
use crate::base::text::{counted, printable};
use crate::stats::{Allocated, Change, Diff, Measure, Verdict};

const ROWS_SHOWN: usize = 20;
/// Two noisy runs a side can give a bound with dozens of digits.
const MOST_PERCENT_SHOWN: f64 = 9999.0;

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Unchanged => "unchanged",
            Self::WithinLimit => "within limit",
            Self::Undecided => "undecided",
            Self::New => "new",
            Self::Vanished => "vanished",
        })
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Median => "median",
            Self::Mean => "mean",
            Self::P90 => "p90",
            Self::P99 => "p99",
            Self::Total => "total",
        })
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut overall: Vec<_> = self.steps.iter().chain(&self.total).collect();
        if overall.len() > ROWS_SHOWN {
            // The rows that decide a gate must not be among those left out.
            overall.sort_by_key(|change| (change.verdict != Verdict::Slower, is_settled(change)));
        }
        let title = if self.total.is_some() { "run" } else { "step time" };
        write_changes(f, title, &overall)?;

        let mut by_step_kind = BTreeMap::<&str, Vec<&Change>>::new();
        let mut totals = Vec::new();
        for op in &self.ops {
            match &op.per_step {
                Some(kind) => by_step_kind.entry(kind).or_default().push(op),
                None => totals.push(op),
            }
        }
        for (kind, ops) in &by_step_kind {
            let step = if kind.is_empty() { "step".into() } else { format!("{} step", printable(kind)) };
            writeln!(f)?;
            write_changes(f, &format!("self time per {step}"), ops)?;
        }
        if !totals.is_empty() {
            let title = if by_step_kind.is_empty() { "total self time" } else { "total self time outside steps" };
            writeln!(f)?;
            write_changes(f, title, &totals)?;
        }
        if let Some(gate) = &self.gate {
            write!(f, "\n{gate}")?;
        }
        Ok(())
    }
}

/// Such as `-1.2% to +3.4%`.
pub(super) fn interval(change: &Change) -> Option<String> {
    let bound = |percent: f64| {
        if percent > MOST_PERCENT_SHOWN { format!("over {MOST_PERCENT_SHOWN:+}%") } else { format!("{percent:+.1}%") }
    };
    let low = change.low_percent?.min(MOST_PERCENT_SHOWN);
    Some(format!("{} to {}", bound(low), bound(change.high_percent?)))
}

/// Such as `12 to 40`, or one figure if it is the same on both sides.
fn both_sides(change: &Change, text: impl Fn(Allocated) -> String) -> Option<String> {
    match [change.allocated_before, change.allocated_after].map(|side| side.map(&text)) {
        [before, after] if before == after => before,
        sides => Some(sides.map(|side| side.unwrap_or("?".into())).join(" to ")),
    }
}

fn is_settled(change: &Change) -> bool {
    matches!(change.verdict, Verdict::Unchanged | Verdict::WithinLimit)
}

fn write_changes(f: &mut fmt::Formatter, title: &str, changes: &[&Change]) -> fmt::Result {
    let (shown, rest) = split_at_most(changes, ROWS_SHOWN);
    let mut table = TextTable::new(shown);
    table.text(title, |change| or_unnamed(&change.name));
    let has_several_measures = shown.iter().any(|change| change.measure != shown[0].measure);
    table.optional("", |change| (has_several_measures || change.measure == Measure::Mean).then_some(change.measure));
    table.optional("before", |change| (change.verdict != Verdict::New).then_some(change.before));
    table.optional("after", |change| (change.verdict != Verdict::Vanished).then_some(change.after));
    table.number("change", |change| format!("{:+}", change.after - change.before));
    table.optional("", |change| change.percent.map(|percent| format!("{percent:+.1}%")));
    table.optional("interval", |change| interval(change));
    table.number("verdict", |change| change.verdict);
    table.optional("allocs", |change| both_sides(change, |side| figure(side.allocations)));
    table.optional("allocated", |change| both_sides(change, |side| byte_size(side.allocated_bytes.round() as u64)));
    table.write(f)?;
    if !rest.is_empty() {
        let changed = rest.iter().filter(|change| !is_settled(change)).count();
        writeln!(f, "and {}, of which {changed} may have changed", counted(rest.len(), "more row"))?;
    }
    Ok(())
}
