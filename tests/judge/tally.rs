//! Counts verdicts, and sets them against the targets.

use std::collections::BTreeSet;

use crate::args::word;
use crate::child::Outcome;
use crate::clock::Time;
use crate::program::{Family, PlantKind};
use crate::score::Verdict;

const LEAST_RIGHT_PERCENT: f64 = 99.0;
const MOST_WRONG_PERCENT: f64 = 0.5;
/// More would push the table off the screen.
const MOST_LISTED_FAILURES: usize = 40;

#[derive(Default)]
pub struct Tally {
    right: usize,
    unknown: usize,
    wrong: usize,
    excused: usize,
    unused: usize,
    has_plants: bool,
}

impl Tally {
    pub fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Self {
        let mut tally = Self::default();
        for outcome in outcomes {
            tally.has_plants |= outcome.case.kind != PlantKind::Nothing;
            match outcome.verdict {
                Verdict::Right => tally.right += 1,
                Verdict::Unknown => tally.unknown += 1,
                Verdict::Wrong => tally.wrong += 1,
                Verdict::Excused => tally.excused += 1,
                Verdict::Unused => tally.unused += 1,
            }
        }
        tally
    }

    pub fn scored(&self) -> usize {
        self.right + self.unknown + self.wrong
    }

    fn percent(&self, count: usize) -> f64 {
        100.0 * count as f64 / self.scored().max(1) as f64
    }

    /// With nothing planted, the only target is how many are quiet.
    pub fn meets_targets(&self) -> bool {
        let is_seldom_wrong = !self.has_plants || self.percent(self.wrong) <= MOST_WRONG_PERCENT;
        self.percent(self.right) >= LEAST_RIGHT_PERCENT && is_seldom_wrong
    }

    fn row(&self, label: &str) -> String {
        let mut row = format!("{label:<16}{:>7}", self.scored());
        for count in [self.right, self.unknown, self.wrong] {
            row += &format!("{count:>7} {:>5.1}%", self.percent(count));
        }
        row + &format!("{:>9}{:>8}\n", self.excused, self.unused)
    }
}

pub fn failures(outcomes: &[Outcome]) -> impl Iterator<Item = &Outcome> {
    outcomes.iter().filter(|outcome| matches!(outcome.verdict, Verdict::Unknown | Verdict::Wrong))
}

/// A row for each kind of plant, and then the failures, each as the arguments that show it.
pub fn table(family: Family, time: Time, outcomes: &[Outcome]) -> String {
    let title = format!("{}, {}", word(family), word(time));
    let mut text = format!("\n{title:<16} scored{:>14}{:>14}{:>14}  excused  unused\n", "right", "unknown", "wrong");
    let kinds: BTreeSet<_> = outcomes.iter().map(|outcome| outcome.case.kind).collect();
    for kind in kinds {
        text += &Tally::of(outcomes.iter().filter(|outcome| outcome.case.kind == kind)).row(&word(kind));
    }
    let planted = Tally::of(outcomes.iter().filter(|outcome| outcome.case.kind != PlantKind::Nothing));
    if planted.has_plants {
        text += &planted.row("all plants");
    }
    for failure in failures(outcomes).take(MOST_LISTED_FAILURES) {
        text += &format!("  show {}: {}, {}\n", failure.case, word(failure.verdict), failure.summary);
    }
    text
}
