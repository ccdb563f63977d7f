//! The library's own buffer files, compiled against loom, under the interleavings and stale reads that it explores.
#![allow(dead_code, reason = "the rest of the library, which uses the rest of these files, is not compiled here")]

#[path = "../../src/record/arena.rs"]
mod arena;
#[path = "../../src/record/chunk.rs"]
mod chunk;
#[path = "../../src/record/layout.rs"]
mod layout;
mod platform;
#[path = "../../src/record/ring.rs"]
mod ring;
#[path = "../../src/record/writer.rs"]
mod writer;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use arena::Arena;
use chunk::Contents;
use layout::{Kind, OPEN, header, records};
use loom::thread::{self, JoinHandle};
use platform::{AtomicU64, Slabs};
use writer::Writer;

const EVENT_WORDS: usize = 4;

fn model(preemptions: usize, scenario: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(scenario);
}

/// With capture 1 open.
fn arena(chunks: usize, limit: usize, is_ring: bool) -> Arc<Arena> {
    let arena = Arena::new(Slabs::new(chunks));
    arena.open(1, limit, is_ring);
    Arc::new(arena)
}

/// A thread that never notices the end of its capture, as the slowest real one would not.
struct Recorder {
    arena: Arc<Arena>,
    writer: Writer,
    capture: u32,
    serial: u32,
}

impl Recorder {
    fn new(arena: &Arc<Arena>, capture: u32, serial: u32) -> Self {
        Self { arena: Arc::clone(arena), writer: Writer::new(), capture, serial }
    }

    /// Each word tells the id, so a mix of two events shows. Returns the word that holds the end.
    fn write(&self, id: u64, end: u64) -> Option<&'static AtomicU64> {
        let slot = self.writer.reserve(self.capture, EVENT_WORDS).or_else(|| {
            self.roll_over(id);
            self.writer.reserve(self.capture, EVENT_WORDS)
        });
        let Some(slot) = slot else {
            self.arena.count_dropped(self.capture, self.serial);
            return None;
        };
        let words = slot.words;
        for (word, value) in words.iter().zip([header(Kind::Scope, EVENT_WORDS, id as u32), id, end, !id]) {
            word.store(value, Relaxed);
        }
        slot.publish();
        Some(&words[2])
    }

    fn roll_over(&self, now: u64) {
        self.writer.roll_over(&self.arena, self.capture, EVENT_WORDS, (self.serial, ""), now);
    }

    fn events(&self, ids: impl IntoIterator<Item = u64>) {
        ids.into_iter().for_each(|id| _ = self.write(id, id));
    }

    fn retire(&self) {
        self.writer.retire(&self.arena, self.serial, 100);
    }

    fn spawn(self, work: impl FnOnce(&Self) + 'static) -> JoinHandle<()> {
        thread::spawn(move || work(&self))
    }
}

/// The events' ids, ascending, having checked that every record is whole.
fn ids(chunks: &[Contents]) -> Vec<u64> {
    let mut ids = Vec::new();
    for chunk in chunks {
        let mut read = 0;
        for record in records(&chunk.words) {
            assert!(read > 0 || record.kind() == Kind::Thread, "a chunk says whose it is");
            read += record.words.len();
            if record.kind().is_event() {
                let id = u64::from(record.site());
                assert_eq!((record.start(), record.values().word()), (id, !id), "a torn event");
                assert!([OPEN, id].contains(&record.end()), "another event's end");
                ids.push(id);
            }
        }
        assert_eq!(read, chunk.words.len(), "published words that are not records");
    }
    ids.sort_unstable();
    ids
}

#[test]
fn a_stop_during_writing_and_rollover_gets_whole_events_and_all_earlier_ones() {
    model(3, || {
        let arena = arena(2, 2, false);
        let recorder = Recorder::new(&arena, 1, 1);
        recorder.events([1]);
        let writing = recorder.spawn(|recorder| recorder.events([2, 3]));
        let held = ids(&arena.freeze(1));
        assert!(held.starts_with(&[1]) && held.is_sorted_by(|a, b| a < b), "{held:?}");
        writing.join().unwrap();
        assert_eq!(ids(&arena.freeze(1)), [1, 2, 3]);
    });
}

#[test]
fn a_slow_thread_leaves_no_event_or_loss_in_the_next_capture() {
    model(1, || {
        let arena = arena(4, 2, false);
        let slow = Recorder::new(&arena, 1, 1);
        slow.events([1]);
        let writing = slow.spawn(|slow| slow.events([2, 3]));
        assert!(ids(&arena.freeze(1)).starts_with(&[1]));
        arena.open(2, 3, false);
        Recorder::new(&arena, 2, 2).events([7]);
        writing.join().unwrap();
        assert_eq!(ids(&arena.freeze(2)), [7]);
        let losses = arena.losses();
        assert_eq!((losses.dropped, losses.refused), (0, None));
    });
}

#[test]
fn a_guard_that_ends_late_never_writes_into_the_next_capture() {
    model(3, || {
        let arena = arena(2, 1, false);
        let first = Recorder::new(&arena, 1, 1);
        let end = first.write(1, OPEN).unwrap();
        first.retire();
        let closing = thread::spawn(move || end.store(1, Release));
        assert_eq!(ids(&arena.freeze(1)), [1]);
        arena.open(2, 1, false);
        Recorder::new(&arena, 2, 2).events([7]);
        closing.join().unwrap();
        assert_eq!(ids(&arena.freeze(2)), [7]);
    });
}

#[test]
fn threads_that_race_for_the_last_chunk_keep_or_count_every_event() {
    model(2, || {
        let arena = arena(1, 1, false);
        let other = Recorder::new(&arena, 1, 1).spawn(|other| {
            other.events([1]);
            other.retire();
        });
        Recorder::new(&arena, 1, 2).events([5, 6]);
        other.join().unwrap();
        assert_eq!(ids(&arena.freeze(1)).len() as u64 + arena.losses().dropped, 3);
    });
}

#[test]
fn a_ring_does_not_reuse_what_a_stop_is_reading() {
    model(2, || {
        let arena = arena(1, 1, true);
        let recorder = Recorder::new(&arena, 1, 1);
        recorder.events([1, 2]);
        let writing = recorder.spawn(|recorder| recorder.events([3]));
        let frozen = arena.freeze(1);
        let (held, overwritten) = (ids(&frozen), arena.losses().overwritten);
        assert!(matches!((&held[..], overwritten), ([1, 2], 0) | ([] | [3], 2)), "{held:?}, {overwritten}");
        writing.join().unwrap();
        assert_eq!(ids(&frozen), held);
    });
}

#[test]
fn a_snapshot_during_writing_gets_whole_events() {
    model(2, || {
        let arena = arena(2, 2, false);
        let recorder = Recorder::new(&arena, 1, 1);
        recorder.events([1]);
        let writing = recorder.spawn(|recorder| recorder.events([2, 3]));
        assert!(ids(&arena.copy(1).0).starts_with(&[1]));
        writing.join().unwrap();
    });
}

#[test]
fn a_snapshot_during_recycling_gets_the_old_chunk_or_the_new_and_never_a_mix() {
    model(1, || {
        let arena = arena(1, 1, true);
        let recorder = Recorder::new(&arena, 1, 1);
        recorder.events([1]);
        // Rolls over early: each word that a copy may read stale doubles the cases.
        let writing = recorder.spawn(|recorder| {
            recorder.roll_over(2);
            recorder.events([2]);
        });
        let held = ids(&arena.copy(1).0);
        assert!(matches!(held[..], [1] | [] | [2]), "{held:?}");
        writing.join().unwrap();
    });
}
