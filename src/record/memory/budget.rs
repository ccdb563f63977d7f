//! How much memory a capture may take, while it records and while it is made into a profile.

use std::path::Path;

use traceme_core::__runtime::{HeldBytes, resident_bytes};

use super::allowance::{self, PEAK_FACTOR};
use crate::host::{Commons, headroom};
use crate::record::collect::{self, Cost, Keep, OPEN_SPANS_ALWAYS_KEPT};
use crate::record::recording::Recording;

const MIB: usize = 1 << 20;
const LARGEST_DEFAULT: usize = 1024 * MIB;

/// A capture's peak may always be this much, as the limit of a small capture is no reason to lose its events.
const SMALLEST_PEAK: usize = 40 * MIB;
/// The smallest budget for making a profile, however much the buffers hold.
const SMALLEST_BUDGET: usize = 8 * MIB;
/// What threads, caches, the file's buffers and the pages of our own code take, whatever the size of the trace.
const OVERHEAD: usize = 10 * MIB;

#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: usize,
    /// Whether it is the default, and smaller than usual for lack of memory.
    pub has_shrunk: bool,
}

impl Limit {
    /// Picks a starting capture's limit, and caps all captures together at what the process could collect.
    pub fn choose(wanted: Option<usize>) -> Self {
        allowance::begin(headroom::recent());
        let default = Self::default_bytes();
        Self { bytes: wanted.unwrap_or(default), has_shrunk: wanted.is_none() && default < LARGEST_DEFAULT }
    }

    pub fn default_bytes() -> usize {
        (headroom::recent().unwrap_or(usize::MAX) / 2 / PEAK_FACTOR).min(LARGEST_DEFAULT)
    }

    /// The budget for a profile: the peak, less what is `held`. A stopped capture's chunks are freed before grouping,
    /// so they count only against collecting.
    pub fn budget(self, held: &HeldBytes, has_stopped: bool) -> Budget {
        let peak = self.bytes.saturating_mul(PEAK_FACTOR).max(SMALLEST_PEAK);
        let beside_tables = peak.saturating_sub(held.tables + OVERHEAD);
        let beside_chunks = beside_tables.saturating_sub(held.chunks);
        let finishing = if has_stopped { beside_tables } else { beside_chunks };
        let cost = Cost { collecting: beside_chunks.max(SMALLEST_BUDGET), finishing: finishing.max(SMALLEST_BUDGET) };
        Budget { cost, fewest_open_spans: OPEN_SPANS_ALWAYS_KEPT }
    }

    /// The budget for a dump, which adds at most the memory limit plus 16 MiB.
    pub fn budget_of_dump(self) -> Budget {
        Budget::of(self.bytes.saturating_add(16 * MIB - OVERHEAD))
    }
}

/// What making one profile may take.
#[derive(Clone, Copy)]
pub struct Budget {
    pub cost: Cost,
    fewest_open_spans: usize,
}

pub struct Fitted {
    pub cost: Cost,
    /// Whether the system had less to give than the budget.
    pub was_starved: bool,
}

impl Budget {
    pub fn of(bytes: usize) -> Self {
        Self { cost: Cost::both(bytes), fewest_open_spans: 0 }
    }

    /// The same, but of at most this many bytes.
    pub fn at_most(self, bytes: usize) -> Self {
        Self { cost: self.cost.min(Cost::both(bytes)), ..self }
    }

    /// The most bytes of a recording that are worth copying, as its trace takes at least as much again.
    pub fn most_copied_bytes(self) -> usize {
        self.cost.collecting / 2
    }

    /// Leaves room for an export, whose tracks take up to twice as much memory as the trace itself.
    pub fn with_room_to_export(mut self) -> Self {
        self.cost.finishing = (self.cost.finishing / 3).max(SMALLEST_BUDGET);
        self
    }

    /// Whether this much may be taken beside the recording, before it is collected.
    pub fn has_room_for(self, bytes: usize, recording: &Recording) -> bool {
        let copied_words = recording.chunks.words() - recording.chunks.words_in_place() + recording.open_spans.len();
        copied_words * size_of::<u64>() + bytes <= self.cost.collecting && bytes <= available(bytes)
    }

    /// Cuts the recording down to this budget, and to half of what the process may still use.
    pub fn fit(self, recording: &mut Recording, keep: Keep) -> Fitted {
        let wanted = collect::worst_cost(recording).min(self.cost);
        let available = available(wanted.collecting.max(wanted.finishing));
        let cost = self.cost.min(Cost::both(available));
        let was_starved = !self.cost.is_within(cost);
        let fewest_open_spans = self.fewest_open_spans.min(available / collect::OPEN_SPAN_BYTES);
        let events_lost = |recording: &Recording| recording.losses.dropped + recording.losses.left_out;
        let lost_before = events_lost(recording);
        let cost = collect::fit(recording, cost, keep, fewest_open_spans);
        Fitted { cost, was_starved: was_starved && events_lost(recording) > lost_before }
    }
}

/// This process's fraction of `spare`, as other traced processes may be about to stop too. Half of `spare` is divided
/// evenly between them, and half by the size of their buffers.
fn own_share(spare: usize, limit_file: &Path) -> usize {
    let all = Commons::of(limit_file).others();
    let (count, others_bytes) = match allowance::declared_bytes() {
        Some(own) => (all.count.max(1), all.bytes.saturating_sub(own as u64)),
        None => (all.count + 1, all.bytes),
    };
    let own_bytes = resident_bytes().max(1) as f64;
    let share = (1.0 / count as f64 + own_bytes / (own_bytes + others_bytes as f64)) / 2.0;
    // Their buffers are part of the half that all may take.
    ((spare as u64).saturating_sub(others_bytes / 2) as f64 * share) as usize
}

/// How many bytes can be taken while leaving as much again to the program. Beyond `wanted`, it need not be exact.
pub fn available(wanted: usize) -> usize {
    if wanted <= MIB {
        return usize::MAX;
    }
    if let Some(headroom) = headroom::now() {
        let half = |free: usize| free.saturating_sub(OVERHEAD) / 2;
        let physical = headroom.physical.as_ref().map(|physical| own_share(half(physical.bytes), &physical.file));
        return half(headroom.least()).min(physical.unwrap_or(usize::MAX)).max(MIB);
    }
    // Where the system does not tell, the allocator may.
    let mut bytes = wanted;
    while Vec::<u8>::new().try_reserve_exact(bytes.saturating_mul(2)).is_err() {
        bytes /= 2;
    }
    if bytes == wanted { usize::MAX } else { bytes }
}
