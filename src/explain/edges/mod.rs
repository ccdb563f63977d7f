//! What let each event go on when it did. [`Edges`] answers that in the same way for a step's own work and for any other.

mod edge;
mod facts;
mod inferred;
mod links;
mod polls;
mod recorded;
mod source;
mod stretches;
mod threads;

pub use edge::{Edge, Evidence, Resumption, Submission, Waker};
pub use facts::Facts;
pub use inferred::limits::{HOLDING_PS, is_prompt};
pub use inferred::peers::releaser;
pub use inferred::waits::{Ahead, ahead_of_job, at_work_behind, busy_since, is_straight_after};
pub use source::Edges;
pub use stretches::Stretches;
pub use threads::{outwards, overlap};
