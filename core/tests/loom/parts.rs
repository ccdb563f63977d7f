//! Blocks that are divided for quiet threads, and joined again. A part here is too small for a record, so these write
//! single words.

use std::sync::atomic::Ordering::Relaxed;

use crate::buffer::{Chunk, Size};
use crate::platform::AtomicU64;
use crate::process::{Process, model};

fn fill(chunk: Chunk, count: usize, value: u64) {
    for word in &chunk.words[..count] {
        word.store(value, Relaxed);
    }
    chunk.publish(count);
}

fn contents(chunks: &[impl AsRef<[AtomicU64]>]) -> Vec<Vec<u64>> {
    let values = |chunk: &[_]| chunk.iter().map(|word: &AtomicU64| word.load(Relaxed)).collect();
    let mut contents: Vec<Vec<u64>> =
        chunks.iter().map(AsRef::as_ref).filter(|chunk| !chunk.is_empty()).map(values).collect();
    contents.sort();
    contents
}

#[test]
fn threads_that_race_for_parts_never_share_a_word() {
    model(2, || {
        let process = Process::new();
        let capture = process.start(2);
        let other = process.clone();
        let write_all = move |process: &Process, value| {
            let chunk = process.take(capture, Size::Part).unwrap();
            fill(chunk, chunk.words.len(), value);
        };
        let writing = process.thread(1).spawn(move |_| write_all(&other, 1));
        write_all(&process, 2);
        writing.join().unwrap();
        let [first, second] = &contents(&process.recorder.stop(capture).chunks)[..] else { panic!("not two chunks") };
        assert!(first.iter().all(|word| *word == 1) && second.iter().all(|word| *word == 2), "{first:?} {second:?}");
    });
}

#[test]
fn a_stop_during_a_join_never_takes_the_whole_blocks_words_for_a_part() {
    model(2, || {
        let process = Process::new();
        let capture = process.start_ring(2);
        let [first, second] = [(); 2].map(|()| process.take(capture, Size::Part).unwrap());
        assert!(first.is_part() && second.is_part());
        // The ring's other block stays with its writer, so that the hand has only the divided one to take.
        process.take(capture, Size::Whole).unwrap();
        first.seal();
        second.seal();
        let other = process.clone();
        let joining = process.thread(1).spawn(move |_| {
            // A 1 where the second part had its length would pass for a chunk of one word.
            other.take(capture, Size::Whole).map(|chunk| fill(chunk, chunk.words.len(), 1))
        });
        let chunks = process.recorder.stop(capture).chunks;
        joining.join().unwrap();
        assert!(contents(&chunks).iter().all(|chunk| chunk.len() > 1), "{:?}", contents(&chunks));
    });
}
