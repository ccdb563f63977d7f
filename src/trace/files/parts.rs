//! Trace files on disk. Protobuf cannot read 2 GiB, so a larger trace is saved as several valid files:
//! `run.xplane.pb`, `run.part2.xplane.pb` and so on. The first warning of each says which part it is.
//!
//! Several files cannot be replaced at once, so a save goes in three stages, and one trace is whole throughout:
//!
//! 1. The later parts are written under staging names, `run.part2.xplane.pb.STAMP`. The old trace is untouched.
//! 2. The first part is replaced. Its stamp leads a reader to the staging names.
//! 3. The old trace's later parts are removed, and the new ones take their usual names.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::atomic_file::AtomicFile;
use super::logdir::{self, SUFFIX};
use super::policy::Policy;
use super::schema::xspace;
use super::source::{BlockReader, Extract, Source};
use super::wire::{Field, FieldReader};
use super::write::{MeasuredFile, XSpaceWriter};
use super::{gzip, read};
use crate::base::parallel;
use crate::trace::model::Trace;
use crate::{Error, Result};

/// An upper bound on the bytes that a part's note takes.
const NOTE_ROOM: usize = 100;

#[derive(Clone, Copy, PartialEq)]
struct Part {
    /// The part's number, counted from 1.
    number: usize,
    count: usize,
    /// Tells the parts of one save from those of an earlier one to the same path.
    stamp: u64,
}

impl Part {
    fn note(self) -> String {
        format!("This file is part {} of {} of trace {}", self.number, self.count, self.stamp)
    }

    fn from_note(note: &str) -> Option<Self> {
        let rest = note.strip_prefix("This file is part ")?;
        let (number, rest) = rest.split_once(" of ")?;
        let (count, stamp) = rest.split_once(" of trace ")?;
        Some(Self { number: number.parse().ok()?, count: count.parse().ok()?, stamp: stamp.parse().ok()? })
    }

    /// The part that a file says it is.
    fn of(file: &[u8]) -> Option<Self> {
        let Ok(Some((xspace::WARNINGS, Field::Bytes(note)))) = FieldReader(file).read() else { return None };
        Self::from_note(str::from_utf8(note).ok()?)
    }

    /// As `of`, for a regular file on disk.
    fn at(path: &Path) -> Option<Self> {
        // Opening a FIFO would wait for a writer.
        if !path.is_file() {
            return None;
        }
        Self::of(&read_start(path).ok()?)
    }

    /// The parts that follow this one.
    fn later(self) -> impl Iterator<Item = Self> {
        (self.number + 1..=self.count).map(move |number| Self { number, ..self })
    }

    fn staging_path(self, first: &Path) -> PathBuf {
        later_part_path(first, self.number).with_added_extension(format!("{:016x}", self.stamp))
    }
}

/// An open file, which may be a part.
struct Opened {
    source: Source<'static>,
    part: Option<Part>,
    note_length: usize,
}

impl Opened {
    fn at(path: &Path) -> Result<Self> {
        let source = Source::open(path).map_err(|cause| read_error(path, cause))?;
        let mut reader = BlockReader::default();
        let start = reader.read(source.whole().slice(0..NOTE_ROOM)).map_err(|cause| read_error(path, cause))?;
        let part = Part::of(start);
        let mut fields = FieldReader(start);
        let _note = fields.read();
        let note_length = start.len() - fields.rest().len();
        Ok(Self { source, part, note_length })
    }

    /// The file's bytes after its note. The file must be a part.
    fn without_note(&self) -> Extract<'_> {
        self.source.whole().slice(self.note_length..usize::MAX)
    }
}

fn later_part_path(first: &Path, number: usize) -> PathBuf {
    first.with_file_name(format!("{}.part{number}{SUFFIX}", logdir::host_name(first)))
}

fn packed_path(path: &Path) -> PathBuf {
    path.with_added_extension(gzip::SUFFIX.trim_start_matches('.'))
}

/// Whether this file is read along with a first part beside it.
pub fn is_later_part(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(gzip::SUFFIX).unwrap_or(&name);
    let Some((host, _number)) = name.strip_suffix(SUFFIX).and_then(|stem| stem.rsplit_once(".part")) else {
        return false;
    };
    let first = path.with_file_name(format!("{host}{SUFFIX}"));
    if !first.exists() && !packed_path(&first).exists() {
        return false;
    }
    // The name alone could be a host's. If the file cannot be read, loading it will say why.
    Part::at(path).is_some_and(|part| part.number > 1)
}

fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    gzip::open(path)?.take(NOTE_ROOM as u64).read_to_end(&mut start)?;
    Ok(start)
}

/// Cuts `events` into runs that each make a file of at most `limit` bytes.
fn split(writer: &XSpaceWriter, events: Range<usize>, limit: usize) -> io::Result<Vec<Range<usize>>> {
    let size = MeasuredFile::new(writer, events.clone(), None).size() + NOTE_ROOM;
    if size <= limit {
        return Ok(vec![events]);
    }
    if events.len() < 2 {
        return Err(io::Error::other(format!("one event takes {size} bytes, and a file can hold {limit}")));
    }
    let run_length = events.len().div_ceil(size / limit + 1);
    let mut runs = Vec::new();
    for run in parallel::blocks(events, run_length) {
        runs.extend(split(writer, run, limit)?);
    }
    Ok(runs)
}

/// Saves the trace in as many files of at most `limit` bytes as it needs.
pub fn save(trace: &Trace, path: &Path, limit: usize, policy: Policy) -> Result<()> {
    save_in_stages(trace, path, limit, policy, &mut || Ok(()))
}

/// Does the work of `save`. Tests use `before_rename` to interrupt it.
fn save_in_stages(
    trace: &Trace,
    path: &Path,
    limit: usize,
    policy: Policy,
    before_rename: &mut dyn FnMut() -> io::Result<()>,
) -> Result<()> {
    let failure = |cause| Error::Write { path: path.into(), cause };
    let mut first = AtomicFile::create(path, policy)?;
    let first_path = first.final_path().map(Path::to_owned);
    let old = first_path.as_deref().and_then(Part::at).filter(|part| part.number == 1);
    let writer = XSpaceWriter::new(trace);
    let whole = MeasuredFile::whole(&writer);
    if whole.size() <= limit {
        first.fill(|file| whole.write(file))?;
        first.commit()?;
        if let (Some(first_path), Some(old)) = (first_path, old) {
            remove_later_parts(&first_path, old);
        }
        return Ok(());
    }
    drop(whole);

    let Some(first_path) = first_path else {
        let problem = "the trace takes 2 GiB or more, and so several files, which a pipe or device cannot hold";
        return Err(failure(io::Error::new(io::ErrorKind::FileTooLarge, problem)));
    };
    let runs = split(&writer, 0..trace.events.len(), limit).map_err(failure)?;
    let new = Part { number: 1, count: runs.len(), stamp: std::hash::RandomState::new().hash_one(0) };
    let write_part = |part: Part, file: &mut File| {
        let events = runs[part.number - 1].clone();
        MeasuredFile::new(&writer, events, Some(&part.note())).write(file)
    };

    // Each removes its file if the save fails.
    let mut staged = Vec::new();
    let old_metadata = fs::metadata(&first_path).ok();
    for part in new.later() {
        let staging_path = part.staging_path(&first_path);
        let mut file = policy.create_file(&staging_path, old_metadata.as_ref()).map_err(failure)?;
        staged.push(TempPath::try_from_path(staging_path).map_err(failure)?);
        write_part(part, &mut file).map_err(failure)?;
        policy.sync_file(&file).map_err(failure)?;
    }
    policy.sync_name(&first_path).map_err(failure)?;

    first.fill(|file| write_part(new, file))?;
    before_rename().map_err(failure)?;
    first.commit_and(|| {
        for file in &mut staged {
            file.disable_cleanup(true);
        }
    })?;

    if let Some(old) = old {
        remove_later_parts(&first_path, old);
    }
    for part in new.later() {
        // The trace is saved, and a part loads under either name.
        let _ = before_rename().and_then(|()| unstage(&first_path, part));
    }
    policy.sync_name(&first_path).map_err(failure)
}

/// Gives a part its usual name, unless a file that is no later part has it.
fn unstage(first_path: &Path, part: Part) -> io::Result<()> {
    let path = later_part_path(first_path, part.number);
    if path.exists() && !is_later_part(&path) {
        return Ok(());
    }
    fs::rename(part.staging_path(first_path), path)
}

