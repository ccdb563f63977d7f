//! Words at an offset of a file, in little-endian order.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::trace::files::source;

pub trait Storage {
    /// Fills `bytes` from `offset`. Fails if the storage ends first.
    fn read_bytes(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;

    fn size(&self) -> io::Result<u64>;

    fn read_words(&self, offset: u64, count: usize) -> io::Result<Vec<u64>> {
        let mut words = vec![0; count];
        self.read_bytes(offset, bytemuck::cast_slice_mut(&mut words))?;
        if cfg!(target_endian = "big") {
            for word in &mut words {
                *word = u64::from_le(*word);
            }
        }
        Ok(words)
    }
}

impl Storage for File {
    fn read_bytes(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        source::read_exact_at(self, offset, bytes)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }
}

impl Storage for &[u8] {
    fn read_bytes(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.get(offset..));
        bytes.copy_from_slice(rest.and_then(|rest| rest.get(..bytes.len())).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }
}

pub fn write_words(file: &File, offset: u64, words: &[u64]) -> io::Result<()> {
    if cfg!(target_endian = "big") {
        let swapped: Vec<u64> = words.iter().map(|word| word.to_le()).collect();
        return write_bytes(file, offset, bytemuck::cast_slice(&swapped));
    }
    write_bytes(file, offset, bytemuck::cast_slice(words))
}

#[cfg(unix)]
fn write_bytes(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
fn write_bytes(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let count = std::os::windows::fs::FileExt::seek_write(file, bytes, offset)?;
    if count == bytes.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}

/// Whether another open file holds an exclusive lock on this one. `None` where files cannot be locked.
pub fn is_locked(file: &File) -> Option<bool> {
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => Some(true),
        Ok(()) => Some(file.unlock().is_err()),
        Err(TryLockError::Error(_)) => None,
    }
}

pub fn plain(words: &[AtomicU64]) -> Vec<u64> {
    words.iter().map(|word| word.load(Relaxed)).collect()
}

pub fn atomic(words: Vec<u64>) -> Vec<AtomicU64> {
    words.into_iter().map(AtomicU64::new).collect()
}
