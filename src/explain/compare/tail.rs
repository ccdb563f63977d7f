//! All slow steps, grouped by their largest cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::run::Analysis;
use super::slow::SlowStep;
use crate::base::time::Time;
use crate::explain::path::{Relation, SegmentKind};
use crate::trace::model::states::ThreadState;

/// The slow steps of one kind whose largest cause is the same.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SlowGroup {
    /// How many there are.
    pub count: u64,
    /// The sum of their excesses.
    #[cfg_attr(feature = "serde", serde(rename = "excess_ns"))]
    pub excess: Time,
    /// That as a percentage of all slow steps' excess.
    pub percent: f64,
    /// The one with the largest excess. Its larger input, or else its first cause, is the group's.
    pub example: SlowStep,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reason<'a> {
    LargerInput { key: &'a str },
    Imposed(ThreadState),
    InOp { name: &'a str, kind: SegmentKind, blocked_as: Option<ThreadState>, culprit: Option<(Relation, &'a str)> },
    Scattered,
}

impl<'a> Reason<'a> {
    fn of(step: &'a SlowStep) -> Self {
        if let Some(input) = &step.larger_input {
            return Self::LargerInput { key: &input.key };
        }
        let Some(cause) = step.causes.first() else { return Self::Scattered };
        if let Some(state) = cause.imposed() {
            return Self::Imposed(state);
        }
        Self::InOp {
            name: &cause.name,
            kind: cause.kind,
            // Short steps' states are often unknown, which must not split a group.
            blocked_as: cause.state.filter(|state| state.is_blocked()),
            culprit: cause.waited_for().map(|culprit| (culprit.relation, culprit.name.as_str())),
        }
    }
}

/// Some slow steps with one reason.
struct Tally<Step> {
    /// The one with the largest excess.
    example: Step,
    count: u64,
    excess: Time,
}

/// The largest excess comes first, and so does each result's example. Their order is that of their reasons.
fn join_alike<'a>(tallies: impl Iterator<Item = Tally<&'a SlowStep>>) -> Vec<Tally<SlowStep>> {
    let mut by_reason = BTreeMap::new();
    for Tally { example, count, excess } in tallies {
        let new = || Tally { example: example.clone(), count: 0, excess: Time::ZERO };
        let joined = by_reason.entry((&example.kind, Reason::of(example))).or_insert_with(new);
        joined.count += count;
        joined.excess += excess;
    }
    by_reason.into_values().collect()
}

impl Analysis {
    /// All [slow steps](Self::slow_steps) by their largest cause, the group with the most excess first.
    pub fn slow_groups(&self) -> Vec<SlowGroup> {
        self.slow_groups.get_or_init(|| self.group_slow_steps()).clone()
    }

    fn group_slow_steps(&self) -> Vec<SlowGroup> {
        let by_block = self.explain_in_blocks(|steps| {
            join_alike(steps.iter().map(|example| Tally { example, count: 1, excess: example.excess }))
        });
        let of_blocks = by_block.iter().flatten();
        let tallies = join_alike(of_blocks.map(|tally| Tally {
            example: &tally.example,
            count: tally.count,
            excess: tally.excess,
        }));
        let all_excess = tallies.iter().map(|tally| tally.excess).sum();
        let mut groups = Vec::new();
        for Tally { example, count, excess } in tallies {
            groups.push(SlowGroup { count, excess, percent: excess.percent_of(all_excess), example });
        }
        groups.sort_by_key(|group| Reverse(group.excess));
        groups
    }
}
