//! The order of an op table's rows.

use std::cmp::Ordering;

use foldhash::HashMap;

use super::row::OpRow;
use crate::base::time::Time;
use crate::trace::model::op_name::is_profiler_call;

/// What the rows of an [`OpTable`](crate::stats::OpTable) are sorted by: the largest first, or for a name the alphabet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[allow(missing_docs, reason = "the variants are the columns")]
#[non_exhaustive]
pub enum OpColumn {
    #[default]
    #[cfg_attr(feature = "cli", value(name = "self", alias = "share"))]
    SelfTime,
    #[cfg_attr(feature = "cli", value(alias = "per-step"))]
    Total,
    Count,
    Busy,
    Waiting,
    P50,
    P99,
    Cpu,
    Ready,
    Blocked,
    Faults,
    #[cfg_attr(feature = "cli", value(alias = "allocs"))]
    Allocations,
    #[cfg_attr(feature = "cli", value(name = "allocated", aliases = ["allocated-bytes", "allocated_bytes"]))]
    AllocatedBytes,
    Polls,
    Items,
    Rate,
    #[cfg_attr(feature = "cli", value(alias = "op"))]
    Name,
    OnPath,
}

impl OpColumn {
    /// Unknown figures come last.
    fn figure(self, row: &OpRow) -> f64 {
        let time = |time: Option<Time>| time.map(|time| time.ps() as f64);
        let figure = match self {
            Self::SelfTime => time(Some(row.self_time)),
            Self::Total => time(Some(row.total)),
            Self::Count => Some(row.count as f64),
            Self::Busy => time(Some(row.busy)),
            Self::Waiting => time(Some(row.waiting)),
            Self::OnPath => time(row.on_path),
            Self::P50 => time(row.p50),
            Self::P99 => time(row.p99),
            Self::Cpu => time(row.cpu),
            Self::Ready => time(row.ready),
            Self::Blocked => time(row.blocked),
            Self::Faults => row.page_faults.map(|faults| faults as f64),
            Self::Allocations => row.allocations.map(|count| count as f64),
            Self::AllocatedBytes => row.allocated_bytes.map(|bytes| bytes as f64),
            Self::Polls => Some(row.polls as f64),
            Self::Items => Some(row.items as f64),
            Self::Rate => row.per_second,
            Self::Name => None,
        };
        figure.unwrap_or(f64::NEG_INFINITY)
    }

    pub(super) fn compare(self, a: &OpRow, b: &OpRow) -> Ordering {
        let by_total = if self == Self::Name { Ordering::Equal } else { b.total.cmp(&a.total) };
        let by_name = || name_order(a).cmp(&name_order(b));
        let profiler_last = is_profiler_call(&a.name).cmp(&is_profiler_call(&b.name));
        profiler_last.then(self.figure(b).total_cmp(&self.figure(a))).then(by_total).then_with(by_name)
    }
}

/// `layer#10` comes after `layer#9`.
fn name_order(row: &OpRow) -> impl Ord {
    let numbered = row.name.rsplit_once('#').and_then(|(name, number)| Some((name, number.parse().ok()?)));
    (numbered.unwrap_or((&row.name, 0_u32)), &row.split, row.device, &row.path, &row.module)
}

/// Keeps the first `most` of the devices' rows, and of the hosts'. A tree is one list.
pub fn keep_first(rows: &mut Vec<OpRow>, most: usize) {
    let mut counts = [0, 0];
    rows.retain(|row| {
        let count = &mut counts[usize::from(row.on_device && row.path.is_empty())];
        *count += 1;
        *count <= most
    });
}

/// Puts each path's rows before those of the paths below it. Siblings keep their order, each by its first row; a path
/// that has no row of its own goes by its first descendant.
pub fn as_tree(rows: Vec<OpRow>) -> Vec<OpRow> {
    let paths: Vec<_> = rows.iter().map(OpRow::place).collect();
    let mut ranks = HashMap::<&[_], usize>::default();
    for (rank, path) in paths.iter().enumerate() {
        ranks.entry(path).or_insert(rank);
    }
    let mut places = Vec::new();
    for (rank, path) in paths.iter().enumerate() {
        let rank_of_start = |length| *ranks.entry(&path[..length]).or_insert(rank);
        places.push((1..=path.len()).map(rank_of_start).collect::<Vec<_>>());
    }
    let mut placed: Vec<_> = places.into_iter().zip(rows).collect();
    placed.sort_by(|a, b| a.0.cmp(&b.0));
    placed.into_iter().map(|(_, row)| row).collect()
}
