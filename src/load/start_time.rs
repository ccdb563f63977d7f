//! When a trace file says that its capture began, found without reading its events.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::record::persist;
use crate::trace::files::environment::Environment;
use crate::trace::model::names;

/// Reads the capture's start time from a trace file. `None` if it has none, or cannot be read.
pub fn of(path: &Path) -> Option<SystemTime> {
    // Opening a FIFO would wait for a writer.
    if !path.is_file() {
        return None;
    }
    let of_recording = persist::started_unix_ns(&File::open(path).ok()?);
    let unix_ns = of_recording.or_else(|| Environment::read(path)?.number(names::PROFILE_START))?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(unix_ns))
}
