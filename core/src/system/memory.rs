//! Memory straight from the operating system, so that recording never calls the program's allocator.
//!
//! What has been shared is never unmapped: pages are given back but their addresses stay valid. A late write by a
//! slow thread therefore cannot be a use after free.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicUsize};

use super::AtomicU64;

#[cfg(all(can_record, unix))]
const HUGE_PAGE: usize = 2 << 20;

/// A type that starts life as zeros. Use `zeroed_struct!` to make one.
///
/// # Safety
///
/// It must consist of atomics alone, and all zeros must be a valid value.
pub unsafe trait Zeroed: Sync + 'static {}

// SAFETY: an atomic flag may be false.
unsafe impl Zeroed for AtomicBool {}
// SAFETY: an atomic integer may be zero.
unsafe impl Zeroed for AtomicU8 {}
// SAFETY: as above.
unsafe impl Zeroed for AtomicU32 {}
// SAFETY: as above.
unsafe impl Zeroed for AtomicU64 {}
// SAFETY: as above.
unsafe impl Zeroed for AtomicUsize {}
// SAFETY: an array is nothing but its elements.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}
// SAFETY: a `Mapped` is one atomic pointer, and null means not yet mapped.
unsafe impl<T: Zeroed> Zeroed for Mapped<T> {}

/// Declares a struct that is `Zeroed` because each of its fields is.
macro_rules! zeroed_struct {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $ty:ty,)+
    }) => {
        $(#[$attribute])* $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $ty,)+
        }

        #[allow(unsafe_code)]
        // SAFETY: the bounds require that zeros are valid for every field.
        unsafe impl $crate::platform::Zeroed for $name where $($ty: $crate::platform::Zeroed),+ {}
    };
}
pub(crate) use zeroed_struct;

pub const fn zeroed<T: Zeroed>() -> T {
    // SAFETY: `Zeroed` promises that this is a valid value.
    unsafe { std::mem::zeroed() }
}

/// A zeroed `T` that is mapped on first use, without a lock. It is left out of core dumps.
pub struct Mapped<T>(AtomicPtr<T>);

impl<T: Zeroed> Mapped<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or was stored by `map`: aligned, zeroed, and never unmapped.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// `None` if the system has no memory to give.
    pub fn map(&self) -> Option<&'static T> {
        const { assert!(align_of::<T>() <= 4096, "a mapping is only sure to start on a page") };
        if let Some(value) = self.get() {
            return Some(value);
        }
        let size = size_of::<T>();
        let base = os::map(size)?;
        if self.0.compare_exchange(ptr::null_mut(), base.as_ptr().cast(), AcqRel, Acquire).is_err() {
            // SAFETY: another thread's mapping won, so this one was never shared.
            unsafe { os::unmap(base, size) };
        }
        self.get()
    }
}

/// A stack of one thread's own. It is mapped on first use, and has no destructor, so its owner must `release` it.
pub struct MappedStack<T> {
    base: Cell<Option<NonNull<T>>>,
    /// The items before this are initialised. It is 0 while there is no mapping.
    len: Cell<usize>,
}

impl<T: Copy> MappedStack<T> {
    /// More scopes than a thread's stack has room for. Only the pages that are used take memory.
    const CAPACITY: usize = 1 << 16;

    pub const fn new() -> Self {
        Self { base: Cell::new(None), len: Cell::new(0) }
    }

    pub fn len(&self) -> usize {
        self.len.get()
    }

    /// It does nothing if there is no room.
    pub fn push(&self, item: T) {
        const { assert!(align_of::<T>() <= 4096, "a mapping is only sure to start on a page") };
        if self.base.get().is_none() {
            self.base.set(os::map(Self::CAPACITY * size_of::<T>()).map(NonNull::cast));
        }
        if let Some(base) = self.base.get().filter(|_| self.len() < Self::CAPACITY) {
            // SAFETY: the place is aligned and within the mapping, to which nothing holds a reference.
            unsafe { base.add(self.len()).write(item) };
            self.len.set(self.len() + 1);
        }
    }

    pub fn get(&self, index: usize) -> Option<T> {
        let base = self.base.get().filter(|_| index < self.len())?;
        // SAFETY: `push` has written the items before `len`.
        Some(unsafe { base.add(index).read() })
    }

    /// It does nothing if there is no such item.
    pub fn set(&self, index: usize, item: T) {
        if let Some(base) = self.base.get().filter(|_| index < self.len()) {
            // SAFETY: as in `push`.
            unsafe { base.add(index).write(item) };
        }
    }

    pub fn truncate(&self, len: usize) {
        self.len.set(self.len().min(len));
    }

    /// Empties it, and gives its memory back.
    pub fn release(&self) {
        self.len.set(0);
        if let Some(base) = self.base.take() {
            // SAFETY: the mapping is from `push`, and items are only ever copied out of it.
            unsafe { os::unmap(base.cast(), Self::CAPACITY * size_of::<T>()) };
        }
    }
}

/// The blocks of all captures that have been populated and not released.
static RESIDENT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Of all captures' blocks.
pub fn resident_bytes() -> usize {
    RESIDENT_BYTES.load(Relaxed)
}

pub fn count_as_resident<T: Zeroed>(words: &[T]) {
    RESIDENT_BYTES.fetch_add(size_of_val(words), Relaxed);
}

pub fn count_as_released<T: Zeroed>(words: &[T]) {
    RESIDENT_BYTES.fetch_sub(size_of_val(words), Relaxed);
}

