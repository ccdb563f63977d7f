//! What a value is to its event: an argument of the user's, or something that the library gives a meaning to.

use super::text::Text;

/// The library's own fields. No key that a user writes is one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Role {
    /// The event's run-time name.
    Name = 1,
    /// The event is the root of a step.
    Root,
    /// The two ends of a `Link`.
    Produces,
    Consumes,
    /// The two ends of a pool's job: where it is queued, and where it runs.
    QueuesJob,
    RunsJob,
    /// The id that a task's polls name it by.
    Task,
    /// An activity's category.
    Category,
    /// The task was dropped before it completed.
    Cancelled,
    /// The id of the task that is woken.
    Wakes,
    /// The event was ended early, as what recorded it went away.
    Cut,
    /// The task is an instrumented future, whose last poll is its drop.
    Instrumented,
    /// The span may turn out to be no task. The value is a `Hint`.
    Undecided,
    /// The scope is a poll of the undecided task with this id, if that is one.
    EntryOf,
    /// The name of the line that a range lies on.
    Track,
}

impl Role {
    const ALL: [Self; 15] = [
        Self::Name,
        Self::Root,
        Self::Produces,
        Self::Consumes,
        Self::QueuesJob,
        Self::RunsJob,
        Self::Task,
        Self::Category,
        Self::Cancelled,
        Self::Wakes,
        Self::Cut,
        Self::Instrumented,
        Self::Undecided,
        Self::EntryOf,
        Self::Track,
    ];

    pub(super) fn from_code(code: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|role| *role as u64 == code)
    }
}

/// What is known of an undecided span: how it began, or else how the vote of its call site's spans stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    None = 0,
    /// It was entered straight after it was made.
    EnteredAtOnce = 1,
    SiteOfFutures = 3,
    SiteOfCalls = 4,
    SiteInDoubt = 5,
}

impl Hint {
    pub fn from_code(code: i64) -> Self {
        match code {
            // Recordings of version 2 have 2 for a span that was entered at once in a poll.
            1 | 2 => Self::EnteredAtOnce,
            3 => Self::SiteOfFutures,
            4 => Self::SiteOfCalls,
            5 => Self::SiteInDoubt,
            _ => Self::None,
        }
    }
}

/// A key on its way into a recording. It is stored as a word with its role, or 0, and then a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    Arg(&'a str),
    Role(Role),
}

impl<'a> Key<'a> {
    pub(super) fn code(self) -> u64 {
        match self {
            Self::Arg(_) => 0,
            Self::Role(role) => role as u64,
        }
    }

    pub(super) fn text(self) -> &'a str {
        match self {
            Self::Arg(text) => text,
            Self::Role(_) => "",
        }
    }
}

/// A key in a recording.
#[derive(Clone, Copy)]
pub enum StoredKey<'a> {
    Arg(Text<'a>),
    Role(Role),
}

impl<'a> StoredKey<'a> {
    pub(super) fn new(code: u64, text: Text<'a>) -> Self {
        Role::from_code(code).map_or(Self::Arg(text), Self::Role)
    }
}

/// The key of a late value, on its way into a recording.
#[derive(Clone, Copy)]
pub enum LateKey<'a> {
    /// The value is one that its event's record announced, in this place among its site's keys.
    OfSite(usize),
    Added(Key<'a>),
}

impl<'a> LateKey<'a> {
    const LONGEST: usize = 4096;
    /// Codes from here on are places among a site's keys.
    const FIRST_OF_SITE: u64 = 256;

    pub fn new(key: Key<'a>) -> Self {
        match key {
            Key::Arg(text) => Self::Added(Key::Arg(&text[..text.floor_char_boundary(Self::LONGEST)])),
            role => Self::Added(role),
        }
    }

    pub(crate) fn code(self) -> u64 {
        match self {
            Self::OfSite(index) => Self::FIRST_OF_SITE + index as u64,
            Self::Added(key) => key.code(),
        }
    }

    pub(crate) fn text(self) -> &'a str {
        match self {
            Self::OfSite(_) => "",
            Self::Added(key) => key.text(),
        }
    }
}

/// The key of a late value in a recording.
#[derive(Clone, Copy)]
pub enum StoredLateKey<'a> {
    OfSite(usize),
    Added(StoredKey<'a>),
}

impl<'a> StoredLateKey<'a> {
    pub(super) fn new(code: u64, text: Text<'a>) -> Self {
        match code.checked_sub(LateKey::FIRST_OF_SITE) {
            Some(index) => Self::OfSite(index as usize),
            None => Self::Added(StoredKey::new(code, text)),
        }
    }
}
