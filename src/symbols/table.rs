//! Names offsets by one scan of a file's symbol table.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::Path;

use object::LittleEndian;
use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STT_FUNC, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};

use super::elf::{self, Source, damaged};

/// The running program's file, even if it has been replaced or deleted.
pub const OWN_PROGRAM: &str = "/proc/thread-self/exe";

const SYMBOLS_IN_BLOCK: u64 = 2048;
/// No more of a mangled name is read, and a name is cut to `MOST_NAME_BYTES`. Generic types can make either very long.
const MOST_MANGLED_BYTES: usize = 4096;
const MOST_NAME_BYTES: usize = 512;

type Section = SectionHeader64<LittleEndian>;

pub struct Symbol {
    /// Demangled, and without its hash.
    pub name: String,
    /// The offsets that it covers.
    pub offsets: Range<u64>,
}

pub struct Names {
    /// In the order of their starts.
    symbols: Vec<Symbol>,
    /// Whether the file names only the functions that it exports.
    pub is_stripped: bool,
}

impl Names {
    /// The symbol that covers one of the offsets that were asked for.
    pub fn get(&self, offset: u64) -> Option<&Symbol> {
        let earlier = &self.symbols[..self.symbols.partition_point(|symbol| symbol.offsets.start <= offset)];
        earlier.last().filter(|symbol| symbol.offsets.contains(&offset))
    }
}

/// A symbol whose name has not been read.
#[derive(Clone)]
struct Entry {
    offsets: Range<u64>,
    name_position: u32,
}

/// Names `offsets` from the file at `path`.
///
/// # Errors
///
/// If the file cannot be read, or does not have this build id. Only [`OWN_PROGRAM`] is trusted without one.
pub fn name_offsets(path: &Path, build_id: &[u8], offsets: &[u64]) -> io::Result<Names> {
    if build_id.is_empty() && path != Path::new(OWN_PROGRAM) {
        return Err(io::Error::other("the binary had no build id, so no file can be matched with it"));
    }
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(damaged());
    }
    let file = File::open(path)?;
    let (header, segments) = elf::headers(&file, 0)?;
    if elf::build_id(&file, &segments, |segment| segment.p_offset(LittleEndian)).unwrap_or_default().bytes != build_id {
        return Err(io::Error::other("it has another build id"));
    }
    let sections: Vec<Section> = file.items(header.e_shoff(LittleEndian), header.e_shnum(LittleEndian).into())?;
    let of_type = |wanted| sections.iter().find(|section| section.sh_type(LittleEndian) == wanted);
    let mut names = Names { symbols: Vec::new(), is_stripped: of_type(SHT_SYMTAB).is_none() };
    let Some(table) = of_type(SHT_SYMTAB).or(of_type(SHT_DYNSYM)) else { return Ok(names) };
    let strings = sections.get(table.sh_link(LittleEndian) as usize).ok_or_else(damaged)?;
    for entry in covering_entries(&file, table, offsets)? {
        let position = strings.sh_offset(LittleEndian).saturating_add(entry.name_position.into());
        let bytes = file.bytes_up_to(position, MOST_MANGLED_BYTES)?;
        let mangled = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        names.symbols.push(Symbol { name: demangled(&String::from_utf8_lossy(mangled)), offsets: entry.offsets });
    }
    Ok(names)
}

/// The functions that cover any of `offsets`, in the order of their starts. Of several names for one, the last is
/// taken, as the global ones come last.
fn covering_entries(file: &File, table: &Section, offsets: &[u64]) -> io::Result<Vec<Entry>> {
    let mut offsets = offsets.to_vec();
    offsets.sort_unstable();
    // Each entry is kept by the first offset that it covers.
    let mut entries: Vec<Option<Entry>> = vec![None; offsets.len()];
    let symbol_bytes = size_of::<Sym64<LittleEndian>>() as u64;
    let count = table.sh_size(LittleEndian) / symbol_bytes;
    for first in (0..count).step_by(SYMBOLS_IN_BLOCK as usize) {
        let position = table.sh_offset(LittleEndian).saturating_add(first * symbol_bytes);
        for symbol in file.items::<Sym64<LittleEndian>>(position, SYMBOLS_IN_BLOCK.min(count - first) as usize)? {
            if symbol.st_type() != STT_FUNC {
                continue;
            }
            let start = symbol.st_value(LittleEndian);
            let end = start.saturating_add(symbol.st_size(LittleEndian));
            let index = offsets.partition_point(|offset| *offset < start);
            if index < offsets.len() && offsets[index] < end && !symbol.is_undefined(LittleEndian) {
                entries[index] = Some(Entry { offsets: start..end, name_position: symbol.st_name(LittleEndian) });
            }
        }
    }
    Ok(entries.into_iter().flatten().collect())
}

fn demangled(mangled: &str) -> String {
    let mut name = format!("{:#}", rustc_demangle::demangle(mangled));
    if name.len() > MOST_NAME_BYTES {
        name.truncate(name.floor_char_boundary(MOST_NAME_BYTES));
        name.push('…');
    }
    name.shrink_to_fit();
    name
}

#[cfg(all(test, linux, target_pointer_width = "64"))]
mod tests {
    use super::*;

    /// This program's build id, and the offset of its first instruction.
    fn own() -> (Vec<u8>, u64) {
        let file = File::open(std::env::current_exe().unwrap()).unwrap();
        let (header, segments) = elf::headers(&file, 0).unwrap();
        let build_id = elf::build_id(&file, &segments, |segment| segment.p_offset(LittleEndian)).unwrap();
        (build_id.bytes, header.e_entry(LittleEndian))
    }

    #[test]
    fn only_an_offset_within_a_function_has_a_name() {
        let (build_id, entry) = own();
        let names = name_offsets(&std::env::current_exe().unwrap(), &build_id, &[u64::MAX, entry + 1, 1]).unwrap();
        assert_eq!(names.get(entry + 1).unwrap().name, "_start");
        assert!(names.get(1).is_none() && names.get(u64::MAX).is_none() && !names.is_stripped);
    }

    #[test]
    fn a_file_of_another_build_or_of_no_known_build_names_nothing() {
        let (mut build_id, entry) = own();
        build_id[0] ^= 1;
        for build_id in [&build_id[..], &[]] {
            let error = name_offsets(&std::env::current_exe().unwrap(), build_id, &[entry]).err().unwrap();
            assert!(error.to_string().contains("build id"), "{error}");
        }
    }

    #[test]
    fn a_file_that_is_cut_short_is_an_error() {
        let (build_id, entry) = own();
        let file = tempfile::NamedTempFile::new().unwrap();
        for length in [0, 40, 100, 10_000] {
            fs::write(&file, Source::bytes(&File::open(OWN_PROGRAM).unwrap(), 0, length).unwrap()).unwrap();
            assert!(name_offsets(file.path(), &build_id, &[entry]).is_err());
        }
    }
}
