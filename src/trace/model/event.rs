//! One event and one stat, as they lie in a trace's flat arrays.

use std::fmt;
use std::ops::{BitOr, BitOrAssign, Range};

use bytemuck::Zeroable;

use super::names::{self, link_type};
use super::nesting::Interval;
use super::str_id::Str;

/// What an event's stats say, at hand without searching them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Zeroable)]
pub struct Flags(u16);

impl Flags {
    pub const NONE: Self = Self(0);
    pub const ROOT: Self = Self(1);
    pub const PRODUCER: Self = Self(1 << 1);
    pub const CONSUMER: Self = Self(1 << 2);
    /// A pool job or a poll: it merely runs where it is nested, and belongs to whoever it is linked from.
    pub const GUEST: Self = Self(1 << 3);
    pub const RULE_LINK: Self = Self(1 << 4);
    pub const ASYNC: Self = Self(1 << 5);
    pub const WAIT: Self = Self(1 << 6);
    pub const UNFINISHED: Self = Self(1 << 7);
    pub const COUNTER: Self = Self(1 << 8);
    /// After its stats, the event has a `tf_op` stat that refers to its own name. Nearly every event of ours has
    /// this and the next, and storing them would double the size of a plain one.
    pub const IMPLIED_OP: Self = Self(1 << 9);
    /// Its last stat is the `group_id` of its group.
    pub const IMPLIED_GROUP: Self = Self(1 << 10);
    /// It was read without an offset, and is written so.
    pub const NO_OFFSET: Self = Self(1 << 11);
    /// Some of its stats may be of a kind that [holds unknown fields](StatKind::holds_unknown_fields).
    pub const UNKNOWN_FIELDS: Self = Self(1 << 12);
    /// A stream's poll that yielded an item.
    pub const ITEM: Self = Self(1 << 13);
    /// A scope in which its thread allocated.
    pub const ALLOCATED: Self = Self(1 << 14);
    /// Some of its stats are sums.
    pub const SUMS: Self = Self(1 << 15);

    /// Whether any of `other` is set.
    #[inline]
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The flag that this stat calls for.
    #[inline]
    pub fn of(stat: Stat) -> Self {
        match stat.key {
            names::ROOT_LEVEL => Self::ROOT,
            names::PRODUCER_ID => Self::PRODUCER,
            names::CONSUMER_ID => Self::CONSUMER,
            names::CONSUMER_TYPE if matches!(stat.bits as i64, link_type::THREAD_POOL | link_type::POLL) => Self::GUEST,
            names::RULE_PARENT | names::RULE_CHILD => Self::RULE_LINK,
            names::ASYNC if stat.bits != 0 => Self::ASYNC,
            names::WAIT => Self::WAIT,
            names::ITEM => Self::ITEM,
            names::ALLOCATIONS => Self::ALLOCATED,
            names::SUMS => Self::SUMS,
            names::UNFINISHED => Self::UNFINISHED,
            _ => Self::NONE,
        }
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

#[derive(Clone, Copy, Debug, Default, Zeroable)]
pub struct Event {
    /// Picoseconds from the trace's origin.
    pub start: i64,
    /// Never negative.
    pub duration: i64,
    /// An index into the trace's event types.
    pub ty: u32,
    /// An index into the trace's stats.
    pub first_stat: u32,
    /// One more than an index into the trace's groups, or 0. See [`group_index`](Self::group_index).
    pub group: u32,
    pub stat_count: u16,
    pub flags: Flags,
}

impl Event {
    #[inline]
    pub fn end(&self) -> i64 {
        self.start + self.duration
    }

    #[inline]
    pub fn interval(&self) -> Interval {
        Interval { start: self.start, end: self.end() }
    }

    #[inline]
    pub fn stats(&self) -> Range<usize> {
        let first = self.first_stat as usize;
        first..first + usize::from(self.stat_count)
    }

    #[inline]
    pub fn group_index(&self) -> Option<usize> {
        (self.group as usize).checked_sub(1)
    }

    /// Puts it in the group with this index, which it is then written with.
    #[inline]
    pub fn join_group(&mut self, index: usize) {
        self.group = index as u32 + 1;
        self.flags |= Flags::IMPLIED_GROUP;
    }

    /// Lines are sorted by this: by start, the longer first.
    #[inline]
    pub fn order(&self) -> (i64, i64) {
        (self.start, -self.duration)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Zeroable)]
#[repr(u8)]
pub enum StatKind {
    #[default]
    Unset = 0,
    Int,
    Uint,
    Float,
    Bool,
    Str,
    /// A string that the file keeps among the stat names.
    Ref,
    Bytes,
    /// The unknown fields of the stat before this one, whose key it has so that they are removed together.
    RestOfStat,
    /// The unknown fields of the event.
    RestOfEvent,
}

impl StatKind {
    /// Such a stat is only kept to be written again. Its bytes are among the trace's byte strings.
    #[inline]
    pub fn holds_unknown_fields(self) -> bool {
        matches!(self, Self::RestOfStat | Self::RestOfEvent)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Zeroable)]
pub struct Stat {
    pub key: Str,
    pub kind: StatKind,
    /// The number itself, a string's id, or an index into the trace's byte strings.
    pub bits: u64,
}

impl Stat {
    pub fn int(key: Str, value: i64) -> Self {
        Self { key, kind: StatKind::Int, bits: value as u64 }
    }

    pub fn uint(key: Str, value: u64) -> Self {
        Self { key, kind: StatKind::Uint, bits: value }
    }

    pub fn text(key: Str, value: Str) -> Self {
        Self { key, kind: StatKind::Str, bits: value.0.into() }
    }

    #[inline]
    pub fn as_text(self) -> Option<Str> {
        matches!(self.kind, StatKind::Str | StatKind::Ref).then_some(Str(self.bits as u32))
    }
}

/// The value of an event's argument.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants are their types")]
#[non_exhaustive]
pub enum Value<'a> {
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Str(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    /// The value if it is an integer, signed or not, that fits.
    pub fn as_i64(self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(number),
            Self::Uint(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// The value if it is a number of any kind.
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// The value if it is a string.
    pub fn as_str(self) -> Option<&'a str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }
}

/// Bytes are shown in hexadecimal.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Uint(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
            Self::Str(text) => text.fmt(f),
            Self::Bytes(bytes) => {
                for byte in *bytes {
                    write!(f, "{byte:02x}")?;
                }
                Ok(())
            }
        }
    }
}
