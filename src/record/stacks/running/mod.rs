//! Snapshots of running threads. The lottery chooses threads, and each winner has a probe from the source.

mod lottery;
mod source;

use std::collections::BTreeMap;
use std::mem;

use traceme_core::__runtime::steady_ns;

use self::lottery::{Lottery, PERIOD_NS, Winner};
use self::source::{Probe, Source};
use super::setting::Stacks;
use super::snapshot::{Registers, Snapshot};
use crate::host::probes::Interrupted;
use crate::host::{CpuClock, Sandbox, thread_cpu_ns};
use crate::trace::model::Change;
use crate::trace::model::samples::Sampling;

/// A probe that the system refused is asked for again after this long, as others may have given memory back.
const BETWEEN_ATTEMPTS_NS: u64 = 200_000_000;
/// The limits are read again this often, as other processes take and give back locked memory.
const BETWEEN_LIMITS_NS: u64 = 1_000_000_000;

/// Samples running threads until it is dropped. It lives on the sampler's thread.
pub struct Running(Option<Probes>);

impl Running {
    pub fn start(stacks: Stacks) -> Self {
        let sandbox = Sandbox::now();
        Self(Source::find(stacks, sandbox).map(|source| Probes::new(source, sandbox)))
    }

    pub fn sampling(&self) -> Sampling {
        let working = self.0.as_ref().filter(|probes| probes.has_started_one || probes.next_attempt_ns == 0);
        working.map_or(Sampling::BlockedOnly, |probes| probes.source.sampling())
    }

    /// Learns from a round of thread states how much each thread runs and switches.
    pub fn note(&mut self, changes: &[Change]) {
        let Some(probes) = &mut self.0 else { return };
        for change in changes {
            probes.note(change);
        }
    }

    /// Takes a thread that has ended out of the draw. Its last samples come with the next drain.
    pub fn forget(&mut self, thread: u32) {
        if let Some(probes) = &mut self.0 {
            probes.lottery.forget(thread);
        }
    }

    /// Gives each new snapshot to `each`. Returns how many samples were lost.
    pub fn drain(&mut self, each: impl FnMut(Snapshot)) -> u64 {
        self.0.as_mut().map_or(0, |probes| probes.drain(each))
    }

    /// Moves the probes to the threads that are to have them now, or ends them under a new seccomp filter. It belongs
    /// after a drain, and may sleep for milliseconds, so no request should wait for it.
    pub fn move_probes(&mut self) {
        if let Some(probes) = &mut self.0 {
            probes.reassign();
        }
    }
}

/// A winner of the lottery.
struct Sampled {
    winner: Winner,
    /// `None` if the system refused it.
    probe: Option<Probe>,
    /// The CPU time that is lost if the probe ends now. `None` once it has given a sample.
    unsampled_ns: Option<u64>,
}

struct Probes {
    sampled: BTreeMap<u32, Sampled>,
    source: Source,
    sandbox: Sandbox,
    lottery: Lottery,
    last_drain_ns: u64,
    /// CPU time that no sample stands for, and that has not been counted as lost yet.
    missed_ns: u64,
    has_started_one: bool,
    /// 0 until the system refuses a probe.
    next_attempt_ns: u64,
    next_limits_ns: u64,
}

impl Probes {
    fn new(source: Source, sandbox: Sandbox) -> Self {
        let now_ns = steady_ns();
        Self {
            sampled: BTreeMap::new(),
            lottery: Lottery::new(source.limits(0), now_ns),
            source,
            sandbox,
            last_drain_ns: now_ns,
            missed_ns: 0,
            has_started_one: false,
            next_attempt_ns: 0,
            next_limits_ns: 0,
        }
    }

    fn note(&mut self, change: &Change) {
        match self.sampled.get_mut(&change.thread) {
            Some(Sampled { winner, probe: None, .. }) => self.missed_ns += winner.weight_ns(change.cpu_ns),
            Some(Sampled { winner, unsampled_ns: Some(ns), .. }) => *ns += winner.weight_ns(change.cpu_ns),
            None if !self.lottery.has_ticket(change.thread) => self.missed_ns += change.cpu_ns,
            _ => {}
        }
        self.lottery.note(change);
    }

