//! One thread, and how its readings become changes.
//!
//! Its CPU clock is cheap to read, and its files are not. So it is checked often, and read once its clock has moved.
//!
//! ```text
//! read      checked  checked  checked, moved; read
//!  |───────────|────────|────────|
//!  |  quiet             | busy   |     two changes
//! ```

use super::proc_files::{Counters, Reading, ThreadFiles};
use crate::record::stacks::Look;
use crate::trace::model::{Change, Seen};

/// A thread is busy if its CPU time between two checks exceeds the interval divided by this, within the next bounds.
const BUSY_DIVISOR: u64 = 10;
const LEAST_BUSY_NS: u64 = 300_000;
const MOST_BUSY_NS: u64 = 3_000_000;
/// A thread may use up to this much CPU time without the process's clock giving it away.
const UNNOTICED_NS: u64 = 40_000;
/// A thread that gets a CPU at least this often, as a server's worker does, has turns too brief for readings to tell apart.
const BRIEF_TURNS_APART_NS: u64 = 2_000_000;
/// While such a thread goes on in that way, its files are read only this often. That is every fifth round, beyond which
/// the rounds' own wake-ups are most of the cost.
const BETWEEN_ROUTINE_READINGS_NS: u64 = 25_000_000;
/// System time is put down to page faults up to this much for each page. They have been measured to take 4 µs in a
/// virtual machine, and several times that when its host had to supply the memory.
const MOST_NS_PER_PAGE: u64 = 25_000;
const PAGES_PER_HUGE_PAGE: u64 = 512;

/// The counters of the whole process, as of the latest round.
#[derive(Clone, Copy, Default)]
pub struct ProcessCounters {
    pub resident_pages: u64,
    pub throttled_ns: u64,
}

/// A thread's CPU clock at one moment.
#[derive(Clone, Copy)]
pub struct Check {
    pub at_ns: u64,
    pub cpu_ns: u64,
}

/// A thread's CPU time between two checks, and the time between them.
struct Usage {
    used_ns: u64,
    length_ns: u64,
}

pub struct Watched {
    pub name: String,
    pub files: ThreadFiles,
    /// Whether it is to be read even if it has not moved, as stacks were turned on after its last reading.
    pub lacks_stack: bool,
    /// The last whole reading, and the process's counters then.
    last: Option<(Reading, ProcessCounters)>,
    latest_check: Check,
    /// The check before `latest_check`, unless it is older than the last reading.
    earlier_check: Option<Check>,
    /// The latest check that read the thread's own clock, and was not inferred from the process's.
    real_check: Check,
    /// The latest moment at which its clock stood as at its last reading.
    quiet_until_ns: u64,
    /// When its clock was last seen to have moved.
    pub moved_ns: u64,
    /// When it was last seen to be busy, or 0.
    pub busy_ns: u64,
    /// The fraction of its recent CPU time that was system time, going by the scheduler's ticks.
    system_share: f64,
    /// Whether it took brief turns between its last two readings.
    takes_brief_turns: bool,
}

impl Watched {
    /// Starts watching a thread. If it is known to have begun after `born_after`, its counters were zero then.
    pub fn new(check: Check, born_after: Option<(u64, ProcessCounters)>) -> Self {
        let unborn = |at_ns| Reading {
            at_ns,
            counters: Counters::default(),
            seen: Seen::Unborn,
            is_restarted: false,
            stop: None,
        };
        let mut thread = Self {
            name: String::new(),
            files: ThreadFiles::default(),
            lacks_stack: false,
            last: born_after.map(|(at_ns, process)| (unborn(at_ns), process)),
            latest_check: check,
            earlier_check: None,
            real_check: check,
            quiet_until_ns: 0,
            moved_ns: check.at_ns,
            busy_ns: 0,
            system_share: 0.0,
            takes_brief_turns: false,
        };
        thread.update_busy_time();
        thread
    }

    pub fn cpu_ns(&self) -> u64 {
        self.latest_check.cpu_ns
    }

    /// When the thread was last read, or 0 if it never was.
    pub fn read_ns(&self) -> u64 {
        self.last.map_or(0, |(last, _)| last.at_ns)
    }

    pub fn is_runnable(&self) -> bool {
        self.last.is_some_and(|(last, _)| last.seen.is_runnable())
    }

    /// Whether a reading would tell something new.
    pub fn has_news(&self) -> bool {
        self.last.is_none_or(|(last, _)| last.seen.is_runnable() || last.counters.cpu_ns != self.cpu_ns())
    }

