//! The `tracing` layer. Each test has a process, and so a subscriber and a capture, of its own.
#![cfg(not(feature = "off"))]

#[path = "../recording/child.rs"]
mod child;
mod fields;
mod futures;
#[path = "../recording/runner.rs"]
mod runner;
mod safety;
mod sites;
mod spans;
mod steps;
#[expect(dead_code, reason = "shared with another test binary")]
#[path = "../recording/support.rs"]
mod support;

use traceme::tracing::Layer;
use tracing_subscriber::prelude::*;

fn with_layer(layer: Layer, test: impl FnOnce() + Send + 'static) {
    child::alone(|| {
        tracing_subscriber::registry().with(layer).init();
        test();
    });
}

/// Enters and exits the span on a new thread.
fn enter_on(thread: &str, span: &tracing::Span) {
    let span = span.clone();
    support::on_thread(thread, move || span.in_scope(|| ()));
}
