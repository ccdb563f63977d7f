//! One round of readings, of no more threads than it takes.

use std::collections::BTreeMap;
use std::path::Path;

use traceme_core::__runtime::steady_ns;

use super::cgroup::Throttling;
use super::proc_files::{self, MemoryFile, ThreadFiles};
use super::watched::{Check, ProcessCounters, Watched};
use crate::host::{CpuClock, process_cpu_ns, thread_cpu_ns};
use crate::record::stacks::StackSampler;
use crate::trace::model::{Change, Readings, Resident, Seen};

/// A thread that was busy this recently is checked in every round.
const BUSY_NS: u64 = 500_000_000;
/// A thread that has run at all this recently is also checked in every round, unless more than `CROWD` have.
const RECENT_NS: u64 = 50_000_000;
const CROWD: usize = 16;
/// If the process used this much more CPU time than the checked threads did, the others are checked too. With a crowd,
/// the threshold is the time since they last were, divided by `CROWD_DIVISOR`.
const UNEXPLAINED_NS: i64 = 15_000;
const CROWD_DIVISOR: u64 = 4;
/// The other threads are checked anyway after this long per thread, as a brief run may go unnoticed.
const UNCHECKED_NS_PER_THREAD: u64 = 2_000_000;
/// If this much CPU time is unexplained after all known threads are checked, there is a new thread.
const NEW_THREAD_NS: i64 = 25_000;
/// Resident memory is read this often, and in each round while threads have page faults.
const BETWEEN_MEMORY_READINGS_NS: u64 = 50_000_000;
/// A thread that has been blocked this long gives its descriptors back.
const FILES_KEPT_NS: u64 = 1_000_000_000;
/// How often to search for CPU limits again, as one may be set while the process runs.
const BETWEEN_CGROUP_SEARCHES_NS: u64 = 30_000_000_000;

/// Why a round is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// Another round follows soon, so some threads can be left to that.
    Scheduled,
    /// A capture needs the readings up to now.
    Asked,
}

#[derive(Default)]
pub struct Reader {
    threads: BTreeMap<u32, Watched>,
    /// The sampler's thread, which is not watched, and its CPU time.
    own_thread: u32,
    own_cpu_ns: u64,
    /// The process's CPU time beyond that of all known threads, when they had all been checked, and when listed.
    unexplained_when_checked_ns: i64,
    unexplained_when_listed_ns: i64,
    /// When the last round began. 0 before the first.
    last_round_ns: u64,
    all_checked_ns: u64,
    process: ProcessCounters,
    memory: MemoryFile,
    next_memory_reading_ns: u64,
    throttling: Throttling,
    next_cgroup_search_ns: u64,
    most_open_threads: usize,
    open_threads: usize,
    /// What the logs have not been given yet.
    pub fresh: Readings,
    /// `None` unless a capture wants stacks and can have them.
    pub stacks: Option<StackSampler>,
    has_begun_stacks: bool,
    /// Whether an event of the program's brought this round about.
    pub is_prompted: bool,
}

fn check(thread: u32) -> Option<Check> {
    let cpu_ns = thread_cpu_ns(thread, CpuClock::Exact)?;
    Some(Check { at_ns: steady_ns(), cpu_ns })
}

impl Reader {
    pub fn new(own_thread: u32) -> Self {
        Self { own_thread, most_open_threads: proc_files::most_open_threads(), ..Self::default() }
    }

    /// Sets up stacks. None is taken before `begin_stacks`, so that a capture starts at once and a brief one pays nothing.
    pub fn prepare_stacks(&mut self, stacks: StackSampler) {
        self.stacks = Some(stacks);
        self.has_begun_stacks = false;
    }

    /// Takes stacks from the next round on, also those of the threads that are blocked already.
    pub fn begin_stacks(&mut self) {
        if self.stacks.is_some() && !self.has_begun_stacks {
            self.has_begun_stacks = true;
            for thread in self.threads.values_mut() {
                thread.lacks_stack = true;
            }
        }
    }

