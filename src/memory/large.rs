//! Arrays with an item for each event or step. Page faults are most of the cost of filling one, so they get huge pages.

use bytemuck::Zeroable;
use traceme_core::__runtime::prefer_huge_pages;

pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    zeroed_with_spare(len, 0)
}

/// With `spare` room for what may be added later, as growing would make a copy. That room takes no memory until then.
pub fn zeroed_with_spare<T: Zeroable>(len: usize, spare: usize) -> Vec<T> {
    let mut array = bytemuck::zeroed_vec(len + spare);
    array.truncate(len);
    prefer_huge_pages(&array, len);
    array
}

/// `None` if there is not enough memory.
pub fn try_zeroed<T: Zeroable>(len: usize) -> Option<Vec<T>> {
    let array = bytemuck::try_zeroed_vec(len).ok()?;
    prefer_huge_pages(&array, array.capacity());
    Some(array)
}

pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let array = Vec::with_capacity(capacity);
    prefer_huge_pages(&array, array.capacity());
    array
}

/// As [`Vec::reserve`].
#[inline]
pub fn reserve<T>(array: &mut Vec<T>, additional: usize) {
    if array.capacity() - array.len() < additional {
        array.reserve(additional);
        prefer_huge_pages(array, array.capacity());
    }
}
