//! Divides one step's critical path by what explains each part: its thread's state, or the work that it was owed to.

use std::collections::BTreeMap;

use super::names::NameNumbers;
use crate::Profile;
use crate::base::time::Time;
use crate::explain::path::{Blame, PathPiece, Relation, SegmentKind, job_name};
use crate::stats::states::{SHORTEST_STEP, Tally};
use crate::trace::model::states::{Amounts, History, ThreadState};
use crate::trace::model::{Flags, Group};

/// A thread that waits for a library's pool is seen in one of these.
const WAITS_FOR_THREADS: [ThreadState; 2] = [ThreadState::Lock, ThreadState::Blocked];
const ACTIVE: [ThreadState; 4] =
    [ThreadState::OnCpu, ThreadState::PageFaults, ThreadState::Ready, ThreadState::Throttled];

/// One thing that a critical path spends time on. `Name` is a name, or its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathPart<Name> {
    /// With a culprit, that of the waiter. A batch is no such culprit: its ops are the same on each path that has them.
    pub name: Name,
    pub kind: SegmentKind,
    pub culprit: Option<(Relation, Name)>,
    pub state: Option<ThreadState>,
    /// For a thread that was blocked: what threads without scopes did meanwhile.
    pub meanwhile: Option<ThreadState>,
}

impl<Name> PathPart<Name> {
    pub fn plain(name: Name, kind: SegmentKind) -> Self {
        Self { name, kind, culprit: None, state: None, meanwhile: None }
    }

    /// The state, if it is one that befalls a step as a whole.
    pub fn imposed(&self) -> Option<ThreadState> {
        self.meanwhile.or(self.state).filter(|state| state.is_imposed())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PartCost {
    pub part: PathPart<u32>,
    pub time: Time,
    /// The name of the batch that it lies in, if that is another step's.
    pub batch: Option<u32>,
    /// The position of the step of the culprit or batch that had the longest piece.
    pub culprit_step: Option<u32>,
}

/// A step's whole path.
#[derive(Clone, Debug)]
pub struct PathParts {
    pub costs: Vec<PartCost>,
    /// Of its threads, and of those that they were blocked beside.
    pub page_faults: Option<u64>,
}

/// One op's pieces of one kind, with one culprit.
#[derive(Default)]
struct OpPieces<'a> {
    time: i64,
    states: Tally<'a>,
    /// Of the time in each of `WAITS_FOR_THREADS`, what the threads without scopes were doing.
    meanwhile: [Amounts; 2],
    longest_blamed: Option<(i64, Blame)>,
}

impl<'a> OpPieces<'a> {
    fn add_meanwhile(&mut self, own: &History, others: &History, start: i64, end: i64) {
        let theirs = others.amounts(start, end);
        let mut unassigned = theirs.cpu() + theirs.ready();
        if unassigned <= 0.0 {
            return;
        }
        let active = unassigned;
        let own = own.amounts(start, end);
        for (state, meanwhile) in WAITS_FOR_THREADS.into_iter().zip(&mut self.meanwhile) {
            let shared = own[state].min(unassigned);
            unassigned -= shared;
            for theirs_state in ACTIVE {
                meanwhile[theirs_state] += theirs[theirs_state] * shared / active;
            }
            if shared > 0.0 {
                meanwhile.faults += theirs.faults * shared / active.min((end - start) as f64);
            }
        }
    }

