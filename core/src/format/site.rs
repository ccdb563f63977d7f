//! The entries of the site table. A site's id is the offset of its entry.
//!
//! | Word | Meaning                                                       |
//! |------|---------------------------------------------------------------|
//! | 0    | The length of the entry, with the top bit set once it is whole |
//! | 1    | The `Header` that its records start from: their kind, its id   |
//! | 2    | `SiteFacts`                                                   |
//! | 3-7  | The recorder's own, which readers ignore                      |
//! | 8-   | Name, module, file and function as texts; then the keys       |

use std::sync::atomic::Ordering::Relaxed;

use super::encode::{Encode, Sink};
use super::key::{Key, Role, StoredKey};
use super::record::MOST_VALUES;
use super::text::{Cursor, Text, text_words};
use crate::platform::AtomicU64;

pub const SITE_WORDS: usize = 8;
/// No site has the id 0.
pub const FIRST_SITE_ID: usize = 1;
pub const IS_WHOLE: u64 = 1 << 63;

pub mod site_word {
    pub const LENGTH: usize = 0;
    pub const HEADER: usize = 1;
    pub const FACTS: usize = 2;
    /// The captures that want the site.
    pub const AUDIENCE: usize = 3;
    /// The id of the same site at another level, or 0.
    pub const SIBLING: usize = 4;
    /// Once steps have been watched: whether its events are steps, and their kind.
    pub const STEP: usize = 5;
    pub const STEP_KIND: usize = 6;
}

/// Where a site's name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Naming {
    /// The user wrote it, so sites that share it are one op.
    Chosen,
    /// It is that of a function, which another may share by chance.
    Function,
    /// It may be either.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct SiteFacts {
    pub level: u8,
    pub naming: Naming,
    pub key_count: u8,
    pub line: u32,
}

impl SiteFacts {
    pub fn pack(self) -> u64 {
        let low = u32::from_le_bytes([self.level, self.naming as u8, self.key_count, 0]);
        u64::from(self.line) << 32 | u64::from(low)
    }

    #[inline]
    pub fn unpack(word: u64) -> Self {
        let [level, naming, key_count, _] = (word as u32).to_le_bytes();
        let naming = [Naming::Chosen, Naming::Function].get(usize::from(naming)).copied().unwrap_or(Naming::Unknown);
        Self { level, naming, key_count, line: (word >> 32) as u32 }
    }
}

/// The texts of an entry, on their way into it.
pub struct SiteText<'a> {
    pub name: &'a str,
    pub module: &'a str,
    pub file: &'a str,
    pub function: &'a str,
    pub keys: &'a [Key<'a>],
}

impl SiteText<'_> {
    fn texts(&self) -> [&str; 4] {
        [self.name, self.module, self.file, self.function]
    }
}

impl Encode for SiteText<'_> {
    fn words(&self) -> usize {
        let texts: usize = self.texts().iter().map(|text| text_words(text.len())).sum();
        let keys: usize = self.keys.iter().map(|key| 1 + text_words(key.text().len())).sum();
        texts + keys
    }

    fn encode(&self, sink: &mut impl Sink) {
        for text in self.texts() {
            sink.push_text(text.as_bytes());
        }
        for key in self.keys {
            sink.push(key.code());
            sink.push_text(key.text().as_bytes());
        }
    }
}

/// A site in a recording.
#[derive(Clone, Copy)]
pub struct SiteRecord<'a> {
    pub name: Text<'a>,
    pub module: Text<'a>,
    pub file: Text<'a>,
    /// For `Naming::Function`, a path that leads through the function.
    pub function: Text<'a>,
    pub line: u32,
    pub level: u8,
    pub naming: Naming,
    key_count: usize,
    keys: Cursor<'a>,
}

impl<'a> SiteRecord<'a> {
    /// An id that is not in the table gives a site with no name and no keys.
    pub fn read(table: &'a [AtomicU64], id: u32) -> Self {
        let entry = table.get(id as usize..).unwrap_or_default();
        let length = entry.first().map_or(0, |word| word.load(Relaxed) & !IS_WHOLE);
        // A table that was pieced together may lack its last zeros.
        let entry = entry.get(..length as usize).unwrap_or(entry);
        let facts = SiteFacts::unpack(entry.get(site_word::FACTS).map_or(0, |word| word.load(Relaxed)));
        let mut cursor = Cursor(entry.get(SITE_WORDS..).unwrap_or_default());
        let name = cursor.text();
        let module = cursor.text();
        let file = cursor.text();
        let function = cursor.text();
        let key_count = usize::from(facts.key_count).min(MOST_VALUES);
        let SiteFacts { line, level, naming, .. } = facts;
        Self { name, module, file, function, line, level, naming, key_count, keys: cursor }
    }

    pub fn keys(self) -> impl ExactSizeIterator<Item = StoredKey<'a>> {
        let mut cursor = self.keys;
        (0..self.key_count).map(move |_| {
            let code = cursor.word();
            StoredKey::new(code, cursor.text())
        })
    }

    pub fn has_role(self, role: Role) -> bool {
        self.keys().any(|key| matches!(key, StoredKey::Role(own) if own == role))
    }
}

/// The ids of the whole entries in a table that may have gaps, or be nonsense. No two of them overlap.
pub fn site_ids(table: &[AtomicU64]) -> impl Iterator<Item = u32> {
    let mut next = FIRST_SITE_ID;
    std::iter::from_fn(move || {
        loop {
            let id = next;
            let word = table.get(id)?.load(Relaxed);
            let length = usize::try_from(word & !IS_WHOLE).unwrap_or(usize::MAX);
            next = id.saturating_add(length.max(1));
            if word & IS_WHOLE != 0 {
                return Some(id as u32);
            }
        }
    })
}
