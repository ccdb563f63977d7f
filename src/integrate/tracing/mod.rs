//! A `tracing` layer. An instrumented future is a task, each entry of any other span is a scope, and each event is an
//! instant.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry().with(traceme::tracing::layer().step("frame")).init();
//!
//! let tracer = traceme::HostTracer::start(Default::default())?;
//! tracing::info_span!("frame", step_num = 7).in_scope(|| {
//!     let _draw = tracing::trace_span!("draw", triangles = 300).entered();
//! });
//! let profile = tracer.stop();
//! assert_eq!(profile.events().last().unwrap().step().unwrap().name(), "frame 7");
//! # Ok::<(), traceme::Error>(())
//! ```
//!
//! - Several threads may be in one span, and another thread may exit it. An entry from before the capture began is not
//!   recorded. A span that is open when its layer is dropped or reloaded ends there, and is marked unfinished.
//! - An event is named such as `event main.rs:12` unless it has a name of its own, and has the arguments `message`,
//!   `level` and `target`. So has a record of the `log` crate that `tracing-log` passes on.
//! - A value from `Span::record` goes to the task, or else to the entries that are open and to later ones. If there are
//!   neither, it goes to the last.
//! - A span's fields are kept even while no capture runs, as one may start later. Unlike a scope, a span takes a brief
//!   lock.
//!
//! # Steps
//!
//! - A step's descendants are in it also through parents that are filtered out, and if they were made before it was
//!   entered. A span that was made in one step and is entered in a later one belongs to the later.
//! - A span that `follows_from` others is in the step of the first, unless it is in one already, and is
//!   [linked](crate::Link) from all of them.
//! - A `step` or `global_step` that is entered inside another step is part of the outer one.
//! - Spans follow a step that is a task, such as the tower layer's, in the same way. Those entered inside a
//!   `trace_step!` belong to it, but do not follow it to another thread.

mod callbacks;
pub(crate) mod captures;
mod context;
mod fields;
mod futures;
mod interest;
mod plan;
mod plans;
mod row;
mod rules;
mod span;
mod table;
mod thread;
mod visits;

use std::fmt;
use std::sync::Arc;

use self::captures::Listing;
use self::context::Steps;
use self::interest::Vote;
use self::plans::Plans;
use self::rules::{Part, Treatment, Usage};
use self::table::Spans;

/// A layer that records spans and events while a capture runs, as far as that capture's level and filter allow.
///
/// | `tracing`'s level | Spans, with their numbers | Events, and the text of spans' fields |
/// |---|--:|--:|
/// | ERROR, WARN, INFO | 1 | 1 |
/// | DEBUG | 2 | 3 |
/// | TRACE | 2 | 4 |
///
/// A capture's [level](crate::Options::level) is 2 by default. A span or event that a method of the layer names has
/// level 1. The layer can also be filtered as any other, and hides nothing from the others.
///
/// Text is strings, bytes, and anything formatted with `?` or `%`. A DEBUG or TRACE span has it only if each running
/// capture that records the span asks for it, and did when the span was made. With no capture, the layer has no event
/// evaluated. It leaves the `log` crate's process-wide level open.
pub fn layer() -> Layer {
    Layer { plans: Plans::new(), spans: Spans::new(), steps: Steps::default(), vote: Vote::new(), listing: None }
}

/// From [`layer`]. Its methods take a span's name as written in `span!`, and a capture warns of one that never matched.
#[must_use = "add it to a subscriber"]
pub struct Layer {
    plans: Plans,
    spans: Spans,
    steps: Steps,
    vote: Vote,
    /// Once it is in a subscriber.
    listing: Option<Arc<Listing>>,
}

impl Layer {
    /// Each time a span of this name is entered is a step, unless it is open already or is a future's, which is one
    /// step. It holds what is entered inside it, and its descendants on whichever thread they are entered.
    pub fn step(self, span: &str) -> Self {
        self.with_part(span, Part::Step)
    }

    /// As [`step`](Self::step), and it also holds whatever other threads enter meanwhile. For a program that does one
    /// step at a time and does not tell `tracing` which work belongs to it, such as a game's frame.
    pub fn global_step(self, span: &str) -> Self {
        self.with_part(span, Part::GlobalStep)
    }

    /// A span of this name is one step from its creation until it closes, however often it is entered: a
    /// [task](crate::Task) with its polls. For a request whose span is entered by hand, as tower-http's is, by
    /// `tracing-futures`, or by `tracing` before 0.1.38. A capture warns where `step` seems to have met those.
    pub fn async_step(self, span: &str) -> Self {
        self.with_part(span, Part::AsyncStep)
    }

    /// Spans of this name are instrumented futures: each is a [task](crate::Task), and its entries are its polls.
    /// Without this or [`calls`](Self::calls), the layer infers what they are from how they are entered.
    pub fn futures(mut self, span: &str) -> Self {
        self.plans.rules.of_span(span).usage = Some(Usage::Futures);
        self
    }

    /// Spans of this name are not futures: each entry is a scope. An [`async_step`](Self::async_step) stays a task.
    pub fn calls(mut self, span: &str) -> Self {
        self.plans.rules.of_span(span).usage = Some(Usage::Calls);
        self
    }

    /// Takes a step's number from this field, instead of from `step_num`.
    pub fn number_from(mut self, span: &str, field: &str) -> Self {
        self.plans.rules.of_span(span).number_field = Some(field.into());
        self
    }

    /// Names spans of this name after the value of this field, where they have one. Its text is then recorded at any
    /// level, as with [`keep_field`](Self::keep_field).
    pub fn name_from(mut self, span: &str, field: &str) -> Self {
        self.plans.rules.of_span(span).name_field = Some(field.into());
        self
    }

    /// Spans of this name are one op, wherever they are written. Otherwise, as a name may be a function's, spans from
    /// two places get a row each: `parser::run` and `solver::run`. Naming a span in any other method does this too.
    pub fn shared_name(mut self, span: &str) -> Self {
        self.plans.rules.of_span(span);
        self
    }

    /// Records the text of fields of this name in DEBUG and TRACE spans too.
    pub fn keep_field(mut self, field: &str) -> Self {
        self.plans.rules.treat(field, Treatment::Kept);
        self
    }

    /// Records `***` for any value of a field of this name, in all spans and events. The value is not even formatted.
    pub fn mask_field(mut self, field: &str) -> Self {
        self.plans.rules.treat(field, Treatment::Masked);
        self
    }

    /// Leaves out fields of this name, in all spans and events. An event's text is the field `message`.
    pub fn skip_field(mut self, field: &str) -> Self {
        self.plans.rules.treat(field, Treatment::Skipped);
        self
    }

    fn with_part(mut self, span: &str, part: Part) -> Self {
        self.plans.rules.of_span(span).part = part;
        self.steps.expect_some();
        self
    }
}

/// Spans that are still open end here, and are marked unfinished.
impl Drop for Layer {
    fn drop(&mut self) {
        self.spans.cut_all();
        if let Some(listing) = &self.listing {
            listing.note_dropped();
        }
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Layer").finish_non_exhaustive()
    }
}
