//! What Linux says is left: by the machine, the process's cgroups, and its limit on address space.

use std::fs;
use std::path::Path;

use super::physical::Physical;
use crate::host::cgroups::{self, Version};

pub fn by_address_space() -> Option<usize> {
    use rustix::process::{Resource, getrlimit};
    let left = |resource, field| {
        let limit = usize::try_from(getrlimit(resource).current?).ok()?;
        let used = field_of(Path::new("/proc/self/status"), field).unwrap_or(0) << 10;
        Some(limit.saturating_sub(used))
    };
    [left(Resource::As, "VmSize:"), left(Resource::Data, "VmData:")].into_iter().flatten().min()
}

/// The number after `name`, in a text that has a name and a number on each line.
fn field_in(text: &str, name: &str) -> Option<usize> {
    let mut words = text.split_whitespace().skip_while(|word| *word != name);
    words.nth(1)?.parse().ok()
}

fn field_of(file: &Path, name: &str) -> Option<usize> {
    field_in(&fs::read_to_string(file).ok()?, name)
}

fn number_in(file: &Path) -> Option<usize> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

/// The names of the memory controller's files and fields in one version of cgroups.
struct Hierarchy {
    limits: &'static [&'static str],
    usage: &'static str,
    /// The fields of `memory.stat` that count page cache, which the kernel drops before it kills anything.
    reclaimable: [&'static str; 2],
}

const VERSION_2: Hierarchy = Hierarchy {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    reclaimable: ["inactive_file", "active_file"],
};

const VERSION_1: Hierarchy = Hierarchy {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    reclaimable: ["total_inactive_file", "total_active_file"],
};

impl Hierarchy {
    fn headroom_in(&self, directory: &Path) -> Option<Physical> {
        let own_limit = self.limits.iter().filter_map(|file| number_in(&directory.join(file))).min()?;
        let usage_file = directory.join(self.usage);
        let usage = number_in(&usage_file).unwrap_or(0);
        let statistics = fs::read_to_string(directory.join("memory.stat")).unwrap_or_default();
        // Version 1 shows here the limit of a parent that a container cannot see.
        let limit = own_limit.min(field_in(&statistics, "hierarchical_memory_limit").unwrap_or(usize::MAX));
        let reclaimable: usize = self.reclaimable.iter().filter_map(|name| field_in(&statistics, name)).sum();
        Some(Physical { bytes: limit.saturating_sub(usage.saturating_sub(reclaimable)), file: usage_file })
    }
}

pub fn physical() -> Option<Physical> {
    physical_under(Path::new("/"))
}

fn physical_under(root: &Path) -> Option<Physical> {
    let file = root.join("proc/meminfo");
    let machine = field_of(&file, "MemAvailable:").map(|kib| Physical { bytes: kib.saturating_mul(1024), file });
    let mut limits = Vec::from_iter(machine);
    for (version, directory) in cgroups::directories(root, "memory") {
        let hierarchy = match version {
            Version::One => VERSION_1,
            Version::Two => VERSION_2,
        };
        limits.extend(hierarchy.headroom_in(&directory));
    }
    // On a tie, take the outermost limit, which the most processes share.
    limits.into_iter().rev().min_by_key(|limit| limit.bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The physical headroom with these files, on a machine with 8,000 KiB available.
    fn physical_with(files: &[(&str, &str)]) -> Option<usize> {
        let meminfo = [("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   8000 kB\n")];
        physical_under(cgroups::mock_root(&[&meminfo, files].concat()).path()).map(|physical| physical.bytes)
    }

    #[test]
    fn without_a_limit_the_machine_decides() {
        let files = [("proc/self/cgroup", "0::/app\n"), ("sys/fs/cgroup/app/memory.max", "max\n")];
        assert_eq!(physical_with(&files), Some(8000 << 10));
    }

    #[test]
    fn a_parent_cgroups_limit_binds_and_its_page_cache_is_free() {
        let files = [
            ("proc/self/cgroup", "0::/pod/app\n"),
            ("sys/fs/cgroup/pod/app/memory.max", "5000\n"),
            ("sys/fs/cgroup/pod/memory.high", "1000\n"),
            ("sys/fs/cgroup/pod/memory.current", "900\n"),
            ("sys/fs/cgroup/pod/memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n"),
        ];
        assert_eq!(physical_with(&files), Some(400));
    }

    #[test]
    fn a_version_1_container_sees_its_cgroup_at_the_top() {
        let files = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "300\n"),
        ];
        assert_eq!(physical_with(&files), Some(700));
    }

    #[test]
    fn a_version_1_limit_binds_though_its_cgroup_cannot_be_seen() {
        let files = [
            ("proc/self/cgroup", "4:memory:/pod/1f\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "300\n"),
            ("sys/fs/cgroup/memory/memory.stat", "rss 300\nhierarchical_memory_limit 1000\n"),
        ];
        assert_eq!(physical_with(&files), Some(700));
    }
}
