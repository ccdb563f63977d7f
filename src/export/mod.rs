#![doc = include_str!("../../docs/export.md")]

mod chrome;
mod chunks;
mod content;
mod format;
mod ids;
mod layout;
mod narrow;
mod perfetto;
mod pprof;
mod report;
mod save;
mod states;
mod stream;
mod track;

pub use format::Format;
pub use narrow::{Export, LeftOut};
pub use report::Report;
pub use stream::Exported;
