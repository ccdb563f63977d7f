//! Why steps took as long as they did, over all steps and hosts of a run.
//!
//! A `host` keeps three things of its trace: each step's `work` by op, the `parts` of its critical path, and what the
//! `workers` did. The `baseline` picks the slow steps and a usual step for each, `causes` compares the two, and `tail`
//! groups the results.

mod allocations;
mod analysis;
mod baseline;
pub(super) mod cause;
mod causes;
mod failures;
mod final_wait;
mod findings;
mod functions;
mod host;
mod load;
mod long_polls;
mod names;
mod open_work;
mod outside;
mod parts;
mod path_costs;
mod path_ops;
pub(super) mod run;
mod sizes;
mod slow;
mod states;
mod straggler;
mod sums;
mod tail;
mod warnings;
mod work;
mod workers;

pub use analysis::Analysis;
#[cfg(feature = "cli")]
pub use baseline::LEAST_STEPS;
pub use baseline::Outlier;
pub use cause::{Allocations, Blamed, Calls, Cause, Reason};
pub use failures::Failures;
pub use findings::Finding;
pub use host::HostAnalysis;
pub use load::{Load, ThreadsWithoutScopes};
pub use long_polls::LongPoll;
pub use parts::PathPart;
pub use path_ops::PathOp;
pub use sizes::{LargerInput, SizeEffect};
pub use slow::{Explainer, SlowStep};
pub use straggler::Straggler;
pub use tail::SlowGroup;
pub use warnings::Warning;
pub(crate) use work::SelfTimesByStep;
