//! What the counting allocator does with each block, and what the application reads of that.

use std::sync::atomic::Ordering::Relaxed;

use crate::buffer::scopes::Scope;
use crate::buffer::{LiveHeap, ThreadState};
use crate::format::{Header, Kind, Record, Role, Stored, StoredKey, Text};
use crate::local::{self, RECORDER};
use crate::platform::AtomicU64;
use crate::system::{counts, memory};

static LIVE_HEAP: LiveHeap = memory::zeroed();

/// For a block that was just allocated.
#[inline(always)]
pub fn note_block(address: usize, size: usize) {
    local::peek(|thread| {
        if thread.allocated.is_paused() || thread.allocated.add(size as u64) {
            sample(address, size);
        }
    });
}

/// Each thread's first block comes here, which is how the recorder learns of the allocator.
#[cold]
#[inline(never)]
fn sample(address: usize, size: usize) {
    RECORDER.begin_counting_allocations();
    local::peek(|thread| {
        if thread.allocated.is_paused() {
            return;
        }
        let bytes = thread.allocated.sample(size as u64, || new_seed(thread));
        if bytes > 0 {
            let innermost = thread.open_scopes.innermost_first().next();
            let name = innermost.map(|open| name_of(open.scope, open.header));
            LIVE_HEAP.add(address, name.unwrap_or_default(), bytes);
        }
    });
}

/// The address differs from run to run, and the count between threads that have had the same address.
fn new_seed(thread: &ThreadState) -> u64 {
    static SEEDS: AtomicU64 = AtomicU64::new(0);
    (std::ptr::from_ref(thread).addr() as u64).rotate_left(u64::BITS / 2) ^ SEEDS.fetch_add(1, Relaxed)
}

/// The name is taken now, as a ring may overwrite the scope long before the block is freed. Where the record does not
/// hold a run-time name, the site's own stands in, or else its module.
fn name_of(scope: Scope, header: Header) -> Text<'static> {
    let scope = Record { offset: 0, header, words: counts::record_words(scope, header) };
    let site = RECORDER.sites.read(scope.header.number());
    if scope.kind() != Kind::Poll {
        let mut values = scope.values(site.keys().len());
        for key in site.keys() {
            if let (StoredKey::Role(Role::Name), Stored::Str(name)) = (key, values.read()) {
                return name;
            }
        }
    }
    if site.name.len > 0 { site.name } else { site.module }
}

/// For a block that is about to be freed.
#[inline(always)]
pub fn forget_block(address: usize) {
    if LIVE_HEAP.may_have(address) {
        LIVE_HEAP.remove(address);
    }
}

/// Runs `resize`, which frees the block unless it returns null. The block's op holds it meanwhile, as copying it may
/// take long enough for a reading to miss it.
#[inline(always)]
pub fn resize_block(address: usize, resize: impl FnOnce() -> *mut u8) -> *mut u8 {
    let sampled = if LIVE_HEAP.may_have(address) { LIVE_HEAP.take(address) } else { None };
    let new_block = resize();
    if let Some(sampled) = sampled {
        LIVE_HEAP.discharge(sampled);
        if new_block.is_null() {
            LIVE_HEAP.put(address, sampled);
        }
    }
    new_block
}

pub fn counts_allocations() -> bool {
    RECORDER.counts_allocations()
}

/// The most that the live heap's tables take.
pub fn table_bytes() -> usize {
    if counts_allocations() { size_of::<LiveHeap>() } else { 0 }
}

/// The name of each op that holds memory, with an estimate of its bytes. What was allocated in no recorded scope has
/// the empty name.
pub fn heap_holders() -> Vec<(String, u64)> {
    LIVE_HEAP.holders()
}

pub fn lost_heap_samples() -> u64 {
    LIVE_HEAP.lost_samples()
}

/// Runs work of traceme's own, whose allocations are neither counted nor sampled.
#[inline(always)]
pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    local::peek(
        #[inline(always)]
        |thread| {
            let _pause = thread.allocated.pause();
            work()
        },
    )
}
