//! The CPU time that a whole service takes for a request, over all of its threads.
//!
//! A shared machine's speed drifts by more than a tracer costs. So each server runs beside a twin that has `tracing`
//! alone, under the same load at the same time, and a figure is the difference between the two.
//!
//! The service is an axum server with two Tokio workers. Another process sends it requests on loopback, with the
//! headers `x-request-id` and `traceparent`, and each tracer must record every one.
//!
//! | Row | How it is run |
//! |---|---|
//! | `tracing` alone | A registry with a layer that does nothing. |
//! | traceme | With its defaults. Earlier requests have filled the ring. |
//! | while a fault recurs | A task holds a lock that all requests need for 60 ms in every 3 s. The twin has the fault too. |
//! | dial9 | With its axum server, its `tracing` layer and its CPU profile, but not Tokio's unstable hooks. It compresses a file once a minute, which is not in the figure. |
//! | tracing-opentelemetry | Exports all spans in batches, as OTLP over HTTP, to a sink in the client's process. |

mod app;
mod client;
pub mod server;
mod sink;

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use serde::de::DeserializeOwned;

use self::client::REQUESTS_PER_SECOND;
use self::server::{CpuTime, FILLING_REQUESTS, Tracer};
use self::sink::Sink;
use crate::measure::{PROCESSES, argument};
use crate::table::Table;

const WARM_UP: Duration = Duration::from_secs(1);
/// A whole number of the fault's periods. traceme's ring must have room for this time's requests, to count them.
const MEASURED: Duration = app::BETWEEN_FAULTS.saturating_mul(2);

#[derive(Args)]
pub struct Plan {
    /// Which rows to measure. The default is all
    variants: Vec<Variant>,
    /// How many pairs of fresh processes to measure for each
    #[arg(long, default_value_t = PROCESSES)]
    pairs: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Variant {
    Untraced,
    /// The same as its twin, which shows how uncertain the method is
    Tracing,
    Traceme,
    Fault,
    Dial9,
    Opentelemetry,
}

impl Variant {
    fn row_and_tracer(self) -> (&'static str, Tracer) {
        match self {
            Self::Untraced => ("untraced", Tracer::None),
            Self::Tracing => ("`tracing` alone", Tracer::Tracing),
            Self::Traceme => ("traceme", Tracer::Traceme),
            Self::Fault => ("traceme, while a fault recurs", Tracer::Traceme),
            Self::Dial9 => ("dial9", Tracer::Dial9),
            Self::Opentelemetry => ("tracing-opentelemetry", Tracer::Opentelemetry),
        }
    }
}

/// What the two servers of a pair have in common.
struct Load {
    work: u64,
    has_fault: bool,
    sink: SocketAddr,
}

/// Microseconds of CPU time for a request.
struct Cost {
    all_threads: f64,
    workers: f64,
}

pub fn print(plan: &Plan) {
    let variants = if plan.variants.is_empty() { Variant::value_variants() } else { &plan.variants };
    let work = app::calibrate();
    let mut table = Table::default();
    for _ in 0..plan.pairs {
        for variant in variants {
            measure_pair(*variant, work, &mut table);
        }
    }
    table.print("CPU time for a request", 1);
}

fn measure_pair(variant: Variant, work: u64, table: &mut Table) {
    let (row, tracer) = variant.row_and_tracer();
    let sink = Sink::start();
    let load = Load { work, has_fault: variant == Variant::Fault, sink: sink.address };
    let mut twin = Server::start(Tracer::Tracing, &load);
    let mut server = Server::start(tracer, &load);
    if tracer == Tracer::Traceme {
        // The twin gets them too, so that the two have the same past.
        thread::scope(|scope| {
            scope.spawn(|| client::send_at_once(twin.address, FILLING_REQUESTS));
            client::send_at_once(server.address, FILLING_REQUESTS);
        });
    }
    let start = Instant::now();
    let (baseline, cost) = thread::scope(|scope| {
        let baseline = scope.spawn(|| twin.measure(start));
        let cost = server.measure(start);
        (baseline.join().expect("a measured twin"), cost)
    });
    twin.stop();
    server.stop();
    if tracer == Tracer::Opentelemetry {
        assert_eq!(sink.spans(), requests_in(WARM_UP + MEASURED) * app::CALLS, "spans exported");
    }

    let added = cost.all_threads - baseline.all_threads;
    table.add(row, "µs", cost.all_threads);
    table.add(row, "µs added", added);
    table.add(row, "of which on other threads", cost.all_threads - cost.workers);
    table.add(row, "% added", 100.0 * added / baseline.all_threads);
}

fn requests_in(time: Duration) -> usize {
    time.as_secs() as usize * REQUESTS_PER_SECOND
}

/// A child process that runs `server::run`.
struct Server {
    process: Child,
    replies: BufReader<ChildStdout>,
    address: SocketAddr,
}

impl Server {
    fn start(tracer: Tracer, load: &Load) -> Self {
        let mut command = Command::new(std::env::current_exe().expect("the benchmark's own path"));
        command.args(["child", "service"]).arg(argument(&tracer));
        command.args([load.work.to_string(), requests_in(WARM_UP + MEASURED).to_string(), load.sink.to_string()]);
        command.args(load.has_fault.then_some("--fault"));
        // The exporter must reach the sink directly, whatever proxy the environment names.
        command.env("NO_PROXY", load.sink.ip().to_string());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("a server");
        let mut replies = BufReader::new(process.stdout.take().expect("a pipe"));
        let address = next_reply(&mut replies);
        Self { process, replies, address }
    }

    fn measure(&mut self, start: Instant) -> Cost {
        client::send(self.address, start, requests_in(WARM_UP));
        let before = self.cpu_time();
        let requests = requests_in(MEASURED);
        client::send(self.address, start + WARM_UP, requests);
        let after = self.cpu_time();
        let for_each = |ns: u64| ns as f64 / 1000.0 / requests as f64;
        Cost {
            all_threads: for_each(after.all_threads_ns - before.all_threads_ns),
            workers: for_each(after.workers_ns - before.workers_ns),
        }
    }

    fn cpu_time(&mut self) -> CpuTime {
        writeln!(self.process.stdin.as_ref().expect("a pipe")).expect("a running server");
        next_reply(&mut self.replies)
    }

    /// Waiting closes the server's input. It then checks what its tracer recorded.
    fn stop(mut self) {
        assert!(self.process.wait().expect("a server's status").success(), "a server failed");
    }
}

fn next_reply<T: DeserializeOwned>(replies: &mut BufReader<ChildStdout>) -> T {
    let line = replies.lines().next().expect("a running server").expect("a line of text");
    serde_json::from_str(&line).expect("the reply that was asked for")
}
