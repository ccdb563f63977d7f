//! A recording: all that it takes to make a trace of one capture.

use std::ops::{Deref, RangeInclusive};

use super::anchor::Anchor;
use super::chunks::{Chunks, append_words};
use super::segment::Remnants;
use crate::platform::AtomicU64;

/// What a capture does not hold. Times are by the steady clock, in nanoseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Events that found no room.
    pub dropped: u64,
    /// Late arguments that found no room.
    pub dropped_args: u64,
    /// When that happened.
    pub refused: Option<RangeInclusive<u64>>,
    /// Whether a thread may have recorded more after it lost something. If not, only its last step can lack events.
    pub has_holes: bool,
    /// If so, and there is no horizon, a chunk that is missing was damaged or not wanted. No ring took it.
    pub is_from_disk: bool,
    /// Events that a ring replaced, and the time up to which it has done so.
    pub overwritten: u64,
    pub horizon: Option<u64>,
    /// Events that the capture held, and that whoever took the recording did without.
    pub left_out: u64,
    /// The same, for being outside the time that was asked for.
    pub outside_period: u64,
    /// Whether the system had less memory to give than the limit allows.
    pub was_starved: bool,
}

impl Losses {
    /// Widens `refused` to cover this time too.
    pub fn add_refusal(&mut self, during: RangeInclusive<u64>) {
        let known = self.refused.as_ref().unwrap_or(&during);
        self.refused = Some(*known.start().min(during.start())..=*known.end().max(during.end()));
    }
}

/// Words that are read where they were written, or a copy.
pub enum Words {
    InPlace(&'static [AtomicU64]),
    Copied(Vec<AtomicU64>),
}

impl Default for Words {
    fn default() -> Self {
        Self::InPlace(&[])
    }
}

impl Clone for Words {
    fn clone(&self) -> Self {
        match self {
            Self::InPlace(words) => Self::InPlace(words),
            Self::Copied(words) => {
                let mut copy = Vec::new();
                append_words(words, &mut copy);
                Self::Copied(copy)
            }
        }
    }
}

impl Deref for Words {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        match self {
            Self::InPlace(words) => words,
            Self::Copied(words) => words,
        }
    }
}

/// What a capture held at one moment.
#[derive(Default)]
pub struct Recording {
    /// These two are empty until whoever took the recording fills them in.
    pub hostname: String,
    pub process_id: u32,
    pub started: Anchor,
    /// The wall clock at `started`.
    pub started_unix_ns: u64,
    pub until: Anchor,
    /// Whether threads went on recording after `until`.
    pub is_snapshot: bool,
    /// Good to about a thousandth. The anchors, here and in each `Thread` record, give the exact rate.
    pub nominal_ns_per_tick: f64,
    /// The site table.
    pub sites: Words,
    pub chunks: Chunks,
    /// The records of the spans that are in no chunk yet, each followed by its late values. One that has only just
    /// ended may be in a chunk too.
    pub open_spans: Words,
    /// No more than this were ever open at once.
    pub most_open_spans: usize,
    pub losses: Losses,
}

impl Recording {
    /// Another recording of the same moment, with no chunks.
    pub fn same_moment(&self) -> Self {
        Self {
            hostname: self.hostname.clone(),
            sites: self.sites.clone(),
            chunks: Chunks::default(),
            open_spans: self.open_spans.clone(),
            losses: Losses::default(),
            ..*self
        }
    }

    pub fn add_remnants(&mut self, remnants: Remnants) {
        self.losses.left_out += remnants.lost_events;
        self.losses.horizon = self.losses.horizon.max(remnants.horizon);
        self.chunks.push_copy(&remnants.into_words());
    }
}
