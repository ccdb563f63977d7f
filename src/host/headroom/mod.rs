//! How much more memory the process may use.

#[cfg(linux)]
mod linux;
mod physical;
#[cfg(not(linux))]
mod portable;

use std::time::{Duration, Instant};

#[cfg(linux)]
pub use self::linux::{by_address_space, physical};
use self::physical::Physical;
#[cfg(not(linux))]
pub use self::portable::{by_address_space, physical};
use super::Lock;

/// How many more bytes of physical memory and of address space the process may use.
pub struct Headroom {
    pub physical: Option<Physical>,
    pub address_space: Option<usize>,
}

impl Headroom {
    pub fn least(&self) -> usize {
        least(self.physical.as_ref().map(|physical| physical.bytes), self.address_space).unwrap_or(usize::MAX)
    }
}

/// Reads the current headroom. `None` if the system does not report it.
pub fn now() -> Option<Headroom> {
    let headroom = Headroom { physical: physical(), address_space: by_address_space() };
    (headroom.physical.is_some() || headroom.address_space.is_some()).then_some(headroom)
}

/// The smallest headroom in bytes. The physical part is cached for a second, as it is slow to read.
pub fn recent() -> Option<usize> {
    const KEPT_FOR: Duration = Duration::from_secs(1);
    static LATEST: Lock<Option<(Instant, Option<usize>)>> = Lock::new();
    let mut latest = LATEST.lock();
    latest.take_if(|(read_at, _)| read_at.elapsed() > KEPT_FOR);
    let read = || (Instant::now(), physical().map(|physical| physical.bytes));
    let (_, physical) = latest.get_or_insert_with(read);
    least(*physical, by_address_space())
}

fn least(a: Option<usize>, b: Option<usize>) -> Option<usize> {
    a.into_iter().chain(b).min()
}
