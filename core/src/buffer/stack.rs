//! A lock-free stack of indices, whose links lie in the things that they index.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::platform::{AtomicU32, AtomicU64, zeroed_struct};

zeroed_struct! {
    #[repr(align(128))]
    pub struct IndexStack {
        top: AtomicU64,
    }
}

#[derive(Clone, Copy)]
struct Top {
    /// The top item's index plus one, or 0 if the stack is empty. The items' links use the same encoding.
    link: u32,
    /// Counts changes, so that a slow `pop` cannot succeed after its item has left and come back.
    changes: u32,
}

impl Top {
    fn unpack(word: u64) -> Self {
        Self { link: word as u32, changes: (word >> 32) as u32 }
    }

    fn changed_to(self, link: u32) -> u64 {
        u64::from(self.changes.wrapping_add(1)) << 32 | u64::from(link)
    }
}

impl IndexStack {
    /// Pushes `index`, which must not be on the stack already. `link` is that item's link field.
    pub fn push(&self, index: u32, link: &AtomicU32) {
        let _ = self.top.fetch_update(AcqRel, Acquire, |word| {
            let top = Top::unpack(word);
            link.store(top.link, Relaxed);
            Some(top.changed_to(index + 1))
        });
    }

    pub fn pop<'a>(&self, link_of: impl Fn(u32) -> Option<&'a AtomicU32>) -> Option<u32> {
        let popped = self.top.fetch_update(AcqRel, Acquire, |word| {
            let top = Top::unpack(word);
            let below = link_of(top.link.checked_sub(1)?)?.load(Relaxed);
            Some(top.changed_to(below))
        });
        Some(Top::unpack(popped.ok()?).link - 1)
    }
}
