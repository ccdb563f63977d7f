//! The slow and failed steps that wait for a dump, and which of them comes next.

use std::ops::RangeInclusive;
use std::time::Duration;

use foldhash::HashMap;

use super::usual::Timing;
use crate::trace::files::trigger::WORSE;

/// Of each trouble, only this many of the latest steps wait.
const MOST_WAITING: usize = 8;

/// What is wrong with which kind of step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trouble {
    /// The kind's place in the table of kinds.
    pub place: usize,
    pub is_failure: bool,
}

/// The longest of the steps with one trouble that were noted together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case {
    pub trouble: Trouble,
    pub step: Timing,
    /// The time from which there are usual steps of its kind to compare it with.
    pub compared_since_ns: Option<u64>,
}

#[derive(Default)]
struct History {
    /// The earliest first.
    waiting: Vec<Case>,
    /// When the last step that was saved ended, and how long the longest was.
    saved: Option<Timing>,
}

impl History {
    fn is_new(&self, case: &Case) -> bool {
        self.saved.is_none_or(|saved| !case.trouble.is_failure && case.step.length >= saved.length * WORSE)
    }

    fn first_new(&self) -> Option<Case> {
        self.waiting.iter().copied().find(|case| self.is_new(case))
    }
}

#[derive(Default)]
pub struct Backlog(HashMap<Trouble, History>);

impl Backlog {
    pub fn add(&mut self, case: Case) {
        let history = self.0.entry(case.trouble).or_default();
        if history.waiting.len() == MOST_WAITING {
            // The first may be an onset.
            history.waiting.remove(usize::from(history.is_new(&history.waiting[0])));
        }
        history.waiting.push(case);
    }

    pub fn is_empty(&self) -> bool {
        self.cases().next().is_none()
    }

    fn cases(&self) -> impl Iterator<Item = Case> {
        self.0.values().flat_map(|history| history.waiting.iter().copied())
    }

    pub fn longest(&self) -> Option<Case> {
        self.cases().max_by_key(|case| case.step.length)
    }

    /// A step whose trouble has had no dump, or none for a step nearly as long. Of several it is the longest, as its
    /// dump may well hold the others.
    pub fn next_onset(&self) -> Option<Case> {
        self.0.values().filter_map(History::first_new).max_by_key(|case| case.step.length)
    }

    /// The latest step of the trouble that has gone longest without a dump, so that a frequent one starves no other.
    pub fn next_repeat(&self) -> Option<Case> {
        let waiting = self.0.values().filter(|history| !history.waiting.is_empty());
        waiting.min_by_key(|history| history.saved.map(|saved| saved.end_ns))?.waiting.last().copied()
    }

    /// Takes the steps that lie within `period` off the list, as a dump has them.
    pub fn note_saved(&mut self, period: &RangeInclusive<u64>) {
        let is_saved = |case: &mut Case| period.contains(&case.step.start_ns()) && period.contains(&case.step.end_ns);
        for history in self.0.values_mut() {
            for case in history.waiting.extract_if(.., is_saved) {
                let longest = history.saved.map_or(Duration::ZERO, |saved| saved.length).max(case.step.length);
                history.saved = Some(Timing { end_ns: case.step.end_ns, length: longest });
            }
        }
    }

    /// Gives up on the steps that ended before this time.
    pub fn forget_before(&mut self, time_ns: u64) {
        for history in self.0.values_mut() {
            history.waiting.retain(|case| case.step.end_ns >= time_ns);
        }
    }

    /// Gives up on one step.
    pub fn forget(&mut self, unwanted: Case) {
        if let Some(history) = self.0.get_mut(&unwanted.trouble) {
            history.waiting.retain(|case| *case != unwanted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn slow(place: usize, end_ms: u64, length_ms: u64) -> Case {
        let step = Timing { end_ns: end_ms * MS, length: Duration::from_millis(length_ms) };
        Case { trouble: Trouble { place, is_failure: false }, step, compared_since_ns: None }
    }

    fn save(backlog: &mut Backlog, case: Case) {
        backlog.note_saved(&(case.step.start_ns()..=case.step.end_ns));
    }

    #[test]
    fn an_onset_outwaits_any_number_of_repeats_and_only_a_far_longer_step_is_another() {
        let mut backlog = Backlog::default();
        for second in 1..=100 {
            backlog.add(slow(0, second * 1000, 60));
        }
        assert_eq!(backlog.next_onset(), Some(slow(0, 1000, 60)));
        save(&mut backlog, slow(0, 1000, 60));
        backlog.add(slow(0, 101_000, 200));
        assert_eq!((backlog.next_onset(), backlog.next_repeat()), (None, Some(slow(0, 101_000, 200))));
        backlog.add(slow(0, 102_000, 240));
        assert_eq!(backlog.next_onset(), Some(slow(0, 102_000, 240)));
    }

    #[test]
    fn one_dump_serves_all_kinds_that_a_fault_held_up_and_repeats_take_turns() {
        let mut backlog = Backlog::default();
        backlog.add(slow(0, 1000, 40));
        backlog.add(slow(1, 1000, 60));
        let onset = backlog.next_onset().unwrap();
        save(&mut backlog, onset);
        assert!(backlog.is_empty());

        backlog.add(slow(0, 2000, 60));
        save(&mut backlog, slow(0, 2000, 60));
        backlog.add(slow(1, 3000, 60));
        backlog.add(slow(0, 4000, 60));
        assert_eq!(backlog.next_repeat(), Some(slow(1, 3000, 60)));
    }
}
