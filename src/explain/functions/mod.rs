//! Which functions a cause's time was in.
//!
//! `on_paths` keeps the samples that fall on each step's critical path, and `unscoped` adds those of threads that a step
//! may have waited for. `excess` sets slow steps' samples beside usual steps'.

pub(super) mod excess;
pub(super) mod on_paths;
mod unscoped;

pub use excess::SlowFunction;
