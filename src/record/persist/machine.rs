//! Telling one machine from another.

use std::fs;

/// Where a process runs.
#[derive(Clone, PartialEq)]
pub struct Machine {
    pub hostname: String,
    /// The kernel's boot id, which all of its containers share. 0 if it is unknown.
    pub boot: u64,
}

impl Machine {
    pub fn own() -> Self {
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().replace('-', "");
        // A random UUID, of which half will do.
        let boot = u128::from_str_radix(boot_id.trim(), 16).map_or(0, |id| (id >> 64) as u64);
        Self { hostname: gethostname::gethostname().to_string_lossy().into_owned(), boot }
    }
}
