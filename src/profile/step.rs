//! A view of one step.

use std::fmt;
use std::time::Duration;

use super::{Event, Profile};
use crate::trace::model::{Group, names};

/// One step of a [`Profile`]: a root, and all that is nested in it or linked from it.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    profile: &'a Profile,
    index: usize,
}

impl<'a> Step<'a> {
    pub(crate) fn new(profile: &'a Profile, index: usize) -> Self {
        Self { profile, index }
    }

    fn raw(self) -> &'a Group {
        &self.profile.trace.groups[self.index]
    }

    /// Its `group_id` in the file.
    pub fn id(self) -> i64 {
        self.raw().id
    }

    /// The step's name, such as `train 3`.
    pub fn name(self) -> &'a str {
        &self.profile.trace.strings[self.raw().name]
    }

    /// Its name without the number or label that it ends in, such as `train`.
    pub fn kind(self) -> &'a str {
        self.profile.trace.step_id(self.raw()).kind
    }

    /// The number that the program gave it.
    pub fn number(self) -> Option<i64> {
        self.raw().number
    }

    /// The event that starts it. Of [several roots](Self::roots), it is the first.
    pub fn root(self) -> Event<'a> {
        Event::new(self.profile, self.raw().root)
    }

    /// Its root, and then those of its [peers](crate::group#peers), if several threads have one.
    pub fn roots(self) -> impl Iterator<Item = Event<'a>> + Clone {
        self.profile.trace.roots_of(self.raw()).map(move |root| Event::new(self.profile, root))
    }

    /// From its first root's start to its last root's end. Work that no root waited for is in the step, but may end later.
    ///
    /// A loop iteration or an asynchronous TensorFlow call lasts until the last of its events ends.
    pub fn duration(self) -> Duration {
        super::duration(self.raw().end - self.raw().start)
    }

    #[cfg(feature = "analysis")]
    pub(crate) fn start_unix_time(self) -> Option<crate::base::time::Time> {
        self.profile.trace.unix_time(self.raw().start)
    }

    /// Its events, the root among them, thread by thread.
    pub fn events(self) -> impl ExactSizeIterator<Item = Event<'a>> + Clone {
        self.profile.members(self.index).iter().map(move |index| Event::new(self.profile, *index as usize))
    }

    /// Whether some of its events may have been overwritten or dropped, or lie outside the period that was read.
    pub fn is_partial(self) -> bool {
        let trace = &self.profile.trace;
        trace.roots_of(self.raw()).any(|root| trace.stat(&trace.events[root], names::PARTIAL).is_some())
    }

    /// The steps that it works for, as a batch does for its requests.
    pub fn parents(self) -> impl Iterator<Item = Self> {
        self.profile.relatives().parents(self.index).map(move |index| Self::new(self.profile, index))
    }

    /// The steps that work for it.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.profile.relatives().children(self.index).map(move |index| Self::new(self.profile, index))
    }
}

impl Profile {
    /// The steps, by their ids, which follow start time within each root level.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = Step<'_>> + DoubleEndedIterator + Clone {
        (0..self.trace.groups.len()).map(|index| Step::new(self, index))
    }
}

impl<'a> Event<'a> {
    /// The step that it belongs to.
    pub fn step(self) -> Option<Step<'a>> {
        self.raw().group_index().map(|index| Step::new(self.profile, index))
    }
}

impl PartialEq for Step<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.root() == other.root()
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "step {:?} of {:?}", self.name(), self.duration())
    }
}
