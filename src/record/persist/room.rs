//! How much of its disk and of shared memory a recording may take for now, beside those of other processes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::disk::Disk;
use super::live;
use super::sharing::Usage;
use crate::host::Commons;
use crate::trace::files::{free_bytes, space};

/// An allowance is renewed once `1 / RENEWAL_DIVISOR` of it is used.
const RENEWAL_DIVISOR: u64 = 4;

pub struct Room {
    disk: Commons,
    /// Whether the user set the disk limit. It then holds whatever other processes take.
    is_disk_limit_chosen: bool,
    renew_disk_at: u64,
    shared_memory: Commons,
    pub usage: Arc<Usage>,
    renew_shared_memory_at: u64,
}

impl Room {
    pub fn new(directory: &Path, is_disk_limit_chosen: bool) -> Self {
        Self {
            disk: Commons::of_disk(directory),
            is_disk_limit_chosen,
            renew_disk_at: 0,
            shared_memory: Commons::of(Path::new(live::DIRECTORY)),
            usage: Arc::default(),
            renew_shared_memory_at: 0,
        }
    }

    pub fn renew(&mut self, disk: &mut Disk) {
        let free = disk.file().map_or(u64::MAX, space::free_bytes_beside);
        let allowance = self.disk.allowance(disk.length(), free);
        self.renew_disk_at = disk.length() + allowance / RENEWAL_DIVISOR;
        if !self.is_disk_limit_chosen {
            disk.allow(disk.length().saturating_add(allowance));
        }

        let held = self.usage.bytes.load(Relaxed);
        let allowance = self.shared_memory.allowance(held, free_bytes(Path::new(live::DIRECTORY)));
        self.renew_shared_memory_at = held + allowance / RENEWAL_DIVISOR;
        self.usage.most_bytes.store(held.saturating_add(allowance), Relaxed);
    }

    pub fn renew_if_grown(&mut self, disk: &mut Disk) {
        if disk.length() > self.renew_disk_at || self.usage.bytes.load(Relaxed) > self.renew_shared_memory_at {
            self.renew(disk);
        }
    }
}
