//! A recording's part in shared memory: the chunks that have not been drained yet.
//!
//! | Offset | Holds |
//! |---|---|
//! | 0 | The recording's header and status, as on the disk |
//! | `PATH_OFFSET` | The path of its file |
//! | `SITES_OFFSET` | The entries of the site table that the capture uses, each at its own offset |
//! | `BLOCKS_OFFSET` | Each block, by index: one chunk, or 16 parts whose second word has its top bit set |
//!
//! A chunk is its length in words, a count of rewrites, and its records.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::time::{Duration, SystemTime};

use traceme_core::__runtime::{BLOCK_BYTES, HEAD_WORDS, IS_PART, PART_WORDS};

use super::io::{Storage, atomic, is_locked, write_words};
use super::layout::{self, Header, SLOT_WORDS, STATUS_OFFSET, Status};
use crate::host::{KeptFile, SharedView};
use crate::record::recording::Chunks;
use crate::trace::files::policy::Policy;
use crate::trace::files::{largest_file_bytes, space};

pub const DIRECTORY: &str = "/dev/shm";
const PREFIX: &str = "traceme-";

const PATH_OFFSET: u64 = 4096;
const PATH_WORDS: usize = 512;
pub const SITES_OFFSET: u64 = 1 << 16;
pub const BLOCKS_OFFSET: u64 = SITES_OFFSET + (16 << 20);

const PART_BYTES: usize = (HEAD_WORDS + PART_WORDS) * size_of::<u64>();

/// An empty file that is older than this is abandoned. A newer one may still be waiting for its creator's lock.
const LONGEST_EMPTY: Duration = Duration::from_secs(60);

pub struct Live {
    file: KeptFile,
    path: PathBuf,
}

/// An abandoned part that stays in shared memory.
pub struct Kept {
    pub path: PathBuf,
    pub bytes: u64,
    pub written: SystemTime,
}

pub fn size_of_shared_memory() -> u64 {
    space::total_bytes(Path::new(DIRECTORY))
}

fn path_of(id: u64) -> PathBuf {
    Path::new(DIRECTORY).join(format!("{PREFIX}{id:016x}"))
}

impl Live {
    /// Creates the part, locked while it is open, with room for `block_bytes` of blocks that take no memory yet.
    pub fn create(header: &Header, recording: &Path, block_bytes: u64) -> io::Result<(Self, SharedView)> {
        if !cfg!(linux) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let size = BLOCKS_OFFSET.saturating_add(block_bytes).min(largest_file_bytes());
        if size < BLOCKS_OFFSET + BLOCK_BYTES as u64 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let path = path_of(header.id);
        let live = Self { file: KeptFile::new(Policy::Private.create_file(&path, None)?), path };
        let view = live.prepare(header, recording, size).inspect_err(|_| live.remove())?;
        Ok((live, view))
    }

    fn prepare(&self, header: &Header, recording: &Path, size: u64) -> io::Result<SharedView> {
        let file = self.file()?;
        file.lock()?;
        file.set_len(size)?;
        write_words(file, PATH_OFFSET, &layout::text_to_words(recording.as_os_str().as_encoded_bytes(), PATH_WORDS))?;
        write_words(file, 0, &header.encode())?;
        // Open the file again, as a view keeps its file open, and must not keep the lock with it.
        let view = SharedView::new(&File::options().read(true).write(true).open(&self.path)?, size as usize)?;
        // Threads have views of it, so it is read-only to all that open it from now on: cutting it would kill them.
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(true);
        file.set_permissions(permissions)?;
        Ok(view)
    }

    /// Opens the part of the recording with this header, if it is on this machine.
    pub fn of(header: &Header) -> Option<Self> {
        let live = Self::open(path_of(header.id))?;
        (Header::read(live.file().ok()?).ok()? == *header).then_some(live)
    }

    fn open(path: PathBuf) -> Option<Self> {
        Some(Self { file: KeptFile::new(os::open(&path)?), path })
    }

