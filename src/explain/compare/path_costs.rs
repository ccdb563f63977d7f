//! One trace's critical paths, summed by step and part.

use std::iter::successors;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::final_wait::{FinalWait, FinalWaitFinder};
use super::long_polls::{Delay, LongPoll};
use super::names::NameNumbers;
use super::outside::OutsideCalls;
use super::parts::{PartTime, PathPart};
use super::states::OpStates;
use super::sums::Sums;
use crate::base::time::Time;
use crate::explain::functions::on_paths::{Gathered, PathSamples, PathTime, Place};
use crate::explain::path::{Evidence, PathFinder, PathPiece, Relation, SegmentKind, Walker, times_read};
use crate::stats::functions::sampled::Sampled;
use crate::stats::ops::paths::parent_of;
use crate::stats::states::{SHORTEST_STEP, Tally};
use crate::stats::steps::arguments;
use crate::stats::steps::packed::{PackedSteps, Packer, StepBlocks};
use crate::trace::model::{Flags, Group, Trace};
use crate::{Event, Profile};

/// A name has one key for each kind of segment.
const KINDS: u32 = SegmentKind::ALL.len() as u32;
/// A part keeps arguments if it is this share of its step or more, so a step keeps at most ten sets.
const LEAST_SHARE_FOR_ARGUMENTS: i64 = 10;
/// Bounds the search outwards from a piece, for its arguments or its job.
const MOST_LEVELS: usize = 16;

/// Steps are known by their positions among the trace's groups.
#[derive(Clone, Debug)]
pub struct PathCosts {
    /// As [`PathTimes`](super::parts::PathTimes) reads them.
    pub by_step: PackedSteps,
    pub totals: Totals,
    /// Each step's time in queues or behind other work, in picoseconds. It is empty if none has any.
    pub behind: Vec<i64>,
    pub final_waits: Vec<FinalWait>,
    pub long_polls: Vec<LongPoll>,
    pub outside_calls: OutsideCalls,
    pub samples: PathSamples,
    pub infers_waits: bool,
}

/// Over all steps. A part may be in a list more than once.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// By the op that each piece is in.
    pub by_op: Vec<(PathPart<u32>, Time)>,
    /// Of that, the time in steps' roots and in nothing inside them, which says nothing of what it was for.
    pub in_roots: Vec<(PathPart<u32>, Time)>,
    /// Of that too, the time in which another op had the worker or the batch.
    pub behind: Vec<(u32, Time)>,
    /// The parts whose thread's state is known, and those in which another op had the worker or the batch.
    pub detailed: Vec<(PathPart<u32>, Time)>,
}

impl PathCosts {
    /// Also returns each step's time in queues, unless none has any.
    pub fn of(finder: &PathFinder, names: &NameNumbers) -> (Self, Vec<i64>) {
        let profile = finder.profile;
        // Read here, they are not waited for by every thread.
        profile.states();
        let sampled = finder.sampled();
        let step_count = profile.trace.groups.len();
        let layout = StepBlocks::of(step_count);
        let walked = finder.walk(layout.ranges(), |steps, walker, summer: &mut Summer| {
            summer.sum(profile, names, sampled, steps, walker)
        });

        let mut packed = Vec::new();
        let mut gathered = Vec::new();
        let mut totals = Totals::default();
        let mut outside_ops = HashSet::default();
        let (mut queued, mut behind, mut final_waits, mut delays) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for block in walked.blocks {
            packed.push(block.packed);
            gathered.push(block.samples);
            totals.by_op.extend(block.totals.by_op);
            totals.in_roots.extend(block.totals.in_roots);
            totals.behind.extend(block.totals.behind);
            outside_ops.extend(block.outside_ops);
            totals.detailed.extend(block.totals.detailed);
            final_waits.extend(block.final_waits);
            delays.extend(block.delays);
            for wait in block.waits {
                queued.resize(step_count, 0);
                behind.resize(step_count, 0);
                (queued[wait.step], behind[wait.step]) = (wait.queued, wait.behind);
            }
        }
        let by_step = PackedSteps::new(layout, packed);
        let outside_calls = OutsideCalls::of(names, &outside_ops);
        let long_polls = LongPoll::all(profile, sampled, delays);
        let samples = PathSamples::new(profile, sampled, gathered);
        (
            Self {
                by_step,
                totals,
                behind,
                final_waits,
                long_polls,
                outside_calls,
                samples,
                infers_waits: walked.infers_waits,
            },
            queued,
        )
    }
}

