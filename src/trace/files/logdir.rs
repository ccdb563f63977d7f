//! The layout of a log directory, as XProf and TensorBoard expect it: `LOGDIR/plugins/profile/RUN/HOST.xplane.pb`.
//!
//! A run is named for its time in UTC: `2026_01_31_23_59_59`. A labelled run also has nanoseconds and its label:
//! `2026_01_31_23_59_59_000000000_panic_dump`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::gzip;
use super::policy::Policy;

/// What the name of a trace file ends in.
pub const SUFFIX: &str = ".xplane.pb";

/// What the name of a recording adds to that of the trace which it stands in for.
pub const RECORDING_SUFFIX: &str = ".traceme";

const TIME_LENGTH: usize = "2026_01_31_23_59_59".len();
const PRECISE_TIME_LENGTH: usize = "2026_01_31_23_59_59_000000000".len();
/// What RFC 3339, and the run names of other programs, have in place of an underscore.
const TIME_SEPARATORS: [char; 3] = ['-', 'T', ':'];

/// The directory that holds the runs.
pub fn runs_directory(logdir: &Path) -> PathBuf {
    logdir.join("plugins").join("profile")
}

/// Where a host's trace goes in a run.
pub fn host_file(run: &Path, hostname: Option<&str>) -> PathBuf {
    let hostname = hostname.filter(|name| !name.is_empty()).unwrap_or("localhost");
    run.join(file_stem(hostname) + SUFFIX)
}

/// A host's name, with only such characters as any file system takes.
pub fn file_stem(host: &str) -> String {
    host.replace(|c: char| !c.is_alphanumeric() && !"-._".contains(c), "_")
}

/// The name that XProf shows for the host of a trace file.
pub fn host_name(file: &Path) -> String {
    let name = file_name(file);
    let name = without_ending(&name, RECORDING_SUFFIX).unwrap_or(&name);
    let name = without_ending(name, gzip::SUFFIX).unwrap_or(name);
    without_ending(name, SUFFIX).unwrap_or(name).into()
}

/// The ending may be in capitals, as some disks and archives leave it.
fn without_ending<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    let (stem, own_ending) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    own_ending.eq_ignore_ascii_case(ending).then_some(stem)
}

pub fn recording_of(trace: &Path) -> PathBuf {
    with_ending(trace, RECORDING_SUFFIX)
}

/// The reverse of `recording_of`. Any other path stays as it is.
pub fn trace_of(file: &Path) -> PathBuf {
    if file_name(file).ends_with(RECORDING_SUFFIX) { file.with_extension("") } else { file.into() }
}

