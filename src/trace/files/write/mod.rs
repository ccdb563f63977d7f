//! Writes a trace as an XSpace, as a stream.
//!
//! A message's length comes before it, so a first pass measures the events, in blocks. The second encodes the blocks
//! on all cores and writes them in order, with only a few in memory at a time.

mod blocks;
mod measured;
mod ordered;
mod used;
mod writer;

pub use measured::MeasuredFile;
pub use writer::XSpaceWriter;
