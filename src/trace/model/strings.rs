//! Interned strings: equal text has equal ids, and the well-known names have fixed ones. Steps'
//! names are the exception.

use std::hash::BuildHasher;
use std::ops::Index;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::names::WELL_KNOWN;
use super::str_id::Str;

#[derive(Clone)]
pub struct Strings {
    /// All strings, one after another.
    text: String,
    /// Where each starts in `text`, and then where the last ends.
    bounds: Vec<usize>,
    table: HashTable<Entry>,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
struct Entry {
    id: Str,
    /// Kept so that growing the table reads no text.
    hash: u32,
}

impl Default for Strings {
    fn default() -> Self {
        let mut strings =
            Self { text: String::new(), bounds: vec![0], table: HashTable::new(), hasher: RandomState::default() };
        for name in WELL_KNOWN {
            strings.intern(name);
        }
        strings
    }
}

/// The table takes its position from the low bits and its tag from the high ones.
fn spread(hash: u32) -> u64 {
    (u64::from(hash) << 32) | u64::from(hash)
}

impl Strings {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn find(&self, text: &str) -> Option<Str> {
        self.find_hashed(text, self.hash(text))
    }

    pub fn intern(&mut self, text: &str) -> Str {
        let hash = self.hash(text);
        if let Some(known) = self.find_hashed(text, hash) {
            return known;
        }
        let id = self.push(text);
        self.table.insert_unique(spread(hash), Entry { id, hash }, |entry| spread(entry.hash));
        id
    }

    /// Gives it a new id, which [`find`](Self::find) does not know. Steps' names nearly all differ, and a table of a
    /// million would miss the cache for each. So they must be compared as text.
    #[inline]
    pub fn add_step_name(&mut self, name: &str) -> Str {
        self.push(name)
    }

    #[inline]
    fn push(&mut self, text: &str) -> Str {
        let id = Str(self.len() as u32);
        self.text.push_str(text);
        self.bounds.push(self.text.len());
        id
    }

    fn hash(&self, text: &str) -> u32 {
        self.hasher.hash_one(text) as u32
    }

    fn find_hashed(&self, text: &str, hash: u32) -> Option<Str> {
        let entry = self.table.find(spread(hash), |entry| entry.hash == hash && &self[entry.id] == text)?;
        Some(entry.id)
    }
}

impl Index<Str> for Strings {
    type Output = str;

    #[inline]
    fn index(&self, id: Str) -> &str {
        &self.text[self.bounds[id.index()]..self.bounds[id.index() + 1]]
    }
}
