//! Stands in for the unwinder and for running threads' snapshots, where there are no stacks.

use super::setting::Stacks;
use super::snapshot::{Registers, Snapshot};
use super::walk::Walk;
use crate::trace::model::Change;
use crate::trace::model::samples::Sampling;

pub enum Unwinder {}

impl Unwinder {
    pub fn new(_stacks: Stacks) -> Result<Self, Sampling> {
        Err(if cfg!(feature = "stacks") { Sampling::Unsupported } else { Sampling::Off })
    }

    pub fn is_dumpable(&self) -> bool {
        match *self {}
    }

    pub fn walk_blocked(&mut self, _registers: &Registers) -> Walk {
        match *self {}
    }

    pub fn walk_copy(&mut self, _snapshot: &Snapshot) -> Walk {
        match *self {}
    }
}

pub struct Running;

impl Running {
    pub fn start(_stacks: Stacks) -> Self {
        Self
    }

    pub fn sampling(&self) -> Sampling {
        Sampling::Unsupported
    }

    pub fn move_probes(&mut self) {}

    pub fn note(&mut self, _changes: &[Change]) {}

    pub fn forget(&mut self, _thread: u32) {}

    pub fn drain(&mut self, _each: impl FnMut(Snapshot)) -> u64 {
        0
    }
}
