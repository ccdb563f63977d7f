//! What the watchdog can list with no capture running: activities, and the jobs in a pool's queue.

use std::sync::atomic::Ordering::Relaxed;

use crate::args::ArgValue;
use crate::buffer::{Admitted, Audience, EntryCopy, EntryId, Listing, Phase};
use crate::format::{Header, Kind};
use crate::local::RECORDER;
use crate::platform::AtomicU64;
use crate::span;

/// Gives `visit` each entry that is open, and returns how many have ever found the table full. It holds up no thread.
pub fn read_listed(listing: Listing, visit: impl FnMut(&EntryCopy)) -> u64 {
    let table = RECORDER.table(listing);
    table.read(|_, phase| phase == Phase::Open, visit);
    table.refused.load(Relaxed)
}

pub fn site_table() -> &'static [AtomicU64] {
    RECORDER.sites.words()
}

/// Lists a job as queued until it is dropped. Its record has no site, and one value: the name of its pool.
pub struct ListedJob(EntryId);

impl ListedJob {
    /// `None` if the table is full.
    pub fn new(pool: &str) -> Option<Self> {
        let site = Admitted { header: Header::new(Kind::Span, 0), audience: Audience::NOBODY };
        let id = span::begin_in(Listing::Jobs, site, &(ArgValue::Str(pool), ()));
        (!id.is_none()).then(|| Self(id))
    }
}

impl Drop for ListedJob {
    fn drop(&mut self) {
        span::end_in(Listing::Jobs, self.0);
    }
}
