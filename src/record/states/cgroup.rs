//! How long a cgroup's CPU limit has kept the process from running.

use std::fs::{self, File};
use std::path::Path;

use super::proc_files::read_start;
use crate::host::cgroups::Version;
use crate::host::{KeptFile, cgroups};

/// The `cpu.stat` of each of the process's cgroups that has a limit.
#[derive(Default)]
pub struct Throttling(Vec<KeptFile>);

impl Throttling {
    /// Opens the statistics of the cgroups that limit the CPU. `root` is the root of the file system.
    pub fn find(root: &Path) -> Self {
        let mut files = Vec::new();
        for (version, directory) in cgroups::directories(root, "cpu") {
            let quota_file = match version {
                Version::One => "cpu.cfs_quota_us",
                Version::Two => "cpu.max",
            };
            // With no limit it says `-1` or `max`.
            let quota = fs::read_to_string(directory.join(quota_file)).unwrap_or_default();
            if quota.starts_with(|first: char| first.is_ascii_digit()) {
                files.extend(File::open(directory.join("cpu.stat")).map(KeptFile::new));
            }
        }
        Self(files)
    }

    /// The total time throttled so far. It never decreases.
    pub fn total_ns(&self) -> u64 {
        self.0.iter().filter_map(throttled_ns).fold(0, u64::saturating_add)
    }
}

fn throttled_ns(file: &KeptFile) -> Option<u64> {
    let mut buffer = [0; 1024];
    let length = read_start(file, &mut buffer).ok()?;
    for line in str::from_utf8(&buffer[..length]).ok()?.lines() {
        match line.split_once(' ')? {
            ("throttled_usec", microseconds) => return microseconds.parse::<u64>().ok()?.checked_mul(1000),
            ("throttled_time", nanoseconds) => return nanoseconds.parse().ok(),
            _ => {}
        }
    }
    None
}

#[cfg(all(test, posix))]
mod tests {
    use super::*;
    use crate::host::cgroups::mock_root;

    #[test]
    fn only_the_cgroups_with_a_limit_count() {
        let root = mock_root(&[
            ("proc/self/cgroup", "0::/pod/app\n"),
            ("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/pod/app/cpu.stat", "throttled_usec 5\n"),
            ("sys/fs/cgroup/pod/cpu.max", "50000 100000\n"),
            ("sys/fs/cgroup/pod/cpu.stat", "usage_usec 90\nnr_throttled 2\nthrottled_usec 70\n"),
        ]);
        assert_eq!(Throttling::find(root.path()).total_ns(), 70_000);
    }

    #[test]
    fn version_1_counts_in_nanoseconds() {
        let root = mock_root(&[
            ("proc/self/cgroup", "5:cpu,cpuacct:/docker/1f\n4:cpuset:/other\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "20000\n"),
            ("sys/fs/cgroup/cpu/cpu.stat", "nr_periods 9\nnr_throttled 2\nthrottled_time 1234\n"),
        ]);
        assert_eq!(Throttling::find(root.path()).total_ns(), 1234);
    }
}
