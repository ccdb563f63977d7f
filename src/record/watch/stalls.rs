//! Tells a new stall from one that goes on.
//!
//! When one request hangs on a lock, the next ones hang behind it and become late one after another. That is one stall.
//! An activity that becomes late belongs to the current stall if it was already open when the one before it became
//! late. But a steady leak looks the same, and would hide all else. So a late activity of a new kind is a new stall
//! too, and a stall that keeps growing is reported again, at growing intervals.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

const FIRST_REMINDER: Duration = Duration::from_secs(60);
const LONGEST_REMINDER: Duration = Duration::from_secs(3600);
/// Beyond this many titles among a site's late activities, they are taken to be all different, and of one kind.
const MOST_TITLES_OF_SITE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ActivityKind {
    pub site: u32,
    /// A hash of what it is called.
    pub title: u64,
}

/// An activity that is open.
#[derive(Clone, Copy)]
pub struct Seen {
    pub id: u64,
    /// Its kind if it is late, and otherwise `None`.
    pub late_kind: Option<ActivityKind>,
    /// Whether it has been open for less than half the deadline.
    pub is_young: bool,
}

pub struct Stalls {
    /// The activities that were open when one of the stall's activities last became late.
    waiting: HashSet<u64>,
    /// The activities that were open at the last report.
    reported: HashSet<u64>,
    /// The `reported` activities that were too young to look stuck in that report.
    reported_young: HashSet<u64>,
    /// The activities that were late at the last check.
    late: HashMap<u64, ActivityKind>,
    /// An activity that has become late since the last report, for the next reminder.
    unreported: Option<u64>,
    last_report: Instant,
    reminder: Duration,
}

impl Stalls {
    pub fn new() -> Self {
        Self {
            waiting: HashSet::default(),
            reported: HashSet::default(),
            reported_young: HashSet::default(),
            late: HashMap::default(),
            unreported: None,
            last_report: Instant::now(),
            reminder: FIRST_REMINDER,
        }
    }

    /// The kind of an activity that was late at the last check.
    pub fn known_kind(&self, id: u64) -> Option<ActivityKind> {
        self.late.get(&id).copied()
    }

    /// Updates the stall from the activities that are `open`. Returns the one to report, if a report is due.
    pub fn look(&mut self, open: &[Seen], now: Instant) -> Option<u64> {
        let mut titles_by_site: HashMap<u32, HashSet<u64>> = HashMap::default();
        for kind in open.iter().filter_map(|seen| self.known_kind(seen.id)) {
            titles_by_site.entry(kind.site).or_default().insert(kind.title);
        }
        if titles_by_site.is_empty() {
            *self = Self::new();
        }
        let is_known = |kind: ActivityKind| {
            let titles = titles_by_site.get(&kind.site);
            titles.is_some_and(|titles| titles.contains(&kind.title) || titles.len() >= MOST_TITLES_OF_SITE)
        };

        let mut cause = None;
        let mut has_grown = false;
        for seen in open {
            let Some(kind) = seen.late_kind.filter(|_| !self.late.contains_key(&seen.id)) else { continue };
            has_grown = true;
            let was_reported =
                self.reported.contains(&seen.id) && (is_known(kind) || !self.reported_young.contains(&seen.id));
            if !was_reported && (!self.waiting.contains(&seen.id) || !is_known(kind)) {
                cause = Some(seen.id);
            } else if !was_reported {
                self.unreported = Some(seen.id);
            }
        }
        self.late = open.iter().filter_map(|seen| Some((seen.id, seen.late_kind?))).collect();
        if has_grown {
            self.waiting = open.iter().map(|seen| seen.id).collect();
        }
        if cause.is_none() && now >= self.last_report + self.reminder && self.unreported.is_some() {
            cause = self.unreported;
            self.reminder = (2 * self.reminder).min(LONGEST_REMINDER);
        }
        if cause.is_some() {
            self.reported = open.iter().map(|seen| seen.id).collect();
            self.reported_young = open.iter().filter(|seen| seen.is_young).map(|seen| seen.id).collect();
            self.unreported = None;
            self.last_report = now;
        }
        cause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of the looks give a report. In a look, a letter is an open activity, in upper case if it is late. The
    /// letters from `x` on are of another kind than the rest, and `z` is young until it is late.
    fn reports(looks: &str, interval: Duration) -> Vec<&str> {
        let seen = |letter: u8| {
            let id = letter.to_ascii_lowercase();
            let kind = ActivityKind { site: 1, title: u64::from(id >= b'x') };
            Seen { id: id.into(), late_kind: letter.is_ascii_uppercase().then_some(kind), is_young: letter == b'z' }
        };
        let mut stalls = Stalls::new();
        let mut now = Instant::now();
        let mut reported = Vec::new();
        for look in looks.split(' ') {
            now += interval;
            let open: Vec<Seen> = look.bytes().map(seen).collect();
            if stalls.look(&open, now).is_some() {
                reported.push(look);
            }
        }
        reported
    }

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn activities_that_become_late_one_by_one_are_one_stall() {
        assert_eq!(reports("abx Abx ABx ABX BX X", SECOND), ["Abx"]);
    }

    #[test]
    fn work_that_piles_up_behind_a_stall_is_part_of_it() {
        assert_eq!(reports("a Ab Abc ABcd ABCDe ABCDE f F", SECOND), ["Ab", "F"]);
    }

    #[test]
    fn one_that_is_stuck_for_ever_hides_no_later_stall() {
        assert_eq!(reports("A A Ab AB AB A Ac AC", SECOND), ["A", "AB", "AC"]);
    }

    #[test]
    fn one_that_was_young_in_a_stall_that_ended_gets_its_own_report() {
        assert_eq!(reports("Ab b B B", SECOND), ["Ab", "B"]);
    }

    #[test]
    fn a_steady_leak_hides_no_stall_of_another_kind() {
        assert_eq!(reports("Ab ABc ABCdx ABCDex ABCDEfX ABCDEFgX", SECOND), ["Ab", "ABCDEfX"]);
    }

    #[test]
    fn a_stall_that_had_only_just_begun_when_a_leak_was_reported_gets_its_own_report() {
        assert_eq!(reports("a Az Az AZ AZ", SECOND), ["Az", "AZ"]);
    }

    #[test]
    fn a_stall_that_keeps_growing_is_reported_again_ever_more_seldom() {
        let looks = "Ab ABc ABCd ABCDe ABCDEf ABCDEFg ABCDEFGh ABCDEFGHi";
        assert_eq!(reports(looks, 30 * SECOND), ["Ab", "ABCd", "ABCDEFGh"]);
    }
}
