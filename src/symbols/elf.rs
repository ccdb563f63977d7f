//! The headers of a 64-bit ELF image, in a file or in memory.

use std::fs::File;
use std::io::{self, ErrorKind};

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{LittleEndian, Pod, pod};

pub type Header = FileHeader64<LittleEndian>;
pub type Segment = ProgramHeader64<LittleEndian>;

/// No more of a segment of notes is read. A build id takes 36 bytes.
const MOST_NOTE_BYTES: u64 = 4096;

/// Bytes that are read by copying them.
pub trait Source {
    /// Reads up to the buffer's length, and returns how much that was.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize>;

    /// Reads `length` bytes, or as many as come before the end.
    fn bytes_up_to(&self, position: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let length = self.read_at(&mut bytes, position)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    fn bytes(&self, position: u64, length: usize) -> io::Result<Vec<u8>> {
        let bytes = self.bytes_up_to(position, length)?;
        if bytes.len() < length { Err(damaged()) } else { Ok(bytes) }
    }

    fn items<T: Pod>(&self, position: u64, count: usize) -> io::Result<Vec<T>> {
        let bytes = self.bytes(position, count * size_of::<T>())?;
        Ok(pod::slice_from_all_bytes(&bytes).map_err(|()| damaged())?.to_vec())
    }
}

impl Source for File {
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_at(self, buffer, position);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_read(self, buffer, position);
        #[cfg(not(any(unix, windows)))]
        Err(ErrorKind::Unsupported.into())
    }
}

pub fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it is not a whole 64-bit ELF file")
}

/// Reads the headers of the image that begins at `start`.
pub fn headers(source: &impl Source, start: u64) -> io::Result<(Header, Vec<Segment>)> {
    let bytes = source.bytes(start, size_of::<Header>())?;
    let header = *Header::parse(&bytes[..]).map_err(|_| damaged())?;
    let endian = header.endian().map_err(|_| damaged())?;
    let segments = source.items(start.saturating_add(header.e_phoff(endian)), header.e_phnum(endian).into())?;
    Ok((header, segments))
}

/// Bytes that tell one image from another, and where in the source they are.
#[derive(Clone, Default, PartialEq)]
pub struct Mark {
    pub position: u64,
    pub bytes: Vec<u8>,
}

/// Finds the build id. `position_of` says where a segment is in the source.
pub fn build_id(source: &impl Source, segments: &[Segment], position_of: impl Fn(&Segment) -> u64) -> Option<Mark> {
    let in_segment = |segment: &Segment| {
        let position = position_of(segment);
        let bytes = source.bytes(position, segment.p_filesz(LittleEndian).min(MOST_NOTE_BYTES) as usize).ok()?;
        let mut notes = NoteIterator::<Header>::new(LittleEndian, segment.p_align(LittleEndian), &bytes).ok()?;
        while let Some(note) = notes.next().ok()? {
            if note.name() == elf::ELF_NOTE_GNU && note.n_type(LittleEndian) == elf::NT_GNU_BUILD_ID {
                let offset =
                    note.desc().first().map(|first| std::ptr::from_ref(first).addr() - bytes.as_ptr().addr())?;
                return Some(Mark { position: position + offset as u64, bytes: note.desc().to_vec() });
            }
        }
        None
    };
    segments.iter().filter(|segment| segment.p_type(LittleEndian) == elf::PT_NOTE).find_map(in_segment)
}
