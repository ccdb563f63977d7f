//! Statistics of any grouped trace, of one host or many.

mod hosts;
pub mod op_stats;
mod self_time;

pub use hosts::{Host, Hosts};
