//! The same scopes in other tracers, on one thread, each after a round to warm up.
//!
//! | Tracer | How it is run |
//! |---|---|
//! | tracy-client | Listens on loopback only. With no reader its queue only grows, so it pays for page faults that a reader could spare it. |
//! | perfetto-recorder | With `fastant`. |
//! | fastrace | Local spans, with a root for each 1,000. Its properties are strings, so the integers are formatted. |
//! | puffin | Inside one outer scope. A scope's data is one string, so the arguments are formatted. |
//! | tracing-chrome | As the only layer of a `tracing` registry, writing to a file. |

use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};
use fastrace::local::LocalSpan;
use perfetto_recorder::{ThreadTraceData, TraceBuilder};
use tracing_subscriber::layer::SubscriberExt;

use crate::measure::ns_each;
use crate::record;
use crate::rounds::{Processes, Rounds};
use crate::scopes::{SCOPES, SCOPES_PER_STEP, Shape, texts};
use crate::table::Table;

/// Gives nanoseconds per scope, with three arguments or none.
type Peer = fn(bool) -> f64;

/// Spans that have reached fastrace's reporter or puffin's sink.
static ARRIVED: AtomicUsize = AtomicUsize::new(0);

pub fn print() {
    Processes::run("peers").print_ratios("a scope");
}

pub fn rounds() -> Rounds {
    let _tracy = tracy_client::Client::start();
    perfetto_recorder::start().expect("perfetto-recorder's `enable` feature");
    fastrace::set_reporter(Counter, Config::default());
    puffin::set_scopes_on(true);
    puffin::GlobalProfiler::lock().add_sink(Box::new(|frame| {
        ARRIVED.fetch_add(frame.meta().num_scopes, Relaxed);
    }));

    let peers: [(&str, Peer); 6] = [
        ("traceme", traceme),
        ("tracy-client (no reader, not counted)", tracy),
        ("perfetto-recorder (200,000 a round)", perfetto),
        ("fastrace", fastrace),
        ("puffin", puffin),
        ("tracing-chrome (20,000 a round)", chrome),
    ];
    let round = |table: &mut Table| {
        for (name, peer) in peers {
            table.add(name, Shape::Static.label(), peer(false));
            table.add(name, Shape::Arguments.label(), peer(true));
        }
    };
    Rounds::after_warm_up(3, round)
}

#[inline(never)]
fn time(count: usize, scope: impl Fn(usize, usize, &'static str)) -> f64 {
    let texts = texts();
    ns_each(count, || {
        for index in 0..count {
            scope(index, index % 64, texts[index % texts.len()]);
        }
    })
}

fn traceme(with_arguments: bool) -> f64 {
    let shape = if with_arguments { Shape::Arguments } else { Shape::Static };
    record::capture(shape, 1)
}

/// With no reader, events stay queued in memory that is never reused, and nothing can count them.
fn tracy(with_arguments: bool) -> f64 {
    if !with_arguments {
        return time(SCOPES, |_, _, _| drop(tracy_client::span!("scope")));
    }
    time(SCOPES, |index, rows, op| {
        let span = tracy_client::span!("scope");
        span.emit_value(index as u64);
        span.emit_value(rows as u64);
        span.emit_text(op);
    })
}

/// A Perfetto trace, its packets left unread.
#[derive(prost::Message)]
struct Packets {
    #[prost(bytes = "vec", repeated, tag = "1")]
    packets: Vec<Vec<u8>>,
}

fn perfetto(with_arguments: bool) -> f64 {
    const SPANS: usize = 200_000;
    let ns = if with_arguments {
        time(SPANS, |index, rows, op| drop(perfetto_recorder::start_span!("scope", index, rows, op)))
    } else {
        time(SPANS, |_, _, _| drop(perfetto_recorder::start_span!("scope")))
    };
    let mut builder = TraceBuilder::new().expect("a started recorder");
    let bytes = builder.process_thread_data(&ThreadTraceData::take_current_thread()).encode_to_vec();
    let trace: Packets = prost::Message::decode(&bytes[..]).expect("a Perfetto trace");
    // A begin and an end for each span, and a few packets that describe the thread.
    assert!((2 * SPANS..2 * SPANS + 4).contains(&trace.packets.len()), "{} packets", trace.packets.len());
    ns
}

struct Counter;

impl Reporter for Counter {
    fn report(&mut self, spans: Vec<SpanRecord>) {
        ARRIVED.fetch_add(spans.iter().filter(|span| span.name == "scope").count(), Relaxed);
    }
}

/// fastrace keeps only so many spans under one root, so each thousand has its own.
fn fastrace(with_arguments: bool) -> f64 {
    let texts = texts();
    let ns = ns_each(SCOPES, || {
        for first in (0..SCOPES).step_by(SCOPES_PER_STEP) {
            let root = fastrace::Span::root("step", SpanContext::random());
            let _parent = root.set_local_parent();
            for index in first..first + SCOPES_PER_STEP {
                let span = LocalSpan::enter_with_local_parent("scope");
                if with_arguments {
                    let numbers = || [("index", index.to_string()), ("rows", (index % 64).to_string())];
                    drop(span.with_properties(numbers).with_property(|| ("op", texts[index % texts.len()])));
                }
            }
        }
    });
    fastrace::flush();
    let arrived = ARRIVED.swap(0, Relaxed);
    assert_eq!(arrived, SCOPES);
    ns
}

/// puffin hands its stream over whenever an outermost scope ends, so these lie in one. A scope's data is one string.
fn puffin(with_arguments: bool) -> f64 {
    let ns = {
        puffin::profile_scope!("frame");
        if with_arguments {
            time(SCOPES, |index, rows, op| {
                puffin::profile_scope!("scope", format!("{index} {rows} {op}"));
            })
        } else {
            time(SCOPES, |_, _, _| {
                puffin::profile_scope!("scope");
            })
        }
    };
    puffin::GlobalProfiler::lock().new_frame();
    let arrived = ARRIVED.swap(0, Relaxed);
    assert_eq!(arrived, SCOPES + 1);
    ns
}

fn chrome(with_arguments: bool) -> f64 {
    const SPANS: usize = 20_000;
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    let (layer, flush) = tracing_chrome::ChromeLayerBuilder::new().file(&file).include_args(with_arguments).build();
    let ns = tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
        if with_arguments {
            time(SPANS, |index, rows, op| drop(tracing::info_span!("scope", index, rows, op).entered()))
        } else {
            time(SPANS, |_, _, _| drop(tracing::info_span!("scope").entered()))
        }
    });
    drop(flush);
    let ends = fs::read_to_string(&file).expect("a Chrome trace").matches(r#""ph":"E""#).count();
    assert_eq!(ends, SPANS);
    ns
}
