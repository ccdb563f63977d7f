//! The cgroups whose limits bind this process.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub enum Version {
    One,
    Two,
}

/// The process's own cgroups for this controller, and all above them. In a container, only the topmost may be there.
/// `root` is the root of the file system.
pub fn directories(root: &Path, controller: &str) -> Vec<(Version, PathBuf)> {
    let mount = root.join("sys/fs/cgroup");
    let mut directories = Vec::new();
    for line in fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (version, top, own) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", own] => (Version::Two, mount.clone(), own),
            [_, controllers, own] if controllers.split(',').any(|name| name == controller) => {
                (Version::One, mount.join(controller), own)
            }
            _ => continue,
        };
        for cgroup in Path::new(own.trim_start_matches('/')).ancestors() {
            directories.push((version, top.join(cgroup)));
        }
    }
    directories
}

/// Creates a temporary directory with only these files, to stand in for `/`.
#[cfg(test)]
pub fn mock_root(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}