    fn drain(&mut self, mut each: impl FnMut(Snapshot)) -> u64 {
        let earliest_ns = mem::replace(&mut self.last_drain_ns, steady_ns());
        let mut lost = self.missed_ns / PERIOD_NS;
        self.missed_ns %= PERIOD_NS;
        for Sampled { winner, probe, unsampled_ns } in self.sampled.values_mut() {
            if let Some(Probe::Ring(ring)) = probe {
                lost += ring.drain(|mut interrupted, stack| {
                    // A perf event's clock does not follow a time namespace, as the steady clock does.
                    interrupted.at_ns = interrupted.at_ns.clamp(earliest_ns, steady_ns());
                    each(snapshot(interrupted, stack, *winner, unsampled_ns.take().is_some()));
                });
            }
        }
        if let Source::Timers(handler) = &mut self.source {
            let mut late = 0;
            lost += handler.drain(|interrupted, stack| match self.sampled.get_mut(&interrupted.thread) {
                Some(Sampled { winner, unsampled_ns, .. }) => {
                    each(snapshot(interrupted, stack, *winner, unsampled_ns.take().is_some()))
                }
                None => late += 1,
            });
            lost += late;
        }
        lost
    }

    fn reassign(&mut self) {
        let now_ns = steady_ns();
        let winners = self.lottery.winners(now_ns);
        if winners.is_empty() && self.sampled.is_empty() && self.lottery.limits.probes > 0 {
            return;
        }
        let is_usable = !self.sandbox.is_stricter_now() && self.source.is_usable();
        // Probes end before others start, so that the limit holds at each moment.
        let has_ended = |thread: &u32, earlier: &mut Sampled| {
            !is_usable || winners.get(thread).is_none_or(|winner| winner.period_ns != earlier.winner.period_ns)
        };
        for (_, ended) in self.sampled.extract_if(.., has_ended) {
            self.missed_ns += ended.unsampled_ns.unwrap_or(0);
        }
        for (thread, winner) in winners {
            if let Some(kept) = self.sampled.get_mut(&thread).filter(|kept| kept.probe.is_some()) {
                kept.winner = winner;
                continue;
            }
            let may_start = is_usable && now_ns >= self.next_attempt_ns;
            let probe = if may_start { self.start_probe(thread, winner.period_ns) } else { None };
            self.sampled.insert(thread, Sampled { winner, probe, unsampled_ns: Some(0) });
        }
        if (now_ns >= self.next_limits_ns || self.sampled.is_empty()) && !self.sandbox.is_stricter_now() {
            self.next_limits_ns = now_ns + BETWEEN_LIMITS_NS;
            self.lottery.limits = self.source.limits(self.sampled.len());
        }
    }

    fn start_probe(&mut self, thread: u32, period_ns: u64) -> Option<Probe> {
        // The probe before this one may have taken milliseconds to start.
        if self.sandbox.is_stricter_now() {
            return None;
        }
        let probe = self.source.start_probe(thread, period_ns).ok();
        if probe.is_some() {
            self.has_started_one = true;
        } else if thread_cpu_ns(thread, CpuClock::Exact).is_some() {
            self.next_attempt_ns = steady_ns() + BETWEEN_ATTEMPTS_NS;
        } else {
            self.lottery.forget(thread);
        }
        probe
    }
}

fn snapshot(interrupted: Interrupted, stack: &[u8], winner: Winner, is_first: bool) -> Snapshot<'_> {
    let Interrupted { thread, at_ns, periods, program_counter, stack_pointer, frame_pointer, link_register } =
        interrupted;
    let registers = Registers { program_counter, stack_pointer, frame_pointer: Some(frame_pointer), link_register };
    let weight_ns = winner.sample_weight_ns(periods, is_first);
    Snapshot { thread, at_ns, weight_ns, registers, stack }
}
