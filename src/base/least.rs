//! The first few of many items, without sorting or holding them all.

use std::collections::BinaryHeap;

/// The `count` least items, in ascending order.
pub fn least<T: Ord>(items: impl IntoIterator<Item = T>, count: usize) -> Vec<T> {
    let mut kept = BinaryHeap::new();
    for item in items {
        if kept.len() < count {
            kept.push(item);
        } else if let Some(mut greatest) = kept.peek_mut().filter(|greatest| item < **greatest) {
            *greatest = item;
        }
    }
    let mut kept = kept.into_vec();
    kept.sort_unstable();
    kept
}

/// Does what a stable sort by `key` and a cut after `count` items would.
pub fn keep_least<T: Copy, K: Ord>(items: &mut Vec<T>, count: usize, key: impl Fn(T) -> K) {
    let ranked = items.iter().enumerate().map(|(position, item)| (key(*item), position));
    *items = least(ranked, count).into_iter().map(|(_, position)| items[position]).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_are_kept_in_order_and_the_earlier_of_equals_first() {
        let mut words = vec!["three", "to", "four", "a", "of", "in"];
        keep_least(&mut words, 3, str::len);
        assert_eq!(words, ["a", "to", "of"]);
        assert_eq!(least([2, 1], 5), [1, 2]);
        assert!(least([2, 1], 0).is_empty());
    }
}
