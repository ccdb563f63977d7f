//! Keeps the `tracing` spans and events of `h2` on this thread from the program's subscriber, and so from its logs
//! and traces.
//!
//! A program that has no subscriber, and sends `tracing` to the `log` crate, still gets them at the debug and trace
//! levels.

use tracing_core::dispatcher::{self, DefaultGuard, Dispatch};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::subscriber::NoSubscriber;
use tracing_core::{Event, LevelFilter, Metadata, Subscriber, callsite};

/// Mutes `tracing` on this thread, only while a caller is connected, as a second subscriber slows all threads.
#[derive(Default)]
pub struct Quiet(Option<DefaultGuard>);

impl Quiet {
    pub fn begin(&mut self) {
        // In a program with no subscriber, setting one would end `tracing`'s fallback to the `log` crate for good.
        let has_subscriber = dispatcher::get_default(|current| !current.is::<NoSubscriber>());
        if has_subscriber && self.0.is_none() {
            self.0 = Some(dispatcher::set_default(&Dispatch::new(Deaf)));
        }
    }

    pub fn end(&mut self) {
        if let Some(guard) = self.0.take() {
            drop(guard);
            callsite::rebuild_interest_cache();
        }
    }
}

impl Drop for Quiet {
    fn drop(&mut self) {
        self.end();
    }
}

/// A subscriber that ignores everything. `Dispatch::none` would turn off, for the program's own use of `h2`, any call
/// site that this thread reached first. `NoSubscriber` would turn on the most verbose level.
struct Deaf;

impl Subscriber for Deaf {
    fn enabled(&self, _: &Metadata) -> bool {
        false
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::OFF)
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
