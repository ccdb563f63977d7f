//! Statistics of any grouped trace, of one host or many.
//!
//! The tables implement `Display`, and take the width to fit as a format width, as in `{table:120}`. Long names
//! are shortened to fit it, unless the format is `{table:#}`.
//!
//! ```
//! use traceme::stats::{OpQuery, OpTable};
//! use traceme::{HostTracer, Options, trace_me};
//!
//! let tracer = HostTracer::start(Options::default())?;
//! for file in ["a.csv", "b.csv", "a.csv"] {
//!     trace_me!("load", file);
//! }
//! let profile = tracer.stop();
//! println!("{}", profile.summary());
//!
//! let by_file = OpTable::of(&profile, &OpQuery::default().split_by("file")).rows();
//! let a = by_file.iter().find(|row| row.split.as_deref() == Some("a.csv")).unwrap();
//! assert_eq!(a.count, 2);
//! # Ok::<(), traceme::Error>(())
//! ```

mod analysis;
mod arguments;
pub(crate) mod author;
pub(crate) mod comparable;
mod counters;
pub(crate) mod critical_path;
mod device;
mod diff;
mod durations;
mod host_steps;
mod hosts;
pub(crate) mod inner_steps;
pub(crate) mod note;
mod op_keys;
pub(crate) mod op_order;
mod op_query;
pub(crate) mod op_row;
mod op_sites;
pub mod op_stats;
mod op_tally;
mod ops;
pub(crate) mod outside_steps;
mod packed;
mod part_read;
mod paths;
pub(crate) mod percentile;
pub(crate) mod queue;
#[cfg(feature = "cli")]
pub(crate) mod run_list;
pub(crate) mod run_period;
pub(crate) mod run_steps;
mod self_time;
mod stat_keys;
mod states;
mod step_row;
mod step_selector;
mod steps;
mod summary;
mod time;
#[cfg(feature = "cli")]
pub(crate) mod top;
mod work;

pub use analysis::{Analysis, Blamed, Cause, HostAnalysis, LargerInput, Load, PathOp, SlowGroup, SlowStep, Straggler};
#[cfg(feature = "export")]
pub(crate) use analysis::{Explainer, Outlier};
pub(crate) use analysis::{Finding, LongPoll, OpShare, SizeEffect, ThreadsWithoutScopes};
pub use arguments::Arguments;
pub use counters::CounterRange;
pub use critical_path::{CriticalPaths, Culprit, Holder, Relation, Segment, SegmentKind, StepPath};
#[cfg(feature = "export")]
pub(crate) use device::{Describer, TpuClock};
pub use device::{DeviceShare, DeviceSummary, ModuleRuns};
pub(crate) use diff::{Advice, Reason, Side};
pub use diff::{Change, Diff, Gate, GateVerdict, Measure, Verdict};
pub use host_steps::HostSteps;
pub use hosts::{Host, Hosts};
pub use op_order::OpColumn;
pub use op_query::OpQuery;
pub use op_row::OpRow;
pub use ops::OpTable;
pub use part_read::PartRead;
pub use states::ThreadTimes;
pub use step_row::{HostStep, StepRow};
pub use step_selector::StepSelector;
pub use steps::StepTable;
pub use summary::{HostSummary, StepKind, Summary};
pub use time::Time;
#[cfg(feature = "export")]
pub(crate) use work::{analysed_sections, is_on_tpu, is_work, visit_section};

pub use crate::model::states::ThreadState;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use crate::render::for_command;
pub use crate::render::notes::{INFERRED_WAITS, NO_STEPS_HINT};
// For the command; not part of the API.
#[doc(hidden)]
pub use crate::render::{ops::OpRows, text::printable};