/// A name for a recording that a restart must not overwrite. It stands in for no trace.
pub fn set_aside(recording: &Path, last_written: SystemTime) -> PathBuf {
    with_ending(recording, &format!(".{}", precise_time_name(last_written)))
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// The file to read for `trace`: its recording, unless the trace was saved after that was last written.
pub fn current_file(trace: &Path) -> PathBuf {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let recording = recording_of(trace);
    if modified(&recording) > modified(trace) { recording } else { trace.into() }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Creates an empty run. XProf caches what it computes beside a trace and trusts that later, so no run is used twice.
pub fn create_run(logdir: &Path, policy: Policy) -> io::Result<PathBuf> {
    create_or_join_run(logdir, SystemTime::now(), policy, |_| false)
}

/// As `create_run`, but joins the latest run of the second in which it `began`, if `may_be_joined` accepts that run.
pub fn create_or_join_run(
    logdir: &Path,
    began: SystemTime,
    policy: Policy,
    may_be_joined: impl Fn(&Path) -> bool,
) -> io::Result<PathBuf> {
    let existing = runs(logdir).unwrap_or_default();
    let time = time_name(began);
    let name = |number| if number == 1 { time.clone() } else { format!("{time}_{number:03}") };
    // A number that pruning has freed would make the newest run look old.
    let highest = existing.iter().filter_map(|run| number_at(&time, run)).max().unwrap_or(1);
    create_first_free(logdir, policy, |attempt| name(highest + attempt - 1), may_be_joined)
}

/// The run's number among those named for the second `time`, counted from 1. `None` if it has another name.
fn number_at(time: &str, run: &Path) -> Option<usize> {
    match file_name(run).strip_prefix(time)? {
        "" => Some(1),
        rest => rest.strip_prefix('_')?.parse::<u16>().ok().map(usize::from),
    }
}

/// Creates an empty run whose name ends in `label`, such as `panic_dump`. Such runs sort by age.
pub fn create_labelled_run(logdir: &Path, label: &str, policy: Policy) -> io::Result<PathBuf> {
    create_first_free(logdir, policy, |_attempt| format!("{}_{label}", precise_time_name(SystemTime::now())), |_| false)
}

/// Tries `name(1)`, `name(2)` and so on, until it creates a new run or finds one that `may_be_joined`.
fn create_first_free(
    logdir: &Path,
    policy: Policy,
    name: impl Fn(usize) -> String,
    may_be_joined: impl Fn(&Path) -> bool,
) -> io::Result<PathBuf> {
    let runs = runs_directory(logdir);
    // These get the default modes, as other users may keep their runs here too.
    fs::create_dir_all(&runs)?;
    let mut attempt = 1;
    loop {
        let run = runs.join(name(attempt));
        match policy.create_directory(&run) {
            Ok(()) => {
                sync_ancestors(&run, policy);
                return Ok(run);
            }
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            Err(_) if may_be_joined(&run) => return Ok(run),
            Err(_) => attempt += 1,
        }
    }
}

/// Syncs every directory above a run, as any of them may be new too.
pub fn sync_ancestors(run: &Path, policy: Policy) {
    let Ok(run) = std::path::absolute(run) else { return };
    for directory in run.ancestors() {
        // Some may be on other file systems. If the run's own is failing, saving the trace will say so.
        let _ = policy.sync_name(directory);
    }
}

/// The label of a run that [`create_labelled_run`] made.
pub fn label_of(run: &Path) -> Option<&str> {
    let name = run.file_name()?.to_str()?;
    let (time, rest) = name.split_at_checked(PRECISE_TIME_LENGTH)?;
    if is_time(time) { rest.strip_prefix('_') } else { None }
}

/// The time that a run's name starts with, taken as UTC.
pub fn time_in_name(run: &Path) -> Option<SystemTime> {
    let name = file_name(run).replace(TIME_SEPARATORS, "_");
    let parts: Vec<_> = name.get(..TIME_LENGTH)?.split('_').collect();
    let [year, month, day, hour, minute, second] = parts[..] else { return None };
    let nanos = name.get(TIME_LENGTH + 1..PRECISE_TIME_LENGTH).filter(|_| label_of(run).is_some()).unwrap_or("0");
    humantime::parse_rfc3339(&format!("{year}-{month}-{day}T{hour}:{minute}:{second}.{nanos}Z")).ok()
}

fn time_name(time: SystemTime) -> String {
    let rfc3339 = humantime::format_rfc3339_seconds(time.max(SystemTime::UNIX_EPOCH)).to_string();
    rfc3339.trim_end_matches('Z').replace(TIME_SEPARATORS, "_")
}

fn precise_time_name(time: SystemTime) -> String {
    let nanos = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().subsec_nanos();
    format!("{}_{nanos:09}", time_name(time))
}

fn is_time(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
}

/// Every run of the log directory, in order of name.
pub fn runs(logdir: &Path) -> io::Result<Vec<PathBuf>> {
    sorted_entries(&runs_directory(logdir))
}

/// The trace files in a directory, or the recordings that stand in for them, in order of name.
pub fn trace_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for file in sorted_entries(directory)? {
        // `gzip --keep` leaves a trace there twice.
        let is_copy = without_ending(&file_name(&file), gzip::SUFFIX).is_some() && file.with_extension("").exists();
        if is_trace(&file) && !is_copy {
            files.push(current_file(&trace_of(&file)));
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

/// Whether it has the name of a trace, packed or not, or of a recording.
pub fn is_trace(file: &Path) -> bool {
    let name = file_name(file).to_ascii_lowercase();
    let unpacked = name.strip_suffix(gzip::SUFFIX).unwrap_or(&name);
    let has_ending = name.ends_with(RECORDING_SUFFIX) || unpacked.ends_with(SUFFIX.trim_start_matches('.'));
    // Copies made on macOS have a `._NAME` file of attributes beside each file.
    has_ending && !name.starts_with("._")
}

fn sorted_entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

/// Whether it is where a log directory keeps a run.
pub fn is_run(directory: &Path) -> bool {
    let Ok(directory) = directory.canonicalize() else { return false };
    directory.parent().is_some_and(|parent| parent.ends_with(runs_directory(Path::new(""))))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_run_is_named_for_its_time_in_utc() {
        assert_eq!(time_name(SystemTime::UNIX_EPOCH + Duration::from_secs(1_769_903_999)), "2026_01_31_23_59_59");
    }

    #[test]
    fn runs_are_listed_and_only_a_labelled_one_has_a_label() {
        let logdir = tempfile::tempdir().unwrap();
        let first = create_run(logdir.path(), Policy::Plain).unwrap();
        let second = create_run(logdir.path(), Policy::Plain).unwrap();
        let labelled = create_labelled_run(logdir.path(), "panic_dump", Policy::Private).unwrap();
        assert_eq!(runs(logdir.path()).unwrap().len(), 3);
        assert_eq!([&first, &second, &labelled].map(|run| label_of(run)), [None, None, Some("panic_dump")]);
    }
}
