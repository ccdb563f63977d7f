//! Walks a profile's steps on all cores, without keeping their paths.

use std::ops::Range;

use super::delays::{self, HoldingPoll};
use super::index::WalkIndex;
use super::marks::Marks;
use super::walk::Walker;
use crate::Profile;
use crate::base::parallel;

/// What finding any path of a profile takes.
pub struct PathFinder<'a> {
    pub(crate) profile: &'a Profile,
    index: WalkIndex,
}

/// What was made of the paths.
pub struct Walked<R> {
    pub blocks: Vec<R>,
    /// Whether any went through a wait that the trace does not mark.
    pub infers_waits: bool,
}

impl<'a> PathFinder<'a> {
    /// From a grouped profile.
    pub fn new(profile: &'a Profile) -> Self {
        Self { profile, index: WalkIndex::new(profile) }
    }

    /// Gives `work` each block of positions among the trace's groups, a walker for those, and its thread's state.
    pub(crate) fn walk<S: Default + Send, R: Send>(
        &self,
        blocks: impl Iterator<Item = Range<usize>> + Send,
        work: impl Fn(Range<usize>, &mut Walker, &mut S) -> R + Sync,
    ) -> Walked<R> {
        let marks = Marks::new(self.profile);
        let threads = parallel::threads_for(self.profile.trace.events.len());
        let new_walker = || (Walker::new(self.profile, &self.index, &marks), S::default());
        let outcomes = parallel::map(threads, blocks, new_walker, |(walker, state), steps| {
            let result = work(steps, walker, state);
            (result, walker.infers_waits())
        });
        let infers_waits = outcomes.iter().any(|(_, infers_waits)| *infers_waits);
        Walked { blocks: outcomes.into_iter().map(|(result, _)| result).collect(), infers_waits }
    }

    /// The polls that held a worker for a millisecond or more.
    pub(crate) fn holding_polls(&self) -> Vec<HoldingPoll> {
        delays::holding_polls(&self.profile.trace, self.profile.forest(), &self.index)
    }
}
