//! Shares the bytes for timelines among hosts and steps.

use std::collections::BTreeSet;

use super::budget::{Budget, Texts};
use super::steps::ListedStep;
use super::tabs::Tab;
use super::timeline::{HostTrace, StepTimeline};
use crate::explain::path::{CriticalPaths, PathFinder};

/// Each has to be read a second time.
const HOSTS: usize = 8;
/// All timelines take this much together, unless the chosen steps need more.
pub const USUAL_BYTES: usize = 6_000_000;
const TIMELINE_BYTES: usize = 1_000_000;
/// For the timeline that the page opens at. A chosen step has no such limit.
const FIRST_TIMELINE_BYTES: usize = 4_000_000;
/// Chosen steps leave a little, so that the tabs beside them still have something to show.
const CHOSEN_PERCENT: usize = 95;
/// However many steps wait for a timeline, each may take this much for what else ran meanwhile.
const LEAST_OTHER_BYTES: usize = 4000;
/// Less would not hold a useful timeline.
const LEAST_BYTES: usize = 20_000;

/// Why a step should get a timeline, the best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Chosen,
    Tab,
    Slow,
    Usual,
}

/// A listed step on one of its hosts.
struct Pick {
    host: String,
    step: usize,
    /// A position among the step's hosts.
    place: usize,
    claim: Claim,
    has_tab: bool,
}

/// The timelines that are still to be drawn, and the bytes that are left for them.
pub struct TimelinePlan {
    /// The most wanted first.
    picks: Vec<Pick>,
    bytes: usize,
    usual_bytes: usize,
}

/// The parts of the page that timelines are added to.
pub struct Canvas<'a> {
    pub steps: &'a mut [ListedStep],
    pub timelines: &'a mut Vec<StepTimeline>,
}

impl TimelinePlan {
    /// Steps with the same claim are drawn in the order given.
    pub fn new(steps: &[ListedStep], tabs: &[Tab], bytes: usize) -> Self {
        let mut picks = Vec::new();
        for (step, listed) in steps.iter().enumerate() {
            let has_tab = tabs.iter().any(|tab| tab.step == step);
            let claim = match listed {
                ListedStep { chosen: true, .. } => Claim::Chosen,
                _ if has_tab => Claim::Tab,
                ListedStep { slow: Some(_), .. } => Claim::Slow,
                _ => Claim::Usual,
            };
            for (place, on_host) in listed.hosts.iter().enumerate() {
                picks.push(Pick { host: on_host.host_name.clone(), step, place, claim, has_tab });
            }
        }
        // After the tabs, each step is drawn on its slowest host before any is on its next.
        picks.sort_by_key(|pick| (pick.claim.min(Claim::Slow), pick.place, pick.claim, pick.step));
        let hosts = hosts_of(&picks);
        picks.retain(|pick| hosts.contains(&pick.host));
        Self { picks, bytes, usual_bytes: USUAL_BYTES }
    }

    /// In the order in which they must be drawn.
    pub fn hosts(&self) -> Vec<String> {
        hosts_of(&self.picks)
    }

    /// Draws one host's timelines. Chosen steps share all bytes evenly between their hosts, and the others get an even
    /// share of what those leave.
    pub fn draw(&mut self, host: &str, finder: &PathFinder, mut canvas: Canvas, texts: &mut Texts) {
        let host_count = self.hosts().len();
        let chosen_host_count = hosts_of(self.picks.iter().filter(|pick| pick.claim == Claim::Chosen)).len();
        let picks: Vec<_> = self.picks.extract_if(.., |pick| pick.host == host).collect();
        let (chosen, others) = picks.split_at(picks.partition_point(|pick| pick.claim == Claim::Chosen));

        let ids = picks.iter().filter_map(|pick| canvas.steps[pick.step].hosts[pick.place].id);
        let groups: BTreeSet<usize> = ids.filter_map(|id| finder.profile.trace.find_group(id)).collect();
        let paths = CriticalPaths::of_steps(finder, groups.into_iter().collect());
        let mut trace = HostTrace::new(finder.profile, &paths);

        let share = self.bytes / chosen_host_count.max(1);
        let mut budget = Budget::new(share, texts);
        budget.part(share / 100 * CHOSEN_PERCENT, |budget| canvas.fill(&mut trace, chosen, budget));
        let for_others = budget.left().min(self.usual_bytes) / host_count;
        budget.part(for_others, |budget| canvas.fill(&mut trace, others, budget));
        let spent = share - budget.left();
        self.bytes -= spent;
        self.usual_bytes = self.usual_bytes.saturating_sub(spent).max(HOSTS * LEAST_BYTES);
    }
}

/// The first few.
fn hosts_of<'a>(picks: impl IntoIterator<Item = &'a Pick>) -> Vec<String> {
    let mut hosts = Vec::new();
    for pick in picks {
        if hosts.len() < HOSTS && !hosts.contains(&pick.host) {
            hosts.push(pick.host.clone());
        }
    }
    hosts
}

impl Canvas<'_> {
    /// Adds timelines until the budget is spent, and tells the steps where they are.
    fn fill(&mut self, trace: &mut HostTrace, picks: &[Pick], budget: &mut Budget) {
        for (done, pick) in picks.iter().enumerate() {
            let later = &picks[done + 1..];
            let is_tab_next = later.first().is_some_and(|next| next.has_tab);
            let available = if is_tab_next { budget.left() / 3 * 2 } else { budget.left() };
            let is_out_of_time = trace.is_spent() && pick.claim != Claim::Chosen;
            if !pick.has_tab && (available < LEAST_BYTES || is_out_of_time) {
                break;
            }
            let most = match pick.claim {
                Claim::Chosen => usize::MAX,
                _ if pick.step == 0 && pick.place == 0 => FIRST_TIMELINE_BYTES,
                _ => TIMELINE_BYTES,
            };
            let other_bytes = match pick.claim {
                Claim::Chosen if later.is_empty() => available,
                Claim::Tab => TIMELINE_BYTES / 4,
                _ => (available / 2 / (later.len() + 1)).max(LEAST_OTHER_BYTES),
            };
            let on_host = &mut self.steps[pick.step].hosts[pick.place];
            let drawn = budget.part(most.min(available), |budget| trace.draw(on_host.id, other_bytes, budget));
            let Some(timeline) = drawn else { continue };
            // The last bytes would give a scrap of the step, where `--step` gives all of it.
            if !pick.has_tab && available < most && !timeline.has_all_own_events {
                break;
            }
            on_host.timeline = Some(self.timelines.len());
            self.timelines.push(timeline);
        }
    }
}