    /// Whether its reading can wait, as it seems to go on taking brief turns. A long wait stops its clock and a long run
    /// fills the time between two checks, so either is read as soon as any other thread's.
    pub fn is_in_routine(&self) -> bool {
        let Some(Usage { used_ns, length_ns }) = self.latest_usage() else { return false };
        let is_due = self.latest_check.at_ns >= self.read_ns() + BETWEEN_ROUTINE_READINGS_NS;
        self.takes_brief_turns && !is_due && (1..length_ns / 2).contains(&used_ns)
    }

    fn latest_usage(&self) -> Option<Usage> {
        let last_read = self.last.map(|(last, _)| Check { at_ns: last.at_ns, cpu_ns: last.counters.cpu_ns });
        let earlier = self.earlier_check.or(last_read)?;
        Some(Usage {
            used_ns: self.cpu_ns().saturating_sub(earlier.cpu_ns),
            length_ns: self.latest_check.at_ns.saturating_sub(earlier.at_ns),
        })
    }

    fn update_busy_time(&mut self) {
        let Some(Usage { used_ns, length_ns }) = self.latest_usage() else { return };
        if used_ns > (length_ns / BUSY_DIVISOR).clamp(LEAST_BUSY_NS, MOST_BUSY_NS) {
            self.busy_ns = self.latest_check.at_ns;
        }
    }

    pub fn note(&mut self, check: Check) {
        let used_ns = check.cpu_ns.saturating_sub(self.cpu_ns());
        if used_ns > 0 {
            self.moved_ns = check.at_ns;
        }
        let earlier = if (1..UNNOTICED_NS).contains(&used_ns) { self.real_check } else { self.latest_check };
        self.earlier_check = Some(earlier).filter(|earlier| earlier.at_ns > self.read_ns());
        self.latest_check = check;
        self.real_check = check;
        self.quiet_until_ns = self.quiet_until_ns.min(earlier.at_ns);
        self.update_quiet_time();
        self.update_busy_time();
    }

    /// Notes that it had not run by `at_ns`, as the process's clock shows. Does nothing if it was checked since.
    pub fn note_as_quiet(&mut self, at_ns: u64) {
        if self.latest_check.at_ns >= at_ns {
            return;
        }
        self.earlier_check = Some(self.latest_check).filter(|earlier| earlier.at_ns > self.read_ns());
        self.latest_check.at_ns = at_ns;
        self.update_quiet_time();
    }

    /// Keeps this much of the process's throttling out of its next change.
    pub fn skip_throttling(&mut self, throttled_ns: u64) {
        if let Some((_, process)) = &mut self.last {
            process.throttled_ns += throttled_ns;
        }
    }

    /// The time after its last reading in which it is known not to have run, if there is any.
    pub fn quiet_time(&self, thread: u32) -> Option<Change> {
        let (last, _) = self.last.filter(|(last, _)| !last.seen.is_runnable() && self.quiet_until_ns > last.at_ns)?;
        let seen = last.seen.into();
        Some(Change { before: seen, after: seen, ..change_over(thread, last.at_ns, self.quiet_until_ns) })
    }

    /// Until when it is known to have been as its last reading found it.
    pub fn unchanged_until_ns(&self) -> u64 {
        self.read_ns().max(self.quiet_until_ns)
    }

    /// What a new reading means for stacks. Call it before `add`.
    pub fn look(&self, reading: &Reading, is_prompted: bool) -> Look {
        let look = Look { at_ns: reading.at_ns, is_prompted, stop: reading.stop, ..Look::default() };
        let Some((last, _)) = self.last else { return look };
        let gap_ns = reading.at_ns.saturating_sub(self.unchanged_until_ns());
        let active_ns = |counters: Counters| counters.cpu_ns + counters.ready_ns;
        let blocked_ns = gap_ns.saturating_sub(active_ns(reading.counters).saturating_sub(active_ns(last.counters)));
        Look { gap_ns, blocked_ns, ..look }
    }

    fn update_quiet_time(&mut self) {
        if !self.has_news() {
            self.quiet_until_ns = self.latest_check.at_ns;
        }
    }

