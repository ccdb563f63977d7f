//! How much room a disk has. Where that is not known, it is taken to be enough.

use std::fs::File;
use std::path::Path;

/// The free space on the disk that holds `path`, or would hold it.
pub fn free_bytes(path: &Path) -> u64 {
    #[cfg(posix)]
    if let Some(disk) = path.ancestors().find_map(|above| rustix::fs::statvfs(above).ok()) {
        return free_on(&disk);
    }
    let _ = path;
    u64::MAX
}

/// The free space on the disk that holds `file`, even if it has been moved or deleted.
pub fn free_bytes_beside(file: &File) -> u64 {
    #[cfg(posix)]
    if let Ok(disk) = rustix::fs::fstatvfs(file) {
        return free_on(&disk);
    }
    let _ = file;
    u64::MAX
}

#[cfg(posix)]
fn free_on(disk: &rustix::fs::StatVfs) -> u64 {
    // A file system with no limit, or that does not know its size, says that it has no blocks at all.
    if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) }
}

pub fn total_bytes(path: &Path) -> u64 {
    #[cfg(posix)]
    if let Some(disk) = rustix::fs::statvfs(path).ok().filter(|disk| disk.f_blocks > 0) {
        return disk.f_blocks.saturating_mul(disk.f_frsize);
    }
    let _ = path;
    u64::MAX
}

/// The process's limit on a file's size, as from `ulimit -f`.
pub fn largest_file_bytes() -> u64 {
    #[cfg(posix)]
    return rustix::process::getrlimit(rustix::process::Resource::Fsize).current.unwrap_or(u64::MAX);
    #[cfg(not(posix))]
    u64::MAX
}
