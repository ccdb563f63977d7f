//! A traced poll and a custom event beside dial9, each in one task on a Tokio runtime with one worker. Also
//! dial9's CPU profile, for the sections on stacks.
//!
//! Built with `--cfg tokio_unstable`, dial9 takes polls from Tokio's hooks. Otherwise its wrapper records them.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::time::{Duration, Instant};

use dial9::core::clock_monotonic_ns;
use dial9::cpu::CpuProfilingConfig;
use dial9::format::decoder::RawEvent;
use dial9::format::types::FieldValueRef;
use dial9::format::{Decoder, TraceEvent};
use dial9::{Dial9Handle, Dial9HandleTokioExt, DiskBuffer, RecorderPerfExt, TokioAttachOptions};
use flate2::read::MultiGzDecoder;
use object::{Object, ObjectSymbol};
use tokio::runtime::{Builder, Runtime};
use traceme::{trace_instant, trace_task};

use crate::measure::{ns_each, ns_each_since};
use crate::rounds::{Processes, Rounds};
use crate::scopes::{SCOPES, assert_holds, start, texts};
use crate::table::Table;
use crate::workloads::busy::{MIXED_FUNCTION, mixed_work};

const POLLS: usize = SCOPES / 2;
/// Every poll but the first follows a wake.
const WAKES: usize = POLLS - 1;
const EVENTS: usize = SCOPES;

pub fn print() {
    Processes::run("dial9").print_nanoseconds("ns each", 0);
}

pub fn rounds() -> Rounds {
    Rounds::after_warm_up(3, round)
}

/// A poll's time includes its wake and Tokio's own work, which the bare row shows.
fn round(table: &mut Table) {
    table.add("bare Tokio", "poll", run_on_worker(yielding()));
    table.add("traceme", "poll", traceme_polls());
    table.add("dial9", "poll", dial9_polls());
    table.add("traceme", "custom event", traceme_events());
    table.add("dial9", "custom event", dial9_events());
}

/// A dial9 thread stays with the first recorder that it writes to, so each measurement needs a new worker.
fn one_worker() -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1);
    builder
}

fn run_on_worker(task: impl Future<Output = f64> + Send + 'static) -> f64 {
    let runtime = one_worker().build().expect("a Tokio runtime");
    runtime.block_on(runtime.spawn(task)).expect("a timed task")
}

/// Times itself, so that starting the runtime and the tracer is left out.
async fn yielding() -> f64 {
    let start = Instant::now();
    for _ in 0..WAKES {
        tokio::task::yield_now().await;
    }
    ns_each_since(start, WAKES)
}

#[inline(never)]
fn time_events(record: impl Fn(u64, u64, &'static str)) -> f64 {
    let texts = texts();
    ns_each(EVENTS, || {
        for index in 0..EVENTS {
            record(index as u64, index as u64 % 64, texts[index % texts.len()]);
        }
    })
}

fn traceme_polls() -> f64 {
    let tracer = start();
    let ns = run_on_worker(trace_task!("task").wrap(yielding()));
    // The task, a scope for each poll and a marker for each wake.
    assert_holds(&tracer.stop(), 1 + POLLS + WAKES);
    ns
}

fn traceme_events() -> f64 {
    let tracer = start();
    let ns = run_on_worker(async { time_events(|index, rows, op| trace_instant!("event", index, rows, op)) });
    assert_holds(&tracer.stop(), EVENTS);
    ns
}

/// `dial9::block_on` spawns the task with dial9's waker. With `tokio::spawn`, no wake would be recorded.
fn dial9_polls() -> f64 {
    let (ns, counts) = with_dial9(|runtime| dial9::block_on(runtime, yielding()));
    assert_eq!(counts.get("PollStartEvent"), Some(&POLLS));
    assert_eq!(counts.get("PollEndEvent"), Some(&POLLS));
    assert_eq!(counts.get("WakeEventEvent"), Some(&WAKES));
    ns
}

/// `wire_slot` spares dial9 a look-up of the type, and a borrowed string an allocation.
#[derive(TraceEvent)]
#[traceevent(wire_slot)]
struct Custom<'a> {
    #[traceevent(timestamp)]
    time: u64,
    index: u64,
    rows: u64,
    op: &'a str,
}

