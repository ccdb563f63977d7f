//! Activities: work that ought to finish, which the application's watchdog can list. They need no capture.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::args::Args;
use crate::buffer::{Admitted, Audience, EntryId, Listing};
use crate::platform::IS_OFF;
use crate::site::Site;
use crate::span;

static LEVEL: AtomicU8 = AtomicU8::new(1);

/// Watches activities of this level and below from now on. The default is 1, which includes a `ThreadPool`'s
/// queued jobs; 2 is meant for each node of an executor, and 0 watches nothing.
pub fn set_level(level: u8) {
    LEVEL.store(level, Relaxed);
}

/// Whether an activity of this level would be watched now.
#[inline(always)]
pub fn enabled(level: u8) -> bool {
    !IS_OFF && LEVEL.load(Relaxed) >= level.max(1)
}

/// Names an activity, for ending it where a guard cannot go. The default names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActivityId(u64);

impl From<ActivityId> for u64 {
    fn from(id: ActivityId) -> Self {
        id.0
    }
}

impl From<u64> for ActivityId {
    fn from(id: u64) -> Self {
        Self(id)
    }
}

/// Ends an activity, on any thread. Ending one twice, or one that was not watched, does nothing.
#[inline]
pub fn end(id: ActivityId) {
    if id.0 != 0 {
        end_watched(EntryId(id.0));
    }
}

#[inline(never)]
fn end_watched(id: EntryId) {
    span::end_in(Listing::Activities, id);
}

/// Something in flight, from [`watch!`](crate::watch). It ends when dropped, on whichever thread.
#[derive(Debug, Default)]
#[must_use = "the activity ends when this guard is dropped; write `let _activity = watch!(...)`"]
pub struct Activity(ActivityId);

impl Activity {
    /// Its id, as in a snapshot.
    pub fn id(&self) -> ActivityId {
        self.0
    }

    /// Leaves it open until [`end`] is called with the id, as in code that is driven by callbacks.
    #[must_use = "the activity stays open until `activity::end` is given this id"]
    pub fn into_id(mut self) -> ActivityId {
        std::mem::take(&mut self.0)
    }

    /// Ends it now, as dropping does.
    #[inline]
    pub fn end(self) {}
}

impl Drop for Activity {
    #[inline]
    fn drop(&mut self) {
        end(self.0);
    }
}

/// Values are copied or formatted here, so that a snapshot never runs the program's code.
#[doc(hidden)]
#[inline(never)]
pub fn begin<A: Args>(site: &Site, level: u8, args: A) -> Activity {
    begin_admitted(site.look_up(level), args)
}

/// For work that captures have as a task already, and would otherwise count twice.
#[doc(hidden)]
#[inline]
pub fn begin_outside_captures<A: Args>(site: &Site, level: u8, args: A) -> Activity {
    begin_admitted(Admitted { audience: Audience::NOBODY, ..site.look_up(level) }, args)
}

#[inline(always)]
fn begin_admitted<A: Args>(site: Admitted, args: A) -> Activity {
    if site.site() == 0 {
        return Activity::default();
    }
    Activity(ActivityId(span::begin_in(Listing::Activities, site, &args.values()).0))
}
