#![doc = include_str!("../../docs/export.md")]

mod chrome;
mod content;
mod layout;
mod narrow;
mod perfetto;
mod save;
mod track;

pub use narrow::{Export, LeftOut};
pub use save::{Exported, Format};
