//! Scopes, chunks and rings.

use std::sync::atomic::Ordering::Relaxed;

use crate::buffer::Size;
use crate::format::{Kind, records};
use crate::process::{Process, ids, ids_in, model};

#[test]
fn a_stop_during_writing_and_rollover_gets_whole_events_and_all_earlier_ones() {
    model(2, || {
        let process = Process::new();
        let site = process.site(Kind::Scope);
        let capture = process.start(2);
        let thread = process.thread(1);
        thread.scopes(site, [1]);
        let writing = thread.spawn(move |thread| thread.scopes(site, [2, 3]));
        let held = ids(&process.recorder.stop(capture).chunks);
        assert!(held.starts_with(&[1]) && held.is_sorted_by(|a, b| a < b), "{held:?}");
        writing.join().unwrap();
    });
}

#[test]
fn a_slow_thread_leaves_no_earlier_event_or_loss_in_the_next_capture() {
    model(1, || {
        let process = Process::new();
        let site = process.site(Kind::Scope);
        let first = process.start(1);
        let slow = process.thread(1);
        slow.scopes(site, [1, 2]);
        let writing = slow.spawn(move |slow| slow.scopes(site, [3]));
        assert_eq!(ids(&process.recorder.stop(first).chunks), [1, 2]);
        process.release(first);
        let second = process.start(2);
        process.thread(2).scopes(site, [7]);
        writing.join().unwrap();
        let held = process.recorder.stop(second);
        // The third began after the first capture's stop, if it is here.
        assert!(matches!(ids(&held.chunks)[..], [7] | [3, 7]));
        assert_eq!((held.losses.dropped, held.losses.refused), (0, None));
    });
}

#[test]
fn a_guard_that_ends_late_never_writes_into_the_next_capture() {
    model(2, || {
        let process = Process::new();
        let site = process.site(Kind::Scope);
        let first = process.start(1);
        let early = process.thread(1);
        let scope = early.begin(site, 1).unwrap();
        early.retire();
        let closing = early.spawn(move |early| early.end(scope));
        assert_eq!(ids(&process.recorder.stop(first).chunks), [1]);
        process.release(first);
        let second = process.start(1);
        let _still_open = process.thread(2).begin(site, 7).unwrap();
        closing.join().unwrap();
        let chunks = process.recorder.stop(second).chunks;
        assert_eq!(ids(&chunks), [7]);
        assert_eq!(records(chunks.first().unwrap()).last().unwrap().end(), None);
    });
}

#[test]
fn threads_that_race_for_the_last_chunk_keep_or_count_every_event() {
    model(2, || {
        let process = Process::new();
        let site = process.site(Kind::Scope);
        let capture = process.start(1);
        let other = process.thread(1).spawn(move |other| {
            other.scopes(site, [1]);
            other.retire();
        });
        process.thread(2).scopes(site, [5, 6]);
        other.join().unwrap();
        let held = process.recorder.stop(capture);
        assert_eq!(ids(&held.chunks).len() as u64 + held.losses.dropped, 3);
    });
}

#[test]
fn a_ring_does_not_reuse_what_a_stop_is_reading() {
    model(2, || {
        let process = Process::new();
        let site = process.site(Kind::Scope);
        let capture = process.start_ring(1);
        let thread = process.thread(1);
        thread.scopes(site, [1, 2]);
        let writing = thread.spawn(move |thread| thread.scopes(site, [3]));
        let held = process.recorder.stop(capture);
        let kept = ids(&held.chunks);
        let overwritten = held.losses.overwritten;
        assert!(matches!((&kept[..], overwritten), ([1, 2], 0) | ([] | [3], 2)), "{kept:?}, {overwritten}");
        writing.join().unwrap();
        assert_eq!(ids(&held.chunks), kept);
    });
}

#[test]
fn a_snapshot_during_writing_gets_whole_events() {
    model(2, || {
        let process = Process::new();
        let site = process.site(Kind::Scope);
        let capture = process.start(2);
        let thread = process.thread(1);
        thread.scopes(site, [1]);
        let writing = thread.spawn(move |thread| thread.scopes(site, [2, 3]));
        let chunks = process.copy(capture);
        assert!(ids(&chunks).starts_with(&[1]));
        writing.join().unwrap();
    });
}

/// With two words and not whole records, as each word that the copy may read stale doubles the cases.
#[test]
fn a_copy_during_reuse_gets_the_old_chunk_or_the_new_and_never_a_mix() {
    model(2, || {
        let process = Process::new();
        let capture = process.start_ring(1);
        let chunk = process.take(capture, Size::Whole).unwrap();
        let write = move |value| {
            chunk.words[0].store(value, Relaxed);
            chunk.words[1].store(value, Relaxed);
            chunk.publish(2);
        };
        write(1);
        chunk.seal();
        let reusing = process.thread(1).spawn(move |_| chunk.reuse(chunk.sealed(capture.number).unwrap(), || write(2)));
        let copies = process.copy(capture);
        let words: Vec<u64> = copies.iter().flatten().map(|word| word.load(Relaxed)).collect();
        assert!(matches!(words[..], [1, 1] | [2, 2] | []), "{words:?}");
        assert!(reusing.join().unwrap());
    });
}

#[test]
fn a_capture_that_comes_and_goes_takes_nothing_from_another() {
    model(1, || {
        let process = Process::new();
        let site = process.site(Kind::Scope);
        let lasting = process.start(2);
        let writing = process.thread(1).spawn(move |thread| thread.scopes(site, [1, 2, 3]));
        let brief = process.start(1);
        let seen = ids(&process.recorder.stop(brief).chunks);
        assert!(seen.len() <= 2, "{seen:?}");
        process.release(brief);
        writing.join().unwrap();
        let held = process.recorder.stop(lasting);
        assert_eq!((ids(&held.chunks), held.losses.dropped), (vec![1, 2, 3], 0));
    });
}

#[test]
fn a_site_that_is_first_used_as_a_capture_starts_is_wanted_afterwards() {
    model(2, || {
        let process = Process::new();
        let other = process.clone();
        let adding = process.thread(1).spawn(move |_| other.site(Kind::Scope));
        process.start(1);
        assert!(adding.join().unwrap().admitted().is_wanted());
    });
}

#[test]
fn a_capture_that_stops_never_switches_off_one_that_has_started() {
    model(2, || {
        let process = Process::new();
        let first = process.start(1);
        let other = process.clone();
        let stopping = process.thread(1).spawn(move |_| other.recorder.stop_new_events(first.slot));
        process.start(1);
        assert_eq!(process.recorder.level(), 1);
        stopping.join().unwrap();
        assert_eq!(process.recorder.level(), 1);
    });
}

#[test]
fn a_chunk_that_is_drained_as_a_new_thread_adopts_it_loses_nothing_and_repeats_nothing() {
    model(2, || {
        let process = Process::new();
        let site = process.site(Kind::Scope);
        let capture = process.start_drained(2);
        let first = process.thread(1);
        first.scopes(site, [1]);
        first.retire();
        let writing = process.thread(2).spawn(move |second| second.scopes(site, [2]));
        let arena = process.recorder.arena(capture.slot);
        let chunk = arena.chunks_of(capture.number).next().unwrap();
        let mut saved = Vec::new();
        if let Some(sealed) = chunk.sealed(capture.number) {
            let records = ids_in(chunk.published());
            if arena.give_back(chunk, sealed) {
                saved = records;
            }
        }
        writing.join().unwrap();
        saved.extend(ids(&process.recorder.stop(capture).chunks));
        assert_eq!(saved, [1, 2]);
    });
}
