//! The binaries that are loaded, from `/proc`'s list of mappings. The loader is not asked, as a `fork` would have to
//! wait for the whole search.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::sync::Arc;

use object::LittleEndian;
use object::elf::{PT_GNU_EH_FRAME, PT_LOAD};
use object::read::elf::ProgramHeader;
use traceme_core::__runtime::steady_ns;

use super::memory::Memory;
use crate::symbols::OWN_PROGRAM;
use crate::symbols::elf::{self, Mark, Source};
use crate::trace::model::samples::Binary;

/// The pause after a search is its length times this, up to `LONGEST_PAUSE_NS`. Code that is in no file, as a JIT
/// compiler's is, asks for a search with every sample.
const PAUSE_FACTOR: u64 = 500;
const LONGEST_PAUSE_NS: u64 = 1_000_000_000;

/// A binary as it is loaded.
pub struct Image {
    pub binary: Arc<Binary>,
    pub addresses: Range<u64>,
    /// An address, less this, is an offset.
    pub bias: u64,
    /// The address of `.eh_frame_hdr`.
    pub unwind_index: Option<u64>,
    /// Its build id, or for lack of one its headers.
    mark: Mark,
}

impl Image {
    fn read(memory: &Memory, start: u64, path: &str, is_program: bool) -> Option<Self> {
        let (_, segments) = elf::headers(memory, start).ok()?;
        let of_type = |wanted| segments.iter().filter(move |segment| segment.p_type(LittleEndian) == wanted);
        let (first, last) = (of_type(PT_LOAD).next()?, of_type(PT_LOAD).next_back()?);
        let bias = start.wrapping_sub(first.p_vaddr(LittleEndian)).wrapping_add(first.p_offset(LittleEndian));
        let address_of = |segment: &elf::Segment| bias.wrapping_add(segment.p_vaddr(LittleEndian));
        let build_id = elf::build_id(memory, &segments, address_of);
        let binary = Binary {
            path: path.strip_suffix(" (deleted)").unwrap_or(path).into(),
            build_id: build_id.clone().unwrap_or_default().bytes,
            is_program,
            is_stripped: false,
        };
        let header_bytes = size_of::<elf::Header>() + size_of_val(&segments[..]);
        Some(Self {
            binary: Arc::new(binary),
            addresses: start..address_of(last).checked_add(last.p_memsz(LittleEndian))?,
            bias,
            unwind_index: of_type(PT_GNU_EH_FRAME).next().map(address_of),
            mark: build_id
                .or_else(|| Some(Mark { position: start, bytes: memory.bytes(start, header_bytes).ok()? }))?,
        })
    }

    pub fn is_still_loaded(&self, memory: &Memory) -> bool {
        let Mark { position, bytes } = &self.mark;
        self.binary.is_program || memory.bytes(*position, bytes.len()).is_ok_and(|now| now == *bytes)
    }
}

/// A line of `/proc/PID/maps`.
struct Mapping<'a> {
    start: u64,
    is_executable: bool,
    is_start_of_file: bool,
    path: &'a str,
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        Some(Self {
            start: u64::from_str_radix(fields.next()?.split_once('-')?.0, 16).ok()?,
            is_executable: fields.next()?.contains('x'),
            is_start_of_file: u64::from_str_radix(fields.next()?, 16).ok()? == 0,
            path: fields.nth(2)?.trim_start(),
        })
    }
}

/// Where each file that has code begins, and its path. Other files are left unread, as they may be devices.
fn files_with_code() -> Vec<(u64, String)> {
    let Ok(maps) = File::open("/proc/thread-self/maps") else { return Vec::new() };
    let mut files = Vec::new();
    let mut starts: Vec<(u64, String)> = Vec::new();
    for line in BufReader::new(maps).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let Some(mapping) = Mapping::parse(&line).filter(|mapping| !mapping.path.is_empty()) else { continue };
        starts.retain(|(_, path)| path == mapping.path);
        if mapping.is_start_of_file {
            starts.push((mapping.start, mapping.path.into()));
        }
        if mapping.is_executable && mapping.path != "[vsyscall]" {
            // In a small library the code begins in the file's first page, so that page is mapped twice.
            let is_second_view = mapping.is_start_of_file && starts.len() > 1;
            files.extend(starts.drain(..).nth_back(usize::from(is_second_view)));
        }
    }
    files
}

#[derive(Default)]
pub struct Images {
    /// In the order of their addresses.
    loaded: Vec<Arc<Image>>,
    next_search_ns: u64,
}

impl Images {
    /// The image that was at `address` at the last search.
    pub fn get(&self, address: u64) -> Option<&Arc<Image>> {
        let earlier = &self.loaded[..self.loaded.partition_point(|image| image.addresses.start <= address)];
        earlier.last().filter(|image| image.addresses.contains(&address))
    }

    pub fn remove(&mut self, gone: &Arc<Image>) {
        self.loaded.retain(|image| !Arc::ptr_eq(image, gone));
    }

    /// Finds what is loaded now, unless the last search was too recent.
    pub fn search(&mut self, memory: &Memory) {
        let began_ns = steady_ns();
        if began_ns < self.next_search_ns {
            return;
        }
        let program = fs::read_link(OWN_PROGRAM).unwrap_or_default();
        let mut loaded: Vec<Arc<Image>> = Vec::new();
        for (start, path) in files_with_code() {
            if loaded.last().is_some_and(|last| last.addresses.contains(&start)) {
                continue;
            }
            let known = self.get(start).filter(|image| image.addresses.start == start && image.is_still_loaded(memory));
            let read = || Image::read(memory, start, &path, path == program.to_string_lossy()).map(Arc::new);
            loaded.extend(known.cloned().or_else(read));
        }
        self.loaded = loaded;
        let now_ns = steady_ns();
        self.next_search_ns = now_ns + ((now_ns - began_ns) * PAUSE_FACTOR).min(LONGEST_PAUSE_NS);
    }
}
