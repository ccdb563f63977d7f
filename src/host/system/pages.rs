//! An allocator for large arrays, which maps them itself so that it can ask for huge pages.
//!
//! That advice outlasts a `free`, so it must not be given on memory from the program's allocator.

use std::alloc::Layout;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator, Global};
use allocator_api2::vec::Vec;
use bytemuck::Zeroable;

/// The size of a huge page. A smaller array gains nothing, and comes from the program's allocator.
const HUGE_PAGE: usize = 2 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Pages;

fn is_mapped(layout: Layout) -> bool {
    /// No system's pages are smaller.
    const SMALLEST_PAGE: usize = 4096;
    cfg!(linux) && layout.size() >= HUGE_PAGE && layout.align() <= SMALLEST_PAGE
}

// SAFETY: a block is a mapping of its own or one of `Global`'s, as its layout decides, and is given back the same way.
// Each has exactly the size that was asked for, so a caller cannot come back with a layout that decides otherwise.
unsafe impl Allocator for Pages {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if is_mapped(layout) { os::map(layout.size()) } else { Global.allocate(layout) }
    }

    fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if is_mapped(layout) { os::map(layout.size()) } else { Global.allocate_zeroed(layout) }
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller promises that the block is from here, with this layout.
        unsafe { if is_mapped(layout) { os::unmap(block, layout.size()) } else { Global.deallocate(block, layout) } }
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: as the caller promises.
        unsafe { self.resize(block, old, new) }
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: as the caller promises.
        unsafe { self.resize(block, old, new) }
    }
}

impl Pages {
    /// # Safety
    ///
    /// The block is from this allocator, with the `old` layout.
    unsafe fn resize(self, block: NonNull<u8>, old: Layout, new: Layout) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the block is resized or freed in the way that it was made, and a copy fits both blocks.
        unsafe {
            // It fails for a block with spare room, which the system keeps as two mappings.
            if is_mapped(old)
                && is_mapped(new)
                && let Ok(resized) = os::remap(block, old.size(), new.size())
            {
                return Ok(resized);
            }
            let moved = self.allocate(new)?;
            block.copy_to_nonoverlapping(moved.cast(), old.size().min(new.size()));
            self.deallocate(block, old);
            Ok(moved)
        }
    }
}

/// Allocates `len` zeros, and `spare` capacity that takes no memory until it is used. `None` if out of memory.
pub fn zeroed_vec<T: Zeroable>(len: usize, spare: usize) -> Option<Vec<T, Pages>> {
    let capacity = len.checked_add(spare)?;
    let layout = Layout::array::<T>(capacity).ok()?;
    let block = Pages.allocate_zeroed(layout).ok()?;
    if is_mapped(layout) {
        os::avoid_huge_pages_after(block, len * size_of::<T>());
    }
    // SAFETY: the block is from this allocator and has room for `capacity` items, each of which is valid as zeros.
    Some(unsafe { Vec::from_raw_parts_in(block.cast().as_ptr(), len, capacity, Pages) })
}

#[cfg(linux)]
mod os {
    use std::ffi::c_void;
    use std::ptr::{self, NonNull};

    use super::AllocError;
    use crate::host::system::process::page_size;

    fn checked(start: *mut c_void, len: usize) -> Result<NonNull<[u8]>, AllocError> {
        let start = NonNull::new(start).filter(|start| start.as_ptr() != libc::MAP_FAILED).ok_or(AllocError)?;
        Ok(NonNull::slice_from_raw_parts(start.cast(), len))
    }

    pub fn map(len: usize) -> Result<NonNull<[u8]>, AllocError> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new anonymous mapping, at an address that the system picks, touches nothing that exists.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, access, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0) };
        let block = checked(start, len)?;
        // SAFETY: the range is the new mapping, and this advice changes neither contents nor access.
        unsafe { libc::madvise(start, len, libc::MADV_HUGEPAGE) };
        Ok(block)
    }

    pub fn avoid_huge_pages_after(block: NonNull<[u8]>, used: usize) {
        let used = used.next_multiple_of(page_size());
        let start = block.cast::<u8>().as_ptr().wrapping_add(used).cast();
        // SAFETY: this advice changes neither contents nor access.
        unsafe { libc::madvise(start, block.len().saturating_sub(used), libc::MADV_NOHUGEPAGE) };
    }

    /// # Safety
    ///
    /// The range is one whole block from here, and is not used again unless this fails.
    pub unsafe fn remap(block: NonNull<u8>, len: usize, new_len: usize) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: as the caller promises.
        checked(unsafe { libc::mremap(block.as_ptr().cast(), len, new_len, libc::MREMAP_MAYMOVE) }, new_len)
    }

    /// # Safety
    ///
    /// The range is one whole block from here, and is not used again.
    pub unsafe fn unmap(block: NonNull<u8>, len: usize) {
        // SAFETY: as the caller promises.
        unsafe { libc::munmap(block.as_ptr().cast(), len) };
    }
}

/// No block is mapped on other systems.
#[cfg(not(linux))]
mod os {
    use std::ptr::NonNull;

    use super::AllocError;

    pub fn map(_len: usize) -> Result<NonNull<[u8]>, AllocError> {
        Err(AllocError)
    }

    pub fn avoid_huge_pages_after(_block: NonNull<[u8]>, _used: usize) {}

    pub unsafe fn remap(_block: NonNull<u8>, _len: usize, _new_len: usize) -> Result<NonNull<[u8]>, AllocError> {
        Err(AllocError)
    }

    pub unsafe fn unmap(_block: NonNull<u8>, _len: usize) {}
}
