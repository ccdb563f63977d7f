//! A recording: all that it takes to make a trace of one capture.

use std::sync::atomic::AtomicU64;

use traceme_core::__runtime::{Anchor, Losses, Window, anchor, append_words, nominal_ns_per_tick, used_sites};

use super::chunks::Chunks;
use super::remnants::Remnants;
use crate::trace::model::Program;

/// What a capture held at one moment.
#[derive(Default)]
pub struct Recording {
    /// These three are empty until whoever took the recording fills them in.
    pub program: Program,
    pub hostname: String,
    pub process_id: u32,
    pub started: Anchor,
    /// The wall clock at `started`.
    pub started_unix_ns: u64,
    pub until: Anchor,
    /// Whether threads went on recording after `until`.
    pub is_snapshot: bool,
    /// Whether every task had a waker of its own.
    pub has_task_wakers: bool,
    /// The tick length, to about a thousandth. The anchors, here and in each `Thread` record, give the exact rate.
    pub nominal_ns_per_tick: f64,
    /// The site table.
    pub sites: Vec<AtomicU64>,
    pub chunks: Chunks,
    /// The records of the spans that are in no chunk yet, each followed by its late values. One that has only just
    /// ended may be in a chunk too.
    pub open_spans: Vec<AtomicU64>,
    /// An upper bound on how many spans were ever open at once.
    pub most_open_spans: usize,
    pub losses: Losses,
}

fn copy_of(words: &[AtomicU64]) -> Vec<AtomicU64> {
    let mut copy = Vec::new();
    append_words(words, &mut copy);
    copy
}

impl Recording {
    /// Ends the capture. Its chunks are read in place, and hold their records until its `Slot` is dropped.
    pub fn stop(window: Window) -> Self {
        let held = window.stop();
        Self {
            chunks: Chunks::in_place(held.chunks),
            losses: held.losses,
            ..Self::of(window, anchor(), held.open_spans)
        }
    }

    /// The capture at a moment that has only just passed, with its open spans but no chunks. `None` if it has ended.
    pub fn without_chunks(window: Window, until: Anchor) -> Option<Self> {
        Some(Self { is_snapshot: true, ..Self::of(window, until, window.open_spans()?) })
    }

    fn of(window: Window, until: Anchor, open_spans: Vec<AtomicU64>) -> Self {
        Self {
            started: window.start.anchor,
            started_unix_ns: window.start.unix_ns,
            until,
            has_task_wakers: true,
            nominal_ns_per_tick: nominal_ns_per_tick(),
            sites: copy_of(used_sites()),
            open_spans,
            most_open_spans: window.most_open_spans(),
            ..Self::default()
        }
    }

    /// Another recording of the same moment, with no chunks.
    pub fn same_moment(&self) -> Self {
        Self {
            program: self.program.clone(),
            hostname: self.hostname.clone(),
            sites: copy_of(&self.sites),
            chunks: Chunks::default(),
            open_spans: copy_of(&self.open_spans),
            losses: Losses::default(),
            ..*self
        }
    }

    pub fn add_remnants(&mut self, remnants: Remnants) {
        self.losses.left_out += remnants.lost_events;
        self.losses.horizon = self.losses.horizon.max(remnants.horizon);
        self.chunks.push_copy(&remnants.words);
    }
}
