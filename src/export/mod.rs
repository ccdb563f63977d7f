#![doc = include_str!("../../docs/export.md")]

mod chrome;
mod content;
mod layout;
mod narrow;
mod perfetto;
mod report;
mod save;
mod track;

pub use narrow::{Export, LeftOut};
pub use report::Report;
pub use save::{Exported, Format};
