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
//!
//! [`OpTable`] and [`StepTable`] are the commands `ops` and `steps`, and [`CriticalPaths`] has each step's segments.
//! This prints what `critical-path` does:
//!
//! ```no_run
//! use traceme::stats::{Analysis, HostAnalysis, Hosts};
//!
//! let hosts = Hosts::find(["logs"])?.map(|host, profile| HostAnalysis::of(&host.name, &profile))?;
//! println!("{}", Analysis::new(hosts));
//! # Ok::<(), traceme::Error>(())
//! ```

pub(crate) mod allocations;
pub(crate) mod device;
pub(crate) mod diff;
pub(crate) mod functions;
pub(crate) mod hosts;
pub mod op_stats;
pub(crate) mod ops;
pub(crate) mod percentile;
pub(crate) mod states;
pub(crate) mod steps;
pub(crate) mod summary;

pub use crate::base::time::Time;
pub use crate::explain::compare::{
    Allocations, Analysis, Blamed, Calls, Cause, Failures, Finding, HostAnalysis, LargerInput, Load, LongPoll, PathOp,
    Reason, SlowGroup, SlowStep, Straggler, Warning,
};
pub use crate::explain::functions::SlowFunction;
pub use crate::explain::path::{CriticalPaths, Culprit, Evidence, Holder, Relation, Segment, SegmentKind, StepPath};
pub use crate::explain::situation::{Dispatch, Overload, Situation, Stuck};
pub use allocations::growth::GrowingMemory;
pub(crate) use device::{Describer, TpuClock};
pub use device::{DeviceShare, DeviceSummary, ModuleRuns};
pub use diff::{Allocated, Change, Diff, Gate, GateVerdict, Measure, Verdict};
pub use functions::sampled::MissingStacks;
pub use functions::stack::BlockedOn;
pub use functions::table::{FunctionQuery, FunctionRow, FunctionTable};
pub use hosts::list::{Host, Hosts};
pub use hosts::part_read::PartRead;
pub use ops::order::OpColumn;
pub use ops::query::OpQuery;
pub use ops::row::OpRow;
pub use ops::table::OpTable;
pub(crate) use ops::work::{analysed_sections, is_on_tpu, is_work, visit_section};
pub use states::ThreadTimes;
pub use steps::arguments::Arguments;
pub use steps::host::HostSteps;
pub use steps::row::{HostStep, StepRow};
pub use steps::selector::StepSelector;
pub use steps::table::StepTable;
pub use summary::counters::CounterRange;
pub use summary::run::{HostSummary, StepKind, Summary};

pub use crate::render::notes::{INFERRED_WAITS, NO_STEPS_HINT};
pub use crate::trace::model::states::ThreadState;
