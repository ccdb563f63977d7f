//! Takes the samples of all captures, on the thread that reads thread states.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use traceme_core::__runtime::steady_ns;

use super::log::SampleLog;
use super::running::Running;
use super::setting::Stacks;
use super::tree::Tree;
use super::unwind::Unwinder;
use super::waits::{self, Look, Stop};
use super::walk::{Walk, own_cpu_ns};
use crate::host::{CpuClock, is_aside, thread_cpu_ns};
use crate::trace::model::Change;
use crate::trace::model::samples::{Sample, Samples, Sampling};

/// The CPU time that meeting new functions may take, once, outside the budget of the rounds. Most are met at the start,
/// where paying for them would leave a gap in thread states.
const LEARNING_NS: u64 = 100_000_000;
/// New frames are named at most this often. After that allowance, the pause is also at least the time that naming took
/// times `NAMING_PAUSE_FACTOR`, which keeps it to a tenth of the budget.
const SHORTEST_NAMING_PAUSE_NS: u64 = 900_000_000;
const NAMING_PAUSE_FACTOR: u64 = 1000;
/// An older sample does not say where a running thread is.
const RECENT_NS: u64 = 1_000_000_000;

/// One capture's samples.
struct Logs {
    stacks: Stacks,
    /// What its samples may take. Frames and names may take as much again.
    bytes: usize,
    all: SampleLog,
    /// Those that the drainer has not taken yet. `None` unless the capture is persisted.
    unsaved: Option<SampleLog>,
}

impl Logs {
    fn each(&mut self) -> impl Iterator<Item = &mut SampleLog> {
        std::iter::once(&mut self.all).chain(&mut self.unsaved)
    }
}

pub struct StackSampler {
    unwinder: Unwinder,
    running: Running,
    /// The setting that `running` was started with.
    stacks: Stacks,
    tree: Tree,
    /// The size of the tree at which its unused frames are dropped.
    crowded_bytes: usize,
    logs: BTreeMap<u64, Logs>,
    /// The waits that threads were last seen in, by thread.
    waits: HashMap<u32, Sample>,
    /// What the logs have not been given yet.
    fresh: Vec<Sample>,
    lost: u64,
    learning_ns: u64,
    next_naming_ns: u64,
    /// When the budget will have paid for the naming so far.
    naming_repaid_ns: u64,
}

impl StackSampler {
    /// Fails with the reason why this process has no stacks.
    pub fn start(stacks: Stacks) -> Result<Self, Sampling> {
        Ok(Self {
            unwinder: Unwinder::new(stacks)?,
            running: Running::start(stacks),
            stacks,
            tree: Tree::default(),
            crowded_bytes: 0,
            logs: BTreeMap::new(),
            waits: HashMap::default(),
            fresh: Vec::new(),
            lost: 0,
            learning_ns: 0,
            next_naming_ns: steady_ns() + SHORTEST_NAMING_PAUSE_NS,
            naming_repaid_ns: 0,
        })
    }

    pub fn add_log(&mut self, id: u64, stacks: Stacks, bytes: usize, is_persisted: bool) {
        let unsaved = is_persisted.then(|| SampleLog::new(bytes));
        self.logs.insert(id, Logs { stacks, bytes, all: SampleLog::new(bytes), unsaved });
    }

    pub fn remove_log(&mut self, id: u64) {
        self.logs.remove(&id);
    }

    pub fn is_unused(&self) -> bool {
        self.logs.is_empty()
    }

    /// Samples running threads in the boldest way that any capture allows.
    fn follow_settings(&mut self) {
        if let Some(stacks) = self.logs.values().map(|logs| logs.stacks).max().filter(|stacks| *stacks != self.stacks) {
            self.stacks = stacks;
            self.running = Running::start(stacks);
        }
    }

