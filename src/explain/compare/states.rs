//! Divides an op's time on a critical path by what its thread was doing.

use super::parts::PathPart;
use crate::base::time::Time;
use crate::explain::path::SegmentKind;
use crate::stats::states::Tally;
use crate::trace::model::states::{Amounts, History, ThreadState};

/// A thread that waits for a library's pool is seen in one of these.
const WAITS_FOR_THREADS: [ThreadState; 2] = [ThreadState::Lock, ThreadState::Blocked];
const ACTIVE: [ThreadState; 4] =
    [ThreadState::OnCpu, ThreadState::PageFaults, ThreadState::Ready, ThreadState::Throttled];
/// Ten microseconds, in picoseconds. No thread blocks and is woken sooner, and most pieces of async work are shorter.
const SHORTEST_BLOCK: i64 = 10_000_000;

/// The states of the threads in one op's pieces.
#[derive(Default)]
pub struct OpStates<'a> {
    own: Tally<'a>,
    /// Of the time in each of `WAITS_FOR_THREADS`, what the threads without scopes were doing.
    meanwhile: [Amounts; 2],
}

impl<'a> OpStates<'a> {
    /// `others` is the history of the threads without scopes.
    pub fn add(&mut self, own: Option<&'a History>, others: &History, start: i64, end: i64) {
        self.own.add(own, start, end);
        if end - start < SHORTEST_BLOCK {
            return;
        }
        let theirs = others.amounts(start, end);
        let active = theirs.cpu() + theirs.ready();
        let Some(own) = own.filter(|_| active > 0.0) else { return };
        let own = own.amounts(start, end);
        let mut unassigned = active;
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

    /// Gives `add` each part of the op's `time`, and returns its page faults. A state that befalls any op is told if the
    /// step's are known, and one that is the op's own doing only if the op's are.
    pub fn divide(
        self,
        op: PathPart<u32>,
        time: i64,
        is_step_known: bool,
        mut add: impl FnMut(PathPart<u32>, Time),
    ) -> f64 {
        let estimate = self.own.finish();
        let is_op_known = op.kind == SegmentKind::Run && estimate.knows_blocked();
        let mut untold = time as f64;
        let mut tell = |part: PathPart<u32>, time: f64| {
            if is_op_known || (is_step_known && part.imposed().is_some()) {
                untold -= time;
                add(part, Time::rounded(time));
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
        add(op, Time::rounded(untold));
        own.faults
    }
}
