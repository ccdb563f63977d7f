//! What a [counting allocator](crate::CountingAllocator) recorded.

pub(crate) mod counts;
pub(crate) mod growth;
pub(crate) mod own;