#[derive(Default)]
struct BlockCosts {
    packed: Packer,
    totals: Totals,
    waits: Vec<StepWaits>,
    final_waits: Vec<FinalWait>,
    delays: Vec<Delay>,
    samples: Gathered,
    /// The culprits that were in no step.
    outside_ops: HashSet<u32>,
}

struct StepWaits {
    step: usize,
    queued: i64,
    behind: i64,
}

/// The pieces of one part of one path.
#[derive(Default)]
struct Pieces {
    time: i64,
    inferred: i64,
    /// The longest's time, and its position in the path.
    longest: (i64, usize),
}

/// What the threads were doing in the pieces of one path in which they did the step's work.
#[derive(Default)]
struct PathStates<'a> {
    all: Tally<'a>,
    /// By the key of each part.
    by_key: HashMap<u32, OpStates<'a>>,
}

impl<'a> PathStates<'a> {
    /// `None` if the trace has no states, or the path has too little time on threads for them to tell anything.
    fn for_path(profile: &Profile, step: &Group, path: &[PathPiece]) -> Option<Self> {
        if step.end - step.start < SHORTEST_STEP || profile.states().is_empty() {
            return None;
        }
        let trace = &profile.trace;
        let on_threads = path.iter().zip(times_read(trace, step, path)).filter(|(piece, _)| is_on_thread(trace, piece));
        let time: i64 = on_threads.filter(|(_, time)| !time.is_empty()).map(|(_, time)| time.end - time.start).sum();
        (time >= SHORTEST_STEP).then(Self::default)
    }

    fn add(&mut self, profile: &'a Profile, key: u32, piece: &PathPiece, time: Range<i64>) {
        let states = profile.states();
        let history = states.of_line(profile.trace.line_index(piece.event as usize));
        self.all.add(history, time.start, time.end);
        self.by_key.entry(key).or_default().add(history, &states.without_scopes, time.start, time.end);
    }
}

fn is_on_thread(trace: &Trace, piece: &PathPiece) -> bool {
    let is_own_work = piece.blame.is_none_or(|blame| blame.relation == Relation::ServedBy);
    is_own_work && !trace.events[piece.event as usize].flags.has(Flags::ASYNC)
}

/// What one thread uses again for each step, so that a step allocates nothing.
#[derive(Default)]
struct Summer {
    path: Vec<PathPiece>,
    /// The keys of parts with culprits, which come after those of the plain ones. Each is found by the key that it would
    /// have without its culprit, and the culprit's relation and op, as those are quicker to hash than a part.
    keys: HashMap<(u32, u8, u32), u32>,
    parts: Sums<Pieces>,
    arguments: Packer,
    /// These are of the current block.
    block: BlockCosts,
    by_op: Sums,
    in_roots: Sums,
    behind: Sums,
    detailed: HashMap<PathPart<u32>, Time>,
}

impl Summer {
    fn sum(
        &mut self,
        profile: &Profile,
        names: &NameNumbers,
        sampled: &Sampled,
        steps: Range<usize>,
        walker: &mut Walker,
    ) -> BlockCosts {
        for step in steps {
            self.path.clear();
            if profile.trace.owns(&profile.trace.groups[step]) {
                walker.walk(step, &mut self.path);
            }
            let group = &profile.trace.groups[step];
            let mut states = PathStates::for_path(profile, group, &self.path);
            self.add_pieces(profile, names, sampled, step, &mut states);
            self.pack_parts(profile, names, group, states);
        }
        let plain = |(key, time)| (PathPart::plain(key / KINDS, SegmentKind::ALL[(key % KINDS) as usize]), time);
        let totals = Totals {
            by_op: self.by_op.drain().map(plain).collect(),
            in_roots: self.in_roots.drain().map(plain).collect(),
            behind: self.behind.drain().collect(),
            detailed: self.detailed.drain().collect(),
        };
        let block = std::mem::take(&mut self.block);
        BlockCosts { packed: block.packed.finish(), totals, ..block }
    }

