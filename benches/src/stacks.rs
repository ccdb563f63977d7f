//! What sampling stacks costs a busy program and the reading thread, and how many samples it gets.

use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use traceme::stats::{FunctionQuery, FunctionTable};
use traceme::{HostTracer, Options, Profile, Stacks, trace_me};

use crate::states::sampler_seconds;
use crate::table::Table;
use crate::workloads::busy::{Busy, MIXED_FUNCTION};

/// Rounds of slowdowns go on for this long. The machine's speed drifts, so each run is short and has a neighbour.
const ALL_ROUNDS: Duration = Duration::from_secs(50);
const WARM_UP: Duration = Duration::from_millis(100);
const MEASURED: Duration = Duration::from_millis(200);
/// How long samples are counted for.
const COUNTED: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
enum Profiler {
    Safe,
    Signals,
    #[cfg(feature = "peers")]
    Dial9,
}

const PROFILERS: &[(Profiler, &str)] = &[
    (Profiler::Safe, "`Stacks::Safe`"),
    (Profiler::Signals, "`Stacks::Signals`, by timers"),
    #[cfg(feature = "peers")]
    (Profiler::Dial9, "dial9"),
];

impl Profiler {
    /// Runs `work` under this profiler's tracer, which takes stacks only if `is_on`.
    fn run(self, is_on: bool, work: impl FnOnce() -> f64) -> f64 {
        match self {
            Self::Safe => capture(if is_on { Stacks::Safe } else { Stacks::Off }, work).0,
            Self::Signals => capture(if is_on { Stacks::Signals } else { Stacks::Off }, work).0,
            #[cfg(feature = "peers")]
            Self::Dial9 => crate::dial9::with_cpu_profile(is_on, work).0,
        }
    }
}

fn capture<T>(stacks: Stacks, work: impl FnOnce() -> T) -> (T, Profile) {
    let lockable = getrlimit(Resource::Memlock);
    if stacks == Stacks::Signals {
        // With no memory to lock there are no perf events, so the timers are used.
        setrlimit(Resource::Memlock, Rlimit { current: Some(0), ..lockable }).expect("a lower limit");
    }
    let tracer = HostTracer::start(Options::default().stacks(stacks)).expect("a capture");
    let result = {
        // A trace covers only the time of its events. The busy threads have none.
        trace_me!("run");
        work()
    };
    let profile = tracer.stop();
    setrlimit(Resource::Memlock, lockable).expect("the earlier limit");
    let is_sampled = FunctionTable::of(&profile, &FunctionQuery::default()).missing().next().is_none();
    assert_eq!(is_sampled, stacks != Stacks::Off, "running threads are sampled with {stacks:?}");
    (result, profile)
}

/// A mean, as a median would hide a cost that comes in a few runs, and its standard error.
fn mean_and_error(samples: &[f64]) -> (f64, f64) {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let variance = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (mean, (variance / count).sqrt())
}

pub fn print_slowdowns(busy: Busy) {
    let mut slowdowns = vec![Vec::new(); PROFILERS.len()];
    let mut rates = Vec::new();
    let start = Instant::now();
    let mut is_on_first = false;
    while start.elapsed() < ALL_ROUNDS {
        for ((profiler, _), percents) in PROFILERS.iter().zip(&mut slowdowns) {
            let [first, second] =
                [is_on_first, !is_on_first].map(|is_on| profiler.run(is_on, || busy.rate(WARM_UP, MEASURED)));
            let (on, off) = if is_on_first { (first, second) } else { (second, first) };
            percents.push(100.0 * (off / on).ln());
            rates.push(off);
        }
        is_on_first = !is_on_first;
    }
    let mut table = Table::default();
    for ((_, row), percents) in PROFILERS.iter().zip(&slowdowns) {
        let (mean, error) = mean_and_error(percents);
        table.add(row, "slowdown, %", mean);
        table.add(row, "standard error", error);
    }
    let pieces = match busy {
        Busy::Mixed => "pieces of mixed work",
        Busy::Switching => "switches",
    };
    table.print(&format!("{:.0} {pieces} a second, {} pairs", mean_and_error(&rates).0, slowdowns[0].len()), 2);
}

fn process_cpu_seconds() -> f64 {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).expect("a time since the start").as_secs_f64()
}

/// Does the mixed work on so many threads, and `watch` on this one. Returns the CPU time that the process used.
fn mixed_work_on(threads: usize, watch: impl FnOnce()) -> f64 {
    let before = process_cpu_seconds();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| Busy::Mixed.rate(Duration::ZERO, COUNTED));
        }
        watch();
    });
    process_cpu_seconds() - before
}

/// Of the second half of the run, when the reading thread has spent what it had saved up.
fn reading_percent() -> f64 {
    thread::sleep(COUNTED / 2);
    let (began, before) = (Instant::now(), sampler_seconds());
    thread::sleep(COUNTED / 2);
    100.0 * (sampler_seconds() - before) / began.elapsed().as_secs_f64()
}

fn add_samples(table: &mut Table, row: &str, stacks: Stacks, threads: usize) {
    let mut percent = 0.0;
    let (cpu_seconds, profile) = capture(stacks, || mixed_work_on(threads, || percent = reading_percent()));
    table.add(row, "reading, % of a core", percent);
    if stacks == Stacks::Off {
        return;
    }
    let functions = FunctionTable::of(&profile, &FunctionQuery::default().name(MIXED_FUNCTION));
    let rows = functions.rows();
    let mixed = rows.iter().find(|row| row.function.ends_with(MIXED_FUNCTION)).expect("the work is named");
    table.add(row, "samples that reach the work", mixed.samples as f64);
    table.add(row, "% of CPU time that they stand for", 100.0 * mixed.cpu.ns() as f64 / 1e9 / cpu_seconds);
    table.add(row, "lost", functions.lost() as f64);
}

pub fn print_samples() {
    let mut table = Table::default();
    for (threads, on) in [(1, "one thread"), (64, "64 threads")] {
        for stacks in [Stacks::Safe, Stacks::Signals, Stacks::Off] {
            add_samples(&mut table, &format!("{on}, `Stacks::{stacks:?}`"), stacks, threads);
        }
        #[cfg(feature = "peers")]
        {
            let (_, trace) = crate::dial9::with_cpu_profile(true, || mixed_work_on(threads, || ()));
            let (all, reaching) = crate::dial9::count_cpu_samples(&trace);
            table.add(&format!("{on}, dial9, of {all} samples"), "samples that reach the work", reaching as f64);
        }
    }
    table.print(&format!("{} s of mixed work", COUNTED.as_secs()), 1);
}