    pub fn add(&mut self, thread: u32, mut reading: Reading, process: ProcessCounters, changes: &mut Vec<Change>) {
        if reading.is_restarted {
            reading.seen = self.interrupted_wait(reading).unwrap_or(Seen::Blocked);
        }
        let earlier_check = self.earlier_check.take();
        self.latest_check = Check { at_ns: reading.at_ns, cpu_ns: reading.counters.cpu_ns };
        self.real_check = self.latest_check;
        let Some((last, process_then)) = self.last.replace((reading, process)) else { return };
        let (then, now) = (last.counters, reading.counters);
        if now.cpu_ns < then.cpu_ns || now.turns < then.turns {
            // Another thread has been given its id.
            return;
        }
        // A page fault also waits for the memory map, as while another thread forks. That is no wait for the disk.
        let has_paged = now.major_faults > then.major_faults;
        let confirmed = |seen| if seen == Seen::Paging && !has_paged { Seen::Blocked } else { seen };
        let mut whole = Change {
            cpu_ns: now.cpu_ns - then.cpu_ns,
            ready_ns: now.ready_ns.saturating_sub(then.ready_ns),
            throttled_ns: process.throttled_ns.saturating_sub(process_then.throttled_ns),
            faults: now.faults.saturating_sub(then.faults).try_into().unwrap_or(u32::MAX),
            turns: (now.turns - then.turns).try_into().unwrap_or(u32::MAX),
            before: confirmed(last.seen).into(),
            after: confirmed(reading.seen).into(),
            ..change_over(thread, last.at_ns, reading.at_ns)
        };
        self.takes_brief_turns = u64::from(whole.turns) * BRIEF_TURNS_APART_NS > whole.length_ns;
        self.update_system_share(then, now);
        whole.faulting_ns =
            self.faulting_ns(&whole, process.resident_pages.saturating_sub(process_then.resident_pages));
        let mut cpu_before_ns = then.cpu_ns;
        // A thread that is not busy may be read long after it stirred.
        let quiet_check = Check { at_ns: self.quiet_until_ns, cpu_ns: then.cpu_ns };
        for check in [Some(quiet_check), earlier_check].into_iter().flatten() {
            if check.at_ns as i64 > whole.start_ns {
                let [first, rest] = split(whole, check.at_ns, check.cpu_ns.saturating_sub(cpu_before_ns));
                changes.push(first);
                whole = rest;
                cpu_before_ns = check.cpu_ns;
            }
        }
        changes.push(whole);
    }

    /// What it was last seen to wait for, if it has done nothing since but be stopped and go on.
    fn interrupted_wait(&self, reading: Reading) -> Option<Seen> {
        let (last, _) = self.last.filter(|(last, _)| !last.seen.is_runnable() && last.seen != Seen::Unborn)?;
        (reading.counters.cpu_ns.saturating_sub(last.counters.cpu_ns) < LEAST_BUSY_NS).then_some(last.seen)
    }

    fn update_system_share(&mut self, then: Counters, now: Counters) {
        let ticks_ns = now.ticks_ns.saturating_sub(then.ticks_ns);
        let user_ticks_ns = now.user_ticks_ns.saturating_sub(then.user_ticks_ns);
        if ticks_ns > 0 {
            self.system_share = ticks_ns.saturating_sub(user_ticks_ns) as f64 / ticks_ns as f64;
        }
    }

    fn faulting_ns(&self, change: &Change, grown_pages: u64) -> u64 {
        let faults = u64::from(change.faults);
        // One fault may bring in a huge page.
        let pages = faults.max(grown_pages.min(faults * PAGES_PER_HUGE_PAGE));
        let system_ns = (change.cpu_ns as f64 * self.system_share) as u64;
        system_ns.min(pages * MOST_NS_PER_PAGE)
    }
}

fn change_over(thread: u32, start_ns: u64, end_ns: u64) -> Change {
    Change { thread, start_ns: start_ns as i64, length_ns: end_ns.saturating_sub(start_ns), ..Change::default() }
}

