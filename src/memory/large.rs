//! Arrays with an item for each event or step. Page faults are most of the cost of filling one, so they get huge pages.

use bytemuck::Zeroable;
use traceme_core::__runtime::prefer_huge_pages;

pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    let array = bytemuck::zeroed_vec(len);
    prefer_huge_pages(&array);
    array
}

/// `None` if there is not enough memory.
pub fn try_zeroed<T: Zeroable>(len: usize) -> Option<Vec<T>> {
    let array = bytemuck::try_zeroed_vec(len).ok()?;
    prefer_huge_pages(&array);
    Some(array)
}

pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let array = Vec::with_capacity(capacity);
    prefer_huge_pages(&array);
    array
}

/// As [`Vec::reserve`].
#[inline]
pub fn reserve<T>(array: &mut Vec<T>, additional: usize) {
    if array.capacity() - array.len() < additional {
        array.reserve(additional);
        prefer_huge_pages(array);
    }
}