    fn add_pieces<'a>(
        &mut self,
        profile: &'a Profile,
        names: &NameNumbers,
        sampled: &Sampled,
        step: usize,
        states: &mut Option<PathStates<'a>>,
    ) {
        let trace = &profile.trace;
        let window = trace.window();
        let root = &trace.events[trace.groups[step].root];
        // By name, as a task's polls are not its root.
        let root_name = (!root.flags.has(Flags::WAIT)).then(|| names.of(root));
        let mut waits = StepWaits { step, queued: 0, behind: 0 };
        let is_unfinished = trace.is_unfinished(&trace.groups[step]);
        let mut final_wait = FinalWaitFinder::default();
        let step_end = trace.groups[step].end.min(window.end);
        let times = times_read(trace, &trace.groups[step], &self.path);
        for (position, (piece, Range { start, end })) in self.path.iter().zip(times).enumerate() {
            if piece.kind == SegmentKind::Queued {
                waits.queued += piece.duration;
            }
            // Outside the window, the path runs through events whose children were not read, and says nothing.
            if start >= end {
                continue;
            }
            let time = end - start;
            let event = &trace.events[piece.event as usize];
            let op = names.of_name(piece.name, event);
            *self.by_op.entry(op * KINDS + piece.kind as u32) += Time::from_ps(time);
            if Some(op) == root_name && piece.blame.is_none() {
                *self.in_roots.entry(op * KINDS + piece.kind as u32) += Time::from_ps(time);
            }

            let part = part_of(piece, op, names, root.group);
            let plain_key = part.name * KINDS + part.kind as u32;
            let unused_key = names.names.len() as u32 * KINDS + self.keys.len() as u32;
            let key = match part.culprit {
                Some((relation, op)) => *self.keys.entry((plain_key, relation as u8, op)).or_insert(unused_key),
                None => plain_key,
            };
            let pieces = self.parts.entry(key);
            pieces.time += time;
            pieces.longest = pieces.longest.max((time, position));
            if part.held_by().is_some() {
                *self.behind.entry(op) += Time::from_ps(time);
            }
            if piece.evidence == Evidence::Inferred {
                pieces.inferred += time;
            }
            if part.culprit.is_some() || part.kind == SegmentKind::Queued {
                waits.behind += time;
            }
            if let Some(states) = states.as_mut().filter(|_| is_on_thread(trace, piece)) {
                states.add(profile, key, piece, start..end);
            }
            if !sampled.all.is_empty() {
                let place =
                    Place { op: part.culprit.map_or(part.name, |(_, op)| op), is_culprit: part.culprit.is_some() };
                self.block.samples.add(profile, sampled, piece, PathTime { step, place, time: start..end });
            }
            self.block.delays.extend(Delay::of(profile, piece));
            if is_unfinished {
                final_wait.add(part.name, piece.kind, start..end, step_end);
            }
        }
        self.block.final_waits.extend(final_wait.finish(step));
        if waits.queued > 0 || waits.behind > 0 {
            self.block.waits.push(waits);
        }
    }

    fn pack_parts(&mut self, profile: &Profile, names: &NameNumbers, step: &Group, states: Option<PathStates>) {
        let (mut states, is_known) = match states {
            Some(states) => (states.by_key, states.all.finish().is_roughly_known()),
            None => Default::default(),
        };
        let mut faults = 0.0;
        for (key, pieces) in self.parts.drain() {
            let piece = &self.path[pieces.longest.1];
            let op = names.of_name(piece.name, &profile.trace.events[piece.event as usize]);
            let part = part_of(piece, op, names, profile.trace.events[step.root].group);
            let blame = piece.blame.filter(|blame| part.culprit.is_some() || blame.relation == Relation::ServedBy);
            let length = step.end - step.start;
            self.arguments.clear();
            if part.held_by().is_none() && length >= SHORTEST_STEP && pieces.time >= length / LEAST_SHARE_FOR_ARGUMENTS
            {
                pack_arguments(profile, piece, &mut self.arguments);
            }
            let whole = PartTime {
                part,
                time: Time::from_ps(pieces.time),
                evidence: if pieces.inferred > pieces.time / 2 { Evidence::Inferred } else { Evidence::Recorded },
                holder: blame.map(|blame| names.of_job(holder(profile, blame.relation, blame.other as usize))),
                holder_step: blame.and_then(|blame| profile.trace.events[blame.other as usize].group.checked_sub(1)),
                arguments: self.arguments.as_bytes(),
            };
            if let Some((_, op)) = part.culprit.filter(|_| whole.holder_step.is_none()) {
                self.block.outside_ops.insert(op);
            }
            if part.held_by().is_some() {
                *self.detailed.entry(part).or_default() += whole.time;
            }
            let Some(states) = states.remove(&key) else {
                whole.pack(&mut self.block.packed);
                continue;
            };
            faults += states.divide(part, pieces.time, is_known, |part, time| {
                if time > Time::ZERO {
                    PartTime { part, time, ..whole }.pack(&mut self.block.packed);
                    *self.detailed.entry(part).or_default() += time;
                }
            });
        }
        self.block.packed.optional(None);
        self.block.packed.number(names.of(&profile.trace.events[step.root]).into());
        self.block.packed.optional(is_known.then_some(faults.round() as u32));
        self.block.packed.end_record();
    }
}

