//! Call sites. A site's name and keys are copied once into a table that lasts as long as the process, so a record
//! holds a small id, and unloading the library that the site was in leaves nothing dangling.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::layout::{Cursor, Kind, put_text, text_words};
use super::memory::Mapped;

/// 16 MiB of addresses, touched only as used: room for some 200,000 sites. An id is an index into it.
static TABLE: Mapped<[AtomicU64; 1 << 21]> = Mapped::new();
static USED: AtomicUsize = AtomicUsize::new(1);

/// With the longest inline text in each, this many values still fit one chunk.
pub const MOST_VALUES: usize = 48;

/// Marks a key as the library's own. What follows the mark is written to the file as it is.
pub const OWN_KEY: char = '\0';
/// The key of a run-time name.
pub const NAME_KEY: &str = "\0";

/// One use of a macro.
pub struct Site {
    id: AtomicU32,
    pub(super) kind: Kind,
    pub(super) name: &'static str,
    pub(crate) keys: &'static [&'static str],
}

impl Site {
    /// # Panics
    ///
    /// With too many keys; at compile time, as sites are statics.
    pub const fn new(kind: Kind, name: &'static str, keys: &'static [&'static str]) -> Self {
        assert!(keys.len() <= MOST_VALUES, "an event takes at most 48 arguments; add more with `arg` on its guard");
        Self { id: AtomicU32::new(0), kind, name, keys }
    }

    /// 0 before the first use.
    #[inline(always)]
    pub(super) fn known_id(&self) -> u32 {
        // Pairs with `register`: whoever passes the id on passes the table entry on with it.
        self.id.load(Acquire)
    }

    /// `None` if the table is full.
    #[inline]
    pub(crate) fn id(&self) -> Option<u32> {
        Some(self.known_id()).filter(|id| *id != 0).or_else(|| self.register())
    }

    /// Threads that race here each add an entry, and either will do.
    #[cold]
    fn register(&self) -> Option<u32> {
        let texts = || [self.name].into_iter().chain(self.keys.iter().copied());
        let words = 1 + texts().map(|text| text_words(text.len())).sum::<usize>();
        let table = TABLE.map()?;
        let id =
            USED.fetch_update(Relaxed, Relaxed, |used| Some(used + words).filter(|end| *end <= table.len())).ok()?;
        table[id].store(self.keys.len() as u64, Relaxed);
        texts().fold(&table[id + 1..], |rest, text| put_text(rest, text.as_bytes()));
        self.id.store(id as u32, Release);
        Some(id as u32)
    }
}

/// Whether an event with these keys is the root of a step.
pub const fn is_step(keys: &[&str]) -> bool {
    match keys {
        [] => false,
        [key, rest @ ..] => matches!(key.as_bytes(), b"\0_r") || is_step(rest),
    }
}

/// The name and keys of a registered site.
pub fn describe(id: u32) -> (String, Vec<String>) {
    let mut entry = Cursor(TABLE.get().and_then(|table| table.get(id as usize..)).unwrap_or_default());
    let keys = entry.word();
    (entry.text().decode(), (0..keys).map(|_| entry.text().decode()).collect())
}
