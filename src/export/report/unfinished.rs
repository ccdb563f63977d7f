//! The scopes that were open at the end of the traces.

use std::cmp::Reverse;

use serde::Serialize;

use super::budget;
use crate::base::time::Time;
use crate::export::content::source_line;
use crate::trace::model::Flags;
use crate::{Event, Profile};

const UNFINISHED_SHOWN: usize = 100;

/// A scope that was open at the end of the trace. They sort with the longest first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct UnfinishedScope {
    duration: Reverse<Time>,
    host: String,
    thread: String,
    name: String,
    arguments: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

impl UnfinishedScope {
    fn new(host: &str, event: Event) -> Self {
        Self {
            duration: Reverse(Time::from_ps(event.duration_ps())),
            host: budget::name(host),
            thread: budget::name(event.thread_label()),
            name: budget::brief_op_name(event.name()),
            arguments: budget::arguments(event.args()),
            source: event.file().map(|file| budget::source(&source_line(file, event.line()))),
        }
    }

    pub fn longest(host: &str, profile: &Profile) -> Vec<Self> {
        let mut events: Vec<_> =
            profile.events_with(Flags::UNFINISHED).map(|index| Event::new(profile, index)).collect();
        events.sort_by_key(|event| Reverse(event.duration_ps()));
        events.into_iter().take(UNFINISHED_SHOWN).map(|event| Self::new(host, event)).collect()
    }

    /// The longest of all hosts', which have `count` between them.
    pub fn shown(mut scopes: Vec<Self>, count: u64, left_out: &mut Vec<String>) -> Vec<Self> {
        scopes.sort();
        scopes.truncate(UNFINISHED_SHOWN);
        let more = (count as usize).saturating_sub(scopes.len());
        left_out.extend(budget::omitted(more, "unfinished scope", ", the shortest, from their list"));
        scopes
    }
}
