//! The frames of all captures' samples, each stored once, and their names.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::walk::Place;
use crate::trace::model::samples::{Binary, Frame, NONE, Sample, Samples};

/// What the maps hold for a frame, and for a function beside its name, with their spare room.
const BYTES_PER_FRAME: usize = 128;
const BYTES_PER_FUNCTION: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Call {
    caller: u32,
    binary: u32,
    offset: u64,
}

/// Offsets that have been looked up. They end at `end`, and start at their key in the map.
struct Known {
    end: u64,
    function: u32,
}

#[derive(Default)]
pub struct Tree {
    /// The frames, binaries and functions. It has no samples.
    tables: Samples,
    frame_ids: HashMap<Call, u32>,
    /// By binary and offset.
    known: BTreeMap<(u32, u64), Known>,
    /// The frames whose offsets have not been looked up.
    unnamed: Vec<u32>,
    name_bytes: usize,
    last_frame: u32,
    last_binary: u32,
    last_function: u32,
}

/// `None` once all ids have been used, as an id must never mean two things.
fn next_id(last: &mut u32) -> Option<u32> {
    *last = last.checked_add(1)?;
    Some(*last)
}

impl Tree {
    /// Stores a stack, and returns the id of its innermost frame.
    pub fn add(&mut self, places: &[Place]) -> Option<u32> {
        if places.is_empty() {
            return self.frame_id(Call { caller: NONE, binary: NONE, offset: 0 });
        }
        let mut caller = NONE;
        for in_binary in places.chunk_by(|a, b| std::ptr::eq(&*a.binary, &*b.binary)).rev() {
            let binary = self.binary_id(&in_binary[0].binary)?;
            for place in in_binary.iter().rev() {
                caller = self.frame_id(Call { caller, binary, offset: place.offset })?;
            }
        }
        Some(caller)
    }

    fn binary_id(&mut self, binary: &Binary) -> Option<u32> {
        let is_same = |known: &Binary| known.build_id == binary.build_id && known.path == binary.path;
        if let Some((id, _)) = self.tables.binaries.iter().find(|(_, known)| is_same(known)) {
            return Some(*id);
        }
        let id = next_id(&mut self.last_binary)?;
        self.tables.binaries.insert(id, binary.clone());
        Some(id)
    }

    fn frame_id(&mut self, call: Call) -> Option<u32> {
        if let Some(id) = self.frame_ids.get(&call) {
            return Some(*id);
        }
        let id = next_id(&mut self.last_frame)?;
        let Call { caller, binary, offset } = call;
        let function = self.known_function(binary, offset);
        if function.is_none() && binary != NONE {
            self.unnamed.push(id);
        }
        self.tables.frames.insert(id, Frame { caller, binary, offset, function: function.unwrap_or(NONE) });
        self.frame_ids.insert(call, id);
        Some(id)
    }

    fn known_function(&self, binary: u32, offset: u64) -> Option<u32> {
        let (_, known) = self.known.range((binary, 0)..=(binary, offset)).next_back()?;
        (offset < known.end).then_some(known.function)
    }

    pub fn has_unnamed_frames(&self) -> bool {
        !self.unnamed.is_empty()
    }

    /// Looks up the new frames in their binaries' files.
    pub fn name_frames(&mut self) {
        let mut by_binary: BTreeMap<u32, Vec<(u32, u64)>> = BTreeMap::new();
        for id in std::mem::take(&mut self.unnamed) {
            if let Some(frame) = self.tables.frames.get(&id) {
                by_binary.entry(frame.binary).or_default().push((id, frame.offset));
            }
        }
        for (binary, frames) in by_binary {
            let offsets: Vec<u64> = frames.iter().map(|(_, offset)| *offset).collect();
            self.look_up(binary, &offsets);
            for (id, offset) in frames {
                let function = self.known_function(binary, offset).unwrap_or(NONE);
                self.tables.frames.entry(id).and_modify(|frame| frame.function = function);
            }
        }
    }

    #[cfg(not(feature = "stacks"))]
    fn look_up(&mut self, _binary_id: u32, _offsets: &[u64]) {}

    #[cfg(feature = "stacks")]
    fn look_up(&mut self, binary_id: u32, offsets: &[u64]) {
        use crate::symbols::{self, OWN_PROGRAM};
        let Some(binary) = self.tables.binaries.get_mut(&binary_id) else { return };
        let path = if binary.is_program { OWN_PROGRAM } else { &binary.path };
        // A file that is gone or has been replaced leaves offsets, which another copy can name later.
        let names = symbols::name_offsets(path.as_ref(), &binary.build_id, offsets).ok();
        binary.is_stripped |= names.as_ref().is_some_and(|names| names.is_stripped);
        for offset in offsets {
            if self.known_function(binary_id, *offset).is_some() {
                continue;
            }
            let symbol = names.as_ref().and_then(|names| names.get(*offset));
            if let Some(symbol) = symbol
                && let Some(function) = next_id(&mut self.last_function)
            {
                self.name_bytes += symbol.name.len();
                self.tables.functions.insert(function, symbol.name.clone());
                self.known.insert((binary_id, symbol.offsets.start), Known { end: symbol.offsets.end, function });
            } else {
                self.known.insert((binary_id, *offset), Known { end: offset.saturating_add(1), function: NONE });
            }
        }
    }

    /// Gives `samples` the frames, binaries and functions that they lead to.
    pub fn describe(&self, samples: Vec<Sample>) -> Samples {
        self.tables.select(samples)
    }

    pub fn bytes(&self) -> usize {
        self.tables.frames.len() * BYTES_PER_FRAME + self.known.len() * BYTES_PER_FUNCTION + self.name_bytes
    }

    /// Forgets all that the stacks with these innermost frames do not need.
    pub fn keep_only(&mut self, innermost: HashSet<u32>) {
        self.tables.keep_stacks(innermost);
        let Samples { frames, functions, .. } = &self.tables;
        self.frame_ids.retain(|_, id| frames.contains_key(id));
        self.unnamed.retain(|id| frames.contains_key(id));
        self.known.retain(|_, known| functions.contains_key(&known.function));
        self.name_bytes = functions.values().map(String::len).sum();
    }
}
