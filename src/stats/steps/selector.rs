//! Picking steps by number, name, argument or length.

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use super::condition::Condition;
use crate::Profile;
use crate::base::time::Time;
use crate::trace::model::{Group, Trace};

/// Picks steps as a person names them: `3` is every step with that number (or, if it has none, that id), `3..7` and
/// `3-7` are those from 3 to 7 inclusive, `3..` and `..7` are open at one end, and `3,5..7` is a list of any of these.
/// Any text also picks the steps that have it as their whole name, such as `train 3`. The default picks all.
///
/// ```
/// use std::time::Duration;
/// use traceme::stats::StepSelector;
///
/// let third = StepSelector::from(3);
/// let slow_for_ann = StepSelector::default().with_argument("user", "ann").longer_than(Duration::from_millis(50));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StepSelector {
    pub(crate) name: Option<String>,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) longer_than: Option<Duration>,
}

impl From<&str> for StepSelector {
    fn from(text: &str) -> Self {
        Self { name: Some(text.into()), ..Self::default() }
    }
}

impl From<i64> for StepSelector {
    fn from(number: i64) -> Self {
        number.to_string().as_str().into()
    }
}

impl FromStr for StepSelector {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl StepSelector {
    /// Of those steps, only the ones in which some event has this argument. A hexadecimal id matches in either case,
    /// and with or without its leading zeros.
    #[must_use]
    pub fn with_argument(mut self, key: &str, value: impl ToString) -> Self {
        self.conditions.push(Condition { key: Some(key.into()), value: value.to_string() });
        self
    }

    /// Of those steps, only the ones that took longer than this.
    #[must_use]
    pub fn longer_than(self, length: Duration) -> Self {
        Self { longer_than: Some(length), ..self }
    }

    /// Whether it goes by more than a number or a name.
    pub(crate) fn is_search(&self) -> bool {
        !self.conditions.is_empty() || self.longer_than.is_some()
    }

    /// Empty if it is only a name.
    fn numbers(&self) -> Vec<RangeInclusive<i64>> {
        let items = self.name.iter().flat_map(|text| text.split(','));
        items.map(range_of).collect::<Option<_>>().unwrap_or_default()
    }

    /// Whether the profile has a step that this picks.
    pub fn occurs_in(&self, profile: &Profile) -> bool {
        self.pick(&profile.trace).contains(&true)
    }

    /// For each of the trace's groups, whether it is picked.
    pub(crate) fn pick(&self, trace: &Trace) -> Vec<bool> {
        let numbers = self.numbers();
        let has_number = |group: &Group| numbers.iter().any(|range| range.contains(&group.number.unwrap_or(group.id)));
        let is_named = |group: &Group| {
            self.name.as_ref().is_none_or(|name| has_number(group) || trace.strings[group.name] == **name)
        };
        let is_long =
            |group: &Group| self.longer_than.is_none_or(|least| Time::from_ps(group.end - group.start) > least.into());
        let mut picked: Vec<bool> =
            trace.groups.iter().map(|group| is_named(group) && is_long(group) && trace.owns(group)).collect();
        for condition in &self.conditions {
            for (is_picked, holds) in picked.iter_mut().zip(condition.holds_in(trace)) {
                *is_picked &= holds;
            }
        }
        picked
    }
}

/// Reads one item of a list of numbers.
fn range_of(text: &str) -> Option<RangeInclusive<i64>> {
    let text = text.trim();
    let number = |text: &str| text.trim().parse::<i64>().ok();
    if let Some((first, last)) = text.split_once("..") {
        let last = last.trim_start_matches('=');
        let first = if first.is_empty() { i64::MIN } else { number(first)? };
        let last = if last.is_empty() { i64::MAX } else { number(last)? };
        return Some(first..=last);
    }
    // A hyphen at the very start is a sign.
    match text.match_indices('-').find(|(position, _)| *position > 0) {
        Some((hyphen, _)) => Some(number(&text[..hyphen])?..=number(&text[hyphen + 1..])?),
        None => number(text).map(|only| only..=only),
    }
}
