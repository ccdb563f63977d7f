//! Which places of a recording file are free.

use std::collections::BTreeMap;

use super::layout::{PIECES, Place};

/// The mask of a divided slot whose pieces are all free. Bit 0 stands for the slot's own index, and is never set.
const ALL_PIECES: u16 = u16::MAX - 1;
const _: () = assert!(PIECES == u16::BITS as u64);

#[derive(Default)]
pub struct FreePlaces {
    pub slot_count: u64,
    slots: Vec<u64>,
    /// A mask of the free pieces of each divided slot. A slot with none is left out.
    pieces: BTreeMap<u64, u16>,
    pub divided_count: u64,
}

impl FreePlaces {
    pub fn after(slot_count: u64) -> Self {
        Self { slot_count, ..Self::default() }
    }

    pub fn used_slots(&self) -> u64 {
        self.slot_count - self.slots.len() as u64
    }

    /// Takes a free piece from the first slot that has one, so that later slots may empty.
    pub fn take_piece(&mut self) -> Option<Place> {
        let mut first = self.pieces.first_entry()?;
        let place = Place::piece(*first.key(), first.get().trailing_zeros().into());
        *first.get_mut() &= *first.get() - 1;
        if *first.get() == 0 {
            first.remove();
        }
        Some(place)
    }

    /// A free slot, or a new one if the file has fewer than `most_slots`.
    pub fn take_slot(&mut self, most_slots: u64) -> Option<u64> {
        if self.slots.is_empty() && self.slot_count < most_slots {
            self.slot_count += 1;
            return Some(self.slot_count - 1);
        }
        self.slots.pop()
    }

    /// Divides a slot that the caller has taken into free pieces.
    pub fn divide(&mut self, slot: u64) {
        self.pieces.insert(slot, ALL_PIECES);
        self.divided_count += 1;
    }

    /// Frees a place. If that empties a divided slot, returns the slot, which the caller must then give back too.
    pub fn give_back(&mut self, place: Place) -> Option<u64> {
        if place.is_whole() {
            self.slots.push(place.slot());
            return None;
        }
        let free = self.pieces.entry(place.slot()).or_default();
        *free |= 1 << place.piece_number();
        if *free != ALL_PIECES {
            return None;
        }
        self.pieces.remove(&place.slot());
        self.divided_count = self.divided_count.saturating_sub(1);
        Some(place.slot())
    }

    /// Stops reusing the slots that are free now. On a full disk, they may have no space behind them.
    pub fn forget_free_slots(&mut self) {
        self.slots.clear();
    }
}
