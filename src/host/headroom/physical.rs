//! The physical memory that is left.

use std::path::PathBuf;

/// The physical memory left under the tightest limit, the machine's or a cgroup's. Other processes may share it.
#[derive(Debug, PartialEq)]
pub struct Physical {
    pub bytes: usize,
    /// A file that stands for that limit, or an empty path if there is none.
    pub file: PathBuf,
}
