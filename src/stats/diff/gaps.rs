//! What the runs lack, so that their step times cannot rule a regression out.

use std::collections::BTreeMap;

use super::reason::{Reason, Side};
use super::steps::Run;
use crate::base::time::Time;

/// What may hide slow steps of any kind.
pub fn hidden_steps<'a>(before: &[Run<'a>], after: &[Run<'a>], limit_percent: f64) -> Vec<Reason<'a>> {
    let mut reasons = Vec::new();
    reasons.extend(losses(before, Side::Before));
    reasons.extend(losses(after, Side::After));
    reasons.extend(overdue_step(before, after, limit_percent));
    reasons
}

/// How the runs differ in what they did.
pub fn mismatches<'a>(before: &[Run<'a>], after: &[Run<'a>]) -> Vec<Reason<'a>> {
    let mut reasons = missing_kinds(before, after, Side::Before);
    reasons.extend(missing_kinds(after, before, Side::After));

    let host_count = |run: &Run| run.analysis.hosts.iter().filter(|host| !host.summary.is_later_piece).count();
    let host_counts = before.iter().chain(after).map(host_count);
    let fewest = host_counts.clone().min().unwrap_or(0);
    let most = host_counts.max().unwrap_or(0);
    if fewest != most {
        reasons.push(Reason::HostCounts { fewest, most });
    }
    reasons
}

fn losses(runs: &[Run], side: Side) -> Option<Reason<'static>> {
    let mut dropped = 0_u64;
    let mut overwritten = 0_u64;
    let mut partial_steps = 0;
    for run in runs {
        for host in &run.analysis.hosts {
            dropped = dropped.saturating_add(host.summary.dropped);
            overwritten = overwritten.saturating_add(host.summary.overwritten);
        }
        // A period's edges make steps partial too, and those were left out on purpose.
        let is_read_whole = run.analysis.hosts.iter().all(|host| host.summary.period.is_none());
        if is_read_whole {
            partial_steps += run.all_steps().filter(|row| row.is_partial()).count();
        }
    }
    let has_lost = dropped > 0 || overwritten > 0 || partial_steps > 0;
    has_lost.then_some(Reason::Lost { side, dropped, overwritten, partial_steps })
}

/// Finds an unfinished step that may have hung. Others raise no doubt, as any capture may end inside some steps.
fn overdue_step<'a>(before: &[Run<'a>], after: &[Run<'a>], limit_percent: f64) -> Option<Reason<'a>> {
    let steps_after = || after.iter().flat_map(Run::all_steps);
    let finished_after = steps_after().filter(|row| row.is_finished());
    let mut longest_by_kind = BTreeMap::<&str, Time>::new();
    for row in before.iter().flat_map(Run::all_steps).chain(finished_after) {
        let longest = longest_by_kind.entry(row.kind()).or_default();
        *longest = row.duration().max(*longest);
    }
    let overdue = steps_after().filter(|row| match longest_by_kind.get(row.kind()) {
        Some(longest) => (row.duration() - *longest).percent_of(*longest) > limit_percent,
        None => true,
    });
    let worst = overdue.max_by_key(|row| row.duration())?;
    Some(Reason::Unfinished { step: worst.name(), duration: worst.duration() })
}

/// The kinds of `runs` that the other side lacks, or that some of `runs` do.
fn missing_kinds<'a>(runs: &[Run<'a>], others: &[Run], side: Side) -> Vec<Reason<'a>> {
    let mut runs_by_kind = BTreeMap::<&str, usize>::new();
    for kind in runs.iter().flat_map(|run| run.kinds.keys()) {
        *runs_by_kind.entry(kind).or_default() += 1;
    }
    let mut one_sided = Vec::new();
    let mut in_some_runs = Vec::new();
    for (kind, count) in runs_by_kind {
        if !others.iter().any(|run| run.kinds.contains_key(kind)) {
            one_sided.push(kind);
        } else if count < runs.len() {
            in_some_runs.push(kind);
        }
    }
    let mut reasons = Vec::new();
    if !one_sided.is_empty() {
        reasons.push(Reason::OneSided { side, kinds: one_sided });
    }
    if !in_some_runs.is_empty() {
        reasons.push(Reason::NotInEveryRun { side, kinds: in_some_runs });
    }
    reasons
}
