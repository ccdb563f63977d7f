//! Walks one stack.

use std::sync::Arc;

use framehop::FrameAddress;

use super::functions::Functions;
use super::images::{Image, Images};
use super::loads::Loads;
use super::machine::{self, UNKNOWN};
use super::memory::{Memory, Words};
use crate::record::stacks::setting::Stacks;
use crate::record::stacks::snapshot::{Registers, Snapshot};
use crate::record::stacks::walk::{Place, Walk, own_cpu_ns};
use crate::trace::model::samples::{MOST_FRAMES, Sampling};

/// A walk that ends within this many frames of a frame pointer from a prologue may have followed stale words.
const MOST_STRAY_FRAMES: usize = 2;

pub struct Unwinder {
    memory: Memory,
    code: Code,
}

#[derive(Default)]
struct Code {
    images: Images,
    functions: Functions,
    loads: Loads,
    /// The images that this walk has found to be loaded still.
    checked: Vec<Arc<Image>>,
}

impl Unwinder {
    pub fn new(stacks: Stacks) -> Result<Self, Sampling> {
        Ok(Self { memory: Memory::open(stacks)?, code: Code::default() })
    }

    /// Whether the process was dumpable at the start. If not, the kernel does not tell where its threads are blocked.
    pub fn is_dumpable(&self) -> bool {
        matches!(self.memory, Memory::File(_))
    }

    /// Walks the stack of a blocked thread where it lies. The caller must check that the thread did not run meanwhile.
    pub fn walk_blocked(&mut self, registers: &Registers) -> Walk {
        let mut words = Words::new(&self.memory);
        // A library stays loaded while a thread is blocked in it.
        let walk = self.code.walk(&self.memory, registers, None, &mut |address| words.get(address));
        #[cfg(target_arch = "aarch64")]
        if walk.places.len() == 1
            && let Some(registers) = super::leaf::with_caller(&self.memory, &self.code.images, registers)
        {
            let whole = self.code.walk(&self.memory, &registers, None, &mut |address| words.get(address));
            return Walk { learning_ns: walk.learning_ns + whole.learning_ns, ..whole };
        }
        walk
    }

    pub fn walk_copy(&mut self, snapshot: &Snapshot) -> Walk {
        let mut read = |address: u64| {
            let offset = address.checked_sub(snapshot.registers.stack_pointer)?;
            snapshot.stack.get(offset as usize..)?.first_chunk().copied()
        };
        self.code.walk(&self.memory, &snapshot.registers, Some(snapshot.at_ns), &mut read)
    }
}

impl Code {
    /// The image that is at `address` now, if it was there too when the stack was copied.
    fn image(&mut self, memory: &Memory, address: u64, copied_ns: Option<u64>) -> Option<Arc<Image>> {
        if let Some(image) = self.checked.iter().find(|image| image.addresses.contains(&address)) {
            return Some(Arc::clone(image));
        }
        if let Some(gone) = self.images.get(address).filter(|image| !image.is_still_loaded(memory)).cloned() {
            self.images.remove(&gone);
        }
        if self.images.get(address).is_none() {
            self.images.search(memory);
        }
        let image = self.images.get(address)?;
        if copied_ns.is_some_and(|at_ns| !self.loads.has_stayed(image, at_ns)) {
            return None;
        }
        self.checked.push(Arc::clone(image));
        Some(Arc::clone(image))
    }

    /// Whether the function at `address` has an unwind table, which is copied if it is new.
    fn has_table(&mut self, memory: &Memory, image: &Arc<Image>, address: u64, walk: &mut Walk) -> bool {
        if self.functions.knows(image, address) {
            return true;
        }
        let began_ns = own_cpu_ns();
        let has_table = self.functions.learn(memory, image, address);
        walk.learning_ns += own_cpu_ns().saturating_sub(began_ns);
        has_table
    }

    fn walk(
        &mut self,
        memory: &Memory,
        from: &Registers,
        copied_ns: Option<u64>,
        read: &mut dyn FnMut(u64) -> Option<[u8; 8]>,
    ) -> Walk {
        self.checked.clear();
        let mut walk = Walk { places: Vec::new(), is_cut: true, learning_ns: 0 };
        let mut registers = machine::registers(from);
        let mut frame = FrameAddress::from_instruction_pointer(from.program_counter);
        // How many frames were found before the frame pointer was taken from a prologue.
        let mut certain_frames = None;
        while walk.places.len() < MOST_FRAMES {
            let address = frame.address_for_lookup();
            let Some(image) = self.image(memory, address, copied_ns) else { break };
            let has_table = self.has_table(memory, &image, address, &mut walk);
            // A word of the stack that leads to no function may be the program's data, which must not be stored.
            if has_table || !frame.is_return_address() {
                walk.places.push(Place { binary: Arc::clone(&image.binary), offset: address.wrapping_sub(image.bias) });
            }
            if !has_table {
                break;
            }
            if machine::frame_pointer(&registers) == 0 {
                machine::set_frame_pointer(&mut registers, UNKNOWN);
            }
            let mut has_read_stack = false;
            let mut read_word = |address| {
                has_read_stack = true;
                read(address).map(u64::from_le_bytes).ok_or(())
            };
            let mut caller = self.functions.step(frame, &mut registers, &mut read_word);
            if caller == Err(framehop::Error::CouldNotReadStack(UNKNOWN))
                && let Some(bytes) = self.functions.frame_bytes(memory, address)
            {
                certain_frames.get_or_insert(walk.places.len());
                let frame_pointer = registers.sp().saturating_add(bytes);
                machine::set_frame_pointer(&mut registers, frame_pointer);
                caller = self.functions.step(frame, &mut registers, &mut read_word);
            }
            let Ok(caller) = caller else { break };
            let Some(caller) = caller.and_then(FrameAddress::from_return_address) else {
                walk.is_cut = !machine::is_start_of_thread(walk.places.len(), has_read_stack);
                break;
            };
            frame = caller;
        }
        // A prologue misleads in a function that moves its stack pointer later. Then the walk soon comes to nothing.
        if let Some(certain_frames) = certain_frames
            && walk.is_cut
            && walk.places.len() <= certain_frames + MOST_STRAY_FRAMES
        {
            walk.places.truncate(certain_frames);
        }
        walk
    }
}
