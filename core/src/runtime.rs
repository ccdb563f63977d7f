//! What recording asks of the application's side of traceme, which alone has threads and files.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::Duration;

use crate::platform::{AtomicU8, AtomicU64};
use crate::step_kind::StepKind;
use crate::system::memory;

/// Its methods are called on the program's threads, in the middle of an event. But for `attend`, they must not wait
/// for long, allocate or open anything.
pub trait Runtime: Sync {
    /// For the first events after `ask_for_attention`.
    fn attend(&self, reason: Attention);

    /// For a thread that has recorded, with the time since its first event.
    fn thread_ends(&self, system_id: u64, life: Duration);

    /// Whether the buffers of all captures may come to this many bytes.
    fn may_grow_to(&self, bytes: usize) -> bool;

    fn wake_drainer(&self, slot: usize);

    /// Makes an empty block of the drained capture in `slot` outlive the process. False if it stays private.
    fn share_block(&self, slot: usize, index: u32, block: &'static [AtomicU64]) -> bool;

    fn share_site(&self, slot: usize, id: u32, entry: &[AtomicU64]);

    /// Puts private zeros in the place of shared blocks. With `frees_file`, their part of the file is freed too. False
    /// if they stay shared. It is also called in the child of a `fork`.
    fn unshare(&self, blocks: &'static [AtomicU64], frees_file: bool) -> bool;

    /// For each step that ends while steps are watched. The times are in ticks.
    fn step_ended(&self, kind: StepKind, start: u64, end: u64);

    /// For each that is given the argument `error = true`, which happened at the tick `now`.
    fn step_failed(&self, kind: StepKind, start: u64, now: u64);
}

static RUNTIME: OnceLock<&'static dyn Runtime> = OnceLock::new();

/// The first one stays.
pub fn set_runtime(runtime: &'static dyn Runtime) {
    RUNTIME.get_or_init(|| runtime);
}

pub fn runtime() -> Option<&'static dyn Runtime> {
    RUNTIME.get().copied()
}

/// Why the next event is to call the runtime.
#[derive(Clone, Copy)]
pub enum Attention {
    /// The thread that reads thread states is in a long sleep.
    Idle = 1,
    /// This is the child of a `fork`, which has none of traceme's threads yet.
    Forked = 2,
}

/// Every event reads it, so it has a cache line to itself.
#[repr(align(64))]
struct Reasons(AtomicU8);

static REASONS: Reasons = Reasons(AtomicU8::new(0));

pub fn ask_for_attention(reason: Attention) {
    REASONS.0.fetch_or(reason as u8, Release);
}

/// Returns whether it was still asked for.
pub fn stop_asking_for_attention(reason: Attention) -> bool {
    REASONS.0.fetch_and(!(reason as u8), AcqRel) & reason as u8 != 0
}

#[inline(always)]
pub fn needs_attention() -> bool {
    REASONS.0.load(Relaxed) != 0
}

pub fn attend() {
    let reasons = REASONS.0.load(Acquire);
    for reason in [Attention::Forked, Attention::Idle] {
        if reasons & reason as u8 != 0
            && let Some(runtime) = runtime()
        {
            runtime.attend(reason);
        }
    }
}

pub fn may_populate(bytes: usize) -> bool {
    runtime().is_none_or(|runtime| runtime.may_grow_to(memory::resident_bytes().saturating_add(bytes)))
}

pub fn wake_drainer(slot: usize) {
    if let Some(runtime) = runtime() {
        runtime.wake_drainer(slot);
    }
}

pub fn share_block(slot: usize, index: u32, block: &'static [AtomicU64]) -> bool {
    runtime().is_some_and(|runtime| runtime.share_block(slot, index, block))
}

pub fn share_site(slot: usize, id: u32, entry: &[AtomicU64]) {
    if let Some(runtime) = runtime() {
        runtime.share_site(slot, id, entry);
    }
}

pub fn unshare<const WORDS: usize>(blocks: &'static [[AtomicU64; WORDS]], frees_file: bool) -> bool {
    runtime().is_some_and(|runtime| runtime.unshare(blocks.as_flattened(), frees_file))
}