    /// Takes a round of readings, with `spare_ns` for threads that are not busy. Returns whether any thread is working.
    pub fn round(&mut self, occasion: Occasion, spare_ns: u64) -> bool {
        let began_ns = steady_ns();
        let has_checked_recent = self.check_clocks(began_ns);
        self.last_round_ns = began_ns;
        let mut is_working = false;
        let mut first = Vec::new();
        let mut others = Vec::new();
        for (id, thread) in &mut self.threads {
            if thread.files.are_open() && thread.moved_ns + FILES_KEPT_NS < began_ns {
                thread.files = ThreadFiles::default();
                self.open_threads -= 1;
            }
            if !thread.has_news() && !thread.lacks_stack {
                continue;
            }
            let is_busy = thread.is_runnable() || thread.busy_ns + BUSY_NS > began_ns;
            is_working |= is_busy;
            if occasion == Occasion::Scheduled && thread.is_in_routine() {
                continue;
            }
            if is_busy {
                first.push(*id);
            } else {
                others.push((thread.read_ns(), *id));
            }
        }
        // The one that has waited longest comes last, and has its turn however short of time the round is.
        others.sort_unstable_by(|a, b| b.cmp(a));
        first.extend(others.pop_if(|_| has_checked_recent).map(|(_, id)| id));
        if !first.is_empty() || !others.is_empty() {
            self.read_process(began_ns);
        }
        for id in first {
            self.read_thread(id, None);
        }
        while let Some((_, id)) = others.pop_if(|_| steady_ns() - began_ns < spare_ns) {
            self.read_thread(id, None);
        }
        is_working
    }

