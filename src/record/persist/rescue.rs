//! Moves what dead processes left in shared memory into their files, which frees the memory and lets the files travel.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::rc::Rc;

use super::claim::open_if_same;
use super::disk::Disk;
use super::io::plain;
use super::layout::{Contents, Header, Progress, Status};
use super::live::{self, Live};
use super::runs::Runs;
use super::stored::Index;
use super::summary::Summary;
use crate::host::KeptFile;

/// Limits on the parts kept because their files are out of reach, as each start looks at them all. The newest stay.
const MOST_KEPT: usize = 256;
const MOST_KEPT_BYTES: u64 = 64 << 20;
/// The kept parts also take at most the size of `/dev/shm` divided by this.
const KEPT_DIVISOR: u64 = 8;

/// Moves each abandoned part into its file, looking `nearby`, where it may have been moved, and where it was made.
pub fn rescue_abandoned(nearby: &Runs) {
    let mut kept = Vec::new();
    for live in Live::abandoned() {
        match rescue(&live, nearby) {
            Ok(()) => live.remove(),
            // A later process may do better: it may see the file, find room, or be of a newer version.
            Err(_) => kept.extend(live.trim()),
        }
    }
    kept.sort_by_key(|part| std::cmp::Reverse(part.written));
    let mut room = MOST_KEPT_BYTES.min(live::size_of_shared_memory() / KEPT_DIVISOR);
    for (rank, part) in kept.iter().enumerate() {
        // The newest stays whatever its size.
        if rank > 0 && (rank >= MOST_KEPT || part.bytes > room) {
            let _ = std::fs::remove_file(&part.path);
        }
        room = room.saturating_sub(part.bytes);
    }
}

fn rescue(live: &Live, nearby: &Runs) -> io::Result<()> {
    let header = match Header::read(live.file()?) {
        // It died before it recorded anything.
        Err(error) if error.kind() == ErrorKind::InvalidData => return Ok(()),
        header => header?,
    };
    let moved = nearby.recordings().filter(|found| found.header.as_ref() == Some(&header));
    let mut paths = moved.map(|found| found.path.clone()).chain(live.recording_path().into_iter().flat_map(renamings));
    let file = paths.find_map(|path| open_if_same(&path, &header)).ok_or(ErrorKind::NotFound)?;
    if Status::read(&file).is_some_and(|status| status.progress != Progress::Recording) {
        return Ok(());
    }
    let index = Index::read(&file)?;
    let mut sites = index.read_sites(&file);
    live.add_sites(&mut sites);
    let status = Status::read(live.file()?).or_else(|| Status::read(&file)).unwrap_or_default();

    let died = file.metadata()?.modified()?;
    let file = Rc::new(KeptFile::new(file));
    let outcome = Disk::reopen(Rc::clone(&file), header, index).and_then(|disk| add_to(disk, live, &sites, status));
    // Restore the modification time, or the recording would stand in for a trace that was saved since.
    file.get()?.set_modified(died)?;
    outcome
}

fn add_to(mut disk: Disk, live: &Live, sites: &[u64], status: Status) -> io::Result<()> {
    disk.write_sites(sites)?;
    for chunk in live.each_chunk() {
        if let Some(summary) = Summary::of(&chunk, disk.header().nominal_ns_per_tick) {
            disk.write(Contents::Chunk(summary.owner), &plain(&chunk), summary.times, summary.events)?;
        }
    }
    disk.write_status(&Status { progress: Progress::Recovered, ..status })
}

/// The path itself, and those that a restart may have made by adding to its name.
fn renamings(path: PathBuf) -> Vec<PathBuf> {
    let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else { return Vec::new() };
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let named_alike = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(name.as_encoded_bytes()));
    named_alike.map(|entry| entry.path()).collect()
}
