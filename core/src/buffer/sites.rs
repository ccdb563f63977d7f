//! The site table. A site's text is copied into it once, so a record holds a small id, and unloading the library that
//! the site was in leaves nothing dangling.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::audience::Audience;
use crate::format::{Encode, Header, Kind, Naming, SITE_WORDS, SiteFacts, SiteRecord, SiteText, SliceSink, site_word};
use crate::format::{FIRST_SITE_ID, IS_WHOLE};
use crate::platform::{AtomicU64, AtomicUsize, Mapped, SITE_TABLE_WORDS, fence, zeroed_struct};

const _: () = assert!(SITE_TABLE_WORDS <= Header::MOST_NUMBERS);

/// A site on its way into the table.
pub struct NewSite<'a> {
    pub kind: Kind,
    pub naming: Naming,
    pub level: u8,
    pub line: u32,
    pub text: SiteText<'a>,
    /// The id of the same site at another level, or 0.
    pub sibling: u32,
}

/// What an event needs of its site: how its header starts, and where it goes.
#[derive(Clone, Copy)]
pub struct Admitted {
    pub header: Header,
    pub audience: Audience,
}

impl Admitted {
    /// The value for a site that is in no table: no capture gets its events.
    pub const NOWHERE: Self = Self { header: Header(0), audience: Audience::NOBODY };

    #[inline(always)]
    pub fn is_wanted(self) -> bool {
        !self.audience.is_empty()
    }

    #[inline(always)]
    pub fn site(self) -> u32 {
        self.header.number()
    }
}

#[derive(Clone, Copy)]
pub struct SiteEntry(&'static [AtomicU64; SITE_WORDS]);

impl SiteEntry {
    #[inline(always)]
    pub fn word(self, index: usize) -> &'static AtomicU64 {
        &self.0[index]
    }

    #[inline(always)]
    pub fn header(self) -> Header {
        Header(self.0[site_word::HEADER].load(Relaxed))
    }

    pub fn id(self) -> u32 {
        self.header().number()
    }

    pub fn level(self) -> u8 {
        SiteFacts::unpack(self.0[site_word::FACTS].load(Relaxed)).level
    }

    pub fn sibling(self) -> u32 {
        self.0[site_word::SIBLING].load(Relaxed) as u32
    }

    #[inline(always)]
    pub fn admitted(self) -> Admitted {
        // Pairs with `Recorder::start`: a thread that sees a capture in the audience sees it running.
        let audience = Audience(self.0[site_word::AUDIENCE].load(Acquire));
        Admitted { header: self.header(), audience }
    }
}

zeroed_struct! {
    pub struct SiteTable {
        words: Mapped<[AtomicU64; SITE_TABLE_WORDS]>,
        /// The start of an entry, from which to look for the end of the table.
        last_entry: AtomicUsize,
        added: AtomicUsize,
    }
}

impl SiteTable {
    pub fn words(&self) -> &'static [AtomicU64] {
        self.words.get().map_or(&[], |words| words)
    }

    #[inline(always)]
    pub fn entry(&self, id: u32) -> Option<SiteEntry> {
        let words = self.words.get()?.get(id as usize..)?;
        Some(SiteEntry(words.first_chunk()?))
    }

    pub fn words_of(&self, site: SiteEntry) -> &'static [AtomicU64] {
        let length = site.word(site_word::LENGTH).load(Relaxed) & !IS_WHOLE;
        &self.words()[site.id() as usize..][..length as usize]
    }

    /// Counts the entries that have been added.
    pub fn version(&self) -> usize {
        self.added.load(Acquire)
    }

    /// The table's words, up to the end of the last complete entry.
    pub fn used_words(&self) -> &'static [AtomicU64] {
        let end = self.entries().last().map_or(0, |last| last.id() as usize + self.words_of(last).len());
        &self.words()[..end]
    }

    pub fn read(&self, id: u32) -> SiteRecord<'static> {
        SiteRecord::read(self.words(), id)
    }

    /// Adds an entry, with no audience yet. `None` if the table is full.
    pub fn add(&self, site: &NewSite) -> Option<SiteEntry> {
        let length = SITE_WORDS + site.text.words();
        let id = self.reserve(length)?;
        let words = &self.words()[id..id + length];
        let key_count = site.text.keys.len() as u8;
        let facts = SiteFacts { level: site.level, naming: site.naming, key_count, line: site.line };
        words[site_word::HEADER].store(Header::new(site.kind, id as u32).0, Relaxed);
        words[site_word::FACTS].store(facts.pack(), Relaxed);
        words[site_word::SIBLING].store(site.sibling.into(), Relaxed);
        site.text.encode(&mut SliceSink::new(&words[SITE_WORDS..]));
        words[site_word::LENGTH].fetch_or(IS_WHOLE, SeqCst);
        self.added.fetch_add(1, SeqCst);
        // Pairs with the fence in `entries`: either a starting capture sees this entry, or the caller sees the capture.
        fence(SeqCst);
        self.entry(id as u32)
    }

    /// Reserves an entry and returns its id. Its length is written first, so a reader can skip it if its writer stalls.
    fn reserve(&self, length: usize) -> Option<usize> {
        let words = self.words.map()?;
        let mut id = self.last_entry.load(Relaxed).max(FIRST_SITE_ID);
        while id + length <= words.len() {
            match words[id].compare_exchange(0, length as u64, Relaxed, Relaxed) {
                Ok(_) => {
                    self.last_entry.fetch_max(id, Relaxed);
                    return Some(id);
                }
                Err(taken) => id += (taken & !IS_WHOLE) as usize,
            }
        }
        None
    }

    /// Iterates over the complete entries, skipping any that are still being written.
    pub fn entries(&self) -> impl Iterator<Item = SiteEntry> {
        fence(SeqCst);
        let mut next = FIRST_SITE_ID;
        std::iter::from_fn(move || {
            loop {
                let entry = self.entry(next as u32)?;
                let length = entry.word(site_word::LENGTH).load(Acquire);
                if length == 0 {
                    return None;
                }
                next += (length & !IS_WHOLE) as usize;
                if length & IS_WHOLE != 0 {
                    return Some(entry);
                }
            }
        })
    }
}
