//! Starting and stopping a capture.

mod environment;
mod filter;
pub(crate) mod hooks;
mod options;
mod output;
mod running;
mod source;
mod tracer;
mod whole_run;

pub use options::Options;
pub(crate) use running::{Lease, watched};
pub(crate) use source::{ALL_TIME, Excerpt, Source};
pub use tracer::HostTracer;
pub use whole_run::{WholeRun, trace_from_env};
