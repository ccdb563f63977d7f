//! Trace files that were compressed with gzip. They are known by their first bytes, whatever their names.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

/// What gzip adds to a file's name.
pub const SUFFIX: &str = ".gz";

const MAGIC: &[u8] = b"\x1f\x8b";

pub fn is_packed(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

/// Reads as many of a file's first bytes as [`is_packed`] needs.
pub fn read_magic(file: &mut File) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start)
}

/// The contents of a file, unpacked if need be.
pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    contents(File::open(path)?)
}

pub fn contents(file: File) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(file);
    Ok(if is_packed(file.fill_buf()?) { Box::new(unpack(file)) } else { Box::new(file) })
}

pub fn unpack(packed: impl BufRead) -> impl Read {
    Unpacker(MultiGzDecoder::new(packed))
}

/// Makes the decoder's errors say that they are about gzip.
struct Unpacker<R>(MultiGzDecoder<R>);

impl<R: BufRead> Read for Unpacker<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidInput | io::ErrorKind::UnexpectedEof => {
                io::Error::new(io::ErrorKind::InvalidData, format!("its gzip data is damaged or cut short: {cause}"))
            }
            _ => cause,
        })
    }
}
