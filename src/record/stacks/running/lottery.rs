//! Which threads are sampled, and how often.
//!
//! Only a few threads can have a probe at once, and a probe may slow each of a thread's context switches. So threads
//! draw lots. One with a chance of a quarter is sampled for a quarter of its time, and each of its samples counts four
//! times. With few threads that seldom switch, every chance is 1.
//!
//! A thread's time is divided into stretches of some samples each. It draws again for each stretch, with a chance that
//! follows from its load in the stretch before. The draw is priority sampling, by Duffield, Lund and Thorup.

use std::collections::BTreeMap;

use crate::trace::model::Change;

/// The shortest time between a thread's samples, in CPU time. 97 Hz keeps step with no scheduler's tick or round timer.
pub const PERIOD_NS: u64 = 1_000_000_000 / 97;
/// The period grows by `PERIOD_NS` for each this many cores that the sampled threads keep busy. That makes at most 250
/// samples a second, and unwinding them takes under half of the sampler's budget.
const CORES_PER_PERIOD: f64 = 2.5;
/// A stretch has this many periods. Few probes then end before their first sample.
const PERIODS_IN_STRETCH: u64 = 10;
/// A thread first draws when it has used this much CPU time, so one that does next to nothing costs nothing.
const FIRST_STRETCH_NS: u64 = 1_000_000;
/// A thread that has not run for this long leaves the draw, so an idle process holds no probe.
const IDLE_NS: u64 = 10_000_000_000;
/// A stretch is cut short when it has this many switches, if they come twice as fast as its chance allowed for.
const SWITCHES_TO_JUDGE: u64 = 400;
/// It is also cut short when a thread with a poor chance runs this long for each switch, as a slow step does.
const LONG_RUN_NS: u64 = 3_000_000;
/// That may happen this often, which bounds the switches that a thread pays for after its long runs.
const BETWEEN_LONG_RUNS_NS: u64 = 200_000_000;

/// What a kind of probe can afford.
#[derive(Clone, Copy)]
pub struct Limits {
    pub probes: usize,
    /// How many of a thread's switches may happen under a probe for each second of its CPU time, on average.
    pub switches_per_cpu_second: f64,
}

/// A thread that is to be sampled now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Winner {
    pub period_ns: u64,
    /// The probability that it had of winning.
    pub chance: f64,
}

impl Winner {
    /// The CPU time that this much under a probe stands for.
    pub fn weight_ns(self, probed_ns: u64) -> u64 {
        (probed_ns as f64 / self.chance) as u64
    }

    /// The weight of a sample that came after so many periods. A probe ends with half a period unsampled, on average,
    /// and nobody knows which sample will be its last. So its first stands for that half too.
    pub fn sample_weight_ns(self, periods: u64, is_first: bool) -> u64 {
        let unfinished_ns = if is_first { self.period_ns / 2 } else { 0 };
        self.weight_ns(periods * self.period_ns + unfinished_ns)
    }
}

/// What a thread did in some time.
#[derive(Clone, Copy, Default)]
struct Load {
    start_ns: u64,
    end_ns: u64,
    cpu_ns: u64,
    switches: u64,
}

impl Load {
    fn of(change: &Change) -> Self {
        let end_ns = change.end_ns() as u64;
        // The kernel counts a wait for a core when it ends. Without it, each turn on a crowded machine would look like
        // a burst of work, and the probes would move before they gave a sample.
        let start_ns = end_ns.saturating_sub(change.length_ns.max(change.cpu_ns + change.ready_ns));
        Self { start_ns, end_ns, cpu_ns: change.cpu_ns, switches: change.turns.into() }
    }

    fn length_ns(self) -> f64 {
        self.end_ns.saturating_sub(self.start_ns).max(1) as f64
    }

    fn cores(self) -> f64 {
        (self.cpu_ns as f64 / self.length_ns()).min(1.0)
    }

    /// The share of its time for which a thread with this load can be sampled.
    fn affordable_share(self, limits: Limits) -> f64 {
        let affordable_switches = limits.switches_per_cpu_second * self.cpu_ns as f64 / 1e9;
        (affordable_switches / self.switches.max(1) as f64).min(1.0)
    }
}

