//! The range of each counter.

use std::collections::BTreeMap;

use crate::Profile;
use crate::trace::model::Flags;

/// The values that one counter took.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct CounterRange {
    /// Its name.
    pub name: String,
    /// How many finite values it has.
    pub count: u64,
    /// The least of them.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// The latest.
    pub last: f64,
}

/// Its figures are never NaN.
impl Eq for CounterRange {}

impl CounterRange {
    /// By name.
    pub(super) fn all_in(profile: &Profile) -> Vec<Self> {
        let trace = &profile.trace;
        let mut ranges = BTreeMap::<&str, Self>::new();
        for event in profile.events_with(Flags::COUNTER).map(|index| &trace.events[index]) {
            let Some(value) = trace.counter_value(event).and_then(|value| value.as_f64()) else { continue };
            let name = &trace.strings[trace.name_of(event)];
            let first = || Self { name: name.into(), count: 0, min: value, max: value, last: value };
            let range = ranges.entry(name).or_insert_with(first);
            range.count += 1;
            range.min = range.min.min(value);
            range.max = range.max.max(value);
            range.last = value;
        }
        ranges.into_values().collect()
    }
}
