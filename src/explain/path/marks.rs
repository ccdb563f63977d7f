//! What walks leave on the events that they pass.
//!
//! A walk marks only its own step's events, so walks on different threads never meet. The atomics only let them share
//! the arrays.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use crate::Profile;
use crate::base::large::{self, LargeVec};
use crate::trace::model::Trace;

/// How the walk came into an event.
#[derive(Clone, Copy, PartialEq)]
pub enum Entered {
    Never,
    FromOutside,
    ByHandOver,
    FromInside,
}

impl Entered {
    /// In the order of their discriminants.
    const ALL: [Self; 4] = [Self::Never, Self::FromOutside, Self::ByHandOver, Self::FromInside];
}

/// By event. An event is referred to by one more than its index, and none by 0. Instants are nobody's children.
pub struct Marks {
    /// The last that no walk has passed.
    last_child: LargeVec<AtomicU32>,
    previous_sibling: LargeVec<AtomicU32>,
    entered: LargeVec<AtomicU8>,
}

impl Marks {
    pub fn new(profile: &Profile) -> Self {
        let trace = &profile.trace;
        let forest = profile.forest();
        let count = trace.events.len();
        let marks = Self {
            last_child: large::zeroed(count),
            previous_sibling: large::zeroed(count),
            entered: large::zeroed(count),
        };
        profile.shares().map(|share| {
            for (child, _) in trace.indexed_events(share).filter(|(_, event)| event.duration > 0) {
                if let Some(parent) = forest.enclosing(child) {
                    marks.previous_sibling[child].store(marks.last_child[parent].load(Relaxed), Relaxed);
                    marks.last_child[parent].store(child as u32 + 1, Relaxed);
                }
            }
        });
        marks
    }

    /// The scope's last child that started before `now`. Later children are passed for good.
    #[inline]
    pub fn child_before(&self, trace: &Trace, parent: usize, now: i64) -> Option<usize> {
        let last_child = &self.last_child[parent];
        loop {
            let child = last_child.load(Relaxed).checked_sub(1)? as usize;
            if trace.events[child].start < now {
                return Some(child);
            }
            last_child.store(self.previous_sibling[child].load(Relaxed), Relaxed);
        }
    }

    #[inline]
    pub fn entered(&self, event: usize) -> Entered {
        Entered::ALL[usize::from(self.entered[event].load(Relaxed))]
    }

    #[inline]
    pub fn enter(&self, event: usize, how: Entered) {
        self.entered[event].store(how as u8, Relaxed);
    }
}
