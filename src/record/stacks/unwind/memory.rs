//! Copies of the process's own memory. An address that is not mapped gives an error, and never a fault.
//!
//! They are read from `/proc` with `pread`, as thread states are. `process_vm_readv` is quicker, but a seccomp filter
//! may kill for it. It serves only a process that is not dumpable, which cannot open the file.

use std::fs::File;
use std::io::{self, ErrorKind};

use crate::host::probes::copy_own_memory;
use crate::host::{KeptFile, Sandbox, thread};
use crate::record::stacks::setting::Stacks;
use crate::symbols::elf::Source;
use crate::trace::model::samples::Sampling;

/// No system has smaller pages, so a block is either all mapped or not at all.
const BLOCK_BYTES: usize = 4096;

const PATH: &str = "/proc/thread-self/mem";

pub enum Memory {
    /// The file stays open only in a descriptor table of our own. From the program's, the child of a `fork` would
    /// inherit it, and could read its parent's memory after giving up its privileges.
    File(Option<KeptFile>),
    SystemCall,
}

impl Memory {
    pub fn open(stacks: Stacks) -> Result<Self, Sampling> {
        // A program that asks for signals has vouched for its filter.
        let may_call = stacks == Stacks::Signals || !Sandbox::now().has_filter();
        match File::open(PATH) {
            Ok(file) => Ok(Self::File(thread::has_own_descriptors().then(|| KeptFile::new(file)))),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                may_call.then_some(Self::SystemCall).ok_or(Sampling::NotDumpable)
            }
            Err(_) => Err(Sampling::Unsupported),
        }
    }
}

impl Source for Memory {
    fn read_at(&self, buffer: &mut [u8], address: u64) -> io::Result<usize> {
        match self {
            Self::File(Some(kept)) => kept.get()?.read_at(buffer, address),
            Self::File(None) => File::open(PATH)?.read_at(buffer, address),
            Self::SystemCall => copy_own_memory(buffer, address),
        }
    }
}

/// Reads words that lie near each other, with one call for each block.
pub struct Words<'a> {
    memory: &'a Memory,
    block: [u8; BLOCK_BYTES],
    block_address: Option<u64>,
}

impl<'a> Words<'a> {
    pub fn new(memory: &'a Memory) -> Self {
        Self { memory, block: [0; BLOCK_BYTES], block_address: None }
    }

    /// `None` if the word is not mapped, or lies in two blocks, as no aligned one does.
    pub fn get<const BYTES: usize>(&mut self, address: u64) -> Option<[u8; BYTES]> {
        let offset = address % BLOCK_BYTES as u64;
        let block_address = address - offset;
        if self.block_address != Some(block_address) {
            self.block_address = None;
            self.memory.read_at(&mut self.block, block_address).ok().filter(|length| *length == BLOCK_BYTES)?;
            self.block_address = Some(block_address);
        }
        self.block[offset as usize..].first_chunk().copied()
    }
}
