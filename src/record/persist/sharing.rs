//! What the program's threads have of a persisted capture: a way to wake its drainer, and to put a new block in shared
//! memory. They need no descriptor for either.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::Thread;

use traceme_core::__runtime::{BLOCK_BYTES, MOST_CAPTURES};

use super::live::{BLOCKS_OFFSET, SITES_OFFSET};
use crate::host::{Published, SharedView};

/// The `Sharing` of each persisted capture, indexed by its slot.
static SHARINGS: [Published<Sharing>; MOST_CAPTURES] = [const { Published::new() }; _];

pub struct Sharing {
    pub drainer: Thread,
    /// The view of shared memory. Without one, what has not been drained dies with the process.
    pub view: Option<SharedView>,
    pub usage: Arc<Usage>,
}

/// A capture's use of shared memory. Relaxed ordering is enough, as nothing else is published with these.
#[derive(Default)]
pub struct Usage {
    pub bytes: AtomicU64,
    /// The current allowance, which the drainer renews. Blocks beyond it stay private.
    pub most_bytes: AtomicU64,
    pub lacks_sites: AtomicBool,
}

pub fn publish(slot: usize, sharing: Option<Sharing>) {
    SHARINGS[slot].set(sharing);
}

pub fn wake_drainer(slot: usize) {
    SHARINGS[slot].read(|sharing| sharing.drainer.unpark());
}

pub fn share_block(slot: usize, index: u32, block: &[AtomicU64]) -> bool {
    let share = |Sharing { view, usage, .. }: &Sharing| {
        let offset = BLOCKS_OFFSET as usize + index as usize * BLOCK_BYTES;
        // The block counts before it is shared. That may sleep, and hundreds of threads could pass the check meanwhile.
        let is_allowed = usage.bytes.fetch_add(BLOCK_BYTES as u64, Relaxed) < usage.most_bytes.load(Relaxed);
        let is_shared = is_allowed && view.as_ref().is_some_and(|view| view.share(block, offset));
        if !is_shared {
            usage.bytes.fetch_sub(BLOCK_BYTES as u64, Relaxed);
        }
        is_shared
    };
    SHARINGS[slot].read(share) == Some(true)
}

pub fn share_site(slot: usize, id: u32, entry: &[AtomicU64]) {
    let offset = SITES_OFFSET as usize + id as usize * size_of::<u64>();
    SHARINGS[slot].read(|sharing| {
        if !sharing.view.as_ref().is_some_and(|view| view.write(offset, entry)) {
            sharing.usage.lacks_sites.store(true, Relaxed);
        }
    });
}
