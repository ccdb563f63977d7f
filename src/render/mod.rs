//! Tables and sentences: the words for what `stats` computes.

mod analysis;
pub(crate) mod causes;
mod critical_path;
mod devices;
mod diff;
mod findings;
pub(crate) mod functions;
mod gate;
pub(crate) mod memory;
pub(crate) mod notes;
pub(crate) mod ops;
mod remarks;
#[cfg(feature = "cli")]
mod screen;
mod shorten;
mod steps;
mod summary;
pub(crate) mod table;
pub(crate) mod text;
#[cfg(feature = "cli")]
pub(crate) mod top;
#[cfg(all(test, feature = "cli"))]
#[path = "../../tests/cli/top_screen.rs"]
mod top_tests;
