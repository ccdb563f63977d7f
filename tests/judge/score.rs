//! Sets traceme's answer beside the plant.

use traceme::stats::{Analysis, Cause, Reason, Relation, Situation, ThreadState};

use crate::program::{PlantKind, Program, ROOT};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Verdict {
    Right,
    Unknown,
    Wrong,
    /// The machine disturbed the run. It is counted apart.
    Excused,
    /// The plant did not take effect, or with no plant the steps were uneven. It is not counted.
    Unused,
}

/// What has to be said of a program, or what was said.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Situation(Situation),
    /// The reason is left out where the plant does not fix it: a longer call may also take a worker from another step.
    Op(String, Option<Reason>),
    NoCause,
}

pub fn verdict(expected: &Answer, actual: &Answer) -> Verdict {
    match actual {
        _ if actual == expected => Verdict::Right,
        Answer::NoCause => Verdict::Unknown,
        Answer::Op(name, _) if name == ROOT => Verdict::Unknown,
        _ => Verdict::Wrong,
    }
}

pub fn expected(program: &Program) -> Answer {
    let reason = match program.plant.kind {
        PlantKind::Nothing => return Answer::Situation(Situation::Quiet),
        PlantKind::Stuck => return Answer::Situation(Situation::Stuck),
        PlantKind::Overloaded => return Answer::Situation(Situation::Overloaded),
        PlantKind::Longer | PlantKind::LongerMost | PlantKind::LongerAll => None,
        PlantKind::MoreCalls => Some(Reason::MoreCalls),
        PlantKind::Skew => Some(Reason::Skew),
        PlantKind::FewerWorkers => Some(Reason::FewerWorkers),
    };
    program.planted_op().map_or(Answer::NoCause, |op| Answer::Op(op.name().into(), reason))
}

pub fn actual(kind: PlantKind, analysis: &Analysis) -> Answer {
    let answer = match kind {
        PlantKind::Nothing | PlantKind::Stuck | PlantKind::Overloaded => Some(Answer::Situation(analysis.situation())),
        PlantKind::LongerAll => analysis.ops().first().map(|op| Answer::Op(op.name.clone(), None)),
        PlantKind::Longer | PlantKind::LongerMost => {
            first_cause(analysis).map(|cause| Answer::Op(blamed(&cause), None))
        }
        PlantKind::MoreCalls | PlantKind::Skew | PlantKind::FewerWorkers => {
            first_cause(analysis).map(|cause| Answer::Op(blamed(&cause), Some(cause.reason)))
        }
    };
    answer.unwrap_or(Answer::NoCause)
}

pub fn first_cause(analysis: &Analysis) -> Option<Cause> {
    analysis.slow_groups().first()?.example.causes.first().cloned()
}

/// A batch that served the step is the step's own work. Any other culprit is what held the step up.
fn blamed(cause: &Cause) -> String {
    match &cause.culprit {
        Some(culprit) if culprit.relation != Relation::ServedBy => culprit.name.clone(),
        _ => cause.name.clone(),
    }
}

/// Whether thread states put the first cause down to the machine.
pub fn shows_disturbance(analysis: &Analysis) -> bool {
    let state = first_cause(analysis).and_then(|cause| cause.state);
    matches!(state, Some(ThreadState::Ready | ThreadState::Throttled | ThreadState::PageFaults))
}
