//! The contents of gzipped traces, kept from a look at them until they are read.
//!
//! To order runs or line hosts up, a command needs each trace's start before it reads any. That is at the file's end,
//! and gzip has no way to it but through everything else.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

/// A fleet's traces do not fit in memory together, so the oldest make room, and are unpacked again. The latest is kept
/// whatever its size, as reading it needs that memory anyway.
const MOST_BYTES: usize = 256 << 20;

static KEPT: Mutex<Store> = Mutex::new(Store { files: VecDeque::new(), bytes: 0 });

thread_local! {
    static IS_LOOKING_AHEAD: Cell<bool> = const { Cell::new(false) };
}

pub type Contents = Arc<Vec<u8>>;

/// A file as it was at one time.
#[derive(PartialEq)]
struct Version {
    path: PathBuf,
    len: u64,
    modified: SystemTime,
}

#[derive(Default)]
struct Store {
    /// The oldest first.
    files: VecDeque<(Version, Contents)>,
    bytes: usize,
}

impl Store {
    fn take(&mut self, version: &Version) -> Option<Contents> {
        let position = self.files.iter().position(|(kept, _)| kept == version)?;
        let (_, contents) = self.files.remove(position)?;
        self.bytes -= contents.len();
        Some(contents)
    }

    fn keep(&mut self, version: Version, contents: Contents, most_bytes: usize) {
        self.bytes += contents.len();
        while self.bytes > most_bytes
            && let Some((_, oldest)) = self.files.pop_front()
        {
            self.bytes -= oldest.len();
        }
        self.files.push_back((version, contents));
    }
}

/// Keeps what `look` unpacks on this thread. It is for a caller that goes on to read those files, which frees it.
#[cfg(feature = "export")]
pub fn look_ahead<T>(look: impl FnOnce() -> T) -> T {
    let was_looking = IS_LOOKING_AHEAD.replace(true);
    let result = look();
    IS_LOOKING_AHEAD.set(was_looking);
    result
}

/// The contents of the gzipped file at `path`. It calls `unpack` unless they were kept.
pub fn contents(
    path: &Path,
    metadata: &Metadata,
    unpack: impl FnOnce() -> io::Result<Vec<u8>>,
) -> io::Result<Contents> {
    let version = Version { path: path.into(), len: metadata.len(), modified: metadata.modified()? };
    let kept = KEPT.lock().take(&version);
    let contents = match kept {
        Some(contents) => contents,
        None => Arc::new(unpack()?),
    };
    if IS_LOOKING_AHEAD.get() {
        KEPT.lock().keep(version, Arc::clone(&contents), MOST_BYTES);
    }
    Ok(contents)
}

#[cfg(all(test, feature = "export"))]
mod tests {
    use std::fs;

    use super::*;

    fn read(path: &Path) -> Contents {
        contents(path, &path.metadata().unwrap(), || fs::read(path)).unwrap()
    }

    #[test]
    fn a_file_that_was_looked_at_is_unpacked_once_and_freed_by_its_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "trace").unwrap();
        let [first, second] = look_ahead(|| [read(file.path()), read(file.path())]);
        assert!(Arc::ptr_eq(&first, &second));
        assert!(Arc::ptr_eq(&first, &read(file.path())));
        drop(second);
        assert_eq!(Arc::strong_count(&first), 1);
    }

    #[test]
    fn a_file_that_has_changed_since_the_look_is_unpacked_again() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "old").unwrap();
        look_ahead(|| read(file.path()));
        fs::write(&file, "newer").unwrap();
        assert_eq!(*read(file.path()), b"newer");
    }

    #[test]
    fn the_oldest_files_make_room_and_the_latest_is_kept_whatever_its_size() {
        let mut store = Store::default();
        let mut keep = |name: &str, bytes: usize| {
            let version = Version { path: name.into(), len: 1, modified: SystemTime::UNIX_EPOCH };
            store.keep(version, Arc::new(vec![0; bytes]), 10);
            store.files.iter().map(|(version, _)| version.path.display().to_string()).collect::<String>()
        };
        assert_eq!([keep("a", 4), keep("b", 6), keep("c", 3), keep("d", 11)], ["a", "ab", "bc", "d"]);
    }
}
