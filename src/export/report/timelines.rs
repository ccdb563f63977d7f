//! Shares the bytes for timelines among hosts and steps.

use std::collections::BTreeSet;

use super::budget::Budget;
use super::steps::ListedStep;
use super::tabs::{Role, Tab};
use super::timeline::{HostTrace, StepTimeline};
use crate::explain::path::{CriticalPaths, PathFinder};

/// Each has to be read a second time.
const HOSTS: usize = 8;
const TIMELINE_BYTES: usize = 1_000_000;
/// For the timeline that the page opens at, and for any step that was asked for.
const LARGE_TIMELINE_BYTES: usize = 4_000_000;
/// However many steps wait for a timeline, each may take this much for what else ran meanwhile.
const LEAST_OTHER_BYTES: usize = 4000;
/// Less would not hold a useful timeline.
const LEAST_BYTES: usize = 20_000;

/// A listed step on one of its hosts.
pub struct Pick {
    pub host: String,
    step: usize,
    /// A position among the step's hosts.
    place: usize,
    /// That of its tab.
    role: Option<Role>,
}

/// All that could get a timeline, the most wanted first: the tabs' steps and then the others, each on its slowest host
/// before any is on its next.
pub fn picks(steps: &[ListedStep], tabs: &[Tab]) -> Vec<Pick> {
    let mut picks = Vec::new();
    for (step, listed) in steps.iter().enumerate() {
        let role = tabs.iter().find(|tab| tab.step == step).map(|tab| tab.role);
        for (place, on_host) in listed.hosts.iter().enumerate() {
            picks.push(Pick { host: on_host.host_name.clone(), step, place, role });
        }
    }
    picks.sort_by_key(|pick| (pick.role.is_none(), pick.place, pick.step));
    picks
}

/// Those with the most wanted timelines.
pub fn hosts_to_draw(picks: &[Pick]) -> Vec<String> {
    let mut hosts = Vec::new();
    for pick in picks {
        if hosts.len() < HOSTS && !hosts.contains(&pick.host) {
            hosts.push(pick.host.clone());
        }
    }
    hosts
}

/// Adds one host's timelines until the budget is spent, and tells the steps where they are.
pub fn draw(
    finder: &PathFinder,
    picks: &[&Pick],
    steps: &mut [ListedStep],
    timelines: &mut Vec<StepTimeline>,
    budget: &mut Budget,
) {
    let ids = picks.iter().filter_map(|pick| steps[pick.step].hosts[pick.place].id);
    let groups: BTreeSet<usize> = ids.filter_map(|id| finder.profile.trace.find_group(id)).collect();
    let paths = CriticalPaths::of_steps(finder, groups.into_iter().collect());
    let mut trace = HostTrace::new(finder.profile, &paths);
    for (done, pick) in picks.iter().enumerate() {
        let later = &picks[done + 1..];
        let is_tab_next = later.first().is_some_and(|next| next.role.is_some());
        let available = if is_tab_next { budget.left() / 3 * 2 } else { budget.left() };
        let is_first = pick.step == 0 && pick.place == 0;
        let most = if is_first || pick.role == Some(Role::Chosen) { LARGE_TIMELINE_BYTES } else { TIMELINE_BYTES };
        let other_bytes = match pick.role {
            Some(Role::Chosen) => most,
            Some(_) => TIMELINE_BYTES / 4,
            None if available < LEAST_BYTES => break,
            None => (available / 2 / (later.len() + 1)).max(LEAST_OTHER_BYTES),
        };
        let on_host = &mut steps[pick.step].hosts[pick.place];
        let drawn = budget.part(most.min(available), |budget| trace.draw(on_host.id, other_bytes, budget));
        let Some(timeline) = drawn else { continue };
        // The last bytes would give a scrap of the step, where `--step` gives all of it.
        if pick.role.is_none() && available < most && !timeline.has_all_own_events {
            break;
        }
        on_host.timeline = Some(timelines.len());
        timelines.push(timeline);
    }
}