/// `op` is the number of the piece's name, and `group` is that of the step's own events.
#[inline(always)]
fn part_of(piece: &PathPiece, op: u32, names: &NameNumbers, group: u32) -> PathPart<u32> {
    let events = &names.trace.events;
    let Some(blame) = piece.blame.filter(|blame| blame.relation != Relation::ServedBy) else {
        return PathPart::plain(op, piece.kind);
    };
    let waiter = names.of_job(blame.waiter as usize);
    let other = blame.other as usize;
    match blame.relation {
        // Whatever the waker was doing, this step waited for it.
        Relation::WokenBy => {
            PathPart { culprit: Some((blame.relation, op)), ..PathPart::plain(waiter, SegmentKind::Wait) }
        }
        // A step that holds its own worker is running.
        _ if events[other].group == group => PathPart::plain(names.of_job(other), SegmentKind::Run),
        _ => PathPart { culprit: Some((blame.relation, names.of_job(other))), ..PathPart::plain(waiter, piece.kind) },
    }
}

/// The task, job or batch that a culprit lies in. Only for work that had a worker is that not the culprit itself.
fn holder(profile: &Profile, relation: Relation, culprit: usize) -> usize {
    if matches!(relation, Relation::WokenBy | Relation::ServedBy) {
        return culprit;
    }
    let enclosing = successors(Some(culprit), |inner| profile.forest().enclosing(*inner)).take(MOST_LEVELS);
    enclosing.filter(|outer| profile.trace.events[*outer].flags.has(Flags::GUEST)).last().unwrap_or(culprit)
}

/// Of the scopes and tasks round the piece, short of the root: the arguments of the innermost that has any, and the sums
/// of the innermost that has any. The one often says which job it is, and the other how much that had to do.
fn pack_arguments(profile: &Profile, piece: &PathPiece, packer: &mut Packer) {
    let outwards = successors(Some(piece.event as usize), |inner| parent_of(profile, *inner)).take(MOST_LEVELS);
    let events = outwards.take_while(|event| !profile.trace.is_root(*event)).map(|event| Event::new(profile, event));
    let with_sums = events.clone().find(|event| event.args().any(|(key, _)| event.is_sum(key)));
    let with_arguments = events.clone().find(|event| event.args().any(|(key, _)| !event.is_sum(key)));
    let is_sum = |event: Option<Event>, key: &str| event.is_some_and(|event| event.is_sum(key));
    let sums = with_sums.into_iter().flat_map(Event::args).filter(|(key, _)| is_sum(with_sums, key));
    let plain = with_arguments.into_iter().flat_map(Event::args);
    let plain = plain.filter(|(key, _)| !is_sum(with_arguments, key) && !is_sum(with_sums, key));
    arguments::pack_list(plain.chain(sums), packer);
}
