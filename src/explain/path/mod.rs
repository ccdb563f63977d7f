//! The chain of work that set each step's length.

mod finder;
mod holders;
mod leg;
mod paths;
mod peers;
mod piece;
mod queues;
mod scopes;
mod segment;
mod trail;
mod turns;
mod waits;
mod walk;

pub use super::edges::Evidence;
pub use finder::PathFinder;
pub(crate) use paths::SegmentPlace;
pub use paths::{CriticalPaths, StepPath};
pub(crate) use piece::{PathPiece, job_name, queued_time, times_read};
pub use segment::{Culprit, Holder, Relation, Segment, SegmentKind};
pub(crate) use walk::Walker;