    /// Checks threads' CPU clocks. Returns whether it checked all that have run recently.
    fn check_clocks(&mut self, now_ns: u64) -> bool {
        let (mut checked, mut recent, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (id, thread) in &self.threads {
            if thread.is_runnable() || thread.busy_ns + BUSY_NS > now_ns {
                checked.push(*id);
            } else if thread.moved_ns + RECENT_NS > self.all_checked_ns {
                recent.push(*id);
            } else {
                others.push(*id);
            }
        }
        let is_crowded = recent.len() > CROWD;
        (if is_crowded { &mut others } else { &mut checked }).append(&mut recent);
        self.check_threads(&checked);

        let unchecked_ns = now_ns - self.all_checked_ns;
        let least_ns = if is_crowded { (unchecked_ns / CROWD_DIVISOR) as i64 } else { UNEXPLAINED_NS };
        let is_due = unchecked_ns >= others.len() as u64 * UNCHECKED_NS_PER_THREAD;
        if is_due || (self.unexplained_ns() - self.unexplained_when_checked_ns).abs() >= least_ns {
            self.check_the_rest(&others, now_ns);
            return true;
        }
        if !is_crowded {
            for thread in self.threads.values_mut() {
                thread.note_as_quiet(now_ns);
            }
        }
        !is_crowded
    }

    fn check_the_rest(&mut self, others: &[u32], now_ns: u64) {
        let is_first_round = self.last_round_ns == 0;
        self.check_threads(others);
        self.all_checked_ns = now_ns;
        self.unexplained_when_checked_ns = self.unexplained_ns();
        let has_new_threads = self.unexplained_when_checked_ns - self.unexplained_when_listed_ns >= NEW_THREAD_NS;
        if is_first_round || has_new_threads {
            // Adjust the figure, as reading it afresh would explain away a thread that began during the listing.
            self.unexplained_when_checked_ns -= self.add_new_threads() as i64;
            self.unexplained_when_listed_ns = self.unexplained_when_checked_ns;
        }
        self.unexplained_when_listed_ns = self.unexplained_when_listed_ns.min(self.unexplained_when_checked_ns);
    }

    fn check_threads(&mut self, ids: &[u32]) {
        for id in ids {
            match (check(*id), self.threads.get_mut(id)) {
                (Some(check), Some(thread)) => thread.note(check),
                _ => self.forget(*id),
            }
        }
    }

    fn unexplained_ns(&mut self) -> i64 {
        let watched_ns: u64 = self.threads.values().map(Watched::cpu_ns).sum();
        if let Some(own) = check(self.own_thread) {
            self.own_cpu_ns = own.cpu_ns;
        }
        process_cpu_ns().unwrap_or(0) as i64 - (watched_ns + self.own_cpu_ns) as i64
    }

    /// Starts watching the threads that are not known yet. Returns their total CPU time.
    fn add_new_threads(&mut self) -> u64 {
        let mut cpu_ns = 0;
        let born_after = (self.last_round_ns > 0).then_some((self.last_round_ns, self.process));
        for id in proc_files::list_threads() {
            if id != self.own_thread
                && !self.threads.contains_key(&id)
                && let Some(check) = check(id)
            {
                self.threads.insert(id, Watched::new(check, born_after));
                cpu_ns += check.cpu_ns;
            }
        }
        cpu_ns
    }

    fn forget(&mut self, id: u32) {
        if let Some(thread) = self.threads.remove(&id) {
            self.open_threads -= usize::from(thread.files.are_open());
            self.fresh.changes.extend(thread.quiet_time(id));
            if let Some(stacks) = &mut self.stacks {
                stacks.forget(id, thread.unchanged_until_ns());
            }
            self.fresh.names.insert(id, thread.name);
        }
    }

    fn read_process(&mut self, now_ns: u64) {
        if now_ns >= self.next_cgroup_search_ns {
            self.next_cgroup_search_ns = now_ns + BETWEEN_CGROUP_SEARCHES_NS;
            // Throttling from before a limit was found must not count towards the threads' next changes.
            let known_ns = self.throttling.total_ns();
            self.throttling = Throttling::find(Path::new("/"));
            let found_ns = self.throttling.total_ns().saturating_sub(known_ns);
            for thread in self.threads.values_mut() {
                thread.skip_throttling(found_ns);
            }
        }
        self.process.throttled_ns = self.throttling.total_ns();
        if now_ns < self.next_memory_reading_ns {
            return;
        }
        self.next_memory_reading_ns = now_ns + BETWEEN_MEMORY_READINGS_NS;
        if let Some(pages) =
            self.memory.resident_pages().filter(|pages| *pages > 0 && *pages != self.process.resident_pages)
        {
            self.process.resident_pages = pages;
            self.fresh.resident.push(self.resident(now_ns));
        }
    }

    pub fn resident(&self, at_ns: u64) -> Resident {
        Resident { at_ns: at_ns as i64, bytes: self.process.resident_pages * proc_files::page_bytes() }
    }

    /// Reads a thread that is blocked on this very request. That wait is not its own, so it counts as `seen`. Does
    /// nothing for a thread that no round has met.
    pub fn read_asker(&mut self, id: u32, seen: Seen) {
        if self.threads.contains_key(&id) {
            self.check_threads(&[id]);
            self.read_thread(id, Some(seen));
        }
    }

    fn read_thread(&mut self, id: u32, in_place_of_wait: Option<Seen>) {
        let Some(thread) = self.threads.get_mut(&id) else { return };
        self.open_threads -= usize::from(thread.files.are_open());
        let mut reading = thread.files.read(id, &mut thread.name);
        if let (Some(reading), Some(seen)) = (&mut reading, in_place_of_wait)
            && !reading.seen.is_runnable()
        {
            reading.seen = seen;
            reading.stop = None;
        }
        let has_run = thread.read_ns() > 0 || reading.is_some_and(|reading| reading.seen.is_runnable());
        if !has_run || reading.is_none() || self.open_threads >= self.most_open_threads {
            thread.files = ThreadFiles::default();
        }
        self.open_threads += usize::from(thread.files.are_open());
        if let Some(reading) = reading {
            thread.lacks_stack = false;
            if let Some(stacks) = self.stacks.as_mut().filter(|_| self.has_begun_stacks) {
                stacks.look(id, &thread.look(&reading, self.is_prompted || in_place_of_wait.is_some()));
            }
            thread.add(id, reading, self.process, &mut self.fresh.changes);
            self.fresh.names.insert(id, thread.name.clone());
            if self.fresh.changes.last().is_some_and(|change| change.faults > 0) {
                self.next_memory_reading_ns = 0;
            }
        }
    }

    /// Until when a thread is known to have been as its last reading found it.
    pub fn unchanged_until_ns(&self, id: u32) -> u64 {
        self.threads.get(&id).map_or(0, Watched::unchanged_until_ns)
    }

    /// The kernel's names for the threads that have not ended.
    pub fn names(&self) -> BTreeMap<u32, String> {
        self.threads.iter().map(|(id, thread)| (*id, thread.name.clone())).collect()
    }

    /// For each thread that has not run since its last reading, the time since, and its name.
    pub fn quiet_times(&self) -> impl Iterator<Item = (Change, &str)> {
        self.threads.iter().filter_map(|(id, thread)| Some((thread.quiet_time(*id)?, thread.name.as_str())))
    }
}
