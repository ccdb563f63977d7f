//! The unwind tables of the functions that samples have met, and a step from a frame to its caller.

use std::collections::BTreeMap;
use std::sync::Arc;

use framehop::{CacheNative, FrameAddress, MayAllocateDuringUnwind, UnwindRegsNative, Unwinder, UnwinderNative};

use super::entry::Entry;
use super::images::Image;
use super::machine;
use super::memory::Memory;
use crate::symbols::elf::Source;

/// All tables are forgotten once they take this much, which is about 4,000 functions.
pub const MOST_BYTES: usize = 2 << 20;
/// What framehop and the map hold for a function, beside its table.
const BYTES_PER_FUNCTION: usize = 448;
/// How far into a function its prologue is looked for.
const MOST_CODE_BYTES: u64 = 1024;

struct Function {
    end: u64,
    image: Arc<Image>,
    /// What its prologue says, once that has been read.
    frame_bytes: Option<Option<u64>>,
}

#[derive(Default)]
pub struct Functions {
    by_start: BTreeMap<u64, Function>,
    tables: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    rules: CacheNative<MayAllocateDuringUnwind>,
    bytes: usize,
}

impl Functions {
    fn get(&mut self, address: u64) -> Option<(u64, &mut Function)> {
        let (start, function) = self.by_start.range_mut(..=address).next_back()?;
        (address < function.end).then_some((*start, function))
    }

    pub fn knows(&mut self, image: &Arc<Image>, address: u64) -> bool {
        match self.get(address) {
            Some((_, function)) if Arc::ptr_eq(&function.image, image) => true,
            Some(_) => {
                *self = Self::default();
                false
            }
            None => false,
        }
    }

    /// Copies the table of the function at `address`. Returns whether it has one.
    pub fn learn(&mut self, memory: &Memory, image: &Arc<Image>, address: u64) -> bool {
        let Some(entry) = image.unwind_index.and_then(|index| Entry::read(memory, index, address)) else {
            return false;
        };
        // Those of a library that was here before may lie within it.
        if self.bytes > MOST_BYTES || self.by_start.range(entry.addresses.clone()).next().is_some() {
            *self = Self::default();
        }
        self.bytes += BYTES_PER_FUNCTION + entry.table.len();
        let function = Function { end: entry.addresses.end, image: Arc::clone(image), frame_bytes: None };
        self.by_start.insert(entry.addresses.start, function);
        self.tables.add_module(entry.into_module());
        true
    }

    /// How far the frame pointer of a known function is above its stack pointer.
    pub fn frame_bytes(&mut self, memory: &Memory, address: u64) -> Option<u64> {
        let (start, function) = self.get(address)?;
        let length = (function.end - start).min(MOST_CODE_BYTES) as usize;
        *function.frame_bytes.get_or_insert_with(|| machine::frame_bytes(&memory.bytes(start, length).ok()?))
    }

    /// Moves `registers` from a known function to its caller, and returns the address that it returns to.
    pub fn step(
        &mut self,
        address: FrameAddress,
        registers: &mut UnwindRegsNative,
        mut read: &mut dyn FnMut(u64) -> Result<u64, ()>,
    ) -> Result<Option<u64>, framehop::Error> {
        self.tables.unwind_frame(address, registers, &mut self.rules, &mut read)
    }
}
