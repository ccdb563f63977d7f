//! What a table of steps does not list.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::host::HostSteps;
use crate::stats::summary::author::Author;
use crate::stats::summary::note::Note;

/// Why a table may have fewer steps than its reader expects.
#[derive(Clone, Debug, Default)]
pub struct StepsLeftOut {
    has_steps: bool,
    /// Whether only a period was read.
    is_excerpt: bool,
    pub author: Author,
    /// The kind that most often is only a part of other steps, and how often, unless it is listed too.
    inner_steps: Option<(String, u64)>,
}

impl StepsLeftOut {
    pub fn new(hosts: &[Arc<HostSteps>], is_listed: impl Fn(&str) -> bool) -> Self {
        let mut inner_steps = BTreeMap::<&str, u64>::new();
        for (kind, count) in hosts.iter().flat_map(|host| &host.inner_steps) {
            *inner_steps.entry(kind).or_default() += count;
        }
        let most = inner_steps.into_iter().max_by_key(|(_, count)| *count).filter(|(kind, _)| !is_listed(kind));
        Self {
            has_steps: hosts.iter().any(|host| !host.facts.is_empty()),
            is_excerpt: hosts.iter().any(|host| host.is_excerpt),
            author: hosts.iter().map(|host| host.author).max().unwrap_or_default(),
            inner_steps: most.map(|(kind, count)| (kind.into(), count)),
        }
    }

    pub fn notes<'a>(&'a self, unshared: Vec<&'a str>, hosts_without_steps: Vec<&'a str>) -> Vec<Note<'a>> {
        if !self.has_steps {
            return vec![if self.is_excerpt { Note::NoStepsInPeriod } else { Note::NoSteps(self.author) }];
        }
        let mut notes = Vec::new();
        if !unshared.is_empty() {
            notes.push(Note::UnsharedSteps { names: unshared });
        }
        if !hosts_without_steps.is_empty() {
            notes.push(Note::HostsWithoutSteps { hosts: hosts_without_steps });
        }
        if let Some((kind, count)) = &self.inner_steps {
            notes.push(Note::InnerSteps { kind, count: *count });
        }
        notes
    }
}
