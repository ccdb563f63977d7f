//! A `tracing` span, from its creation until it closes, through our layer and through others.

use std::fs;

use traceme::{HostTracer, Options};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, Registry};

use crate::measure::ns_each;
use crate::rounds::{Processes, Rounds};
use crate::scopes::{SCOPES_PER_STEP, texts};
use crate::table::Table;

const SPANS: usize = 200_000;

/// Gives nanoseconds per span, with three fields or none.
type Case = fn(bool) -> f64;

struct Nothing;

impl Layer<Registry> for Nothing {}

pub fn print() {
    Processes::run("layer").print_nanoseconds("ns per span", 0);
}

pub fn rounds() -> Rounds {
    let cases: [(&str, Case); 5] = [
        ("a layer that does nothing", |with_fields| time(Nothing, SPANS, with_fields)),
        ("traceme, no capture running", |with_fields| time(traceme::tracing::layer(), SPANS, with_fields)),
        ("traceme", |with_fields| captured(traceme::tracing::layer(), with_fields)),
        ("traceme, in steps", |with_fields| captured(traceme::tracing::layer().step("outer"), with_fields)),
        ("tracing-chrome (20,000 a round)", chrome),
    ];
    let round = |table: &mut Table| {
        for (name, case) in cases {
            table.add(name, "no fields", case(false));
            table.add(name, "3 fields", case(true));
        }
    };
    Rounds::after_warm_up(7, round)
}

fn time(layer: impl Layer<Registry> + Send + Sync, count: usize, with_fields: bool) -> f64 {
    let texts = texts();
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
        ns_each(count, || {
            for first in (0..count).step_by(SCOPES_PER_STEP) {
                let _outer = tracing::info_span!("outer").entered();
                for index in first..first + SCOPES_PER_STEP {
                    span(with_fields, index, texts[index % texts.len()]);
                }
            }
        })
    })
}

#[inline(never)]
fn span(with_fields: bool, index: usize, op: &str) {
    if with_fields {
        drop(tracing::info_span!("scope", index, rows = index % 64, op).entered());
    } else {
        drop(tracing::info_span!("scope").entered());
    }
}

fn captured(layer: traceme::tracing::Layer, with_fields: bool) -> f64 {
    let tracer = HostTracer::start(Options::default()).expect("no other capture");
    let ns = time(layer, SPANS, with_fields);
    let profile = tracer.stop();
    let whole = profile.events().filter(|event| event.name() == "scope" && event.arg("op").is_some() == with_fields);
    assert_eq!(whole.count(), SPANS);
    ns
}

fn chrome(with_fields: bool) -> f64 {
    const SPANS: usize = 20_000;
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    let (layer, flush) = tracing_chrome::ChromeLayerBuilder::new().file(&file).include_args(with_fields).build();
    let ns = time(layer, SPANS, with_fields);
    drop(flush);
    let ends = fs::read_to_string(&file).expect("a Chrome trace").matches(r#""ph":"E""#).count();
    assert_eq!(ends, SPANS + SPANS / SCOPES_PER_STEP);
    ns
}
