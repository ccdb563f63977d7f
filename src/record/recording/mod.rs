//! A recording: what a capture holds at one moment.

mod chunks;
mod contents;
mod moment;
mod remnants;
mod segment;

pub use chunks::Chunks;
pub use contents::Recording;
pub use moment::Moment;
pub use remnants::Remnants;
pub use segment::{SegmentWords, segments};
