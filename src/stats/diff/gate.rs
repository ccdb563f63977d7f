//! Whether step time grew by more than a limit: established, ruled out, or neither.

use super::change::{Change, RISK, Verdict};
use super::gaps;
use super::reason::{Advice, Reason};
use super::steps::{Row, Run};
use crate::base::time::Time;

/// Waiting for a CPU casts doubt on a lone run if it accounts for this fraction of the growth in step time.
const READY_SHARE: f64 = 0.5;

/// What a [`Gate`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum GateVerdict {
    /// Growth over the limit is ruled out for every time, and the runs lack nothing.
    Passed,
    /// Growth over the limit is established for some time, whose verdict is [`Verdict::Slower`].
    Failed,
    /// Growth over the limit is neither established nor ruled out.
    Undecided,
}

/// The answer to whether step time grew by more than a limit. It displays as sentences.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Gate {
    /// The most growth that is allowed, in percent.
    pub limit_percent: f64,
    /// Whether the gate passed.
    pub verdict: GateVerdict,
    /// Why it did not pass, and what would settle it, in sentences.
    pub reasons: Vec<String>,
}

impl Gate {
    /// Gives each row its verdict against the limit. The gate's own follows from those, so that they cannot disagree.
    pub(super) fn judge(rows: &mut [Row], before: &[Run], after: &[Run], limit_percent: f64) -> Self {
        let mut doubts = gaps::hidden_steps(before, after, limit_percent);
        let may_hide_steps = !doubts.is_empty();
        doubts.extend(gaps::mismatches(before, after));
        let are_all_on_both_sides = rows.iter().all(|row| row.change.is_on_both_sides());
        let starved_kinds = starved_kinds(before, after);

        let mut too_slow = Vec::new();
        let mut noisy = Vec::new();
        let mut starved = None;
        for row in rows.iter_mut().filter(|row| row.change.is_on_both_sides()) {
            // A pass needs every row to pass, so more rows make a wrong one no likelier, and need no correction.
            row.change.high_percent = row.growth.map(|growth| growth.high_percent(RISK));
            let verdict = verdict_against(row, limit_percent);
            let starved_kind = starved_kinds.iter().find(|kind| **kind == row.change.name);
            row.change.verdict = match verdict {
                Verdict::Slower if starved_kind.is_some() => {
                    starved = starved_kind;
                    Verdict::Undecided
                }
                Verdict::Faster | Verdict::WithinLimit if may_hide_steps => Verdict::Undecided,
                verdict => verdict,
            };
            if row.change.verdict == Verdict::Slower {
                too_slow.push(&row.change);
            } else if verdict == Verdict::Undecided {
                noisy.push(&*row);
            }
        }

        let least_growth = |change: &Change| change.low_percent.unwrap_or(0.0);
        too_slow.sort_by(|a, b| least_growth(a).total_cmp(&least_growth(b)));
        if let Some(worst) = too_slow.last() {
            return Self::new(limit_percent, GateVerdict::Failed, &[Reason::TooSlow(worst)]);
        }
        match starved {
            Some(kind) => doubts.push(Reason::WaitedForCpu { kind }),
            None => doubts.extend(deciding_noise(&noisy, limit_percent)),
        }
        let is_ruled_out = doubts.is_empty() && are_all_on_both_sides;
        let verdict = if is_ruled_out { GateVerdict::Passed } else { GateVerdict::Undecided };
        Self::new(limit_percent, verdict, &doubts)
    }

    fn new(limit_percent: f64, verdict: GateVerdict, reasons: &[Reason]) -> Self {
        Self { limit_percent, verdict, reasons: reasons.iter().map(Reason::to_string).collect() }
    }
}

fn verdict_against(row: &Row, limit_percent: f64) -> Verdict {
    let is_established = row.change.low_percent.is_some_and(|low| low > limit_percent);
    let is_ruled_out = row.change.high_percent.is_some_and(|high| high <= limit_percent);
    if is_established {
        Verdict::Slower
    } else if !is_ruled_out {
        Verdict::Undecided
    } else if row.change.verdict == Verdict::Faster {
        Verdict::Faster
    } else {
        Verdict::WithinLimit
    }
}

/// The undecided row that the answer hangs on. One over the limit would fail the gate, so it is the easiest of those
/// to settle. If there is none, all must be settled to pass, so it is the hardest.
fn deciding_noise<'a>(rows: &[&'a Row], limit_percent: f64) -> Option<Reason<'a>> {
    let is_over = |row: &Row| row.change.grew_by_more_than(limit_percent);
    let runs_needed = |row: &Row| {
        let risk = if is_over(row) { row.risk } else { RISK };
        row.growth?.runs_to_settle(limit_percent, risk)
    };
    let effort = |row: &&&Row| runs_needed(row).unwrap_or(usize::MAX);
    let easiest_failure = rows.iter().filter(|row| is_over(row)).min_by_key(effort);
    let row = easiest_failure.or_else(|| rows.iter().max_by_key(effort))?;
    let advice = match runs_needed(row) {
        Some(runs) => Advice::Runs(runs),
        None if row.growth.is_some_and(|growth| growth.has_runs_to_plan_by()) => Advice::LessNoise,
        None => Advice::SeveralRuns,
    };
    Some(Reason::Noise(&row.change, advice))
}

/// With one run a side, the kinds whose growth may be the doing of other programs on the machine.
fn starved_kinds<'a>(before: &[Run<'a>], after: &[Run<'a>]) -> Vec<&'a str> {
    let ([before], [after]) = (before, after) else { return Vec::new() };
    let mut kinds = Vec::new();
    for kind in after.kinds.keys().filter(|kind| before.kinds.contains_key(*kind)) {
        let earlier = MeanStep::of(before, kind);
        let later = MeanStep::of(after, kind);
        let more_ready_ps = later.ready_ps - earlier.ready_ps;
        if more_ready_ps > 0.0 && more_ready_ps >= READY_SHARE * (later.duration_ps - earlier.duration_ps) {
            kinds.push(*kind);
        }
    }
    kinds
}

struct MeanStep {
    duration_ps: f64,
    /// The time ready to run, summed over the step's threads. It is zero without thread states.
    ready_ps: f64,
}

impl MeanStep {
    fn of(run: &Run, kind: &str) -> Self {
        let kind = run.kinds[kind];
        let mut duration = Time::ZERO;
        let mut ready = Time::ZERO;
        for step in run.steps_of(kind) {
            duration += step.duration();
            if let Some(times) = step.slowest().thread_times() {
                ready += times.ready;
            }
        }
        let steps = kind.steps.len() as f64;
        Self { duration_ps: duration.ps() as f64 / steps, ready_ps: ready.ps() as f64 / steps }
    }
}
