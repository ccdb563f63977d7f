//! Answers what recording asks for in the middle of an event.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use traceme_core::__runtime::slow_steps::StepKind;
use traceme_core::__runtime::{Attention, Runtime, ask_for_attention, part_from_parent, set_runtime};
use traceme_core::__runtime::{steady_ns, stop_asking_for_attention};

use crate::Result;
use crate::host::{self, Background, Service};
use crate::record::{memory, persist, states, watch};

/// When this process was forked, on the steady clock, or 0 if it is not the child of a `fork`.
static FORKED_AT_NS: AtomicU64 = AtomicU64::new(0);

/// Starts a job that a child starts again at its first event.
pub fn in_background<S: Service>(
    start: impl Fn(Option<&S>) -> Result<S> + Send + Sync + 'static,
) -> Result<Background<S>> {
    set_runtime(&Hooks);
    host::on_fork_in_child(enter_child);
    Background::start(start)
}

fn enter_child() {
    part_from_parent();
    FORKED_AT_NS.store(steady_ns(), Relaxed);
    ask_for_attention(Attention::Forked);
}

/// Whether work that began at this time by the steady clock is that of an ancestor, which a `fork` copied.
pub fn is_inherited(began_ns: u64) -> bool {
    began_ns < FORKED_AT_NS.load(Relaxed)
}

struct Hooks;

impl Runtime for Hooks {
    fn attend(&self, reason: Attention) {
        match reason {
            Attention::Forked => {
                if host::resume() {
                    stop_asking_for_attention(reason);
                }
            }
            Attention::Idle => {
                if stop_asking_for_attention(reason) {
                    states::wake_sampler();
                }
            }
        }
    }

    fn thread_ends(&self, system_id: u64, life: Duration) {
        states::read_ending_thread(system_id as u32, life);
    }

    fn may_grow_to(&self, bytes: usize) -> bool {
        memory::may_grow_to(bytes, states::wake_sampler)
    }

    fn wake_drainer(&self, slot: usize) {
        persist::sharing::wake_drainer(slot);
    }

    fn share_block(&self, slot: usize, index: u32, block: &'static [AtomicU64]) -> bool {
        persist::sharing::share_block(slot, index, block)
    }

    fn share_site(&self, slot: usize, id: u32, entry: &[AtomicU64]) {
        persist::sharing::share_site(slot, id, entry);
    }

    fn unshare(&self, blocks: &'static [AtomicU64], frees_file: bool) -> bool {
        host::unshare(blocks, frees_file)
    }

    fn step_ended(&self, kind: StepKind, start: u64, end: u64) {
        watch::kinds::note_end(kind, start, end);
    }

    fn step_failed(&self, kind: StepKind, start: u64, now: u64) {
        watch::kinds::note_failure(kind, start, now);
    }
}
