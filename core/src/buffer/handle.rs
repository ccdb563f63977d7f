//! What a guard holds of its scope.

use std::sync::atomic::Ordering::Relaxed;

use crate::format::{END, EventId, FIXED_WORDS, Header, OPEN, START};
use crate::platform::AtomicU64;

/// The header, start and end of an event, in the first capture that has it. Its chunk is not reused while it is open.
#[derive(Clone, Copy)]
pub struct Scope(pub(super) &'static [AtomicU64; FIXED_WORDS]);

impl Scope {
    #[inline(always)]
    pub fn first_word(self) -> &'static AtomicU64 {
        &self.0[0]
    }

    #[inline(always)]
    pub fn header(self) -> Header {
        Header(self.0[0].load(Relaxed))
    }

    #[inline(always)]
    pub fn start(self) -> u64 {
        self.0[START].load(Relaxed)
    }

    /// For a scope that is open, and that `thread` began.
    #[inline(always)]
    pub fn id(self, thread: u32) -> EventId {
        EventId { start: self.start(), thread, sequence: self.header().sequence() }
    }

    #[inline(always)]
    pub fn is(self, other: Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }

    #[inline(always)]
    pub fn is_open(self) -> bool {
        self.0[END].load(Relaxed) & OPEN != 0
    }

    /// Whether the event that began here at `start` is still open. It may be asked after the chunk has been reused.
    #[inline(always)]
    pub fn is_open_since(self, start: u64) -> bool {
        self.is_open() && self.start() == start
    }
}
