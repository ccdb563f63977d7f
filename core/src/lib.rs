//! All that a library needs to be traced by [traceme](https://docs.rs/traceme): scopes, spans, tasks, links, the
//! thread-pool listener and activities.
//!
//! It records nothing by itself. The application depends on `traceme`, which starts captures and has everything here
//! under the same names.
//!
//! ```
//! // In a library:
//! pub fn parse(text: &str) -> usize {
//!     traceme_core::trace_me!("parse", bytes = text.len());
//!     text.lines().count()
//! }
//!
//! // In the application:
//! let tracer = traceme::HostTracer::start(Default::default())?;
//! parse("a\nb");
//! assert_eq!(tracer.stop().events().next().unwrap().name(), "parse");
//! # Ok::<(), traceme::Error>(())
//! ```
//!
//! | Feature | Effect |
//! |---|---|
//! | `attributes` | `#[traceme_core::trace]`, which needs a procedural macro. |
//! | `stream` | Tasks that wrap streams. |
//! | `off` | Compiles all recording out. Only a final binary should turn it on. |
//!
//! On a target that traceme cannot record on, such as WebAssembly, this crate compiles as it does with `off`.

pub mod activity;
pub mod annotation;
mod args;
#[allow(missing_docs, reason = "not part of the API")]
mod buffer;
#[allow(missing_docs, reason = "not part of the API")]
mod capture;
#[allow(missing_docs, reason = "not part of the API")]
mod consumed;
#[allow(missing_docs, reason = "not part of the API")]
mod format;
mod guard;
#[allow(missing_docs, reason = "not part of the API")]
mod heap;
mod link;
#[allow(missing_docs, reason = "not part of the API")]
mod listed;
#[allow(missing_docs, reason = "not part of the API")]
mod listed_chunks;
mod local;
mod macros;
mod platform;
#[allow(missing_docs, reason = "not part of the API")]
mod range;
mod relay;
#[allow(missing_docs, reason = "not part of the API")]
mod runtime;
#[allow(missing_docs, reason = "not part of the API")]
mod scope;
#[allow(missing_docs, reason = "not part of the API")]
mod site;
#[allow(missing_docs, reason = "not part of the API")]
mod slow_steps;
#[allow(missing_docs, reason = "not part of the API")]
mod span;
#[allow(missing_docs, reason = "not part of the API")]
mod step_kind;
#[allow(missing_docs, reason = "not part of the API")]
mod sum;
mod system;
mod task;
pub mod threadpool;
mod wake_note;

pub use args::{Arg, ArgValue};
pub use guard::{Span, TraceMe};
pub use link::Link;
pub use site::enabled;
pub use system::allocator::CountingAllocator;
pub use task::{Task, Traced};
/// Records a scope round each call of a function, or a task if it is `async`. It is `traceme::trace`, for a crate
/// that depends on this one alone.
///
/// ```
/// #[traceme_core::trace(level: 2, len = values.len())]
/// fn sum(values: &[f32]) -> f32 {
///     values.iter().sum()
/// }
///
/// let tracer = traceme::HostTracer::start(Default::default())?;
/// sum(&[1.0, 2.0]);
/// assert_eq!(tracer.stop().events().next().unwrap().name(), "sum");
/// # Ok::<(), traceme::Error>(())
/// ```
#[cfg(feature = "attributes")]
pub use traceme_macros::trace_with_core as trace;

/// What the macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::activity::begin as begin_activity;
    pub use crate::consumed::{Consumed, consume_both};
    pub use crate::format::{Key, Kind, Role};
    pub use crate::range::record_range;
    pub use crate::scope::{OpenScope, begin};
    pub use crate::site::{Name, Place, Site, admit, is_step};
    pub use crate::span::{OpenSpan, TaskSpans, begin_span, begin_task};
    pub use crate::sum::add;
    pub use crate::task::Call;
}

/// What `traceme` builds on, which is why it depends on exactly its own version of this crate. Not part of the API.
#[doc(hidden)]
pub mod __runtime {
    pub use crate::args::Values;
    pub use crate::buffer::{
        Admitted, BLOCK_BYTES, EntryCopy, Filter, Limits, Listing, PART_WORDS, Reuse, SAMPLE_BYTES,
    };
    pub use crate::capture::{HeldBytes, Recipients, Slot, Start, Window};
    pub use crate::format::*;
    pub use crate::heap::{counts_allocations, heap_holders, lost_heap_samples, uncounted};
    pub use crate::link::unique_id;
    pub use crate::listed::{ListedJob, read_listed, site_table};
    pub use crate::listed_chunks::{Hold, ListedChunk, sites_version, used_sites};
    pub use crate::local::{part_from_parent, thread_event_count, thread_serial};
    pub use crate::platform::{IS_OFF, MOST_CAPTURES, steady_ns};
    pub use crate::runtime::{Attention, Runtime, ask_for_attention, set_runtime, stop_asking_for_attention};
    pub use crate::scope::{Target, begin_with_values};
    pub use crate::span::SpanId;
    pub use crate::system::clock::{anchor, nominal_ns_per_tick};
    pub use crate::system::memory::resident_bytes;
    pub use crate::system::thread::system_id as system_thread_id;
    pub use crate::task::{begin_poll, current_step_poll, current_task, replace_current_task, spawned_task};

    pub mod slow_steps {
        pub use crate::slow_steps::{unwatch, watch};
        pub use crate::step_kind::StepKind;
    }
}
