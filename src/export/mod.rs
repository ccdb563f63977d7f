//! Timelines for Perfetto and Chrome, profiles for pprof, and the HTML report.
//!
//! ```no_run
//! use traceme::export::{Export, Format};
//!
//! let profile = traceme::Profile::load("run.xplane.pb")?;
//! profile.export("run.pftrace")?;
//! Export::default().step(3).write(&profile, Format::Chrome, &mut std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | In the trace | In a timeline |
//! |---|---|
//! | Where an event was recorded | In JSON, the arguments `_source` and `_module`. In Perfetto, a source location, with the module as its function. |
//! | An event's step, and a level other than 1 | The arguments `step_name`, `group_id` and `_level` |
//! | An unfinished scope, a cancelled task, a step that lost events | The argument `_unfinished`, `_cancelled` or `_partial` |
//! | `trace_wait!`; a span or task | The category `wait`; the category `async` |
//! | A counter's value that cannot be plotted, such as NaN | An instant on the track `_counters_` |
//! | A thread whose id is taken in the file | A new id, and the system's in its name: `worker (tid 4711)` |
//!
//! Arguments keep their types, and bytes are written in hexadecimal. In JSON, NaN and the infinities are strings.
//! Integers are written in full, though a browser rounds those above 2⁵³.
//!
//! Times are rounded to nanoseconds. Two different times on a thread that would round to the same one are set a
//! nanosecond apart, so children stay inside their parents and siblings stay in order.

mod chrome;
mod chunks;
mod content;
mod exported;
mod format;
mod handover;
mod ids;
mod layout;
mod narrow;
#[cfg(feature = "cli")]
pub(crate) mod parquet;
mod perfetto;
mod pprof;
mod reader;
mod report;
mod save;
mod selection;
mod states;
mod stream;
mod track;

pub use exported::Exported;
pub use format::Format;
pub use narrow::{Export, LeftOut};
pub use report::Report;
