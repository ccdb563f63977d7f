//! Statistics of any grouped trace, of one host or many.

mod hosts;
mod self_time;

pub use hosts::{Host, Hosts};
