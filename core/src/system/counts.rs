//! Reaches a scope's counts and values from its guard, which is kept to one pointer for the sake of plain scopes.

use std::{ptr, slice};

use super::AtomicU64;
use crate::buffer::scopes::Scope;
use crate::format::{COUNT_WORDS, FIXED_WORDS, Header};

/// The words that hold an open scope's counts, if its record has them.
#[inline(always)]
pub fn count_words(scope: Scope) -> Option<&'static [AtomicU64; COUNT_WORDS]> {
    let address = ptr::from_ref(scope.first_word()).addr() + FIXED_WORDS * size_of::<u64>();
    // SAFETY: an open scope's record is not reused, and one with this header has these words after its fixed ones. They
    // are atomics in a mapping of the system's, whose provenance is exposed, and which is never unmapped.
    scope.header().has_counts().then(|| unsafe { &*ptr::with_exposed_provenance(address) })
}

/// All of a scope's record. `header` is what its first word held while the scope was open.
#[inline(always)]
pub fn record_words(scope: Scope, header: Header) -> &'static [AtomicU64] {
    let first = ptr::with_exposed_provenance(ptr::from_ref(scope.first_word()).addr());
    // SAFETY: the header gives the length that was reserved for the record, so these words lie in one chunk, whatever it
    // holds by now. They are atomics in a mapping whose provenance is exposed, and which is never unmapped.
    unsafe { slice::from_raw_parts(first, header.words()) }
}
