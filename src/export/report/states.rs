//! What a timeline's threads were doing: running, ready or blocked.

use serde::Serialize;

use super::budget::{Budget, TextId};
use crate::base::time::Time;
use crate::export::states::{MIXED, Run, runs};
use crate::trace::model::Interval;
use crate::trace::model::states::{History, ThreadState};

/// The readings tell nothing of a shorter timeline. In picoseconds.
const SHORTEST: i64 = 1_000_000_000;

/// Which colour a state has.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Shade {
    Running,
    Faults,
    Ready,
    Blocked,
    Mixed,
}

#[derive(Clone, Serialize)]
pub struct DrawnState {
    name: TextId,
    shade: Shade,
    start: Time,
    duration: Time,
    cpu: Time,
    ready: Time,
}

/// The runs of one state that a thread had in this time.
pub fn known_runs(history: &History, time: Interval) -> Vec<Run> {
    if time.end - time.start < SHORTEST {
        return Vec::new();
    }
    let mut runs = runs(history, &(time.start..=time.end));
    runs.retain(|run| run.end > run.start);
    runs
}

/// `None` unless all fit.
pub fn drawn_states(runs: &[Run], time: Interval, budget: &mut Budget) -> Option<Vec<DrawnState>> {
    let mut states = Vec::new();
    for run in runs {
        states.push(DrawnState {
            name: budget.text(run.state.map_or(MIXED.into(), |state| state.to_string()))?,
            shade: shade(run.state),
            start: Time::from_ps(run.start - time.start),
            duration: Time::from_ps(run.end - run.start),
            cpu: Time::rounded(run.amounts.cpu()),
            ready: Time::rounded(run.amounts.ready()),
        });
    }
    budget.buy(states)
}

fn shade(state: Option<ThreadState>) -> Shade {
    match state {
        None => Shade::Mixed,
        Some(ThreadState::OnCpu) => Shade::Running,
        Some(ThreadState::PageFaults) => Shade::Faults,
        Some(ThreadState::Ready | ThreadState::Throttled) => Shade::Ready,
        Some(_) => Shade::Blocked,
    }
}
