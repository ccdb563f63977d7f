//! Arrays with an item for each event or step. Page faults are most of the cost of filling one, so they get huge pages.

use std::alloc::{Layout, handle_alloc_error};
use std::ops::{Deref, DerefMut};

use allocator_api2::vec::{IntoIter, Vec};
use bytemuck::Zeroable;

use crate::host::{Pages, zeroed_vec};

/// A `Vec` that uses huge pages once it is large.
#[derive(Clone, Debug, PartialEq)]
pub struct LargeVec<T>(Vec<T, Pages>);

pub fn zeroed<T: Zeroable>(len: usize) -> LargeVec<T> {
    zeroed_with_spare(len, 0)
}

/// Allocates `len` zeros and `spare` capacity, as growing would copy. The spare part takes no memory until it is used.
pub fn zeroed_with_spare<T: Zeroable>(len: usize, spare: usize) -> LargeVec<T> {
    let fail = || handle_alloc_error(Layout::array::<T>(len).unwrap_or(Layout::new::<T>()));
    LargeVec(zeroed_vec(len, spare).unwrap_or_else(fail))
}

/// Allocates `len` zeros. `None` if there is not enough memory.
pub fn try_zeroed<T: Zeroable>(len: usize) -> Option<LargeVec<T>> {
    zeroed_vec(len, 0).map(LargeVec)
}

pub fn with_capacity<T>(capacity: usize) -> LargeVec<T> {
    LargeVec(Vec::with_capacity_in(capacity, Pages))
}

impl<T> Default for LargeVec<T> {
    fn default() -> Self {
        with_capacity(0)
    }
}

impl<T> Deref for LargeVec<T> {
    type Target = Vec<T, Pages>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for LargeVec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T> FromIterator<T> for LargeVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut array = Self::default();
        array.extend(items);
        array
    }
}

impl<T> IntoIterator for LargeVec<T> {
    type Item = T;
    type IntoIter = IntoIter<T, Pages>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a LargeVec<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut LargeVec<T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
