//! The order of an op table's rows.

use std::cmp::{Ordering, Reverse};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::key::OpKey;
use super::row::{OpRow, place};
use crate::base::time::Time;
use crate::trace::model::DeviceKind;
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
}

/// What a row is sorted by. It is far smaller than the row.
pub struct Rank<'a> {
    /// The row's, in its table.
    pub position: usize,
    key: &'a OpKey,
    /// The devices' rows come first, and the profiler's own last.
    class: (Reverse<bool>, bool),
    figure: f64,
    total: Time,
}

impl<'a> Rank<'a> {
    pub fn new(position: usize, key: &'a OpKey, figures: &OpRow, column: OpColumn) -> Self {
        Self {
            position,
            key,
            class: (Reverse(key.device().is_some()), is_profiler_call(key.name())),
            figure: column.figure(figures),
            total: if column == OpColumn::Name { Time::ZERO } else { figures.total },
        }
    }

    fn by_figures(&self, other: &Self) -> Ordering {
        self.class.cmp(&other.class).then(other.figure.total_cmp(&self.figure)).then(other.total.cmp(&self.total))
    }
}

pub fn sort(ranks: &mut [Rank]) {
    ranks.sort_unstable_by(Rank::by_figures);
    // Names lie all over memory, so each is read once, and only where it decides.
    for equals in ranks.chunk_by_mut(|a, b| a.by_figures(b).is_eq()) {
        equals.sort_by_cached_key(|rank| name_order(rank.key));
    }
}

/// `layer#10` comes after `layer#9`.
fn name_order(key: &OpKey) -> impl Ord {
    let numbered = key.name().rsplit_once('#').and_then(|(name, number)| Some((name, number.parse().ok()?)));
    let device = key.device().map(DeviceKind::name);
    (numbered.unwrap_or((key.name(), 0_u32)), key.split(), device, key.path(), key.module(), key.outer_splits())
}

/// Puts each path's rows before those of the paths below it. Siblings keep their order, each by its first row; a path
/// that has no row of its own goes by its first descendant.
pub fn as_tree(ranks: &mut [Rank]) {
    // Each path is known by a number, from that of the path above it and its last part.
    let mut numbers = HashMap::default();
    let mut paths = Vec::with_capacity(ranks.len());
    for Rank { key, .. } in ranks.iter() {
        let mut path = SmallVec::<[u32; 4]>::new();
        for part in place(key.path(), key.outer_splits(), key.split()) {
            let unused = numbers.len() as u32;
            path.push(*numbers.entry((path.last().copied(), part)).or_insert(unused));
        }
        paths.push(path);
    }

    let mut first_rows = vec![None; numbers.len()];
    drop(numbers);
    for (row, path) in (0_u32..).zip(&paths) {
        if let Some(own) = path.last() {
            first_rows[*own as usize].get_or_insert(row);
        }
    }
    let mut places = vec![SmallVec::new(); ranks.len()];
    for (row, (mut path, rank)) in (0_u32..).zip(paths.into_iter().zip(ranks.iter())) {
        for number in &mut path {
            *number = *first_rows[*number as usize].get_or_insert(row);
        }
        places[rank.position] = path;
    }
    ranks.sort_by(|a, b| places[a.position].cmp(&places[b.position]));
}
