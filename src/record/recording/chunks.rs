//! A recording's chunks: where they were written, or copies.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use traceme_core::__runtime::{append_words, records};

/// A recording's chunks, in no order. Each starts with a `Thread` record.
#[derive(Default)]
pub struct Chunks {
    in_place: Vec<&'static [AtomicU64]>,
    /// All copied chunks, in one allocation that can be reserved beforehand and goes back to the system whole.
    copies: Vec<AtomicU64>,
    /// Where each copy ends.
    ends: Vec<usize>,
}

impl Chunks {
    pub fn in_place(in_place: Vec<&'static [AtomicU64]>) -> Self {
        Self { in_place, ..Self::default() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[AtomicU64]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        let copies = starts.zip(&self.ends).map(|(start, end)| &self.copies[*start..*end]);
        self.in_place.iter().copied().chain(copies)
    }

    pub fn words(&self) -> usize {
        self.iter().map(<[_]>::len).sum()
    }

    /// Whether the chunk at `index`, in the order of `iter`, is a copy.
    pub fn is_copy(&self, index: usize) -> bool {
        index >= self.in_place.len()
    }

    pub fn words_in_place(&self) -> usize {
        self.in_place.iter().map(|chunk| chunk.len()).sum()
    }

    /// Makes room for copies of `words`, or as large a part of that as there is memory for, and returns how many.
    pub fn reserve_up_to(&mut self, mut words: usize) -> usize {
        while self.copies.try_reserve_exact(words).is_err() {
            words /= 4;
        }
        words
    }

    pub fn push_copy(&mut self, chunk: &[AtomicU64]) {
        if !chunk.is_empty() {
            self.copies.reserve_exact(chunk.len());
            append_words(chunk, &mut self.copies);
            self.ends.push(self.copies.len());
        }
    }

    /// Keeps the chunks flagged in `is_kept`, in the order of `iter`. The memory of the other copies is freed.
    pub fn retain(&mut self, is_kept: &[bool]) {
        let mut is_kept = is_kept.iter();
        self.in_place.retain(|_| is_kept.next() == Some(&true));
        let mut start = 0;
        let mut kept_words = 0;
        for (end, is_kept) in std::mem::take(&mut self.ends).into_iter().zip(is_kept) {
            if *is_kept {
                for (to, from) in self.copies[kept_words..].iter().zip(&self.copies[start..end]) {
                    to.store(from.load(Relaxed), Relaxed);
                }
                kept_words += end - start;
                self.ends.push(kept_words);
            }
            start = end;
        }
        self.copies.truncate(kept_words);
        self.copies.shrink_to_fit();
    }

    /// Keeps the records flagged in `is_kept`, in the order of `iter`. Copies shrink where they are, and a chunk that
    /// is in place is copied only if it loses a record.
    pub fn retain_records(&mut self, is_kept: &[bool]) {
        let in_place_records = self.in_place.iter().map(|chunk| records(chunk).count()).sum();
        let (mut of_in_place, of_copies) = is_kept.split_at(in_place_records);
        self.retain_copied_records(of_copies);
        let mut copy = Vec::new();
        for chunk in std::mem::take(&mut self.in_place) {
            let of_chunk;
            (of_chunk, of_in_place) = of_in_place.split_at(records(chunk).count());
            if !of_chunk.contains(&false) {
                self.in_place.push(chunk);
                continue;
            }
            copy.clear();
            for (record, is_kept) in records(chunk).zip(of_chunk) {
                if *is_kept {
                    append_words(record.words, &mut copy);
                }
            }
            self.push_copy(&copy);
        }
    }

    fn retain_copied_records(&mut self, is_kept: &[bool]) {
        let mut is_kept = is_kept.iter();
        let mut start = 0;
        let mut kept_words = 0;
        for end in &mut self.ends {
            for (record, is_kept) in records(&self.copies[start..*end]).zip(&mut is_kept) {
                if *is_kept {
                    for (to, from) in self.copies[kept_words..].iter().zip(record.words) {
                        to.store(from.load(Relaxed), Relaxed);
                    }
                    kept_words += record.words.len();
                }
            }
            start = *end;
            *end = kept_words;
        }
        self.copies.truncate(kept_words);
        self.copies.shrink_to_fit();
    }
}