fn dial9_events() -> f64 {
    let task = async {
        let handle = Dial9Handle::current();
        time_events(|index, rows, op| handle.record_event(Custom { time: clock_monotonic_ns(), index, rows, op }))
    };
    let (ns, counts) = with_dial9(|runtime| dial9::block_on(runtime, task));
    assert_eq!(counts.get("Custom"), Some(&EVENTS));
    ns
}

/// Gives what `measure` gave, and how many events of each name reached dial9's file.
fn with_dial9(measure: impl FnOnce(&Runtime) -> f64) -> (f64, HashMap<String, usize>) {
    let (ns, trace) = record(None, |handle| {
        let runtime = handle.attach_tokio_runtime(one_worker(), TokioAttachOptions::default());
        // The worker hands over its last events as the runtime is dropped.
        measure(&runtime.expect("a traced Tokio runtime"))
    });
    (ns, count_by_name(&trace))
}

/// Gives what `work` gave, and dial9's file. If `is_on`, that has its default CPU profile, of 99 Hz.
pub fn with_cpu_profile(is_on: bool, work: impl FnOnce() -> f64) -> (f64, Vec<u8>) {
    let (figure, trace) = record(is_on.then(CpuProfilingConfig::default), |_| work());
    assert!(!is_on || !trace.is_empty(), "dial9 took no samples");
    (figure, trace)
}

fn record(cpu_profile: Option<CpuProfilingConfig>, work: impl FnOnce(&Dial9Handle) -> f64) -> (f64, Vec<u8>) {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let buffer = DiskBuffer::single_file(directory.path().join("round.bin")).expect("a trace file");
    let recorder = match cpu_profile {
        Some(config) => dial9::recorder(buffer).with_cpu_profiling(config).build(),
        None => dial9::recorder(buffer).build(),
    };
    let figure = work(recorder.handle());
    recorder.graceful_shutdown(Duration::from_secs(10));
    // dial9 puts the segment's number into the name, and compresses it once it has named a profile's addresses.
    let Ok(compressed) = fs::File::open(directory.path().join("round.0.bin.gz")) else {
        // It leaves no file if it has no events.
        return (figure, fs::read(directory.path().join("round.0.bin")).unwrap_or_default());
    };
    let mut trace = Vec::new();
    MultiGzDecoder::new(compressed).read_to_end(&mut trace).expect("a whole trace file");
    (figure, trace)
}

/// How many CPU samples a trace has, and how many of their stacks reach the mixed work. dial9 follows frame pointers, so
/// few do unless the benchmark is built with `-C force-frame-pointers=yes`.
pub fn count_cpu_samples(trace: &[u8]) -> (usize, usize) {
    let program = fs::read(std::env::current_exe().expect("the benchmark's own path")).expect("the benchmark's file");
    let program = object::File::parse(&*program).expect("an executable");
    let is_the_work = |name: &str| name.contains(&format!("busy{}{MIXED_FUNCTION}", MIXED_FUNCTION.len()));
    let symbol = program.symbols().find(|symbol| symbol.name().is_ok_and(is_the_work)).expect("the work's symbol");
    let start = mixed_work as *const () as u64;
    let code = start..start + symbol.size();

    let (mut all, mut reaching) = (0, 0);
    let count = |event: RawEvent| {
        for field in event.fields.iter().filter(|_| event.name == "CpuSampleEvent") {
            if let FieldValueRef::PooledStackFrames(stack) = field {
                let addresses = event.stack_pool.get(*stack).expect("a stack");
                all += 1;
                reaching += usize::from(addresses.iter().any(|address| code.contains(address)));
            }
        }
    };
    Decoder::new(trace).expect("a dial9 trace").for_each_event(count).expect("whole events");
    (all, reaching)
}

fn count_by_name(trace: &[u8]) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    let mut decoder = Decoder::new(trace).expect("a dial9 trace");
    decoder.for_each_event(|event| *counts.entry(event.name.to_owned()).or_default() += 1).expect("whole events");
    counts
}
