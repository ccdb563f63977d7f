//! Reaches a scope's counts from its guard, which is kept to one pointer for the sake of programs that count nothing.

use std::ptr;
use std::sync::atomic::AtomicU64;

use crate::buffer::scopes::Scope;
use crate::format::{COUNT_WORDS, FIXED_WORDS};

/// The words that hold an open scope's counts, if its record has them.
#[inline(always)]
pub fn count_words(scope: Scope) -> Option<&'static [AtomicU64; COUNT_WORDS]> {
    let address = ptr::from_ref(scope.first_word()).addr() + FIXED_WORDS * size_of::<u64>();
    // SAFETY: an open scope's record is not reused, and one with this header has these words after its fixed ones. They
    // are atomics in a mapping of the system's, whose provenance is exposed, and which is never unmapped.
    scope.header().has_counts().then(|| unsafe { &*ptr::with_exposed_provenance(address) })
}
