//! Which threads are doing our work or waiting for it. What they do is not the program's.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Each holds a process's and a thread's id, or 0. The child of a `fork` takes its parent's for free.
static THREADS: [AtomicU64; 128] = [const { AtomicU64::new(0) }; 128];
/// How many of them have ever been used.
static USED: AtomicU64 = AtomicU64::new(0);

fn key(thread: u32) -> u64 {
    u64::from(std::process::id()) << u32::BITS | u64::from(thread)
}

/// Sets the calling thread aside until it is dropped. With too many at once, one passes for the program's.
pub struct Aside(Option<&'static AtomicU64>);

impl Aside {
    #[cfg(linux)]
    pub fn begin() -> Self {
        let own = key(rustix::thread::gettid().as_raw_nonzero().get() as u32);
        let take_if_free = |key: u64| (key >> u32::BITS != own >> u32::BITS).then_some(own);
        let index = THREADS.iter().position(|slot| slot.fetch_update(Relaxed, Relaxed, take_if_free).is_ok());
        USED.fetch_max(index.map_or(0, |index| index as u64 + 1), Relaxed);
        Self(index.map(|index| &THREADS[index]))
    }

    #[cfg(not(linux))]
    pub fn begin() -> Self {
        Self(None)
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        if let Some(slot) = self.0 {
            slot.store(0, Relaxed);
        }
    }
}

/// Whether the thread with this system id is one of ours, or is waiting for one.
pub fn is_aside(thread: u32) -> bool {
    let mut held = THREADS[..USED.load(Relaxed) as usize].iter().map(|slot| slot.load(Relaxed));
    held.any(|held| held as u32 == thread && held == key(thread))
}
