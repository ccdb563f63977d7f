//! Memory, `/dev/shm` or a disk, shared with other traced processes.
//!
//! Each process declares what it holds by a read lock of that length, at a place of its own, on a file that stands for
//! the resource. That writes nothing, blocks nobody, and ends with the process however it dies.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::Path;

use super::descriptor::KeptFile;
use super::fork;
use super::system::locks;

/// The distance between two processes' lock offsets: 16 TiB, which is more than one process may declare.
const PLACE_BYTES: u64 = 1 << 44;
const PLACES: u64 = 1 << 19;

/// Free space is divided as if there were twice as many processes, and at least this many, as more may start before the
/// next check.
const FEWEST_SHARES: u64 = 8;

/// What the other processes have declared.
#[derive(Clone, Copy, Default)]
pub struct Others {
    pub count: u64,
    pub bytes: u64,
}

/// This process's handle on a shared resource. If file locks are unavailable, the process is assumed to be alone.
pub struct Commons {
    file: Option<KeptFile>,
    place: u64,
}

impl Commons {
    /// Opens the resource that `path` stands for. All processes that share it must give the same file or directory.
    pub fn of(path: &Path) -> Self {
        // Hash the process id, as a child has its parent's random keys.
        let place = RandomState::new().hash_one(fork::process_id()) % (PLACES - 1) * PLACE_BYTES;
        Self { file: File::open(path).ok().map(KeptFile::new), place }
    }

    /// Opens the resource for the disk that holds `directory`, which its mount point stands for.
    pub fn of_disk(directory: &Path) -> Self {
        let directory = directory.canonicalize().unwrap_or_else(|_| directory.into());
        let top = directory.ancestors().take_while(|above| device_of(above) == device_of(&directory)).last();
        Self::of(top.unwrap_or(&directory))
    }

    fn file(&self) -> Option<&File> {
        self.file.as_ref()?.get().ok()
    }

    /// Declares what this process holds.
    pub fn declare(&self, held: u64) {
        if let Some(file) = self.file() {
            // One byte more, so that a process which holds nothing is counted too.
            let end = self.place + held.min(PLACE_BYTES - 2) + 1;
            locks::lock_for_reading(file, self.place..end);
            locks::unlock(file, end..self.place + PLACE_BYTES);
        }
    }

    /// Declares what this process holds, and returns how much more it may take before it must ask again.
    pub fn allowance(&self, held: u64, free: u64) -> u64 {
        self.declare(held);
        let others = self.others();
        Self::share_of(Self::room(held.saturating_add(others.bytes), free), others.count)
    }

    pub fn share_of(room: u64, other_processes: u64) -> u64 {
        room / (2 * (other_processes + 1)).max(FEWEST_SHARES)
    }

    /// How much more all processes may take. Together they hold at most half of what is free: a third of the total.
    pub fn room(held_by_all: u64, free: u64) -> u64 {
        free.saturating_sub(held_by_all.saturating_mul(2)) / 3
    }

    pub fn others(&self) -> Others {
        let mut others = Others::default();
        let Some(file) = self.file() else { return others };
        let everywhere = 0..(PLACES - 1) * PLACE_BYTES;
        let mut unsearched: Vec<Range<u64>> = vec![everywhere];
        while let Some(range) = unsearched.pop() {
            let is_declaration =
                |lock: &Range<u64>| lock.start.is_multiple_of(PLACE_BYTES) && lock.end - lock.start < PLACE_BYTES;
            if let Some(lock) = locks::find(file, range.clone()).filter(is_declaration) {
                others.count += 1;
                others.bytes = others.bytes.saturating_add(lock.end - lock.start - 1);
                let rest = [range.start..lock.start, lock.start + PLACE_BYTES..range.end];
                unsearched.extend(rest.into_iter().filter(|part| !part.is_empty()));
            }
        }
        others
    }
}

fn device_of(path: &Path) -> Option<u64> {
    #[cfg(posix)]
    return Some(std::os::unix::fs::MetadataExt::dev(&path.metadata().ok()?));
    #[cfg(not(posix))]
    path.metadata().ok().map(|_| 0)
}

#[cfg(all(test, linux))]
mod tests {
    use super::*;

    #[test]
    fn what_others_declare_counts_until_they_lower_it_or_go() {
        let directory = tempfile::tempdir().unwrap();
        let [first, second, own] = [(); 3].map(|()| Commons::of(directory.path()));
        first.allowance(700, 0);
        second.allowance(0, 0);
        assert_eq!((own.others().count, own.others().bytes), (2, 700));
        assert_eq!(own.allowance(300, 26_000), (26_000 - 2 * 1000) / 3 / 8);
        first.allowance(50, 0);
        drop(second);
        assert_eq!((own.others().count, own.others().bytes), (1, 50));
    }

    #[test]
    fn twenty_that_take_all_they_may_between_looks_leave_over_half() {
        const WHOLE: u64 = 1 << 30;
        let directory = tempfile::tempdir().unwrap();
        let mut processes: Vec<_> = (0..20).map(|_| (Commons::of(directory.path()), 0)).collect();
        let mut free = WHOLE;
        for _ in 0..30 {
            for (commons, held) in &mut processes {
                let taken = commons.allowance(*held, free);
                *held += taken;
                free -= taken;
            }
        }
        assert!((0.5..0.68).contains(&(free as f64 / WHOLE as f64)), "{free}");
    }
}
