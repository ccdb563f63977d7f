//! Keeps the samples that fall on steps' critical paths.

use std::ops::Range;

use super::excess::StackTime;
use super::unscoped;
use crate::Profile;
use crate::explain::path::{PathPiece, Relation, SegmentKind};
use crate::stats::functions::sampled::{MissingStacks, Sampled};
use crate::stats::states::SHORTEST_STEP;
use crate::trace::model::{Flags, Trace};

/// Which part of a path a sample counts for. `Name` is an op's name, or its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place<Name> {
    pub op: Name,
    /// Whether the op is other work that the step waited for.
    pub is_culprit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    Running,
    Blocked,
    /// A thread without scopes ran while the path's own was blocked.
    Meanwhile,
}

#[derive(Clone, Debug)]
pub struct Hit {
    pub step: usize,
    pub place: Place<u32>,
    pub activity: Activity,
    pub time: StackTime,
}

/// When a piece of a path was, and what it counts for.
pub struct PathTime {
    pub step: usize,
    pub place: Place<u32>,
    pub time: Range<i64>,
}

/// What some steps' paths have.
#[derive(Default)]
pub struct Gathered {
    hits: Vec<Hit>,
    /// The pieces in which the path's thread may have been waiting for another.
    waits: Vec<PathTime>,
    /// The events of the last line that was searched, and a time in which it has no sample. Most pieces are far shorter
    /// than the time between samples, and this spares them the search.
    unsampled: (Range<usize>, Range<i64>),
}

impl Gathered {
    #[inline]
    pub fn add(&mut self, profile: &Profile, sampled: &Sampled, piece: &PathPiece, on_path: PathTime) {
        let holder = piece.blame.filter(|blame| matches!(blame.relation, Relation::HeldBy | Relation::QueuedBehind));
        let index = holder.map_or(piece.event, |blame| blame.other) as usize;
        let event = &profile.trace.events[index];
        if event.flags.has(Flags::ASYNC) {
            return;
        }
        let PathTime { step, place, mut time } = on_path;
        if holder.is_some() {
            time = time.start.max(event.start)..time.end.min(event.end());
        }
        let (events, gap) = &self.unsampled;
        let is_unsampled = events.contains(&index) && gap.start < time.start && time.end <= gap.end;
        if !is_unsampled && !time.is_empty() {
            // The thread of a queued job may be blocked only because it is idle.
            let is_queued = piece.kind == SegmentKind::Queued && holder.is_none();
            let times = self.search(&profile.trace, sampled, index, time.clone());
            for time in times.filter(|time| !(is_queued && time.stack.is_blocked)) {
                let activity = if time.stack.is_blocked { Activity::Blocked } else { Activity::Running };
                self.hits.push(Hit { step, place, activity, time });
            }
        }
        if piece.kind != SegmentKind::Queued && time.end - time.start >= SHORTEST_STEP {
            let waits = unscoped::waits_in(profile, index, time);
            self.waits.extend(waits.into_iter().map(|time| PathTime { step, place, time }));
        }
    }

    fn search<'a>(
        &mut self,
        trace: &Trace,
        sampled: &'a Sampled,
        event: usize,
        time: Range<i64>,
    ) -> impl Iterator<Item = StackTime> + use<'a> {
        let line = trace.line_index(event);
        let sightings = sampled.of_line(line);
        let (earlier, later) = sightings.split_at(sightings.partition_point(|sighting| sighting.at < time.end));
        let gap = earlier.last().map_or(i64::MIN, |last| last.until)..later.first().map_or(i64::MAX, |next| next.at);
        self.unsampled = (trace.lines[line].events.clone(), gap);
        StackTime::during(earlier, time)
    }
}

/// One host's samples on paths.
#[derive(Clone, Debug)]
pub struct PathSamples {
    /// Block by block of steps, and each block's by step. None is empty.
    hits: Vec<Vec<Hit>>,
    pub missing_if_running: Option<MissingStacks>,
    pub missing_if_blocked: Option<MissingStacks>,
}

impl PathSamples {
    pub fn new(profile: &Profile, sampled: &Sampled, blocks: Vec<Gathered>) -> Self {
        let mut hits = Vec::new();
        let mut waits = Vec::new();
        for block in blocks {
            waits.extend(block.waits.into_iter().map(|wait| (hits.len(), wait)));
            hits.push(block.hits);
        }
        for (wait, time) in unscoped::work_during(profile, sampled, waits.iter().map(|(_, wait)| wait.time.clone())) {
            let (block, PathTime { step, place, .. }) = waits[wait];
            hits[block].push(Hit { step, place, activity: Activity::Meanwhile, time });
        }
        hits.retain(|block| !block.is_empty());
        for block in &mut hits {
            block.sort_by_key(|hit| hit.step);
            block.shrink_to_fit();
        }
        Self { hits, missing_if_running: missing(profile, true), missing_if_blocked: missing(profile, false) }
    }

    pub fn is_empty(&self) -> bool {
        self.hits.is_empty()
    }

    pub fn of_step(&self, step: usize) -> &[Hit] {
        let Some(hits) = self.hits[..self.hits.partition_point(|block| block[0].step <= step)].last() else {
            return &[];
        };
        let from_first = &hits[hits.partition_point(|hit| hit.step < step)..];
        &from_first[..from_first.partition_point(|hit| hit.step == step)]
    }
}

/// A finding tells only what the trace records, since no setting gives stacks to another program's traces.
pub fn missing(profile: &Profile, needs_running: bool) -> Option<MissingStacks> {
    MissingStacks::of(&profile.states().stacks, needs_running).filter(|missing| *missing != MissingStacks::NotRecorded)
}
