//! The few steps that the timeline has a tab for. They are always drawn.

use std::cmp::Reverse;

use serde::Serialize;

use super::budget::Budget;
use super::steps::StepList;
use crate::explain::compare::Analysis;
use crate::stats::HostSummary;
use crate::stats::steps::comparable::Kind;
use crate::stats::steps::run::RunStep;

const TABS: usize = 6;
const OUTLIERS: usize = 3;

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Role {
    Chosen,
    Only,
    Slowest,
    Median,
    Unfinished,
    Slow,
    #[serde(rename = "Whole trace")]
    WholeTrace,
}

#[derive(Clone, Serialize)]
pub struct Tab {
    pub role: Role,
    /// A position among the listed steps.
    pub step: usize,
}

/// The most telling first. Chosen steps that get no tab are listed all the same.
pub fn tabs(offers: &[(Role, RunStep)], list: &mut StepList, budget: &mut Budget) -> Vec<Tab> {
    let mut tabs: Vec<Tab> = Vec::new();
    for &(role, row) in offers {
        if tabs.len() == TABS && role != Role::Chosen {
            break;
        }
        let Some(step) = list.add(row, budget) else { break };
        list.steps[step].chosen |= role == Role::Chosen;
        if tabs.len() < TABS && tabs.iter().all(|tab| tab.step != step) {
            tabs.push(Tab { role, step });
        }
    }
    tabs
}

/// For a run with no steps.
pub fn whole_traces(hosts: &[&HostSummary], list: &mut StepList, budget: &mut Budget) -> Vec<Tab> {
    let mut longest_first: Vec<_> = hosts.iter().filter(|host| host.events > 0).collect();
    longest_first.sort_by_key(|host| Reverse(host.duration));
    let steps = longest_first.into_iter().take(TABS).filter_map(|host| list.add_whole_trace(host, budget));
    steps.map(|step| Tab { role: Role::WholeTrace, step }).collect()
}

/// The steps that deserve a tab, the most telling first. One may be offered twice.
pub fn offers(analysis: &Analysis) -> Vec<(Role, RunStep<'_>)> {
    let mut offers = Vec::new();
    let mut kinds = analysis.kinds_by_time().into_iter();
    if let Some(kind) = kinds.next() {
        offers.extend(slowest_and_median(analysis, kind));
    }
    let unfinished = analysis.run.all().filter(|step| !step.is_finished());
    if let Some(longest) = unfinished.max_by_key(|step| step.duration()) {
        offers.push((Role::Unfinished, longest));
    }
    for outlier in analysis.outliers().iter().take(OUTLIERS) {
        offers.push((Role::Slow, analysis.run.get(outlier.position)));
    }
    for kind in kinds.take(TABS) {
        offers.extend(slowest_and_median(analysis, kind));
    }
    offers
}

fn slowest_and_median<'a>(analysis: &'a Analysis, kind: &Kind) -> Vec<(Role, RunStep<'a>)> {
    let slowest = analysis.run.get(kind.percentile(100).position);
    if kind.steps.len() == 1 {
        return vec![(Role::Only, slowest)];
    }
    vec![(Role::Slowest, slowest), (Role::Median, analysis.run.get(kind.median().position))]
}
