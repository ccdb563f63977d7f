//! The names that further processes take beside a trace whose own name is in use: `run.1234.xplane.pb` in process 1234.

use std::fs;
use std::path::{Path, PathBuf};

use super::logdir::{RECORDING_SUFFIX, SUFFIX};
use crate::host;

/// Splits a file name into stem and ending: `run.xplane.pb` gives `run` and `.xplane.pb`.
fn split_name(trace: &Path) -> (String, String) {
    let name = trace.file_name().unwrap_or_default().to_string_lossy();
    let ending = if name.ends_with(SUFFIX) { name.len() - SUFFIX.len() } else { name.rfind('.').unwrap_or(name.len()) };
    (name[..ending].into(), name[ending..].into())
}

/// The names for this process to try: `run.1234.xplane.pb`, then `run.1234-2.xplane.pb`, and so on.
pub fn own_names(trace: &Path) -> impl Iterator<Item = PathBuf> {
    let (stem, ending) = split_name(trace);
    let process = host::process_id();
    (1_u32..).map(move |attempt| match attempt {
        1 => trace.with_file_name(format!("{stem}.{process}{ending}")),
        _ => trace.with_file_name(format!("{stem}.{process}-{attempt}{ending}")),
    })
}

/// A file that some process wrote for one output.
pub struct Sibling {
    pub path: PathBuf,
    /// Whether it has a process id in its name.
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the command asks"))]
    pub is_of_further_process: bool,
    pub is_recording: bool,
}

/// The trace itself, the traces of further processes, and the recordings of both, with those that were set aside.
pub fn of(trace: &Path) -> Vec<Sibling> {
    let (stem, ending) = split_name(trace);
    let directory = trace.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut siblings = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some((process, rest)) = name.strip_prefix(&stem).and_then(|rest| rest.split_once(&ending)) else {
            continue;
        };
        let is_process_id = |id: &str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        let is_of_further_process = process.strip_prefix('.').is_some_and(is_process_id);
        let is_recording = rest.starts_with(RECORDING_SUFFIX);
        if (process.is_empty() || is_of_further_process) && (rest.is_empty() || is_recording) {
            siblings.push(Sibling {
                path: trace.with_file_name(entry.file_name()),
                is_of_further_process,
                is_recording,
            });
        }
    }
    siblings.sort_by(|a, b| a.path.cmp(&b.path));
    siblings
}
