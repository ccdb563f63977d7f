//! Prints traceme's costs as Markdown tables. A section is one module and one subcommand.

mod activity;
mod allocator;
mod analysis;
mod causes;
mod command;
mod commands;
#[cfg(feature = "peers")]
mod dial9;
mod export;
mod footprint;
mod latency;
#[cfg(feature = "tracing")]
mod layer;
mod long_recording;
mod measure;
mod memory;
mod modes;
mod parquet;
#[cfg(feature = "peers")]
mod peers;
mod persist;
mod ranges;
mod record;
mod resident;
mod rounds;
mod scopes;
#[cfg(feature = "service")]
mod service;
#[cfg(target_os = "linux")]
mod stacks;
#[cfg(target_os = "linux")]
mod states;
mod stop;
mod sums;
mod table;
mod tasks;
mod workloads;
mod xprof;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use latency::TwoCaptures;
use measure::reply;
use modes::Mode;
use scopes::Shape;
use workloads::Workload;
use xprof::XProf;

/// Measures traceme. Without a section, runs modes, stop, latency and memory.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    section: Option<Section>,
}

#[derive(Subcommand)]
enum Section {
    /// What a scope costs in each kind of capture (Linux only)
    Modes,
    /// What it costs when it is off, on two threads, or among other work; and a pool job
    Record,
    /// What `trace_add!` costs
    Sums,
    /// What a range costs, beside a scope
    Ranges,
    /// What it costs to stop, group and save
    Stop,
    /// The slowest scopes, and the time to start a capture
    Latency,
    /// Resident memory during and after a capture (Linux only)
    Memory,
    /// What activities and the flight recorder cost (Linux only)
    Activity,
    /// The slowest scopes of a long run that is kept in a file (Linux only)
    Persist,
    /// Reading the last five seconds of a recording of 10 GB, which it writes to the temporary directory (Linux only)
    LongRecording,
    /// `traceme op-stats`, beside XProf (Linux only)
    Analysis(XProf),
    /// The same for 10M events, and for 1,000 hosts (Linux only)
    Scaling,
    /// The commands that explain a trace, on many small steps, an async service and an executor (Linux only)
    Commands,
    /// What thread states cost, and how exact their CPU times are
    #[cfg(target_os = "linux")]
    States,
    /// What the counting allocator adds to an allocation, and to a scope
    Allocator,
    /// How much sampling stacks slows a busy program. With the feature `peers`, beside dial9's CPU profile
    #[cfg(target_os = "linux")]
    Stacks {
        #[arg(default_value = "mixed")]
        work: workloads::busy::Busy,
    },
    /// How many samples of stacks are taken, and what that costs the reading thread. With `peers`, beside dial9
    #[cfg(target_os = "linux")]
    StackSamples,
    /// How often the findings name a planted cause (Linux only)
    Causes,
    /// Clean build time for a library and a program, and the bytes that a call site adds (Linux only)
    Footprint,
    /// What the wrappers for futures and for rayon cost
    Tasks,
    /// Chrome and Perfetto files, beside XProf (Linux only)
    Export(XProf),
    /// The command's export to Parquet, at three sizes (Linux only)
    Parquet,
    /// What a `tracing` span costs through the layer
    #[cfg(feature = "tracing")]
    Layer,
    /// The same scopes in other tracers. Tracy starts with the process, so run other sections without this feature
    #[cfg(feature = "peers")]
    Peers,
    /// A traced poll and a custom event, beside dial9
    #[cfg(feature = "peers")]
    Dial9,
    /// The CPU time of a whole service for a request, beside dial9 and OpenTelemetry (Linux only)
    #[cfg(feature = "service")]
    Service(service::Plan),
    /// Prints the figures of one measurement that needs a fresh process
    #[command(subcommand, hide = true)]
    Child(Child),
}

