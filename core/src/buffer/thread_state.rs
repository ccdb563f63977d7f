//! All that one thread keeps for recording.

use std::cell::Cell;

use super::allocated::Allocated;
use super::cells::SpareCells;
use super::open_scopes::OpenScopes;
use super::running_sums::RunningSums;
use super::writer::{Identity, Writer};
use crate::platform::MOST_CAPTURES;

/// One for each `Listing`.
pub const TABLES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// It has not recorded yet.
    New,
    Running,
    /// Nothing will tell of its end any more, so it gives back what it took after each event.
    Ending,
}

/// It has no destructor, so a thread-local of it is reached without a check and is usable inside other destructors.
pub struct ThreadState {
    pub(super) writers: [Writer; MOST_CAPTURES],
    pub(super) spare_cells: [SpareCells; TABLES],
    pub(super) identity: Identity,
    events: Cell<u8>,
    late_values: Cell<u32>,
    /// The id of the task that it is polling, or 0.
    pub current_task: Cell<u64>,
    /// The id of the waker behind the innermost relay that it is polling with, or 0.
    pub polling_target: Cell<usize>,
    /// The id of the waker that a wake which it has noted already is on its way to, or 0.
    pub waking_target: Cell<usize>,
    pub life: Cell<Life>,
    pub allocated: Allocated,
    pub open_scopes: OpenScopes,
    pub(super) sums: RunningSums,
}

impl ThreadState {
    #[allow(clippy::new_without_default, reason = "a thread-local needs a `const fn`")]
    pub const fn new() -> Self {
        Self {
            writers: [const { Writer::new() }; _],
            spare_cells: [const { SpareCells::new() }; _],
            identity: Identity::new(),
            events: Cell::new(0),
            late_values: Cell::new(0),
            current_task: Cell::new(0),
            polling_target: Cell::new(0),
            waking_target: Cell::new(0),
            life: Cell::new(Life::New),
            allocated: Allocated::new(),
            open_scopes: OpenScopes::new(),
            sums: RunningSums::new(),
        }
    }

    pub fn set_ids(&self, serial: u32, system_id: u64) {
        self.identity.serial.set(serial);
        self.identity.system_id.set(system_id);
    }

    pub fn set_name(&self, name: &str) {
        self.identity.set_name(name);
    }

    #[inline(always)]
    pub fn serial(&self) -> u32 {
        self.identity.serial.get()
    }

    pub fn system_id(&self) -> u64 {
        self.identity.system_id.get()
    }

    /// It wraps.
    #[inline(always)]
    pub fn event_count(&self) -> u8 {
        self.events.get()
    }

    #[inline(always)]
    pub(super) fn next_sequence(&self) -> u8 {
        let sequence = self.events.get();
        self.events.set(sequence.wrapping_add(1));
        sequence
    }

    pub(super) fn next_late_serial(&self) -> u32 {
        let serial = self.late_values.get();
        self.late_values.set(serial.wrapping_add(1));
        serial
    }
}