    /// The parts that this user's dead processes left. Each is locked, so that no other process takes it too.
    pub fn abandoned() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(DIRECTORY).into_iter().flatten().flatten();
        let named = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()));
        named.filter_map(|entry| Self::open(entry.path())).filter(|live| live.take_if_abandoned().unwrap_or(false))
    }

    fn take_if_abandoned(&self) -> io::Result<bool> {
        let metadata = self.file()?.metadata()?;
        let is_being_made = metadata.len() == 0 && metadata.modified()?.elapsed().unwrap_or_default() < LONGEST_EMPTY;
        Ok(os::is_own(&metadata) && !is_being_made && self.file()?.try_lock().is_ok())
    }

    pub fn is_locked(&self) -> Option<bool> {
        is_locked(self.file().ok()?)
    }

    pub fn file(&self) -> io::Result<&File> {
        self.file.get()
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }

    /// Frees an abandoned part's empty blocks, so that it takes only the memory that its records need.
    pub fn trim(&self) -> Option<Kept> {
        let file = self.file().ok()?;
        let before = file.metadata().ok()?;
        let written = before.modified().ok()?;
        if before.permissions().readonly()
            && let Some(writable) = os::make_writable(file, &self.path)
        {
            for offset in self.block_offsets().filter(|offset| self.chunks_at(*offset).is_empty()) {
                os::free(&writable, offset, BLOCK_BYTES as u64);
            }
            let _ = writable.set_modified(written);
        }
        Some(Kept { path: self.path.clone(), bytes: os::used_bytes(&file.metadata().ok()?), written })
    }

    pub fn write_status(&self, status: &Status) {
        // If this fails, a reader takes the status on the disk.
        let _ = self.file().and_then(|file| write_words(file, STATUS_OFFSET, &status.encode()));
    }

    fn read_words(&self, offset: u64, count: usize) -> Option<Vec<u64>> {
        self.file().ok()?.read_words(offset, count).ok()
    }

    /// Where its recording was made.
    pub fn recording_path(&self) -> Option<PathBuf> {
        os::path_from(layout::words_to_text(&self.read_words(PATH_OFFSET, PATH_WORDS)?))
    }

    /// The offsets of those blocks of the file, from `start` on, that are not all holes.
    fn used_offsets(&self, start: u64) -> impl Iterator<Item = u64> {
        let block_at =
            |offset| Some(os::next_data(self.file().ok()?, offset)? / BLOCK_BYTES as u64 * BLOCK_BYTES as u64);
        std::iter::successors(block_at(start), move |offset| block_at(offset + BLOCK_BYTES as u64))
    }

    fn block_offsets(&self) -> impl Iterator<Item = u64> {
        self.used_offsets(BLOCKS_OFFSET)
    }

    /// Fills in `table` with the entries that are here.
    pub fn add_sites(&self, table: &mut Vec<u64>) {
        let end = self.file().and_then(Storage::size).unwrap_or(0).min(BLOCKS_OFFSET);
        for offset in self.used_offsets(SITES_OFFSET).take_while(|offset| *offset < end) {
            let words = self.read_words(offset, ((end - offset) as usize / 8).min(SLOT_WORDS)).unwrap_or_default();
            let first = (offset - SITES_OFFSET) as usize / 8;
            for (index, word) in (first..).zip(words).filter(|(_, word)| *word != 0) {
                table.resize(table.len().max(index + 1), 0);
                table[index] = word;
            }
        }
    }

    /// Copies of the chunks that have records. One that is drained meanwhile is on the disk by then.
    pub fn each_chunk(&self) -> impl Iterator<Item = Vec<AtomicU64>> {
        self.block_offsets().flat_map(|offset| self.chunks_at(offset)).map(atomic)
    }

    pub fn chunks(&self) -> Chunks {
        let mut chunks = Chunks::default();
        for words in self.each_chunk() {
            chunks.push_copy(&words);
        }
        chunks
    }

    fn chunks_at(&self, block: u64) -> Vec<Vec<u64>> {
        let is_divided = self.read_words(block + 8, 1).is_some_and(|rewrites| rewrites[0] & IS_PART != 0);
        let chunk_bytes = if is_divided { PART_BYTES } else { BLOCK_BYTES };
        let offsets = (block..block + BLOCK_BYTES as u64).step_by(chunk_bytes);
        offsets.filter_map(|offset| self.chunk_at(offset, chunk_bytes / 8 - HEAD_WORDS)).collect()
    }

    /// Reads one chunk, if it has records. Each field takes its own read, as one read need not see them in order.
    fn chunk_at(&self, offset: u64, most_words: usize) -> Option<Vec<u64>> {
        let word_at = |offset| Some(self.read_words(offset, 1)?[0]);
        let rewrites = word_at(offset + 8)?;
        let len = usize::try_from(word_at(offset)?).ok().filter(|len| (1..=most_words).contains(len))?;
        let words = self.read_words(offset + 8 * HEAD_WORDS as u64, len)?;
        // If it was emptied, what it held is on the disk, and what it holds now came after the reader began.
        (word_at(offset + 8)? == rewrites).then_some(words)
    }
}

#[cfg(linux)]
mod os {
    use std::ffi::OsString;
    use std::fs::{File, Metadata, Permissions};
    use std::os::unix::ffi::OsStringExt;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
    use std::path::{Path, PathBuf};

    use rustix::fs::{FallocateFlags, SeekFrom};
    use rustix::process::geteuid;

    /// Opens only a regular file that this user owns, or any for root, as anyone may put anything in the directory.
    pub fn open(path: &Path) -> Option<File> {
        let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
        let metadata = file.metadata().ok()?;
        (metadata.is_file() && (geteuid().is_root() || is_own(&metadata))).then_some(file)
    }

    pub fn is_own(metadata: &Metadata) -> bool {
        metadata.uid() == geteuid().as_raw()
    }

    pub fn used_bytes(metadata: &Metadata) -> u64 {
        metadata.blocks() * 512
    }

    pub fn make_writable(file: &File, path: &Path) -> Option<File> {
        file.set_permissions(Permissions::from_mode(0o600)).ok()?;
        File::options().write(true).custom_flags(libc::O_NOFOLLOW).open(path).ok()
    }

    pub fn free(file: &File, offset: u64, bytes: u64) {
        // If this fails, the file only stays as large as it was.
        let _ = rustix::fs::fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, bytes);
    }

    pub fn next_data(file: &File, offset: u64) -> Option<u64> {
        rustix::fs::seek(file, SeekFrom::Data(offset)).ok()
    }

    pub fn path_from(bytes: Vec<u8>) -> Option<PathBuf> {
        Some(OsString::from_vec(bytes).into())
    }
}

/// On other systems, no part is ever made or found.
#[cfg(not(linux))]
mod os {
    use std::fs::{File, Metadata};
    use std::path::{Path, PathBuf};

    pub fn open(_path: &Path) -> Option<File> {
        None
    }

    pub fn is_own(_metadata: &Metadata) -> bool {
        false
    }

    pub fn used_bytes(metadata: &Metadata) -> u64 {
        metadata.len()
    }

    pub fn make_writable(_file: &File, _path: &Path) -> Option<File> {
        None
    }

    pub fn free(_file: &File, _offset: u64, _bytes: u64) {}

    pub fn next_data(_file: &File, _offset: u64) -> Option<u64> {
        None
    }

    pub fn path_from(_bytes: Vec<u8>) -> Option<PathBuf> {
        None
    }
}