/// Splits a change at `at_ns`, by when it had used `cpu_ns`. Other counters are divided in proportion to CPU time.
fn split(whole: Change, at_ns: u64, cpu_ns: u64) -> [Change; 2] {
    let cpu_ns = cpu_ns.min(whole.cpu_ns);
    let share = cpu_ns as f64 / whole.cpu_ns.max(1) as f64;
    let part = |count: u64| (count as f64 * share) as u64;
    let between = if cpu_ns == 0 { whole.before() } else { Seen::Unknown };
    let first = Change {
        cpu_ns,
        ready_ns: part(whole.ready_ns),
        throttled_ns: part(whole.throttled_ns),
        faulting_ns: part(whole.faulting_ns),
        faults: part(whole.faults.into()) as u32,
        turns: part(whole.turns.into()) as u32,
        before: whole.before,
        after: between.into(),
        ..change_over(whole.thread, whole.start_ns as u64, at_ns)
    };
    let second = Change {
        cpu_ns: whole.cpu_ns - first.cpu_ns,
        ready_ns: whole.ready_ns.saturating_sub(first.ready_ns),
        throttled_ns: whole.throttled_ns.saturating_sub(first.throttled_ns),
        faulting_ns: whole.faulting_ns.saturating_sub(first.faulting_ns),
        faults: whole.faults - first.faults,
        turns: whole.turns - first.turns,
        before: between.into(),
        after: whole.after,
        ..change_over(whole.thread, at_ns, whole.end_ns() as u64)
    };
    [first, second]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes_after(counters: Counters, checks: &[(u64, u64)], grown_pages: u64) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut thread = Watched::new(Check { at_ns: 0, cpu_ns: 0 }, None);
        let asleep =
            Reading { at_ns: 0, counters: Counters::default(), seen: Seen::Sleep, is_restarted: false, stop: None };
        thread.add(1, asleep, ProcessCounters::default(), &mut changes);
        for &(at_ns, cpu_ns) in checks {
            thread.note(Check { at_ns, cpu_ns });
        }
        let process = ProcessCounters { resident_pages: grown_pages, throttled_ns: 0 };
        thread.add(
            1,
            Reading { at_ns: 9_000_000, counters, seen: Seen::OnCpu, is_restarted: false, stop: None },
            process,
            &mut changes,
        );
        changes
    }

    #[test]
    fn the_time_until_the_clock_moved_is_a_quiet_change_of_its_own() {
        let counters = Counters { cpu_ns: 70, faults: 3, ..Counters::default() };
        let [quiet, busy] = changes_after(counters, &[(100, 0), (200, 0), (300, 60)], 0)[..] else { panic!() };
        assert_eq!((quiet.length_ns, quiet.cpu_ns, quiet.faults, quiet.after()), (200, 0, 0, Seen::Sleep));
        assert_eq!((busy.start_ns, busy.cpu_ns, busy.faults, busy.before()), (200, 70, 3, Seen::Sleep));
    }

    #[test]
    fn a_thread_that_stirs_and_ends_unread_keeps_its_quiet_time() {
        let mut thread = Watched::new(Check { at_ns: 0, cpu_ns: 0 }, None);
        let asleep =
            Reading { at_ns: 0, counters: Counters::default(), seen: Seen::Sleep, is_restarted: false, stop: None };
        thread.add(1, asleep, ProcessCounters::default(), &mut Vec::new());
        for (at_ns, cpu_ns) in [(100, 0), (200, 0), (300, 60), (400, 70)] {
            thread.note(Check { at_ns, cpu_ns });
        }
        assert_eq!(thread.quiet_time(1).map(|quiet| (quiet.length_ns, quiet.after())), Some((200, Seen::Sleep)));
    }

    #[test]
    fn brief_turns_are_read_seldom_and_a_long_wait_or_run_at_once() {
        const MS: u64 = 1_000_000;
        let is_in_routine = |turns: u64, used_in_rounds: &[u64]| {
            let mut thread = Watched::new(Check { at_ns: 0, cpu_ns: 0 }, None);
            for (at_ns, turns) in [(0, 0), (5 * MS, turns)] {
                let counters = Counters { turns, ..Counters::default() };
                let reading = Reading { at_ns, counters, seen: Seen::Sleep, is_restarted: false, stop: None };
                thread.add(1, reading, ProcessCounters::default(), &mut Vec::new());
            }
            let mut check = Check { at_ns: 5 * MS, cpu_ns: 0 };
            for used_ns in used_in_rounds {
                check = Check { at_ns: check.at_ns + 5 * MS, cpu_ns: check.cpu_ns + used_ns };
                thread.note(check);
            }
            thread.is_in_routine()
        };
        assert!(is_in_routine(6, &[MS; 4]));
        assert!(!is_in_routine(6, &[MS; 5]), "its reading is due");
        assert!(!is_in_routine(6, &[MS, 0]), "it waits");
        assert!(!is_in_routine(6, &[MS, 3 * MS]), "it runs");
        assert!(!is_in_routine(1, &[MS]), "its turns are far apart");
    }

    #[test]
    fn system_time_is_page_faults_only_as_far_as_there_were_pages() {
        let in_kernel = Counters { cpu_ns: 8_000_000, ticks_ns: 8_000_000, faults: 2, ..Counters::default() };
        let faulting_ns = |counters, grown_pages| changes_after(counters, &[], grown_pages)[0].faulting_ns;
        assert_eq!(faulting_ns(in_kernel, 0), 50_000);
        assert_eq!(faulting_ns(in_kernel, 1024), 8_000_000);
        assert_eq!(faulting_ns(Counters { faults: 2000, user_ticks_ns: 4_000_000, ..in_kernel }, 0), 4_000_000);
    }
}