#[derive(Subcommand)]
enum Child {
    Mode {
        mode: Mode,
        shape: Shape,
    },
    Record,
    Sums,
    Activity,
    Tasks,
    Ranges,
    Stalls,
    Blocks,
    UncountedScopes,
    CountedScopes,
    #[cfg(target_os = "linux")]
    StateCosts,
    #[cfg(target_os = "linux")]
    StateErrors,
    #[cfg(feature = "tracing")]
    Layer,
    #[cfg(feature = "peers")]
    Peers,
    #[cfg(feature = "peers")]
    Dial9,
    #[cfg(feature = "service")]
    Service(service::server::Settings),
    Stop {
        shape: Shape,
    },
    Latency {
        shape: Shape,
    },
    Memory {
        shape: Shape,
    },
    Start,
    Threads,
    Idle,
    Wraps,
    Workload {
        workload: Workload,
        steps: usize,
        path: PathBuf,
    },
    LastSeconds {
        path: PathBuf,
    },
    Export {
        trace: PathBuf,
        output: PathBuf,
    },
}

fn main() {
    let sections = match Arguments::parse().section {
        Some(section) => vec![section],
        None => vec![Section::Modes, Section::Stop, Section::Latency, Section::Memory],
    };
    for section in sections {
        run(section);
    }
}

fn run(section: Section) {
    match section {
        Section::Record => record::print(),
        Section::Sums => sums::print(),
        Section::Ranges => ranges::print(),
        Section::Stop => stop::print(),
        Section::Latency => latency::print(),
        Section::Memory => memory::print(),
        Section::Activity => activity::print(),
        Section::Modes => modes::print(),
        Section::Persist => persist::print(),
        Section::LongRecording => long_recording::print(),
        Section::Analysis(xprof) => analysis::print_beside(&xprof),
        Section::Scaling => analysis::print_scaling(),
        Section::Export(xprof) => export::print_beside(&xprof),
        Section::Parquet => parquet::print(),
        Section::Commands => commands::print(),
        #[cfg(target_os = "linux")]
        Section::States => states::print(),
        Section::Allocator => allocator::print(),
        #[cfg(target_os = "linux")]
        Section::Stacks { work } => stacks::print_slowdowns(work),
        #[cfg(target_os = "linux")]
        Section::StackSamples => stacks::print_samples(),
        Section::Causes => causes::print(),
        Section::Footprint => footprint::print(),
        Section::Tasks => tasks::print(),
        #[cfg(feature = "tracing")]
        Section::Layer => layer::print(),
        #[cfg(feature = "peers")]
        Section::Peers => peers::print(),
        #[cfg(feature = "peers")]
        Section::Dial9 => dial9::print(),
        #[cfg(feature = "service")]
        Section::Service(plan) => service::print(&plan),
        Section::Child(child) => run_child(child),
    }
}

fn run_child(child: Child) {
    match child {
        Child::Mode { mode, shape } => reply(modes::captures(mode, shape)),
        Child::Record => reply(record::rounds()),
        Child::Sums => reply(sums::rounds()),
        Child::Activity => reply(activity::rounds()),
        Child::Tasks => reply(tasks::rounds()),
        #[cfg(target_os = "linux")]
        Child::StateCosts => reply(states::costs()),
        #[cfg(target_os = "linux")]
        Child::StateErrors => reply(states::errors()),
        Child::Blocks => reply(allocator::blocks()),
        Child::UncountedScopes => reply(allocator::uncounted_scopes()),
        Child::CountedScopes => reply(allocator::counted_scopes()),
        Child::Ranges => reply(ranges::rounds()),
        Child::Stalls => reply(persist::stalls()),
        #[cfg(feature = "tracing")]
        Child::Layer => reply(layer::rounds()),
        #[cfg(feature = "peers")]
        Child::Peers => reply(peers::rounds()),
        #[cfg(feature = "peers")]
        Child::Dial9 => reply(dial9::rounds()),
        #[cfg(feature = "service")]
        Child::Service(settings) => service::server::run(&settings),
        Child::Stop { shape } => reply(stop::first_round(shape)),
        Child::Latency { shape } => reply(TwoCaptures::of(|| latency::capture(shape))),
        Child::Memory { shape } => reply(memory::capture(shape)),
        Child::Start => reply(TwoCaptures::of(latency::start_microseconds)),
        Child::Threads => reply(memory::live_threads()),
        Child::Idle => reply(memory::idle()),
        Child::Wraps => reply(activity::rises_after_wraps()),
        Child::Workload { workload, steps, path } => reply(workload.record(steps, &path)),
        Child::LastSeconds { path } => reply(long_recording::read_last_seconds(&path)),
        Child::Export { trace, output } => reply(export::export(&trace, &output)),
    }
}
