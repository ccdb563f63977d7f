//! A list of the activities that are in flight.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use traceme_core::__runtime::{EntryCopy, Listing, steady_ns};
use traceme_core::activity::ActivityId;

use super::listed::{self, Labels};
use crate::base::short_text::shortened;
use crate::base::text::printable;
use crate::base::time::Time;
use crate::trace::model::names;

const PAIRS_SHOWN: usize = 16;

/// One activity, as a snapshot found it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InFlight {
    /// Its id.
    pub id: ActivityId,
    /// Its title.
    pub title: String,
    /// Its category.
    pub category: String,
    /// Its attributes, in order, as text.
    pub attributes: Vec<(String, String)>,
    /// The name of the thread that started it.
    pub thread: String,
    /// How long ago it started.
    pub age: Duration,
    /// The id of the task in whose poll it began, if a capture recorded that poll.
    pub(super) task: Option<u64>,
}

/// The activities that were in flight at one moment. It displays as a line for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The activities, oldest first.
    pub activities: Vec<InFlight>,
    /// How many activities have ever gone unwatched as the table was full. It holds about two million small ones.
    pub unwatched: u64,
}

/// Lists what is in flight. It holds up no thread, and needs nothing of any.
pub fn snapshot() -> Snapshot {
    snapshot_at(steady_ns())
}

/// Lists what is in flight, with ages as of `now_ns` on the steady clock.
pub(super) fn snapshot_at(now_ns: u64) -> Snapshot {
    let mut activities = Vec::new();
    let unwatched = super::listed::read_own(Listing::Activities, |entry| activities.push(InFlight::new(entry, now_ns)));
    activities.sort_by_key(|activity| (Reverse(activity.age), activity.id));
    Snapshot { activities, unwatched }
}

impl InFlight {
    pub(super) fn new(entry: &EntryCopy, now_ns: u64) -> Self {
        let Labels { name, category, args } = Labels::of(entry);
        Self {
            id: entry.id.0.into(),
            title: name,
            category: category.unwrap_or_else(|| names::text_of(names::NO_CATEGORY).into()),
            attributes: args,
            thread: listed::thread_name(entry),
            age: listed::age(entry, now_ns),
            task: listed::record(entry).and_then(|record| record.enclosing_task()),
        }
    }

    /// The key that groups similar activities: `request 7` and `request 8` have the same one.
    pub(super) fn likeness(&self) -> (String, &str) {
        (without_digits(&self.title), &self.category)
    }

    /// The value of one attribute.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }
}

pub(super) fn without_digits(text: &str) -> String {
    text.replace(|character: char| character.is_ascii_digit(), "")
}

/// Text of the program's, on one line and of a bounded length.
pub(super) fn brief(text: &str) -> String {
    printable(&shortened(text)).into_owned()
}

/// Writes ` key=value` for each pair.
pub(super) fn write_pairs(f: &mut fmt::Formatter, pairs: &[(String, String)]) -> fmt::Result {
    for (key, value) in pairs.iter().take(PAIRS_SHOWN) {
        write!(f, " {}={}", brief(key), brief(value))?;
    }
    if pairs.len() > PAIRS_SHOWN {
        write!(f, " and {} more", pairs.len() - PAIRS_SHOWN)?;
    }
    Ok(())
}

impl fmt::Display for InFlight {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:>9}  {}", Time::from(self.age), brief(&self.title))?;
        write!(f, " [{}] from {}", brief(&self.category), brief(&self.thread))?;
        if !self.attributes.is_empty() {
            f.write_str(":")?;
        }
        write_pairs(f, &self.attributes)
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.activities.is_empty() {
            writeln!(f, "Nothing is in flight.")?;
        } else {
            writeln!(f, "In flight, oldest first:")?;
        }
        for activity in &self.activities {
            writeln!(f, "{activity}")?;
        }
        self.write_unwatched(f)
    }
}

impl Snapshot {
    pub(super) fn write_unwatched(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.unwatched > 0 {
            writeln!(f, "{} more were not watched, as too many were open; are some never ended?", self.unwatched)?;
        }
        Ok(())
    }
}