/// Removes the later parts of a replaced trace, which XProf would otherwise show as hosts.
fn remove_later_parts(first_path: &Path, first: Part) {
    for part in first.later() {
        let Some(path) = find_later_part(first_path, part) else { return };
        // One that stays is never loaded, as its stamp differs.
        let _ = fs::remove_file(path);
    }
}

fn find_later_part(first_path: &Path, part: Part) -> Option<PathBuf> {
    let usual = later_part_path(first_path, part.number);
    let packed = packed_path(&usual);
    let paths = [part.staging_path(first_path), usual, packed];
    paths.into_iter().find(|path| Part::at(path) == Some(part))
}

fn read_error(path: &Path, cause: io::Error) -> Error {
    Error::Read { path: path.into(), cause }
}

fn open_later_part(first_path: &Path, part: Part) -> Result<Opened> {
    let Part { number, count, .. } = part;
    // If the first part is named by a link, the others may be beside either end of it.
    let path = find_later_part(first_path, part)
        .or_else(|| find_later_part(&first_path.canonicalize().ok()?, part))
        .unwrap_or_else(|| later_part_path(first_path, number));
    if matches!(path.try_exists(), Ok(false)) {
        let problem = format!("part {number} of {count}, {}, is missing", path.display());
        return Err(read_error(first_path, io::Error::new(io::ErrorKind::InvalidData, problem)));
    }
    let file = Opened::at(&path)?;
    if file.part != Some(part) {
        let problem = format!("it is not part {number} of the same trace as the first part");
        return Err(read_error(&path, io::Error::new(io::ErrorKind::InvalidData, problem)));
    }
    Ok(file)
}

