//! Memory straight from the operating system, so that recording never calls the program's allocator.
//!
//! What has been shared is never unmapped: pages are given back but their addresses stay valid. A late write by a
//! slow thread therefore cannot be a use after free.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use super::chunk::{Chunk, Status};
use super::platform::CHUNK_WORDS;

pub const CHUNK_BYTES: usize = CHUNK_WORDS * 8;
const HUGE_PAGE: usize = 2 << 20;
const CHUNKS_PER_SLAB: usize = HUGE_PAGE / CHUNK_BYTES;
const MOST_SLABS: usize = 1 << 14;
/// 32 GiB, which keeps the indices of a collected trace within 32 bits.
pub const MOST_CHUNKS: usize = MOST_SLABS * CHUNKS_PER_SLAB;
/// 128 MiB stay resident between captures, which spares the next one its page faults.
const RETAINED_CHUNKS: usize = (128 << 20) / CHUNK_BYTES;

/// # Safety
///
/// All zeros must be a valid value, and the alignment at most a page.
pub unsafe trait Zeroed: Sync + 'static {}

// SAFETY: an atomic integer may be zero.
unsafe impl<const N: usize> Zeroed for [AtomicU64; N] {}

/// A zeroed `T` that is mapped on first use, without a lock.
pub struct Mapped<T>(AtomicPtr<T>);

impl<T: Zeroed> Mapped<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or was stored by `map`: aligned, zeroed, and never unmapped.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// `None` if the system has no memory to give.
    pub fn map(&self) -> Option<&'static T> {
        self.get().or_else(|| {
            // The spare room lets the value start on a huge page. It is never touched, so it costs only addresses.
            let size = size_of::<T>() + HUGE_PAGE;
            let base = os::map(size)?;
            let value = base.as_ptr().map_addr(|address| address.next_multiple_of(HUGE_PAGE)).cast();
            if self.0.compare_exchange(ptr::null_mut(), value, AcqRel, Acquire).is_err() {
                // SAFETY: another thread's mapping won, so this one was never shared.
                unsafe { os::unmap(base, size) };
            }
            self.get()
        })
    }
}

#[repr(C)]
struct Slab {
    words: [[AtomicU64; CHUNK_WORDS]; CHUNKS_PER_SLAB],
    statuses: [Status; CHUNKS_PER_SLAB],
    is_resident: AtomicBool,
}

// SAFETY: every field is made of atomic integers and flags, aligned to 128 bytes at most.
unsafe impl Zeroed for Slab {}
// SAFETY: a `Mapped` is one atomic pointer, and null means not yet mapped.
unsafe impl Zeroed for [Mapped<Slab>; MOST_SLABS] {}

/// Chunks by index, mapped a huge page at a time.
pub struct Slabs {
    directory: Mapped<[Mapped<Slab>; MOST_SLABS]>,
    count: AtomicUsize,
}

impl Slabs {
    pub const fn new() -> Self {
        Self { directory: Mapped::new(), count: AtomicUsize::new(0) }
    }

    fn slab(&self, index: usize) -> Option<&'static Slab> {
        self.directory.get()?.get(index / CHUNKS_PER_SLAB)?.get()
    }

    pub fn get(&self, index: usize) -> Option<Chunk> {
        let (slab, place) = (self.slab(index)?, index % CHUNKS_PER_SLAB);
        Some(Chunk { status: &slab.statuses[place], words: &slab.words[place] })
    }

    pub fn map(&self, index: usize) -> Option<Chunk> {
        let entry = self.directory.map()?.get(index / CHUNKS_PER_SLAB)?;
        // Counted first, so that `chunks` reaches every slab that `get` can.
        self.count.fetch_max(index / CHUNKS_PER_SLAB + 1, AcqRel);
        entry.map()?;
        self.get(index)
    }

    pub fn chunks(&self) -> impl Iterator<Item = (usize, Chunk)> {
        (0..self.count.load(Acquire) * CHUNKS_PER_SLAB).filter_map(|index| Some((index, self.get(index)?)))
    }

    /// Takes the page faults of this chunk's whole slab at once: one rare stall in place of 512 frequent ones.
    pub fn populate(&self, index: usize) {
        if let Some(slab) = self.slab(index).filter(|slab| !slab.is_resident.swap(true, Relaxed)) {
            os::prefer_huge_pages(slab.words.as_ptr().cast(), HUGE_PAGE);
            os::populate(slab.words.as_flattened());
        }
    }

    /// Gives back the pages of these chunks, which ascend and are empty, but for the retained ones.
    pub fn release(&self, indices: impl Iterator<Item = usize>) {
        let indices: Vec<_> = indices.filter(|index| *index >= RETAINED_CHUNKS).collect();
        for run in indices.chunk_by(|a, b| a + 1 == *b && b % CHUNKS_PER_SLAB != 0) {
            if let Some(slab) = self.slab(run[0]) {
                os::discard(slab.words[run[0] % CHUNKS_PER_SLAB..][..run.len()].as_flattened());
                slab.is_resident.store(false, Relaxed);
            }
        }
    }
}

