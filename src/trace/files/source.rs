//! Where a trace's bytes are read from, a block at a time.
//!
//! A file is never in memory whole. Nor is it mapped: the process would be killed if another cut the file short.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::Path;

use super::{gzip, unpacked};

pub const LARGEST_FILE: usize = i32::MAX as usize;
/// The least that is read at once. It fits in a core's cache.
pub const BLOCK_BYTES: usize = 128 << 10;

pub enum Source<'a> {
    Memory(Cow<'a, [u8]>),
    Unpacked(unpacked::Contents),
    File { file: File, len: usize },
}

impl Source<'_> {
    /// Opens a file. A pipe or a gzipped file cannot be read by offset, so it is read into memory.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.len() > LARGEST_FILE as u64 {
            return Err(too_large());
        }
        if !metadata.is_file() {
            return Ok(Self::Memory(read_whole(gzip::contents(file)?)?.into()));
        }
        let is_packed = gzip::is_packed(&gzip::read_magic(&mut file)?);
        file.rewind()?;
        if is_packed {
            unpacked::contents(path, &metadata, || read_whole(gzip::contents(file)?)).map(Self::Unpacked)
        } else {
            Ok(Self::File { file, len: metadata.len() as usize })
        }
    }

    pub fn whole(&self) -> Extract<'_> {
        let len = match self {
            Self::Memory(bytes) => bytes.len(),
            Self::Unpacked(bytes) => bytes.len(),
            Self::File { len, .. } => *len,
        };
        Extract { source: self, start: 0, end: len }
    }
}

pub fn read_whole(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST_FILE { Err(too_large()) } else { Ok(bytes) }
}

fn too_large() -> io::Error {
    io::Error::other("it holds 2 GiB or more, which no XSpace can")
}

/// Some of a source's bytes, not yet read.
#[derive(Clone, Copy)]
pub struct Extract<'a> {
    source: &'a Source<'a>,
    start: usize,
    end: usize,
}

impl Extract<'_> {
    pub fn len(self) -> usize {
        self.end - self.start
    }

    /// Takes a subrange. `range` is relative to this extract's start, and is clamped to its end.
    pub fn slice(self, range: Range<usize>) -> Self {
        let position = |offset: usize| self.start + offset.min(self.len());
        Self { source: self.source, start: position(range.start), end: position(range.end) }
    }
}

/// Reads extracts, and keeps the last block for those that lie close together.
#[derive(Default)]
pub struct BlockReader<'a> {
    buffer: Vec<u8>,
    /// The extract that is at the start of `buffer`.
    held: Option<Extract<'a>>,
}

impl<'a> BlockReader<'a> {
    pub fn read(&mut self, wanted: Extract<'a>) -> io::Result<&[u8]> {
        let (file, file_len) = match wanted.source {
            Source::Memory(bytes) => return Ok(&bytes[wanted.start..wanted.end]),
            Source::Unpacked(bytes) => return Ok(&bytes[wanted.start..wanted.end]),
            Source::File { file, len } => (file, *len),
        };
        let has_wanted = |held: &Extract| {
            std::ptr::eq(held.source, wanted.source) && held.start <= wanted.start && wanted.end <= held.end
        };
        let held = match self.held.take().filter(has_wanted) {
            Some(held) => held,
            None => {
                let block = Extract { end: wanted.end.max(wanted.start + BLOCK_BYTES).min(file_len), ..wanted };
                self.fill(file, block)?;
                block
            }
        };
        self.held = Some(held);
        Ok(&self.buffer[wanted.start - held.start..wanted.end - held.start])
    }

    fn fill(&mut self, file: &File, block: Extract) -> io::Result<()> {
        if self.buffer.len() < block.len() {
            self.buffer.try_reserve(block.len() - self.buffer.len())?;
            self.buffer.resize(block.len(), 0);
        }
        read_exact_at(file, block.start as u64, &mut self.buffer[..block.len()]).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => changed(),
            _ => cause,
        })
    }
}

pub fn changed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it was changed while it was being read")
}

/// Fills `bytes` from `offset`. It does not depend on the file's cursor, so threads can share the file.
pub fn read_exact_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    FileFrom { file, offset }.read_exact(bytes)
}

struct FileFrom<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for FileFrom<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.file, bytes, self.offset)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.file, bytes, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::files::read;

    #[test]
    fn a_file_that_is_cut_while_it_is_read_is_an_error() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("run.xplane.pb");
        let bytes = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/traces/tf_host_a.xplane.pb")).unwrap();
        std::fs::write(&path, &bytes).unwrap();
        let source = Source::open(&path).unwrap();
        assert!(read::read(&[source.whole()]).is_ok());

        std::fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        let error = read::read(&[source.whole()]).err().unwrap();
        assert_eq!(error.to_string(), "it was changed while it was being read");
    }
}
