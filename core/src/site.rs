//! Call sites, and the check that comes before every event.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::buffer::{Admitted, NewSite, SiteEntry};
use crate::format::{Key, Kind, MOST_VALUES, Naming, Role, SiteText};
use crate::heap::uncounted;
use crate::local::RECORDER;
use crate::platform::IS_OFF;
use crate::runtime;

/// Whether a scope of this level would be recorded now, in some module.
///
/// ```
/// assert!(!traceme::enabled(1), "no capture is running");
/// ```
#[inline(always)]
pub fn enabled(level: u8) -> bool {
    !IS_OFF && RECORDER.level() >= level.max(1)
}

/// `None` unless a capture wants this site at this level.
#[inline(always)]
pub fn admit(site: &Site, level: u8) -> Option<Admitted> {
    if !enabled(level) {
        return None;
    }
    let admitted = site.look_up(level);
    admitted.is_wanted().then_some(admitted)
}

#[derive(Clone, Copy)]
pub enum Name {
    Chosen(&'static str),
    /// A function's own name, and a way to get a path that leads through it.
    Function(&'static str, fn() -> &'static str),
    /// It may have been chosen, or be a function's.
    Unknown(&'static str),
}

impl Name {
    pub fn text(self) -> &'static str {
        match self {
            Self::Chosen(text) | Self::Function(text, _) | Self::Unknown(text) => text,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    pub module: &'static str,
    pub file: &'static str,
    pub line: u32,
}

/// One use of a macro.
pub struct Site {
    /// A `Known`, or 0 before the first use.
    known: AtomicU32,
    kind: Kind,
    pub is_step: bool,
    pub name: Name,
    pub keys: &'static [Key<'static>],
    place: Place,
}

/// A site's latest entry in the table. A level may be any expression, so a site has an entry for each that it has had.
#[derive(Clone, Copy)]
struct Known {
    id: u32,
    level: u8,
}

impl Known {
    fn pack(self) -> u32 {
        self.id << 8 | u32::from(self.level)
    }

    #[inline(always)]
    fn unpack(word: u32) -> Self {
        Self { id: word >> 8, level: word as u8 }
    }
}

impl Site {
    /// # Panics
    ///
    /// With too many keys; at compile time, as sites are statics.
    pub const fn new(kind: Kind, name: Name, keys: &'static [Key<'static>], place: Place) -> Self {
        assert!(keys.len() <= MOST_VALUES, "an event takes at most 48 arguments; add more with `arg` on its guard");
        Self { known: AtomicU32::new(0), kind, is_step: is_step(keys), name, keys, place }
    }

    /// Not inlined, to keep call sites small.
    #[inline(never)]
    pub fn look_up(&self, level: u8) -> Admitted {
        // Pairs with `register`: whoever sees the id sees the entry.
        let known = Known::unpack(self.known.load(Acquire));
        if known.level == level.max(1)
            && !runtime::needs_attention()
            && let Some(entry) = RECORDER.sites.entry(known.id)
        {
            return entry.admitted();
        }
        self.look_up_slowly(level.max(1), known.id)
    }

    #[cold]
    #[inline(never)]
    fn look_up_slowly(&self, level: u8, latest: u32) -> Admitted {
        uncounted(runtime::attend);
        let mut id = latest;
        while id != 0
            && let Some(entry) = RECORDER.sites.entry(id)
        {
            if entry.level() == level {
                return entry.admitted();
            }
            id = entry.sibling();
        }
        self.register(level, latest).map_or(Admitted::NOWHERE, SiteEntry::admitted)
    }

    /// Threads that race here each add an entry, and either will do.
    fn register(&self, level: u8, sibling: u32) -> Option<SiteEntry> {
        let (naming, function) = match self.name {
            Name::Chosen(_) => (Naming::Chosen, ""),
            Name::Function(_, path) => (Naming::Function, path()),
            Name::Unknown(_) => (Naming::Unknown, ""),
        };
        let Place { module, file, line } = self.place;
        let text = SiteText { name: self.name.text(), module, file, function, keys: self.keys };
        let entry = RECORDER.add_site(&NewSite { kind: self.kind, naming, level, line, text, sibling })?;
        self.known.store(Known { id: entry.id(), level }.pack(), Release);
        Some(entry)
    }
}

/// Whether an event with these keys is the root of a step.
pub const fn is_step(keys: &[Key]) -> bool {
    match keys {
        [] => false,
        [Key::Role(Role::Root), ..] => true,
        [_, rest @ ..] => is_step(rest),
    }
}
