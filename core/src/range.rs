//! Recording an event whose times are given afterwards.
//!
//! Its record is an instant at the moment that it is written, with the given times beside it. So a chunk's records stay
//! in order of time, and rings, late values and losses treat it like any other.

use std::ops::Range;
use std::time::Instant;

use crate::args::{ArgValue, Args};
use crate::buffer::{Admitted, scopes};
use crate::format::{GivenTimes, MOST_VALUES};
use crate::local::{self, RECORDER};
use crate::scope::list_values;
use crate::slow_steps;
use crate::system::instants;

/// Not inlined, to keep call sites small; sites with the same argument types share one copy.
#[inline(never)]
pub fn record_range<A: Args>(site: Admitted, times: Range<Instant>, args: A, is_step: bool) {
    let values = args.values();
    let times = GivenTimes { start_ns: instants::steady_ns_of(times.start), end_ns: instants::steady_ns_of(times.end) };
    let is_watched = is_step && slow_steps::are_watched();
    let is_recorded = !is_watched
        && local::peek(
            #[inline(always)]
            |thread| scopes::try_add_range(&RECORDER, thread, site, times, &values),
        );
    if !is_recorded {
        let mut list = [ArgValue::Absent; MOST_VALUES];
        record_slowly(site, times, list_values(&values, &mut list));
    }
}

#[cold]
#[inline(never)]
fn record_slowly(site: Admitted, times: GivenTimes, values: &[ArgValue]) {
    slow_steps::with_name_formatted(site.site(), values, |values| {
        local::with_thread(|thread| scopes::add_range(&RECORDER, thread, site, times, values));
        slow_steps::note_range(site.site(), times, values);
    });
}
