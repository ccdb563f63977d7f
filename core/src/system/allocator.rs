//! The global allocator that counts.

use std::alloc::{GlobalAlloc, Layout};

use crate::heap;
use crate::platform::IS_OFF;

/// Wraps a global allocator, so that scopes, tasks and steps get counts of their allocations and bytes, and a trace
/// says which ops hold memory that keeps growing.
///
/// ```
/// use std::alloc::System;
/// use traceme::stats::{OpQuery, OpTable};
/// use traceme::{CountingAllocator, HostTracer, trace_me};
///
/// #[global_allocator]
/// static ALLOCATOR: CountingAllocator<System> = CountingAllocator::new(System);
///
/// fn main() -> traceme::Result<()> {
///     let tracer = HostTracer::start(Default::default())?;
///     {
///         trace_me!("load");
///         std::hint::black_box(vec![0_u8; 1000]);
///     }
///     let rows = OpTable::of(&tracer.stop(), &OpQuery::default()).rows();
///     assert_eq!((rows[0].allocations, rows[0].allocated_bytes), (Some(1), Some(1000)));
///     Ok(())
/// }
/// ```
///
/// A `realloc` counts as one allocation of its new size. The wrapper never allocates, takes a lock or panics, and with
/// the feature `off` it only passes calls on.
///
/// Bytes are those that were asked for, whether or not they were freed. A scope's record grows by 16 bytes.
#[derive(Debug, Default)]
pub struct CountingAllocator<A>(A);

impl<A> CountingAllocator<A> {
    /// Every call is passed on to `inner`.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

#[inline(always)]
fn noted(block: *mut u8, size: usize) -> *mut u8 {
    if !IS_OFF && !block.is_null() {
        heap::note_block(block.addr(), size);
    }
    block
}

// SAFETY: every call is passed on as it is, and its result is returned as it is. The counting does not unwind, and
// touches no block.
unsafe impl<A: GlobalAlloc> GlobalAlloc for CountingAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        noted(unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        noted(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !IS_OFF {
            heap::forget_block(block.addr());
        }
        // SAFETY: as the caller promises.
        unsafe { self.0.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        let resize = || unsafe { self.0.realloc(block, layout, new_size) };
        noted(if IS_OFF { resize() } else { heap::resize_block(block.addr(), resize) }, new_size)
    }
}
