//! Picking steps by number or name.

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::Profile;
use crate::trace::model::{Group, Trace};

/// Picks steps as a person names them: `3` is every step with that number (or, if it has none, that id), `3..7` is
/// those from 3 to 7 inclusive, and anything else is a step's whole name, such as `train 3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepSelector(String);

impl From<&str> for StepSelector {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<i64> for StepSelector {
    fn from(number: i64) -> Self {
        Self(number.to_string())
    }
}

impl FromStr for StepSelector {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl StepSelector {
    /// As it was given.
    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    /// `None` if it is a name.
    fn numbers(&self) -> Option<RangeInclusive<i64>> {
        let (first, last) = self.0.split_once("..").unwrap_or((&self.0, &self.0));
        let first = first.parse().ok()?;
        let last = last.trim_start_matches('=').parse().ok()?;
        Some(first..=last)
    }

    /// Whether the profile has a step that this picks.
    pub fn occurs_in(&self, profile: &Profile) -> bool {
        self.pick(&profile.trace).contains(&true)
    }

    /// For each of the trace's groups, whether it is picked.
    pub(crate) fn pick(&self, trace: &Trace) -> Vec<bool> {
        let numbers = self.numbers();
        let is_picked = |group: &Group| match &numbers {
            Some(numbers) => numbers.contains(&group.number.unwrap_or(group.id)),
            None => trace.strings[group.name] == self.0,
        };
        trace.groups.iter().map(is_picked).collect()
    }
}
