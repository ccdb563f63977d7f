//! The order of the scopes on each thread, and what a thread was doing at a given time.

use std::ops::Range;

use crate::Profile;
use crate::base::large::{self, LargeVec};
use crate::base::parallel;
use crate::trace::group::{Forest, Slot};
use crate::trace::model::{Event, Flags, Trace};

/// No climb from an event to the scopes round it goes further. Real programs nest far less, and it keeps a trace that
/// nests without end from taking quadratic time.
const MOST_LEVELS: usize = 256;

/// The event, and then each scope round it.
pub fn outwards(forest: &Forest, event: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(event), |inner| forest.enclosing(*inner)).take(MOST_LEVELS)
}

/// How much of the window the event covers. It is negative if they are apart.
pub fn overlap(event: &Event, window: &Range<i64>) -> i64 {
    event.end().min(window.end) - event.start.max(window.start)
}

/// Whether the event covers over half of the window.
pub fn covers_most(event: &Event, window: &Range<i64>) -> bool {
    !window.is_empty() && overlap(event, window) > (window.end - window.start) / 2
}

fn takes_thread_time(event: &Event) -> bool {
    event.duration > 0 && !event.flags.has(Flags::ASYNC | Flags::COUNTER)
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Neighbours {
    last_child: Slot,
    previous: Slot,
}

/// By event. An instant has a scope before it, but is nobody's child or predecessor.
pub struct Threads(LargeVec<Neighbours>);

impl Threads {
    pub fn new(profile: &Profile) -> Self {
        let mut all = large::zeroed(profile.trace.events.len());
        let mut rest = &mut all[..];
        let shares = profile.shares();
        let parts = shares.ranges().iter().map_while(|share| Some((share, rest.split_off_mut(..share.len())?)));
        parallel::each(shares.threads(), parts, |(share, neighbours)| link_share(profile, share.clone(), neighbours));
        Self(all)
    }

    #[inline]
    pub fn last_child(&self, scope: usize) -> Option<usize> {
        self.0[scope].last_child.get()
    }

    /// The scope before this event that lies directly in the same scope, or like it in none.
    #[inline]
    pub fn previous(&self, event: usize) -> Option<usize> {
        self.0[event].previous.get()
    }

    /// The scopes before this event, the latest first.
    pub fn before(&self, event: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.previous(event), |scope| self.previous(*scope))
    }

    /// The scope's children, the latest first.
    pub fn children(&self, scope: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.last_child(scope), |child| self.previous(*child))
    }
}

/// A share holds all children of its events.
fn link_share(profile: &Profile, share: Range<usize>, neighbours: &mut [Neighbours]) {
    let trace = &profile.trace;
    let forest = profile.forest();
    for section in trace.sections(share.clone()) {
        let mut earlier = section.line.events.start..section.events.start;
        let last_scope = earlier.rfind(|event| takes_thread_time(&trace.events[*event]));
        let mut last_outermost = Slot::of(last_scope.and_then(|scope| outwards(forest, scope).last()));
        for (position, event) in trace.indexed_events(section.events) {
            let last = match forest.enclosing(position) {
                Some(parent) => &mut neighbours[parent - share.start].last_child,
                None => &mut last_outermost,
            };
            let previous = *last;
            if takes_thread_time(event) {
                *last = Slot::of(Some(position));
            }
            neighbours[position - share.start].previous = previous;
        }
    }
}

/// The last of these events, which are on one line, to have started by `time`. The search widens from their end.
pub fn last_started(trace: &Trace, events: Range<usize>, time: i64) -> Option<usize> {
    let mut reach = 8;
    loop {
        let first = events.end.saturating_sub(reach).max(events.start);
        let count = trace.events[first..events.end].partition_point(|event| event.start <= time);
        if count > 0 {
            return Some(first + count - 1);
        }
        if first == events.start {
            return None;
        }
        reach *= 8;
    }
}
