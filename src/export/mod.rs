#![doc = include_str!("../../docs/reference/export.md")]

mod chrome;
mod chunks;
mod content;
mod exported;
mod format;
mod handover;
mod ids;
mod layout;
mod narrow;
#[cfg(feature = "cli")]
pub(crate) mod parquet;
mod perfetto;
mod pprof;
mod reader;
mod report;
mod save;
mod selection;
mod states;
mod stream;
mod track;

pub use exported::Exported;
pub use format::Format;
pub use narrow::{Export, LeftOut};
pub use report::Report;