    /// The CPU time so far that the budget of the rounds does not pay for. Naming is paid for little by little, as
    /// paying at once would stop the rounds for a hundred times as long as it took.
    pub fn unbudgeted_ns(&self) -> u64 {
        let unpaid_ns = self.naming_repaid_ns.saturating_sub(steady_ns()) / NAMING_PAUSE_FACTOR;
        self.learning_ns.min(LEARNING_NS) + unpaid_ns
    }

    /// Chooses the running threads to sample until the next round. It may be called under a new seccomp filter.
    pub fn move_probes(&mut self) {
        self.running.move_probes();
    }

    /// Samples a thread that has just been read.
    pub fn look(&mut self, thread: u32, look: &Look) {
        let weight_ns = waits::share_gap(self.waits.remove(&thread), look, &mut self.fresh);
        let Some(Stop { registers, cpu_ns }) = look.stop.filter(|_| !is_aside(thread)) else { return };
        let walk = self.unwinder.walk_blocked(&registers);
        self.learning_ns += walk.learning_ns;
        let is_torn = thread_cpu_ns(thread, CpuClock::Exact) != Some(cpu_ns);
        let sample = Sample { thread, at_ns: look.at_ns as i64, weight_ns, is_blocked: true, ..Sample::default() };
        match (!is_torn).then(|| with_stack(sample, &walk, &mut self.tree)).flatten() {
            Some(sample) => _ = self.waits.insert(thread, sample),
            None => self.lost += 1,
        }
    }

    /// Forgets a thread that has ended. It had not moved by `quiet_until_ns`.
    pub fn forget(&mut self, thread: u32, quiet_until_ns: u64) {
        self.fresh.extend(self.waits.remove(&thread).map(|wait| waits::lasting(wait, quiet_until_ns)));
        self.running.forget(thread);
    }

    fn drain_running(&mut self) {
        let lost = self.running.drain(|snapshot| {
            let walk = self.unwinder.walk_copy(&snapshot);
            self.learning_ns += walk.learning_ns;
            let (thread, at_ns, weight_ns) = (snapshot.thread, snapshot.at_ns as i64, snapshot.weight_ns);
            match with_stack(Sample { thread, at_ns, weight_ns, ..Sample::default() }, &walk, &mut self.tree) {
                Some(sample) => self.fresh.push(sample),
                None => self.lost += 1,
            }
        });
        self.lost += lost;
    }

    /// Ends a round of readings, which gave these `changes`. It may open files.
    pub fn end_round(&mut self, changes: &[Change]) {
        for of_thread in changes.chunk_by(|a, b| a.thread == b.thread) {
            if !is_aside(of_thread[0].thread) {
                self.running.note(of_thread);
            }
        }
        self.drain_running();
        self.follow_settings();
        for log in self.logs.values_mut().flat_map(Logs::each) {
            log.lost += self.lost;
            for sample in &self.fresh {
                log.add(*sample);
            }
        }
        self.fresh.clear();
        self.lost = 0;
        if self.tree.bytes() > self.crowded_bytes {
            self.shrink_tree();
        }
        self.name_frames_if_due();
    }

    /// Drops the frames that no sample needs, and thins the logs until those that are left have room to grow.
    fn shrink_tree(&mut self) {
        let most_bytes = self.logs.values().map(|logs| logs.bytes).max().unwrap_or(0);
        while self.tree.bytes() > most_bytes / 4 * 3 {
            let mut innermost: HashSet<u32> = self.waits.values().map(|wait| wait.frame).collect();
            let mut has_samples = false;
            for log in self.logs.values_mut().flat_map(Logs::each) {
                innermost.extend(log.samples.iter().map(|sample| sample.frame));
                has_samples |= !log.samples.is_empty();
            }
            self.tree.keep_only(innermost);
            if !has_samples || self.tree.bytes() <= most_bytes / 4 * 3 {
                break;
            }
            self.logs.values_mut().flat_map(Logs::each).for_each(SampleLog::thin);
        }
        // The stacks that threads are blocked in now are kept, however many they are.
        self.crowded_bytes = most_bytes.max(self.tree.bytes() / 3 * 4);
    }

