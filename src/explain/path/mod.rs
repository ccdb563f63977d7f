//! The chain of work that set each step's length.

mod batches;
mod delays;
mod detour;
mod finder;
mod holders;
mod index;
mod marks;
mod paths;
mod piece;
mod segment;
mod spawns;
mod tasks;
mod threads;
mod trail;
mod turns;
mod wakes;
mod walk;

pub(crate) use delays::HoldingPoll;
pub use finder::PathFinder;
pub use paths::{CriticalPaths, StepPath};
pub(crate) use piece::{Blame, PathPiece, job_name, queued_time};
pub use segment::{Culprit, Evidence, Holder, Relation, Segment, SegmentKind};
pub(crate) use walk::Walker;