/// A thread's draw for one stretch.
#[derive(Clone, Copy)]
struct Ticket {
    /// Evenly spread over (0, 1]. The thread wins while this is within its chance.
    lot: f64,
    period_ns: u64,
    cores: f64,
    affordable_share: f64,
}

#[derive(Default)]
struct Entrant {
    /// `None` during its first stretch.
    ticket: Option<Ticket>,
    stretch: Load,
    next_long_run_ns: u64,
}

impl Entrant {
    /// Adds to the stretch. If that ends it, returns the load to expect in the next.
    fn add(&mut self, latest: Load, limits: Limits) -> Option<Load> {
        self.stretch.end_ns = latest.end_ns;
        self.stretch.cpu_ns += latest.cpu_ns;
        self.stretch.switches += latest.switches;
        let Some(ticket) = self.ticket else {
            return (self.stretch.cpu_ns >= FIRST_STRETCH_NS).then_some(self.stretch);
        };
        let is_long_run = latest.cpu_ns >= LONG_RUN_NS * latest.switches.max(1);
        let has_poor_chance = ticket.affordable_share < 1.0 || self.cores(ticket, latest.end_ns) < latest.cores() / 2.0;
        if is_long_run && has_poor_chance && latest.end_ns >= self.next_long_run_ns {
            self.next_long_run_ns = latest.end_ns + BETWEEN_LONG_RUNS_NS;
            return Some(latest);
        }
        let is_complete = self.stretch.cpu_ns >= PERIODS_IN_STRETCH * ticket.period_ns;
        let is_too_costly = self.stretch.switches >= SWITCHES_TO_JUDGE
            && self.stretch.affordable_share(limits) < ticket.affordable_share / 2.0;
        (is_complete || is_too_costly).then_some(self.stretch)
    }

    /// How much of a core it is expected to use. That falls once the stretch is a period behind the forecast, so that
    /// a burst does not keep a probe from threads that are as busy now.
    fn cores(&self, ticket: Ticket, now_ns: u64) -> f64 {
        let at_most = Load { end_ns: now_ns, cpu_ns: self.stretch.cpu_ns + ticket.period_ns, ..self.stretch };
        ticket.cores.min(at_most.cores())
    }
}

/// The draw among a process's threads. Times are on the steady clock.
pub struct Lottery {
    pub limits: Limits,
    entrants: BTreeMap<u32, Entrant>,
    /// The period of the stretches that begin now.
    period_ns: u64,
    lots: fastrand::Rng,
}

impl Lottery {
    pub fn new(limits: Limits, seed: u64) -> Self {
        Self { limits, entrants: BTreeMap::new(), period_ns: PERIOD_NS, lots: fastrand::Rng::with_seed(seed) }
    }

    /// Whether the thread has drawn, so that the samples of winners stand for its time too.
    pub fn has_ticket(&self, thread: u32) -> bool {
        self.entrants.get(&thread).is_some_and(|entrant| entrant.ticket.is_some())
    }

    pub fn note(&mut self, change: &Change) {
        if change.cpu_ns == 0 {
            return;
        }
        let latest = Load::of(change);
        let new_entrant =
            || Entrant { stretch: Load { start_ns: latest.start_ns, ..Load::default() }, ..Entrant::default() };
        let entrant = self.entrants.entry(change.thread).or_insert_with(new_entrant);
        let Some(expected) = entrant.add(latest, self.limits) else { return };
        entrant.ticket = Some(Ticket {
            lot: 1.0 - self.lots.f64(),
            period_ns: self.period_ns,
            cores: expected.cores(),
            affordable_share: expected.affordable_share(self.limits),
        });
        entrant.stretch = Load { start_ns: latest.end_ns, end_ns: latest.end_ns, ..Load::default() };
    }

    pub fn forget(&mut self, thread: u32) {
        self.entrants.remove(&thread);
    }

