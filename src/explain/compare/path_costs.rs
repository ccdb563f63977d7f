//! One trace's critical paths, summed by step and name.

use std::ops::Range;

use foldhash::HashMap;

use super::long_polls::{Delay, LongPoll};
use super::names::NameNumbers;
use super::parts::PathParts;
use super::sums::{self, Sum, Sums};
use crate::Profile;
use crate::base::time::Time;
use crate::explain::path::{PathFinder, PathPiece, SegmentKind, Walker, queued_time};
use crate::stats::steps::packed::{PackedSteps, Packer, StepBlocks};
use crate::trace::model::{Flags, Group};

/// A name has one key for each kind of segment.
const KINDS: u32 = SegmentKind::ALL.len() as u32;

/// An op's time of one kind on critical paths.
#[derive(Clone, Copy, Debug)]
pub struct PathCost {
    /// A name's number.
    pub name: u32,
    pub kind: SegmentKind,
    pub time: Time,
}

impl PathCost {
    fn of(Sum { key, time }: Sum) -> Self {
        Self { name: key / KINDS, kind: SegmentKind::ALL[(key % KINDS) as usize], time }
    }
}

/// Steps are known by their positions among the trace's groups.
#[derive(Clone, Debug)]
pub struct PathCosts {
    by_step: PackedSteps,
    /// The paths again, where thread states or other work explain some of them.
    pub parts: HashMap<usize, PathParts>,
    /// Over all steps.
    pub totals: Vec<PathCost>,
    /// Of those, the time in steps' roots and in nothing inside them, which says nothing of what it was for.
    pub in_roots: Vec<PathCost>,
    pub infers_waits: bool,
    pub long_polls: Vec<LongPoll>,
}

impl PathCosts {
    /// Also returns each step's time in queues, unless none has any.
    pub fn of(finder: &PathFinder, names: &NameNumbers) -> (Self, Vec<i64>) {
        let profile = finder.profile;
        // Read here, they are not waited for by every thread.
        profile.states();
        let layout = StepBlocks::of(profile.trace.groups.len());
        let walked = finder
            .walk(layout.ranges(), |steps, walker, summer: &mut Summer| summer.sum(profile, names, steps, walker));

        let mut packed = Vec::new();
        let mut parts = HashMap::default();
        let mut totals = Sums::default();
        let mut in_roots = Sums::default();
        let mut queue_waits = Vec::new();
        let mut delays = Vec::new();
        for block in walked.blocks {
            delays.extend(block.delays);
            packed.push(block.packed);
            parts.extend(block.parts);
            for sum in block.totals {
                totals.add(sum.key, sum.time);
            }
            for sum in block.in_roots {
                in_roots.add(sum.key, sum.time);
            }
            for (step, wait) in block.queue_waits {
                queue_waits.resize(profile.trace.groups.len(), 0);
                queue_waits[step] = wait;
            }
        }
        let costs = Self {
            by_step: PackedSteps::new(layout, packed),
            parts,
            totals: totals.drain().map(PathCost::of).collect(),
            in_roots: in_roots.drain().map(PathCost::of).collect(),
            infers_waits: walked.infers_waits,
            long_polls: LongPoll::all(profile, delays),
        };
        (costs, queue_waits)
    }

    pub fn of_step(&self, step: usize) -> Vec<PathCost> {
        sums::unpack(&mut self.by_step.get(step)).map(PathCost::of).collect()
    }
}

#[derive(Default)]
struct BlockCosts {
    packed: Packer,
    parts: Vec<(usize, PathParts)>,
    totals: Vec<Sum>,
    in_roots: Vec<Sum>,
    queue_waits: Vec<(usize, i64)>,
    delays: Vec<Delay>,
}

/// What one thread uses again for each block.
#[derive(Default)]
struct Summer {
    path: Vec<PathPiece>,
    of_step: Sums,
    totals: Sums,
    in_roots: Sums,
}

impl Summer {
    fn sum(&mut self, profile: &Profile, names: &NameNumbers, steps: Range<usize>, walker: &mut Walker) -> BlockCosts {
        let mut block = BlockCosts::default();
        for step in steps {
            let group = &profile.trace.groups[step];
            self.path.clear();
            walker.walk(step, &mut self.path);
            self.add_path(group, names);
            self.of_step.pack(&mut block.packed, |sum| self.totals.add(sum.key, sum.time));
            block.packed.end_record();
            if let Some(parts) = PathParts::of(profile, group, &self.path, names) {
                block.parts.push((step, parts));
            }
            block.delays.extend(self.path.iter().filter_map(|piece| Delay::of(profile, piece)));
            let queued = queued_time(&self.path);
            if queued > 0 {
                block.queue_waits.push((step, queued));
            }
        }
        BlockCosts {
            packed: block.packed.finish(),
            totals: self.totals.drain().collect(),
            in_roots: self.in_roots.drain().collect(),
            ..block
        }
    }

    /// Outside the window, the path runs through events whose children were not read, and says nothing.
    fn add_path(&mut self, step: &Group, names: &NameNumbers) {
        let trace = names.trace;
        let window = trace.window();
        let root = &trace.events[step.root];
        // By name, as a task's polls are not its root.
        let root_name = (!root.flags.has(Flags::WAIT)).then(|| names.of(root));
        let mut start = step.start;
        for piece in &self.path {
            let end = start + piece.duration;
            if window.overlaps(start, end) {
                let time = Time::from_ps(window.share(start, end));
                let name = names.of_name(piece.name, &trace.events[piece.event as usize]);
                let key = name * KINDS + piece.kind as u32;
                self.of_step.add(key, time);
                if Some(name) == root_name && piece.blame.is_none() {
                    self.in_roots.add(key, time);
                }
            }
            start = end;
        }
    }
}
