//! Walks a profile's steps on all cores, without keeping their paths.

use std::ops::Range;

use once_cell::sync::OnceCell;

use super::turns::Turns;
use super::walk::Walker;
use crate::Profile;
use crate::base::parallel;
use crate::explain::edges::{Edges, Facts};
use crate::stats::functions::sampled::Sampled;

/// What finding any path of a profile takes.
pub struct PathFinder<'a> {
    pub(crate) profile: &'a Profile,
    edges: Edges<'a>,
    /// Only a long queue for a lock needs these.
    turns: OnceCell<Turns>,
    sampled: OnceCell<Sampled>,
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
        Self { profile, edges: Edges::new(profile), turns: OnceCell::new(), sampled: OnceCell::new() }
    }

    /// The profile's samples, which name the functions on its paths.
    pub(crate) fn sampled(&self) -> &Sampled {
        self.sampled.get_or_init(|| Sampled::of(self.profile))
    }

    pub(crate) fn facts(&self) -> &Facts<'a> {
        &self.edges.facts
    }

    /// Gives `work` each block of positions among the trace's groups, a walker for those, and its thread's state.
    pub(crate) fn walk<S: Default + Send, R: Send>(
        &self,
        blocks: impl Iterator<Item = Range<usize>> + Send,
        work: impl Fn(Range<usize>, &mut Walker, &mut S) -> R + Sync,
    ) -> Walked<R> {
        let threads = parallel::threads_for(self.profile.trace.events.len());
        let new_walker = || (Walker::new(&self.edges, &self.turns), S::default());
        let outcomes = parallel::map(threads, blocks, new_walker, |(walker, state), steps| {
            let result = work(steps, walker, state);
            (result, walker.infers_waits())
        });
        let infers_waits = outcomes.iter().any(|(_, infers_waits)| *infers_waits);
        Walked { blocks: outcomes.into_iter().map(|(result, _)| result).collect(), infers_waits }
    }
}
