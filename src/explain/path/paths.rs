//! The critical paths of a profile's steps.

use std::fmt;
use std::hash::Hash;

use super::finder::PathFinder;
use super::holders;
use super::piece::{Blame, PathPiece, job_name, label};
use super::segment::{Culprit, Segment};
use crate::base::time::Time;
use crate::stats::ops::paths::names_round;
use crate::stats::steps::arguments::Arguments;
use crate::stats::steps::packed::StepBlocks;
use crate::stats::steps::selector::StepSelector;
use crate::trace::model::Str;
use crate::{Event, Profile, Step};

/// The critical paths of all steps of a grouped profile.
///
/// A path is walked back from its step's end, through nesting and links. A waiting scope hands it to the linked work
/// of that step which finished last within the wait. A pending task hands it to whatever woke it.
#[derive(Clone)]
pub struct CriticalPaths<'a> {
    profile: &'a Profile,
    /// The steps that were walked, by their positions among the trace's groups, ascending.
    steps: Vec<usize>,
    /// The path of each of those.
    paths: Vec<Box<[PathPiece]>>,
    infers_waits: bool,
}

impl<'a> CriticalPaths<'a> {
    /// Walks every step.
    pub fn of(profile: &'a Profile) -> Self {
        Self::of_steps(&PathFinder::new(profile), (0..profile.trace.groups.len()).collect())
    }

    /// Gives `visit` the path of each step that `selector` picks, or with none, of all. It holds only some at a time.
    #[cfg(feature = "cli")]
    pub(crate) fn visit_picked(finder: &PathFinder, selector: Option<&StepSelector>, mut visit: impl FnMut(StepPath)) {
        /// Enough to keep all cores busy.
        const STEPS_AT_A_TIME: usize = 8192;
        let trace = &finder.profile.trace;
        let picked = selector.cloned().unwrap_or_default().pick(trace);
        let steps: Vec<_> = (0..trace.groups.len()).filter(|step| picked[*step]).collect();
        for some in steps.chunks(STEPS_AT_A_TIME) {
            CriticalPaths::of_steps(finder, some.to_vec()).steps().for_each(&mut visit);
        }
    }

    /// `steps` are positions among the trace's groups, ascending.
    pub(crate) fn of_steps(finder: &PathFinder<'a>, steps: Vec<usize>) -> Self {
        let walked = finder.walk(StepBlocks::of(steps.len()).ranges(), |block, walker, (): &mut ()| {
            let mut paths = Vec::new();
            for step in &steps[block] {
                let mut pieces = Vec::new();
                walker.walk(*step, &mut pieces);
                paths.push(pieces.into_boxed_slice());
            }
            paths
        });
        let paths = walked.blocks.into_iter().flatten().collect();
        Self { profile: finder.profile, steps, paths, infers_waits: walked.infers_waits }
    }

    /// Whether any path goes through a wait that the trace does not mark, so that [`INFERRED_WAITS`](crate::stats::INFERRED_WAITS)
    /// applies.
    pub fn infers_waits(&self) -> bool {
        self.infers_waits
    }

    /// Each step's path, in the order of [`Profile::steps`].
    pub fn steps(&self) -> impl ExactSizeIterator<Item = StepPath<'_>> + Clone {
        self.steps
            .iter()
            .zip(&self.paths)
            .map(|(step, pieces)| StepPath { step: Step::new(self.profile, *step), pieces })
    }

    /// The paths of the steps that `selector` picks.
    pub fn select(&self, selector: &StepSelector) -> impl Iterator<Item = StepPath<'_>> {
        let picked = selector.pick(&self.profile.trace);
        self.steps().zip(&self.steps).filter_map(move |(path, step)| picked[*step].then_some(path))
    }
}

impl fmt::Debug for CriticalPaths<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CriticalPaths").field("steps", &self.steps().len()).finish_non_exhaustive()
    }
}