    /// The threads to sample from now on.
    pub fn winners(&mut self, now_ns: u64) -> BTreeMap<u32, Winner> {
        self.entrants.retain(|_, entrant| entrant.stretch.end_ns + IDLE_NS > now_ns);
        let mut candidates = Vec::new();
        for (thread, entrant) in &self.entrants {
            if let Some(ticket) = entrant.ticket.filter(|ticket| ticket.lot <= ticket.affordable_share) {
                candidates.push((*thread, Ticket { cores: entrant.cores(ticket, now_ns), ..ticket }));
            }
        }
        let priority = |ticket: &Ticket| ticket.cores / ticket.lot;
        candidates.sort_unstable_by(|(_, a), (_, b)| priority(b).total_cmp(&priority(a)));
        let priority_to_beat = candidates.get(self.limits.probes).map_or(0.0, |(_, ticket)| priority(ticket));
        candidates.truncate(self.limits.probes);

        let mut winners = BTreeMap::new();
        let mut sampled_cores = 0.0;
        for (thread, ticket) in candidates {
            let chance = ticket.affordable_share.min(ticket.cores / priority_to_beat);
            winners.insert(thread, Winner { period_ns: ticket.period_ns, chance });
            sampled_cores += ticket.cores;
        }
        self.period_ns = PERIOD_NS * (1 + (sampled_cores / CORES_PER_PERIOD) as u64);
        winners
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits { probes: 7, switches_per_cpu_second: 2000.0 };
    const ROUND_NS: u64 = 5_000_000;
    const ROUNDS_IN_SECOND: u64 = 200;

    /// What sampling gave and cost, for one thread or for all.
    #[derive(Clone, Copy, Default)]
    struct Outcome {
        cpu_ns: u64,
        samples: u64,
        weight_ns: f64,
        switches_under_probe: u64,
        probes_started: u64,
    }

    impl Outcome {
        fn error(self) -> f64 {
            (self.weight_ns / self.cpu_ns as f64 - 1.0).abs()
        }
    }

    /// Runs threads under probes that fire after each whole period. `load` gives a thread's CPU time and switches in
    /// a round. Returns the outcomes of thread 0 and of all the others.
    fn simulate(threads: u32, seconds: u64, load: impl Fn(u32, u64) -> (u64, u32)) -> [Outcome; 2] {
        simulate_changes(1, threads, seconds, |thread, round| {
            let (cpu_ns, turns) = load(thread, round);
            Change { cpu_ns, turns, ..Change::default() }
        })
    }

    fn simulate_changes(seed: u64, threads: u32, seconds: u64, load: impl Fn(u32, u64) -> Change) -> [Outcome; 2] {
        let mut lottery = Lottery::new(LIMITS, seed);
        let mut outcomes = [Outcome::default(); 2];
        let mut probed_ns: BTreeMap<u32, (u64, u64)> = BTreeMap::new();
        for round in 0..seconds * ROUNDS_IN_SECOND {
            let start_ns = (round + ROUNDS_IN_SECOND) * ROUND_NS;
            let winners = lottery.winners(start_ns);
            assert!(winners.len() <= LIMITS.probes);
            probed_ns.retain(|thread, (period_ns, _)| winners.get(thread).is_some_and(|w| w.period_ns == *period_ns));
            for thread in 0..threads {
                let change = load(thread, round);
                let Change { cpu_ns, turns, .. } = change;
                let outcome = &mut outcomes[usize::from(thread > 0)];
                outcome.cpu_ns += cpu_ns;
                if let Some(winner) = winners.get(&thread) {
                    outcome.probes_started += u64::from(!probed_ns.contains_key(&thread));
                    outcome.switches_under_probe += u64::from(turns);
                    let (_, so_far_ns) = probed_ns.entry(thread).or_insert((winner.period_ns, 0));
                    let earlier_samples = *so_far_ns / winner.period_ns;
                    *so_far_ns += cpu_ns;
                    if *so_far_ns / winner.period_ns > earlier_samples {
                        outcome.samples += 1;
                        outcome.weight_ns += winner.sample_weight_ns(1, earlier_samples == 0) as f64;
                    }
                }
                let start_ns = start_ns as i64;
                lottery.note(&Change { thread, start_ns, length_ns: ROUND_NS, ..change });
            }
        }
        outcomes
    }

    #[test]
    fn two_busy_threads_keep_their_probes_at_the_full_rate() {
        let [first, _] = simulate(2, 10, |_, _| (ROUND_NS, 1));
        assert_eq!((first.probes_started, first.samples), (1, 969));
        assert!(first.error() < 0.01);
    }

    #[test]
    fn with_64_busy_threads_the_rate_falls_and_the_weights_still_sum_to_their_time() {
        let [_, others] = simulate(64, 60, |_, _| (ROUND_NS, 1));
        assert!((150..250).contains(&(others.samples / 60)), "{}", others.samples);
        assert!(others.probes_started / 60 < 50, "{}", others.probes_started);
        assert!(others.error() < 0.15, "{}", others.error());
    }

    #[test]
    fn the_weights_of_64_threads_that_share_two_cores_for_4_seconds_sum_to_their_time() {
        let take_turns = |thread: u32, round: u64| match u64::from(thread / 2) == round % 32 {
            true => Change { cpu_ns: ROUND_NS, ready_ns: 31 * ROUND_NS, turns: 1, ..Change::default() },
            false => Change::default(),
        };
        let mut share = 0.0;
        for seed in 0..50 {
            let [_, others] = simulate_changes(seed, 64, 4, take_turns);
            share += others.weight_ns / others.cpu_ns as f64 / 50.0;
        }
        // Each thread's first turn, which is 4% of its time, comes before its first draw.
        assert!((0.9..1.02).contains(&share), "{share}");
    }

    #[test]
    fn a_probe_that_ends_anywhere_in_a_period_gives_the_right_weight_on_average() {
        let winner = Winner { period_ns: 1000, chance: 0.25 };
        let mut lengths = fastrand::Rng::with_seed(1);
        let (mut true_ns, mut weight_ns) = (0, 0);
        for _ in 0..10_000 {
            let probed_ns = lengths.u64(1000..4000);
            true_ns += probed_ns * 4;
            weight_ns += (0..probed_ns / 1000).map(|sample| winner.sample_weight_ns(1, sample == 0)).sum::<u64>();
        }
        assert!(weight_ns.abs_diff(true_ns) < true_ns / 100, "{weight_ns} {true_ns}");
    }

    #[test]
    fn a_busy_thread_among_a_hundred_light_ones_is_always_sampled() {
        let [busy, light] = simulate(101, 60, |thread, _| (if thread == 0 { ROUND_NS } else { 50_000 }, 1));
        assert!(busy.samples > 60 * 90, "{}", busy.samples);
        assert!(busy.error() < 0.05 && light.error() < 0.3, "{} {}", busy.error(), light.error());
    }

    #[test]
    fn a_thread_that_switches_50_000_times_a_second_pays_for_few_of_them() {
        let [thread, _] = simulate(1, 1000, |_, _| (ROUND_NS, 250));
        assert!(thread.switches_under_probe / 1000 < 2400, "{}", thread.switches_under_probe);
        assert!(thread.error() < 0.15, "{}", thread.error());
    }

    #[test]
    fn a_thread_that_uses_a_tenth_of_a_core_pays_for_a_tenth_as_many() {
        let [thread, _] = simulate(1, 5000, |_, _| (ROUND_NS / 10, 6));
        assert!(thread.switches_under_probe / 5000 < 240, "{}", thread.switches_under_probe);
        assert!(thread.error() < 0.15, "{}", thread.error());
    }

    #[test]
    fn such_a_thread_is_sampled_in_its_long_runs() {
        let in_long_run = |round| round % ROUNDS_IN_SECOND >= 190;
        let [thread, _] = simulate(1, 1000, |_, round| if in_long_run(round) { (ROUND_NS, 0) } else { (500_000, 250) });
        assert!(thread.samples >= 4000, "{}", thread.samples);
        assert!(thread.switches_under_probe / 1000 < 4000, "{}", thread.switches_under_probe);
    }

    #[test]
    fn a_thread_that_hardly_runs_or_has_gone_idle_has_no_probe() {
        let mut lottery = Lottery::new(LIMITS, 1);
        for (thread, cpu_ns) in [(1, 100_000), (2, ROUND_NS)] {
            lottery.note(&Change { thread, length_ns: ROUND_NS, cpu_ns, ..Change::default() });
        }
        assert_eq!(lottery.winners(ROUND_NS), [(2, Winner { period_ns: PERIOD_NS, chance: 1.0 })].into());
        assert!(lottery.winners(ROUND_NS + IDLE_NS).is_empty());
    }
}
