//! The table of sampled blocks. All addresses here share one bucket.

use loom::sync::Arc;
use loom::thread;

use crate::buffer::LiveHeap;
use crate::format::Text;
use crate::platform::{AtomicU64, Zeroed};
use crate::process::model;

const FIRST: usize = 0x10;
const SECOND: usize = 0x30;

fn add(heap: &LiveHeap, address: usize, name: u8, bytes: u64) {
    heap.add(address, Text { len: 1, words: &[AtomicU64::new(name.into())] }, bytes);
}

fn holders(heap: &LiveHeap) -> Vec<(String, u64)> {
    let mut holders = heap.holders();
    holders.sort();
    holders
}

#[test]
fn threads_that_sample_one_op_at_once_share_its_entry_and_not_a_place() {
    model(3, || {
        let heap = Arc::new(LiveHeap::zeroed());
        let other = heap.clone();
        let adding = thread::spawn(move || add(&other, FIRST, b'a', 1));
        add(&heap, SECOND, b'a', 20);
        assert!(holders(&heap).iter().all(|(name, _)| name == "a"));
        adding.join().unwrap();
        assert_eq!(holders(&heap), [("a".into(), 21)]);
        assert!(heap.remove(FIRST).is_some() && heap.remove(SECOND).is_some());
        assert!(holders(&heap).is_empty() && !heap.may_have(FIRST));
    });
}

#[test]
fn a_place_that_one_thread_frees_as_another_takes_it_keeps_the_new_block() {
    model(3, || {
        let heap = Arc::new(LiveHeap::zeroed());
        add(&heap, FIRST, b'a', 1);
        assert!(heap.may_have(SECOND), "the addresses share a bucket");
        let other = heap.clone();
        let freeing = thread::spawn(move || assert!(other.may_have(FIRST) && other.remove(FIRST).is_some()));
        add(&heap, SECOND, b'b', 20);
        freeing.join().unwrap();
        assert_eq!(holders(&heap), [("b".into(), 20)]);
        assert!(heap.may_have(SECOND) && heap.remove(SECOND).is_some());
        assert!(holders(&heap).is_empty());
    });
}

#[test]
fn samples_that_find_a_table_full_are_counted() {
    model(0, || {
        let heap = LiveHeap::zeroed();
        for _ in 0..9 {
            add(&heap, FIRST, b'a', 1);
        }
        assert_eq!((holders(&heap), heap.lost_samples()), (vec![("a".into(), 8)], 1));
        heap.remove(FIRST);
        heap.remove(FIRST);
        add(&heap, FIRST, b'b', 1);
        add(&heap, FIRST, b'c', 1);
        assert_eq!((holders(&heap).len(), heap.lost_samples()), (2, 2));
    });
}