/// One step's critical path. It displays as a table.
#[derive(Clone, Copy, Debug)]
pub struct StepPath<'a> {
    step: Step<'a>,
    pieces: &'a [PathPiece],
}

impl<'a> StepPath<'a> {
    /// The step.
    pub fn step(self) -> Step<'a> {
        self.step
    }

    /// The indices of the events that it goes through or blames, in no order and with repeats.
    #[cfg(feature = "export")]
    pub(crate) fn events(self) -> impl Iterator<Item = usize> {
        let profile = self.step.root().profile;
        self.pieces.iter().flat_map(move |piece| {
            let blamed = piece.blame.map(|blame| blame.other as usize);
            [piece.event as usize, owner(profile, piece)].into_iter().chain(blamed)
        })
    }

    /// The segments, from the step's start to its end.
    pub fn segments(self) -> impl ExactSizeIterator<Item = Segment<'a>> {
        self.places().map(move |place| self.segment(place))
    }

    /// Where each segment is. A step may have millions, and a place costs far less to make than its segment.
    pub(crate) fn places(self) -> impl ExactSizeIterator<Item = SegmentPlace> {
        let mut elapsed = 0;
        self.pieces.iter().enumerate().map(move |(position, piece)| {
            let start = elapsed;
            elapsed += piece.duration;
            SegmentPlace { duration: piece.duration, start, position }
        })
    }

    pub(crate) fn segment(self, place: SegmentPlace) -> Segment<'a> {
        let profile = self.step.root().profile;
        let piece = &self.pieces[place.position];
        let event = Event::new(profile, piece.event as usize);
        let start = self.step.root().start_ps() + place.start;
        let end = start + piece.duration;
        Segment {
            name: label(&profile.trace, piece.name),
            path: scope_names(profile, piece).into_iter().map(|name| label(&profile.trace, name)).collect(),
            args: Arguments::of(Event::new(profile, owner(profile, piece))),
            kind: piece.kind,
            evidence: piece.evidence,
            start: Time::from_ps(place.start),
            duration: Time::from_ps(piece.duration),
            thread: event.thread_label(),
            thread_id: event.thread_id(),
            thread_times: event.thread_times_during(start, end),
            held_by: holders::during(profile, piece, start..end),
            culprit: piece.blame.map(|blame| culprit(profile, blame)),
        }
    }

    /// What makes segments alike: their kind, evidence, scopes and culprit.
    pub(crate) fn likeness(self, place: SegmentPlace) -> impl Eq + Hash {
        let profile = self.step.root().profile;
        let piece = &self.pieces[place.position];
        let culprit = piece.blame.map(|blame| (blame.relation, job_name(&profile.trace, blame.other as usize)));
        (piece.kind, piece.evidence, scope_names(profile, piece), culprit)
    }
}

/// Where a segment is in its path. Times are in picoseconds, from the step's start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SegmentPlace {
    pub start: i64,
    pub duration: i64,
    position: usize,
}

fn culprit(profile: &Profile, blame: Blame) -> Culprit<'_> {
    let trace = &profile.trace;
    let other = blame.other as usize;
    Culprit {
        relation: blame.relation,
        waiter: label(trace, job_name(trace, blame.waiter as usize)),
        name: label(trace, job_name(trace, other)),
        step: trace.events[other].group_index().map(|step| label(trace, trace.groups[step].name)),
    }
}

/// The event that has the piece's arguments: for a poll, its task.
fn owner(profile: &Profile, piece: &PathPiece) -> usize {
    let event = piece.event as usize;
    profile.forest().producer(event).filter(|_| profile.trace.is_poll(&profile.trace.events[event])).unwrap_or(event)
}

fn scope_names(profile: &Profile, piece: &PathPiece) -> Vec<Str> {
    let mut names = names_round(profile, piece.event as usize);
    // A job has no name of its own in a path, and the piece has given it one.
    if names.last() != Some(&piece.name) {
        names.push(piece.name);
    }
    names
}