/// Takes the page faults of these words at once: one rare stall in place of many frequent ones.
pub fn populate<T: Zeroed>(words: &[T]) {
    let start = words.as_ptr().cast();
    advice::prefer_huge_pages(start, size_of_val(words));
    advice::populate(start, size_of_val(words));
}

/// Gives back the pages that lie wholly within these words. What they held is lost.
pub fn discard<T: Zeroed>(words: &[T]) {
    os::discard(words);
}

#[cfg(all(can_record, unix))]
mod os {
    use super::{HUGE_PAGE, NonNull, Zeroed, advice, ptr};

    fn page_size() -> usize {
        // SAFETY: `sysconf` only reads a setting.
        let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
        usize::try_from(size).unwrap_or(HUGE_PAGE)
    }

    /// A mapping of a huge page or more starts on one.
    pub fn map(size: usize) -> Option<NonNull<u8>> {
        let size = size.next_multiple_of(page_size());
        let slack = if size >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: a new anonymous mapping, at an address that the system picks, touches nothing that exists.
        let mapped = unsafe { libc::mmap(ptr::null_mut(), size + slack, access, flags, -1, 0) };
        if mapped == libc::MAP_FAILED {
            return None;
        }
        let mapped = NonNull::new(mapped.cast::<u8>())?;
        let before = if slack == 0 { 0 } else { mapped.addr().get().wrapping_neg() % HUGE_PAGE };
        // SAFETY: both ends are whole pages of the new mapping, which nothing refers to, and leave `size` bytes.
        let base = unsafe {
            unmap(mapped, before);
            unmap(mapped.add(before + size), slack - before);
            mapped.add(before)
        };
        advice::leave_out_of_core_dumps(base.as_ptr(), size);
        Some(base)
    }

    /// # Safety
    ///
    /// The range is from `map`, and nothing refers to that memory.
    pub unsafe fn unmap(base: NonNull<u8>, size: usize) {
        if size > 0 {
            // SAFETY: as the caller promises.
            unsafe { libc::munmap(base.as_ptr().cast(), size) };
        }
    }

    pub fn discard<T: Zeroed>(words: &[T]) {
        // Whole pages only: one may be larger than a chunk, and the system would round the length up.
        let page = page_size();
        let start = words.as_ptr().cast::<u8>();
        let skipped = start.addr().wrapping_neg() % page;
        let len = size_of_val(words).saturating_sub(skipped) / page * page;
        let advice = if cfg!(target_vendor = "apple") { libc::MADV_FREE } else { libc::MADV_DONTNEED };
        // SAFETY: the range lies within `words` and stays mapped. Its contents may turn to zeros, which a shared
        // reference to atomics allows.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast_mut().cast(), len, advice) };
    }
}

#[cfg(all(can_record, windows))]
mod os {
    use std::ffi::c_void;

    use super::{NonNull, Zeroed, advice, ptr};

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
        let mapped = unsafe { VirtualAlloc(ptr::null(), size, MEM_COMMIT_AND_RESERVE, PAGE_READWRITE) };
        let base = NonNull::new(mapped.cast::<u8>())?;
        advice::leave_out_of_core_dumps(base.as_ptr(), size);
        Some(base)
    }

    /// # Safety
    ///
    /// `base` is from `map`, and nothing refers to that memory.
    pub unsafe fn unmap(base: NonNull<u8>, _size: usize) {
        // SAFETY: as the caller promises.
        unsafe { VirtualFree(base.as_ptr().cast(), 0, MEM_RELEASE) };
    }

    pub fn discard<T: Zeroed>(words: &[T]) {
        // SAFETY: a reset covers only whole pages within the range, which stays committed. Its contents may change,
        // which a shared reference to atomics allows.
        unsafe { VirtualAlloc(words.as_ptr().cast(), size_of_val(words), MEM_RESET, PAGE_READWRITE) };
    }
}

#[cfg(not(can_record))]
mod os {
    use super::{NonNull, Zeroed};

    pub fn map(_size: usize) -> Option<NonNull<u8>> {
        None
    }

    pub unsafe fn unmap(_base: NonNull<u8>, _size: usize) {}

    pub fn discard<T: Zeroed>(_words: &[T]) {}
}

#[cfg(linux)]
mod advice {
    /// For advice that changes neither contents nor access. A kernel that does not know it refuses it, harmlessly.
    fn advise(start: *const u8, len: usize, advice: libc::c_int) {
        // SAFETY: the three kinds of advice below are all of that sort, whatever the range.
        unsafe { libc::madvise(start.cast_mut().cast(), len, advice) };
    }

    pub fn prefer_huge_pages(start: *const u8, len: usize) {
        advise(start, len, libc::MADV_HUGEPAGE);
    }

    pub fn populate(start: *const u8, len: usize) {
        advise(start, len, libc::MADV_POPULATE_WRITE);
    }

    pub fn leave_out_of_core_dumps(start: *const u8, len: usize) {
        advise(start, len, libc::MADV_DONTDUMP);
    }
}

#[cfg(not(linux))]
mod advice {
    pub fn prefer_huge_pages(_start: *const u8, _len: usize) {}
    pub fn populate(_start: *const u8, _len: usize) {}
    #[cfg(can_record)]
    pub fn leave_out_of_core_dumps(_start: *const u8, _len: usize) {}
}
