//! Memory that outlives the process: views of a file in shared memory, in the place of a buffer's own pages.
//!
//! The program's threads make these without a descriptor, from one view of the whole file. A new mapping is made aside
//! and then moved into place, as a `MAP_FIXED` that fails may leave a hole where the buffer was.

pub use os::{SharedView, unshare};

#[cfg(linux)]
mod os {
    use std::ffi::c_void;
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::{Relaxed, Release};
    use std::{io, mem, ptr, slice};

    use crate::host::system::process::page_size;

    const ACCESS: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

    /// Whole pages that nothing else refers to. Dropping it unmaps them.
    struct Mapping {
        start: *mut c_void,
        len: usize,
    }

    impl Mapping {
        fn checked(start: *mut c_void, len: usize) -> io::Result<Self> {
            if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self { start, len }) }
        }

        fn new(len: usize, access: libc::c_int, flags: libc::c_int, descriptor: libc::c_int) -> io::Result<Self> {
            // SAFETY: a new mapping, at an address that the system picks, touches nothing that exists.
            let mapping =
                Self::checked(unsafe { libc::mmap(ptr::null_mut(), len, access, flags, descriptor, 0) }, len)?;
            mapping.advise(libc::MADV_DONTDUMP);
            Ok(mapping)
        }

        /// Calls `madvise` on the mapping. The advice must change neither contents nor access.
        fn advise(&self, advice: libc::c_int) -> bool {
            // SAFETY: the range is this mapping's own.
            unsafe { libc::madvise(self.start, self.len, advice) == 0 }
        }

        /// Moves this mapping over the pages of `words`. Returns false if it cannot, and `words` keep their pages.
        fn move_over(self, words: &[AtomicU64]) -> bool {
            let target = words.as_ptr().cast_mut().cast::<c_void>();
            let page = page_size();
            if !target.addr().is_multiple_of(page) || !self.len.is_multiple_of(page) || self.len != size_of_val(words) {
                return false;
            }
            let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
            // SAFETY: only pages that `words` cover whole are replaced, in one step, by as many that may be read and
            // written. Their values change, which a shared reference to atomics allows. A move of the same size asks
            // for no memory, and is refused before anything is unmapped if there are too many mappings.
            let is_moved = unsafe { libc::mremap(self.start, self.len, self.len, flags, target) } == target;
            if is_moved {
                mem::forget(self);
            }
            is_moved
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // SAFETY: nothing refers to these pages.
            unsafe { libc::munmap(self.start, self.len) };
        }
    }

    /// Allocates backing for these whole pages of a shared file, so no access can fault. False if there is no space.
    fn reserve(start: *mut c_void, len: usize) -> bool {
        // SAFETY: these calls only bring pages in, and fail for a range that is not mapped or has no room behind it.
        unsafe {
            if libc::madvise(start, len, libc::MADV_POPULATE_WRITE) == 0 {
                return true;
            }
            // Before Linux 5.14, locking is the only way.
            let is_unknown = io::Error::last_os_error().kind() == io::ErrorKind::InvalidInput;
            let is_locked = is_unknown && libc::mlock(start, len) == 0;
            if is_unknown {
                libc::munlock(start, len);
            }
            is_locked
        }
    }

    /// A mapping of a whole file, which must not be truncated while any view of it exists. The child of a `fork` does
    /// not inherit it, so it belongs in a [`ProcessLocal`](crate::host::ProcessLocal).
    pub struct SharedView {
        mapping: Mapping,
        process_id: u32,
    }

    // SAFETY: its pages are only ever used as atomics.
    unsafe impl Send for SharedView {}
    // SAFETY: as above.
    unsafe impl Sync for SharedView {}

    impl SharedView {
        pub fn new(file: &File, len: usize) -> io::Result<Self> {
            let mapping = Mapping::new(len, libc::PROT_NONE, libc::MAP_SHARED, file.as_raw_fd())?;
            // Under `mlockall`, giving it access before this would bring in every page.
            // SAFETY: the range is this mapping's own.
            unsafe { libc::munlock(mapping.start, len) };
            // SAFETY: as above.
            if unsafe { libc::mprotect(mapping.start, len, ACCESS) } != 0 {
                return Err(io::Error::last_os_error());
            }
            mapping.advise(libc::MADV_DONTFORK);
            Ok(Self { mapping, process_id: std::process::id() })
        }

        /// The address of `offset` in the view. `None` if `words` do not fit there, or in a child process.
        fn address_of(&self, offset: usize, words: &[AtomicU64]) -> Option<*mut c_void> {
            let fits =
                offset.checked_add(size_of_val(words))? <= self.mapping.len && offset.is_multiple_of(size_of::<u64>());
            // The child of a bare `clone` runs no handlers, and may get here.
            (fits && self.process_id == std::process::id()).then(|| self.mapping.start.wrapping_byte_add(offset))
        }

        /// Makes `block` a view of the file from `offset`, where nothing has been written. False if there is no room.
        pub fn share(&self, block: &[AtomicU64], offset: usize) -> bool {
            let Some(source) = self.address_of(offset, block) else { return false };
            let len = size_of_val(block);
            // SAFETY: with an old size of 0, this makes a second mapping of the same pages, where the system picks.
            let Ok(view) = Mapping::checked(unsafe { libc::mremap(source, 0, len, libc::MREMAP_MAYMOVE) }, len) else {
                return false;
            };
            // In a child, guards from before the fork must find something mapped there.
            view.advise(libc::MADV_DOFORK) && reserve(view.start, len) && view.move_over(block)
        }

        /// Copies `words` to `offset`, in order. False if there is no room.
        pub fn write(&self, offset: usize, words: &[AtomicU64]) -> bool {
            let Some(target) = self.address_of(offset, words) else { return false };
            let into_page = offset % page_size();
            if !reserve(target.wrapping_byte_sub(into_page), into_page + size_of_val(words)) {
                return false;
            }
            // SAFETY: the range is aligned, lies within the mapping, has its pages, and is only used as atomics.
            let target = unsafe { slice::from_raw_parts(target.cast::<AtomicU64>(), words.len()) };
            for (to, from) in target.iter().zip(words) {
                to.store(from.load(Relaxed), Release);
            }
            true
        }
    }

    /// Gives `blocks` private zeros again. With `frees_file`, their part of the file is freed too. False if they stay
    /// shared. It does not allocate.
    pub fn unshare(blocks: &[AtomicU64], frees_file: bool) -> bool {
        let len = size_of_val(blocks);
        let Ok(zeros) = Mapping::new(len, ACCESS, libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE, -1) else {
            return false;
        };
        // Through a second view, so that the blocks are never left without pages behind them.
        let old_view = frees_file.then(|| {
            // SAFETY: as in `share`. It fails for memory that is not shared.
            Mapping::checked(
                unsafe { libc::mremap(blocks.as_ptr().cast_mut().cast(), 0, len, libc::MREMAP_MAYMOVE) },
                len,
            )
        });
        let is_private = zeros.move_over(blocks);
        if is_private && let Some(Ok(old_view)) = old_view {
            // SAFETY: the range is this view's own, and nothing reads it.
            unsafe { libc::madvise(old_view.start, len, libc::MADV_REMOVE) };
        }
        is_private
    }
}

#[cfg(not(linux))]
mod os {
    use std::fs::File;
    use std::io;
    use std::sync::atomic::AtomicU64;

    pub struct SharedView;

    impl SharedView {
        pub fn new(_file: &File, _len: usize) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn share(&self, _block: &[AtomicU64], _offset: usize) -> bool {
            false
        }

        pub fn write(&self, _offset: usize, _words: &[AtomicU64]) -> bool {
            false
        }
    }

    pub fn unshare(_blocks: &[AtomicU64], _frees_file: bool) -> bool {
        true
    }
}
