//! How threads' time divides among their states.

mod estimate;
mod steps;

pub use estimate::{Estimate, RowEstimate, Tally, ThreadTimes};
pub use steps::{SHORTEST_STEP, of_steps};