    fn name_frames_if_due(&mut self) {
        if steady_ns() >= self.next_naming_ns {
            self.name_frames();
        }
    }

    /// Names the frames that are new. It opens files.
    pub fn name_frames(&mut self) {
        if !self.tree.has_unnamed_frames() {
            return;
        }
        let began_ns = own_cpu_ns();
        self.tree.name_frames();
        let used_ns = own_cpu_ns().saturating_sub(began_ns);
        self.learning_ns += used_ns;
        let to_repay_ns = used_ns.min(self.learning_ns.saturating_sub(LEARNING_NS)) * NAMING_PAUSE_FACTOR;
        let now_ns = steady_ns();
        self.naming_repaid_ns = self.naming_repaid_ns.max(now_ns) + to_repay_ns;
        self.next_naming_ns = now_ns + to_repay_ns.max(SHORTEST_NAMING_PAUSE_NS);
    }

    /// Names new frames, unless that has been taking too much of the budget. Returns whether all are named.
    pub fn name_frames_if_affordable(&mut self) -> bool {
        if self.learning_ns <= LEARNING_NS {
            self.name_frames();
        }
        !self.tree.has_unnamed_frames()
    }

    fn describe(&self, samples: Vec<Sample>, lost: u64) -> Samples {
        let sampling = if self.unwinder.is_dumpable() { self.running.sampling() } else { Sampling::NotDumpable };
        Samples { lost, sampling: sampling.into(), ..self.tree.describe(samples) }
    }

    fn open_waits(&self, quiet_until_ns: impl Fn(u32) -> u64) -> impl Iterator<Item = Sample> {
        self.waits.values().map(move |wait| waits::lasting(*wait, quiet_until_ns(wait.thread)))
    }

    /// Copies a capture's samples of `time_ns`. `quiet_until_ns` says until when a thread is known not to have moved.
    pub fn copy(&self, id: u64, time_ns: &RangeInclusive<i64>, quiet_until_ns: impl Fn(u32) -> u64) -> Option<Samples> {
        let log = &self.logs.get(&id)?.all;
        let all = log.samples.iter().copied().chain(self.open_waits(quiet_until_ns));
        Some(self.describe(all.filter(|sample| sample.overlaps(time_ns)).collect(), log.lost))
    }

    /// Takes the samples that a persisted capture has not saved, with the number that it has lost so far.
    pub fn take_unsaved(&mut self, id: u64) -> Option<Samples> {
        let log = self.logs.get_mut(&id)?.unsaved.as_mut()?;
        let (samples, lost) = (std::mem::take(&mut log.samples), log.lost);
        Some(self.describe(samples, lost))
    }

    /// Each thread's wait, or else its latest running sample if that is recent. Nothing if this capture has no stacks.
    pub fn copy_latest(&self, id: u64, quiet_until_ns: impl Fn(u32) -> u64) -> Option<Samples> {
        let mut latest: BTreeMap<u32, Sample> =
            self.open_waits(quiet_until_ns).map(|wait| (wait.thread, wait)).collect();
        let earliest_ns = steady_ns().saturating_sub(RECENT_NS) as i64;
        let running = self.logs.get(&id)?.all.samples.iter().rev().filter(|sample| !sample.is_blocked);
        for sample in running.take_while(|sample| sample.at_ns >= earliest_ns) {
            latest.entry(sample.thread).or_insert(*sample);
        }
        Some(self.describe(latest.into_values().collect(), 0))
    }

    /// The waits that have not ended, if this capture has stacks.
    pub fn copy_open_waits(&self, id: u64, quiet_until_ns: impl Fn(u32) -> u64) -> Option<Samples> {
        self.logs.contains_key(&id).then(|| self.describe(self.open_waits(quiet_until_ns).collect(), 0))
    }
}

fn with_stack(sample: Sample, walk: &Walk, tree: &mut Tree) -> Option<Sample> {
    Some(Sample { frame: tree.add(&walk.places)?, is_cut: walk.is_cut, ..sample })
}
