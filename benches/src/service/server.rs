//! The measured process. It prints its address, then its CPU time for each line of its input, and ends with that input.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use axum::Router;
use clap::{Args, ValueEnum};
use dial9::cpu::CpuProfilingConfig;
use dial9::format::Decoder;
use dial9::{Dial9HandleTokioExt, DiskBuffer, RecorderPerfExt, TokioAttachOptions};
use dial9_utils::dial9_axum::axum_0_8;
use dial9_utils::tracing_layer::Dial9TracingLayer;
use flate2::read::MultiGzDecoder;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::trace::SdkTracerProvider;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use traceme::{FlightRecorder, Step};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, Registry};

use super::app::{App, CALLS};
use super::sink;
use crate::measure::reply;

/// traceme is first sent this many more requests, as fast as it takes them. They fill its ring.
pub const FILLING_REQUESTS: usize = 25_000;

const WORKERS: usize = 2;
const WORKER_NAME: &str = "worker";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Tracer {
    None,
    Tracing,
    Traceme,
    Dial9,
    Opentelemetry,
}

#[derive(Args)]
pub struct Settings {
    tracer: Tracer,
    /// The multiplications in each call
    work: u64,
    /// How many requests it will be sent at the fixed rate, all of which its tracer must record
    requests: usize,
    sink: SocketAddr,
    #[arg(long)]
    fault: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CpuTime {
    pub all_threads_ns: u64,
    pub workers_ns: u64,
}

struct Nothing;

impl Layer<Registry> for Nothing {}

pub fn run(settings: &Settings) {
    let directory = tempfile::tempdir().expect("a temporary directory");
    match settings.tracer {
        Tracer::None => serve(settings, |router| router),
        Tracer::Tracing => {
            install(Nothing);
            serve(settings, |router| router);
        }
        Tracer::Traceme => with_traceme(settings, directory.path()),
        Tracer::Dial9 => with_dial9(settings, directory.path()),
        Tracer::Opentelemetry => with_opentelemetry(settings),
    }
}

fn with_traceme(settings: &Settings, directory: &Path) {
    let recorder = FlightRecorder::start(directory).expect("a flight recorder");
    install(traceme::tracing::layer());
    serve(settings, |router| router.layer(traceme::tower::layer()));

    let profile = recorder.tracer().snapshot();
    drop(recorder);
    assert_eq!(profile.dropped(), 0, "events dropped");
    // The ring has room for fewer requests than came before the measured ones, so it was full all the while.
    assert!(profile.steps().len() < FILLING_REQUESTS, "a ring of {} requests", profile.steps().len());
    let latest = profile.steps().filter(|step| step.number() >= Some(FILLING_REQUESTS as i64));
    let is_whole = |step: &Step| step.events().any(|event| event.name() == "escape");
    assert_eq!(latest.filter(is_whole).count(), settings.requests, "requests recorded");
    assert!(!settings.fault || has_dump_of_slow_step(directory), "the fault was not saved");
}

fn has_dump_of_slow_step(directory: &Path) -> bool {
    let mut runs = fs::read_dir(directory.join("plugins/profile")).expect("the recorder's dumps");
    runs.any(|run| run.expect("a dump").file_name().to_string_lossy().contains("slow_step_dump"))
}

/// Tokio's events, a CPU profile and the program's own spans are what dial9's guide says most programs want.
fn with_dial9(settings: &Settings, directory: &Path) {
    let buffer = DiskBuffer::builder().base_path(directory).max_total_size(1 << 30).build().expect("trace files");
    let recorder = dial9::recorder(buffer).with_cpu_profiling(CpuProfilingConfig::default()).build();
    install(Dial9TracingLayer::new());
    let runtime = recorder.handle().attach_tokio_runtime(builder(), TokioAttachOptions::default());
    let runtime = runtime.expect("a traced Tokio runtime");
    let server = axum_0_8::serve(listen(&runtime), App::new(settings.work).router().into_make_service());
    runtime.spawn(server.with_executor(|connection| drop(dial9::spawn(connection))).into_future());
    report_cpu_time();

    // The workers hand over their last events as the runtime is dropped.
    drop(runtime);
    recorder.graceful_shutdown(Duration::from_secs(30));
    assert_eq!(count_dial9_events(directory, "SpanCloseEvent"), settings.requests * CALLS, "spans recorded");
    assert!(count_dial9_events(directory, "PollStartEvent") >= settings.requests, "polls are missing");
}

fn count_dial9_events(directory: &Path, name: &str) -> usize {
    let mut count = 0;
    for entry in fs::read_dir(directory).expect("dial9's directory") {
        let file = File::open(entry.expect("a trace file").path()).expect("a trace file");
        let mut trace = Vec::new();
        MultiGzDecoder::new(file).read_to_end(&mut trace).expect("a whole trace file");
        let mut decoder = Decoder::new(&trace).expect("a dial9 trace");
        decoder.for_each_event(|event| count += usize::from(event.name == name)).expect("whole events");
    }
    count
}

/// The sink counts its spans.
fn with_opentelemetry(settings: &Settings) {
    let endpoint = format!("http://{}{}", settings.sink, sink::PATH);
    let exporter = SpanExporter::builder().with_http().with_endpoint(endpoint).build().expect("an exporter");
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).build();
    install(tracing_opentelemetry::layer().with_tracer(provider.tracer("service")));
    serve(settings, |router| router);
    provider.shutdown().expect("the last spans exported");
}

fn install(layer: impl Layer<Registry> + Send + Sync) {
    tracing::subscriber::set_global_default(Registry::default().with(layer)).expect("the only subscriber");
}

fn serve(settings: &Settings, add_layers: fn(Router) -> Router) {
    let runtime = builder().build().expect("a Tokio runtime");
    let app = App::new(settings.work);
    runtime.spawn(axum::serve(listen(&runtime), add_layers(app.router())).into_future());
    if settings.fault {
        runtime.spawn(app.refresh_cache_forever());
    }
    report_cpu_time();
}

fn builder() -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(WORKERS).thread_name(WORKER_NAME).enable_all();
    builder
}

fn listen(runtime: &Runtime) -> TcpListener {
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).expect("a port");
    reply(listener.local_addr().expect("an address"));
    listener
}

fn report_cpu_time() {
    for _ in io::stdin().lines() {
        let workers_ns = workers_cpu_ns().expect("the threads' files");
        let process = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).expect("a CPU time");
        reply(CpuTime { all_threads_ns: process.as_nanos() as u64, workers_ns });
    }
}

fn workers_cpu_ns() -> io::Result<u64> {
    let mut total_ns = 0;
    for thread in fs::read_dir("/proc/self/task")? {
        let thread = thread?.path();
        // A tracer's thread may have ended since the listing.
        if fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.trim_end() == WORKER_NAME) {
            let schedstat = fs::read_to_string(thread.join("schedstat"))?;
            total_ns += schedstat.split(' ').next().and_then(|ns| ns.parse::<u64>().ok()).expect("a CPU time");
        }
    }
    Ok(total_ns)
}
