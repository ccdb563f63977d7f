//! The order of an op table's rows.

use std::cmp::{Ordering, Reverse};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::key::OpKey;
use super::row::{OpRow, place};
use crate::base::least::{keep_least, least};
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

impl Ord for Rank<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.by_figures(other).then_with(|| name_order(self.key).cmp(&name_order(other.key)))
    }
}

impl PartialOrd for Rank<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Rank<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Rank<'_> {}

/// The positions of the first `most` rows of the devices, and then of the hosts.
pub fn first<'a>(ranks: impl ExactSizeIterator<Item = Rank<'a>> + Clone, most: usize) -> Vec<usize> {
    let mut first = Vec::new();
    if most >= ranks.len() {
        first.extend(ranks);
        sort(&mut first);
    } else {
        first.extend(least(ranks.clone().filter(|rank| rank.key.device().is_some()), most));
        first.extend(least(ranks.filter(|rank| rank.key.device().is_none()), most));
    }
    first.into_iter().map(|rank| rank.position).collect()
}

fn sort(ranks: &mut [Rank]) {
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

/// A row's path in a tree, as a number for each of its beginnings.
type NumberedPath = SmallVec<[u32; 4]>;

/// The positions of the first `most` rows, with each path's rows before those of the paths below it. Siblings go by
/// their first row; a path that has no row of its own goes by its first descendant.
pub fn first_of_tree<'a>(ranks: impl Iterator<Item = Rank<'a>>, most: usize) -> Vec<usize> {
    let mut ranks = Vec::from_iter(ranks);
    // Before the sort, while the rows' texts can still be read in the order that they have in memory.
    let (mut paths, path_count) = numbered_paths(&ranks);
    sort(&mut ranks);
    let positions: Vec<usize> = ranks.into_iter().map(|rank| rank.position).collect();

    let mut first_rows = vec![None; path_count];
    for (row, position) in (0_u32..).zip(&positions) {
        if let Some(own) = paths[*position].last() {
            first_rows[*own as usize].get_or_insert(row);
        }
    }
    for (row, position) in (0_u32..).zip(&positions) {
        for number in &mut paths[*position] {
            *number = *first_rows[*number as usize].get_or_insert(row);
        }
    }
    let mut first = positions;
    keep_least(&mut first, most, |position| &paths[position]);
    first
}

/// Each row's path, and how many numbers they use.
fn numbered_paths(ranks: &[Rank]) -> (Vec<NumberedPath>, usize) {
    // By the number of the path above, and the last part.
    let mut numbers = IndexSet::with_capacity_and_hasher(ranks.len(), RandomState::default());
    let mut paths = Vec::with_capacity(ranks.len());
    for Rank { key, .. } in ranks {
        let mut path = NumberedPath::new();
        for part in place(key.path(), key.outer_splits(), key.split()) {
            let (number, _) = numbers.insert_full((path.last().copied(), part));
            path.push(number as u32);
        }
        paths.push(path);
    }
    (paths, numbers.len())
}
