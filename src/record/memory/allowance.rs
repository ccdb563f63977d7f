//! How large the buffers of all captures may be for now.
//!
//! A scope cannot read what is free. So it goes by an allowance, which a thread of ours renews as the buffers grow.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use traceme_core::__runtime::{resident_bytes, steady_ns};

use crate::host::headroom::Headroom;
use crate::host::{Commons, ProcessLocal, headroom};

/// From start to save, a capture takes at most this many times its limit.
pub(super) const PEAK_FACTOR: usize = 3;
/// Growth asks for a renewal once `1 / RENEWAL_DIVISOR` of the allowance is used, so the rest lasts until it comes.
const RENEWAL_DIVISOR: usize = 4;
/// Growth also asks for a renewal once the allowance is this old. A reading takes about a thousandth of that.
const FRESH_NS: u64 = 100_000_000;
/// However many neighbours it has, a process may hold what a thousand quiet threads need, if that much is to be had.
const ALWAYS_ALLOWED_BYTES: usize = 8 << 20;

// Relaxed will do for all of these, as nothing else is published with them.
static MOST_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The bound for as long as no thread renews the allowance: all the room that there was at the last reading.
static LASTING_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);
static RENEW_AT_BYTES: AtomicUsize = AtomicUsize::new(0);
static RENEW_AT_NS: AtomicU64 = AtomicU64::new(0);
static IS_DUE: AtomicBool = AtomicBool::new(false);

/// What the thread that renews the allowance has declared to other processes, while there is such a thread.
static RENEWER: ProcessLocal<Renewer> = ProcessLocal::new();

#[derive(Default)]
struct Renewer {
    is_running: AtomicBool,
    declared_bytes: AtomicUsize,
}

fn is_renewed() -> bool {
    RENEWER.get().is_some_and(|renewer| renewer.is_running.load(Relaxed))
}

/// The buffer size that this process has declared to others, or `None` if it has declared nothing.
pub fn declared_bytes() -> Option<usize> {
    RENEWER.get().map(|renewer| renewer.declared_bytes.load(Relaxed)).filter(|bytes| *bytes > 0)
}

/// Whether the buffers may grow to `bytes`. Recording threads call it, and it calls `wake_renewer` if a renewal is due.
pub fn may_grow_to(bytes: usize, wake_renewer: impl FnOnce()) -> bool {
    if !is_renewed() {
        return bytes <= LASTING_BYTES.load(Relaxed);
    }
    let is_due = bytes >= RENEW_AT_BYTES.load(Relaxed) || steady_ns() >= RENEW_AT_NS.load(Relaxed);
    if is_due && !IS_DUE.swap(true, Relaxed) {
        wake_renewer();
    }
    bytes <= MOST_BYTES.load(Relaxed)
}

fn to_usize(bytes: u64) -> usize {
    bytes.try_into().unwrap_or(usize::MAX)
}

/// Sets the allowance for a capture that is starting. It does not look for other processes: the first growth does.
pub fn begin(headroom: Option<usize>) {
    let held = resident_bytes();
    let room = headroom.map_or(u64::MAX, |free| Commons::room(held as u64, free as u64));
    LASTING_BYTES.store(held.saturating_add(to_usize(room)), Relaxed);
    if declared_bytes().is_none() {
        grant(held, to_usize(Commons::share_of(room, 0)));
    }
    RENEW_AT_NS.store(0, Relaxed);
}

fn grant(held: usize, allowance: usize) {
    MOST_BYTES.store(held.saturating_add(allowance), Relaxed);
    // With too little for a slab, every request would be due.
    const SLAB_BYTES: usize = 2 << 20;
    let renew_at =
        if allowance > 2 * SLAB_BYTES { held.saturating_add(allowance / RENEWAL_DIVISOR) } else { usize::MAX };
    RENEW_AT_BYTES.store(renew_at, Relaxed);
    RENEW_AT_NS.store(steady_ns() + FRESH_NS, Relaxed);
}

/// The state of the one thread that renews the allowance.
pub struct Allowance {
    renewer: &'static Renewer,
    /// The file that stands for the tightest memory limit, and the `Commons` on it.
    commons: Option<(PathBuf, Commons)>,
}

impl Allowance {
    pub fn new() -> Self {
        let renewer = RENEWER.get_or_make(|_| Renewer::default());
        renewer.is_running.store(true, Relaxed);
        IS_DUE.store(false, Relaxed);
        RENEW_AT_NS.store(0, Relaxed);
        Self { renewer, commons: None }
    }

    pub fn renew_if_due(&mut self, may_open_files: impl FnOnce() -> bool) {
        if !IS_DUE.load(Relaxed) {
            return;
        }
        let held = resident_bytes();
        let allowance = match may_open_files().then(headroom::now).flatten() {
            Some(headroom) => self.by_reading(held, headroom),
            None => LASTING_BYTES.load(Relaxed).saturating_sub(held),
        };
        grant(held, allowance);
        IS_DUE.store(false, Relaxed);
    }

    fn by_reading(&mut self, held: usize, headroom: Headroom) -> usize {
        let room = Commons::room(held as u64, headroom.least() as u64);
        LASTING_BYTES.store(held.saturating_add(to_usize(room)), Relaxed);
        let Some(physical) = headroom.physical else { return to_usize(room) };
        self.commons.take_if(|(file, _)| *file != physical.file);
        let (_, commons) = self.commons.get_or_insert_with(|| (physical.file.clone(), Commons::of(&physical.file)));
        self.renewer.declared_bytes.store(held, Relaxed);
        // What the others' stops will take is not free.
        let spoken_for = commons.others().bytes.saturating_mul(PEAK_FACTOR as u64 - 1);
        let share = to_usize(commons.allowance(held as u64, (physical.bytes as u64).saturating_sub(spoken_for)));
        share.max(ALWAYS_ALLOWED_BYTES.saturating_sub(held)).min(to_usize(room))
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.renewer.is_running.store(false, Relaxed);
        self.renewer.declared_bytes.store(0, Relaxed);
    }
}