    /// Returns its page faults. A state that befalls any op is told if the step's are known, and one that is the op's
    /// own doing only if the op's are.
    fn divide(self, op: PathPart<u32>, is_step_known: bool, mut add: impl FnMut(PathPart<u32>, f64)) -> f64 {
        let estimate = self.states.finish();
        let is_op_known = op.kind == SegmentKind::Run && estimate.knows_blocked();
        let mut untold = self.time as f64;
        let mut tell = |part: PathPart<u32>, time: f64| {
            if is_op_known || (is_step_known && part.imposed().is_some()) {
                untold -= time;
                add(part, time);
            }
        };
        let mut own = estimate.amounts;
        for (state, meanwhile) in WAITS_FOR_THREADS.into_iter().zip(self.meanwhile) {
            for theirs in ACTIVE {
                own[state] -= meanwhile[theirs];
                tell(PathPart { state: Some(state), meanwhile: Some(theirs), ..op }, meanwhile[theirs]);
            }
            own.faults += meanwhile.faults;
        }
        for state in ThreadState::ALL {
            tell(PathPart { state: Some(state), ..op }, own[state]);
        }
        add(op, untold);
        own.faults
    }
}

impl PathParts {
    /// `None` if there is no more to say than each piece's op and kind.
    pub fn of(profile: &Profile, step: &Group, pieces: &[PathPiece], names: &NameNumbers) -> Option<Self> {
        let trace = &profile.trace;
        let has_states = step.end - step.start >= SHORTEST_STEP && !profile.states().is_empty();
        if !has_states && pieces.iter().all(|piece| piece.blame.is_none()) {
            return None;
        }
        let window = trace.window();
        let mut ops = BTreeMap::<PathPart<u32>, OpPieces>::new();
        let mut on_threads = Tally::default();
        let mut piece_end = step.start;
        for piece in pieces {
            let start = piece_end.max(window.start);
            piece_end += piece.duration;
            let end = piece_end.min(window.end);
            if start >= end {
                continue;
            }
            let op = ops.entry(part_of(piece, names)).or_default();
            op.time += end - start;
            let event = piece.event as usize;
            if let Some(blame) = piece.blame {
                op.longest_blamed =
                    op.longest_blamed.filter(|(time, _)| *time >= end - start).or(Some((end - start, blame)));
            }
            let is_own_work = piece.blame.is_none_or(|blame| blame.relation == Relation::ServedBy);
            if has_states && is_own_work && !trace.events[event].flags.has(Flags::ASYNC) {
                let history = profile.states().of_line(trace.line_index(event));
                on_threads.add(history, start, end);
                op.states.add(history, start, end);
                if let Some(own) = history {
                    op.add_meanwhile(own, &profile.states().without_scopes, start, end);
                }
            }
        }
        Some(Self::divide(ops, on_threads.finish().is_roughly_known(), names))
    }

    fn divide(ops: BTreeMap<PathPart<u32>, OpPieces>, is_known: bool, names: &NameNumbers) -> Self {
        let trace = names.trace;
        let mut costs = Vec::new();
        let mut faults = 0.0;
        for (op, pieces) in ops {
            let culprit = pieces.longest_blamed.map(|(_, blame)| &trace.events[blame.other as usize]);
            let culprit_step = culprit.and_then(|event| event.group.checked_sub(1));
            let batch = pieces.longest_blamed.filter(|(_, blame)| blame.relation == Relation::ServedBy);
            let batch = batch.map(|(_, blame)| number_of_job(blame.other, names));
            faults += pieces.divide(op, is_known, |part, ps| {
                let time = Time::rounded(ps);
                if time > Time::ZERO {
                    costs.push(PartCost { part, time, batch, culprit_step });
                }
            });
        }
        costs.shrink_to_fit();
        Self { costs, page_faults: is_known.then_some(faults.round() as u64) }
    }
}

fn number_of_job(event: u32, names: &NameNumbers) -> u32 {
    let trace = names.trace;
    names.of_name(job_name(trace, event as usize), &trace.events[event as usize])
}

fn part_of(piece: &PathPiece, names: &NameNumbers) -> PathPart<u32> {
    let Some(Blame { relation, waiter, other }) = piece.blame.filter(|blame| blame.relation != Relation::ServedBy)
    else {
        return PathPart::plain(names.of_name(piece.name, &names.trace.events[piece.event as usize]), piece.kind);
    };
    // Whatever the waker was doing, this step waited for it.
    let kind = if relation == Relation::WokenBy { SegmentKind::Wait } else { piece.kind };
    let culprit = Some((relation, number_of_job(other, names)));
    PathPart { culprit, ..PathPart::plain(number_of_job(waiter, names), kind) }
}
