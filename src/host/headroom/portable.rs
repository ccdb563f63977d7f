//! What any other system says is left.

use std::path::PathBuf;

use sysinfo::{MemoryRefreshKind, System};

use super::physical::Physical;

pub fn physical() -> Option<Physical> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // It is 0 on a system that sysinfo does not know.
    let bytes = Some(system.available_memory()).filter(|bytes| *bytes > 0)?;
    Some(Physical { bytes: bytes.try_into().unwrap_or(usize::MAX), file: PathBuf::new() })
}

#[cfg(posix)]
pub fn by_address_space() -> Option<usize> {
    use rustix::process::{Resource, getrlimit};
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};
    let limit = getrlimit(Resource::As).current?;
    let own_id = sysinfo::get_current_pid().ok()?;
    let mut system = System::new();
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own_id]), false, only_memory);
    // A system that lets the process have more than its limit does not keep to it.
    limit.checked_sub(system.process(own_id)?.virtual_memory())?.try_into().ok()
}

#[cfg(not(posix))]
pub fn by_address_space() -> Option<usize> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn some_of_the_machine_s_memory_is_free() {
        let meminfo = std::fs::read_to_string("/proc/meminfo").unwrap();
        let total_kib: usize = meminfo.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!((1 << 20..total_kib << 10).contains(&physical().unwrap().bytes));
    }
}
