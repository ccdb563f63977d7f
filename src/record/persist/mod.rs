//! Recordings that outlive their process.
//!
//! ```text
//! threads ─► chunks in shared memory ─drainer─► slots of the file on disk
//!                  └────────────── a reader takes both ─────────┘
//! ```
//!
//! No thread of the program touches the disk or a view of a file on it, so neither a slow disk nor a truncated file can
//! stall or kill it. What the drainer has not saved yet is in a file in `/dev/shm`, which outlasts the process.
//!
//! A process holds a lock on its file, and touches it every second. The lock tells a running process from a dead one in
//! any container, and the time does on another machine. A span also leaves a record when it begins, since a reader
//! cannot see the table of open spans.

mod claim;
mod disk;
mod drainer;
mod io;
mod layout;
mod life;
mod live;
mod load;
mod machine;
mod persisted;
mod pieces;
mod places;
mod readings;
mod rescue;
mod room;
mod runs;
mod samples;
mod select;
pub mod sharing;
mod stored;
mod summary;

pub use layout::LONGEST_NAME;
pub use load::{is_recording, is_recording_file, label, load, load_bytes, started_unix_ns};
pub use persisted::{Persisted, Settings};
pub use runs::Destination;
pub use select::Selection;

#[cfg(test)]
mod tests;
