//! Why steps took as long as they did, over all steps and hosts of a run.

mod causes;
mod findings;
mod host;
mod keyed;
mod load;
mod long_polls;
mod names;
mod parts;
mod path_costs;
mod run;
mod self_times;
mod sizes;
mod slow;
mod straggler;
mod sums;
mod tail;

pub use causes::{Blamed, Cause};
pub use findings::{Finding, OpShare};
pub use host::HostAnalysis;
pub use load::{Load, ThreadsWithoutScopes};
pub use long_polls::LongPoll;
pub use run::{Analysis, PathOp};
pub(crate) use self_times::SelfTimesByStep;
pub use sizes::SizeEffect;
pub use slow::{Explainer, Outlier};
pub use slow::{LargerInput, SlowStep};
pub use straggler::Straggler;
pub use tail::SlowGroup;