/// Asks for huge pages behind a large array that has not been touched yet.
pub fn prefer_huge_pages<T>(array: &[T]) {
    let start = array.as_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = size_of_val(array).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        os::prefer_huge_pages(start.wrapping_add(skipped), len);
    }
}

#[cfg(unix)]
mod os {
    use super::{AtomicU64, NonNull, ptr};

    pub fn map(size: usize) -> Option<NonNull<u8>> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new anonymous mapping, at an address that the system picks, touches nothing that exists.
        let base = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) };
        NonNull::new(base.cast()).filter(|_| base != libc::MAP_FAILED)
    }

    /// # Safety
    ///
    /// `base` and `size` are from `map`, and nothing refers to that memory.
    pub unsafe fn unmap(base: NonNull<u8>, size: usize) {
        // SAFETY: as the caller promises.
        unsafe { libc::munmap(base.as_ptr().cast(), size) };
    }

    pub fn discard(words: &[AtomicU64]) {
        // SAFETY: `sysconf` only reads a setting.
        let page = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).unwrap_or(usize::MAX);
        // Whole pages only: one may be larger than a chunk, and the system would round the length up.
        let start = words.as_ptr().cast::<u8>();
        let skipped = start.addr().wrapping_neg() % page;
        let len = size_of_val(words).saturating_sub(skipped) / page * page;
        let advice = if cfg!(target_vendor = "apple") { libc::MADV_FREE } else { libc::MADV_DONTNEED };
        // SAFETY: the range lies within `words` and stays mapped. Its contents may turn to zeros, which a shared
        // reference to atomics allows.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast_mut().cast(), len, advice) };
    }

    #[cfg(target_os = "linux")]
    pub fn prefer_huge_pages(start: *const u8, len: usize) {
        // SAFETY: this advice changes neither contents nor access, whatever the range.
        unsafe { libc::madvise(start.cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
    }

    #[cfg(target_os = "linux")]
    pub fn populate(words: &[AtomicU64]) {
        // SAFETY: this advice changes neither contents nor access. Kernels before 5.14 refuse it, harmlessly.
        unsafe { libc::madvise(words.as_ptr().cast_mut().cast(), size_of_val(words), libc::MADV_POPULATE_WRITE) };
    }

    #[cfg(not(target_os = "linux"))]
    pub use super::no_advice::*;
}

#[cfg(windows)]
mod os {
    use std::ffi::c_void;

    pub use super::no_advice::*;
    use super::{AtomicU64, NonNull, ptr};

    const MEM_COMMIT_AND_RESERVE: u32 = 0x3000;
    const MEM_RELEASE: u32 = 0x8000;
    const MEM_RESET: u32 = 0x8_0000;
    const PAGE_READWRITE: u32 = 4;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn VirtualAlloc(address: *const c_void, size: usize, kind: u32, protection: u32) -> *mut c_void;
        fn VirtualFree(address: *mut c_void, size: usize, kind: u32) -> i32;
    }

    pub fn map(size: usize) -> Option<NonNull<u8>> {
        // SAFETY: a new region, at an address that the system picks, touches nothing that exists.
        NonNull::new(unsafe { VirtualAlloc(ptr::null(), size, MEM_COMMIT_AND_RESERVE, PAGE_READWRITE) }.cast())
    }

    /// # Safety
    ///
    /// `base` is from `map`, and nothing refers to that memory.
    pub unsafe fn unmap(base: NonNull<u8>, _size: usize) {
        // SAFETY: as the caller promises.
        unsafe { VirtualFree(base.as_ptr().cast(), 0, MEM_RELEASE) };
    }

    pub fn discard(words: &[AtomicU64]) {
        // SAFETY: a reset covers only whole pages within the range, which stays committed. Its contents may change,
        // which a shared reference to atomics allows.
        unsafe { VirtualAlloc(words.as_ptr().cast(), size_of_val(words), MEM_RESET, PAGE_READWRITE) };
    }
}

#[cfg(not(target_os = "linux"))]
mod no_advice {
    pub fn prefer_huge_pages(_start: *const u8, _len: usize) {}
    pub fn populate(_words: &[super::AtomicU64]) {}
}