/// Reads a file, along with the later parts if it is a first one.
pub fn load(path: &Path) -> Result<Trace> {
    let file = Opened::at(path)?;
    let Some(first) = file.part.filter(|part| part.number == 1) else {
        return read::read(&[file.source.whole()]).map_err(|cause| read_error(path, cause));
    };
    let mut files = vec![file];
    for part in first.later() {
        files.push(open_later_part(path, part)?);
    }
    let bodies: Vec<_> = files.iter().map(Opened::without_note).collect();
    read::read(&bodies).map_err(|cause| read_error(path, cause))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Profile;
    use crate::trace::files::source::LARGEST_FILE;
    use crate::trace::model::CallSite;

    const LIMIT: usize = 12_000;

    fn profile() -> Profile {
        let mut profile =
            Profile::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/traces/tf_host_a.xplane.pb")).unwrap();
        profile.group();
        profile
    }

    fn saved(directory: &Path) -> PathBuf {
        let path = directory.join("run.xplane.pb");
        save(&profile().trace, &path, LIMIT, Policy::Plain).unwrap();
        path
    }

    fn failure(path: &Path) -> String {
        Profile::load(path).unwrap_err().to_string()
    }

    #[test]
    fn a_large_trace_becomes_valid_files_that_load_as_one() {
        let directory = tempfile::tempdir().unwrap();
        let first = saved(directory.path());
        let whole = profile();
        let files: Vec<_> = fs::read_dir(directory.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(files.len() > 3);
        let mut events = 0;
        for file in &files {
            let bytes = fs::read(file).unwrap();
            assert!(bytes.len() <= LIMIT);
            assert_eq!(is_later_part(file), *file != first);
            let space: crate::xspace::XSpace = prost::Message::decode(&bytes[..]).unwrap();
            let alone = Profile::from_xspace(&space).unwrap();
            assert!(alone.events().len() > 0 && alone.events().all(|event| !event.name().is_empty()));
            assert!(alone.warnings()[0].starts_with("This file is part "));
            events += alone.events().len();
        }
        assert_eq!(events, whole.events().len());

        let loaded = Profile::load(&first).unwrap();
        let described = |profile: &Profile| -> Vec<_> {
            profile
                .events()
                .map(|event| format!("{event:?} in {:?} under {:?}", event.step(), event.parent()))
                .collect()
        };
        assert_eq!(described(&loaded), described(&whole));
        assert_eq!((loaded.warnings(), loaded.hostname()), (whole.warnings(), whole.hostname()));
        assert_eq!(loaded.start_time(), whole.start_time());
    }

    #[test]
    fn parts_that_were_gzipped_load_as_one() {
        let directory = tempfile::tempdir().unwrap();
        let first = saved(directory.path());
        for file in logdir::trace_files(directory.path()).unwrap() {
            let mut encoder = flate2::read::GzEncoder::new(File::open(&file).unwrap(), flate2::Compression::fast());
            io::copy(&mut encoder, &mut File::create(packed_path(&file)).unwrap()).unwrap();
            fs::remove_file(file).unwrap();
        }
        let mut files = logdir::trace_files(directory.path()).unwrap();
        files.retain(|file| !is_later_part(file));
        assert_eq!(files, [packed_path(&first)]);
        assert_eq!(Profile::load(&files[0]).unwrap().events().len(), profile().events().len());
    }

    /// Each event's name, site and system thread id.
    fn provenance(trace: &Trace) -> Vec<String> {
        let mut described = Vec::new();
        for line in &trace.lines {
            for event in &trace.events[line.events.clone()] {
                let ty = &trace.types[event.ty as usize];
                let site =
                    ty.site.map(|site| (&trace.strings[site.module], &trace.strings[site.file], site.line, site.level));
                described.push(format!("{} {site:?} {:?}", &trace.strings[ty.name], line.system_id));
            }
        }
        described
    }

    #[test]
    fn sites_and_system_ids_come_back_from_one_file_and_from_parts() {
        let mut trace = profile().trace;
        let texts = ["", "app::io", "C:\\src\\io.rs:7"].map(|text| trace.strings.intern(text));
        for (index, ty) in trace.types.iter_mut().enumerate().skip(1) {
            let line = (index % 4) as u32;
            ty.site = Some(CallSite { module: texts[index % 2], file: texts[index % 3], line, level: index as u8 });
        }
        for (index, line) in trace.lines.iter_mut().enumerate().skip(1) {
            line.system_id = Some(u64::MAX - index as u64 % 2);
        }
        for limit in [LARGEST_FILE, LIMIT] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("run.xplane.pb");
            save(&trace, &path, limit, Policy::Plain).unwrap();
            assert_eq!(later_part_path(&path, 2).exists(), limit == LIMIT);
            assert_eq!(provenance(&load(&path).unwrap()), provenance(&trace));
        }
    }

    #[test]
    fn a_missing_part_is_named() {
        let directory = tempfile::tempdir().unwrap();
        let first = saved(directory.path());
        fs::remove_file(later_part_path(&first, 3)).unwrap();
        assert!(failure(&first).ends_with("run.part3.xplane.pb, is missing"));
    }

    #[test]
    fn a_part_of_an_earlier_save_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let second = later_part_path(&saved(directory.path()), 2);
        let stale = fs::read(&second).unwrap();
        let first = saved(directory.path());
        fs::write(&second, stale).unwrap();
        assert!(failure(&first).contains("run.part2.xplane.pb: it is not part 2 of the same trace"));
    }

    fn file_count(directory: &Path) -> usize {
        fs::read_dir(directory).unwrap().count()
    }

    #[test]
    fn the_parts_of_a_replaced_trace_are_removed() {
        let directory = tempfile::tempdir().unwrap();
        let first = saved(directory.path());
        profile().save(&first).unwrap();
        assert_eq!(Profile::load(&first).unwrap().events().len(), profile().events().len());
        assert_eq!(file_count(directory.path()), 1);
    }

    #[test]
    fn a_save_that_stops_at_any_rename_leaves_the_old_trace_or_the_new() {
        let old = profile().trace;
        let mut new = profile().trace;
        new.hostnames = vec!["new".into()];
        let is_new = |path: &Path| {
            let loaded = load(path).unwrap();
            assert_eq!(loaded.events.len(), old.events.len());
            loaded.hostnames == new.hostnames
        };
        let part_count = Part::at(&saved(tempfile::tempdir().unwrap().path())).unwrap().count;
        for renames_allowed in 0..=part_count {
            let directory = tempfile::tempdir().unwrap();
            let path = saved(directory.path());
            let mut renames = 0;
            let mut before_rename = || {
                // What a crash would leave.
                assert_eq!(is_new(&path), renames > 0);
                if renames == renames_allowed {
                    return Err(io::ErrorKind::StorageFull.into());
                }
                renames += 1;
                Ok(())
            };
            let result = save_in_stages(&new, &path, LIMIT, Policy::Plain, &mut before_rename);
            assert_eq!(renames, renames_allowed);
            assert_eq!(result.is_ok(), renames_allowed > 0);
            assert_eq!(is_new(&path), result.is_ok());
            assert_eq!(file_count(directory.path()), part_count);

            saved(directory.path());
            assert!(!is_new(&path));
            assert_eq!(logdir::trace_files(directory.path()).unwrap().len(), part_count);
            assert_eq!(file_count(directory.path()), part_count);
        }
    }

    #[test]
    fn parts_keep_the_names_and_notes_of_the_first_release() {
        let directory = tempfile::tempdir().unwrap();
        let trace = profile().trace;
        let writer = XSpaceWriter::new(&trace);
        for (name, events, note) in [
            ("run.xplane.pb", 0..10, "This file is part 1 of 2 of trace 7"),
            ("run.part2.xplane.pb", 10..trace.events.len(), "This file is part 2 of 2 of trace 7"),
        ] {
            let mut file = File::create(directory.path().join(name)).unwrap();
            MeasuredFile::new(&writer, events, Some(note)).write(&mut file).unwrap();
        }
        assert_eq!(load(&directory.path().join("run.xplane.pb")).unwrap().events.len(), trace.events.len());
    }

    #[test]
    fn a_part_does_not_replace_a_host_named_like_it() {
        let directory = tempfile::tempdir().unwrap();
        let other = directory.path().join("run.part2.xplane.pb");
        fs::write(&other, "another host").unwrap();
        assert_eq!(load(&saved(directory.path())).unwrap().events.len(), profile().events().len());
        assert_eq!(fs::read(&other).unwrap(), b"another host");
    }

    #[cfg(posix)]
    #[test]
    fn parts_go_where_a_link_leads_and_never_beside_a_device() {
        let directory = tempfile::tempdir().unwrap();
        let trace = profile().trace;
        let [link, real, null] = ["latest.pb", "runs/real.pb", "null.pb"].map(|name| directory.path().join(name));
        fs::create_dir(directory.path().join("runs")).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        save(&trace, &link, LIMIT, Policy::Plain).unwrap();
        for path in [&link, &real] {
            assert_eq!(load(path).unwrap().events.len(), trace.events.len());
        }

        std::os::unix::fs::symlink("/dev/null", &null).unwrap();
        let error = save(&trace, &null, LIMIT, Policy::Plain).unwrap_err();
        assert!(error.to_string().contains("several files"), "{error}");
        assert_eq!(file_count(directory.path()), 3);
    }

    #[cfg(posix)]
    #[test]
    fn a_private_run_and_all_its_parts_are_private() {
        use std::os::unix::fs::PermissionsExt;

        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        let directory = tempfile::tempdir().unwrap();
        let run = logdir::create_labelled_run(directory.path(), "dump", Policy::Private).unwrap();
        assert_eq!(mode(&run), 0o700);
        assert_eq!(mode(&profile().save_in_run(&run, Policy::Private).unwrap()), 0o600);
        save(&profile().trace, &run.join("parts.xplane.pb"), LIMIT, Policy::PrivateAndSynced).unwrap();
        assert!(file_count(&run) > 3);
        for file in logdir::trace_files(&run).unwrap() {
            assert_eq!(mode(&file), 0o600);
        }
    }

    #[test]
    fn a_host_named_like_a_part_is_a_host() {
        let directory = tempfile::tempdir().unwrap();
        let paths = ["rack.xplane.pb", "rack.part2.xplane.pb"].map(|name| directory.path().join(name));
        for path in &paths {
            profile().save(path).unwrap();
        }
        assert!(!is_later_part(&paths[1]));
    }

    #[test]
    fn a_limit_that_nothing_fits_is_an_error_and_leaves_no_file() {
        let directory = tempfile::tempdir().unwrap();
        let error = save(&profile().trace, &directory.path().join("run.xplane.pb"), 200, Policy::Plain).unwrap_err();
        assert!(error.to_string().contains("a file can hold 200"));
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
    }
}
