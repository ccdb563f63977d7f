//! What is left of the chunks that a reader has no room for, by the same rule as a ring's.

use std::sync::atomic::AtomicU64;

use foldhash::{HashMap, HashSet};
use traceme_core::__runtime::{Anchor, EventId, Record, Surroundings, Survivors};

use super::segment::segments;

/// The most records kept from one chunk. A thread nests far fewer scopes than half of this, unless it leaks guards.
const MOST_RECORDS: usize = 512;

pub struct Remnants {
    /// The surviving records, in segments as in a chunk.
    pub words: Vec<AtomicU64>,
    pub lost_events: u64,
    /// The time up to which events were lost, on the steady clock.
    pub horizon: Option<u64>,
    /// The words of room left for scopes, and for values.
    room: (usize, usize),
    /// The tick on which each thread's first kept segment began.
    kept_since: HashMap<u32, u64>,
    surviving_starts: HashSet<u64>,
    until: Anchor,
    nominal_ns_per_tick: f64,
}

impl Remnants {
    /// Starts collecting from chunks that are older than those `kept`, in a recording that ends at `until`.
    pub fn new<'a>(
        kept: impl Iterator<Item = &'a [AtomicU64]>,
        until: Anchor,
        nominal_ns_per_tick: f64,
        most_words: usize,
    ) -> Self {
        let mut kept_since = HashMap::default();
        for segment in kept.flat_map(segments).filter(|segment| !segment.lead.is_remnant()) {
            let since = kept_since.entry(segment.lead.owner().thread).or_insert(until.ticks);
            *since = segment.lead.start().min(*since);
        }
        Self {
            words: Vec::new(),
            lost_events: 0,
            horizon: None,
            room: (most_words, most_words),
            kept_since,
            surviving_starts: HashSet::default(),
            until,
            nominal_ns_per_tick,
        }
    }

    /// Keeps what survives of a chunk. Add the newest first, so that the last setting of a value finds room.
    pub fn add(&mut self, chunk: &[AtomicU64]) {
        let mut survivors = Survivors::<MOST_RECORDS>::new(self.room.0, self.room.1);
        survivors.find(chunk, self);
        self.room = survivors.room();
        self.lost_events += survivors.lost;
        self.words.extend(survivors.words(chunk).map(AtomicU64::new));
        for segment in segments(chunk) {
            let last_ns = segment.ns_of(segment.last_tick(), self.nominal_ns_per_tick);
            self.horizon = self.horizon.max(Some(last_ns.min(self.until.steady_ns)));
        }
    }
}

impl Surroundings for Remnants {
    fn kept_since(&self, lead: Record) -> u64 {
        self.kept_since.get(&lead.owner().thread).copied().unwrap_or(self.until.ticks)
    }

    /// An event from before the segment is assumed to survive, as its chunk may be still to come.
    fn may_have_survived(&self, event: EventId, lead: Record) -> bool {
        event.start < lead.start() || self.surviving_starts.contains(&event.start)
    }

    fn note(&mut self, scope: Record, survives: bool) {
        if survives {
            self.surviving_starts.insert(scope.start());
        }
    }
}
