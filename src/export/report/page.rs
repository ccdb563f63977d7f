//! The page's data, and the totals over hosts that it is made from.

use serde::Serialize;

use super::budget::{self, Budget, Texts};
use super::calls::Calls;
use super::causes::{CauseRow, causes};
use super::charts::{Chart, charts};
use super::counters::{Counters, HostCurve};
use super::drawing::LEAST_EVENT_BYTES;
use super::findings::findings;
use super::flame::{Flame, Frame};
use super::hosts::{HostRow, hosts};
use super::ops::{OpEntry, ops};
use super::steps::{ListedStep, StepList};
use super::tabs::{self, Role, Tab};
use super::timeline::StepTimeline;
use super::timelines::{Canvas, TimelinePlan, USUAL_BYTES};
use super::unfinished::UnfinishedScope;
use crate::base::parallel;
use crate::base::text::counted;
use crate::base::time::Time;
use crate::explain::compare::{Analysis, HostAnalysis, PathOp};
use crate::explain::path::PathFinder;
use crate::stats::ops::table::ListedOp;
use crate::stats::{HostSummary, OpQuery, OpTable, StepSelector};
use crate::{Error, Result};

/// The timelines get what the other parts leave of this. The rest of 10 MB is for the page's code, and for brackets
/// and notes that no budget counts.
const DATA_BYTES: usize = 8_500_000;
const STEP_BYTES: usize = 1_000_000;
const UNNAMED_STEP_BYTES: usize = 2_000_000;
const OP_BYTES: usize = 2_500_000;
const FRAME_BYTES: usize = 600_000;
const COUNTER_BYTES: usize = 300_000;
const NOTE_BYTES: usize = 50_000;
const INPUT_BYTES: usize = 4000;

/// What the page's scripts are given. `web/data.js` has the same types.
#[derive(Clone, Serialize)]
pub struct Page {
    title: String,
    /// The arguments that name the traces to `traceme report`, if they are known.
    input: Vec<String>,
    host_count: usize,
    events: u64,
    step_count: usize,
    duration: Time,
    /// The length of all steps' critical paths, on all hosts.
    path: Time,
    /// When the traces are from, if they say.
    time_range: Option<String>,
    pub findings: Vec<String>,
    texts: Texts,
    steps: Vec<ListedStep>,
    tabs: Vec<Tab>,
    causes: Vec<CauseRow>,
    charts: Vec<Chart>,
    hosts: Vec<HostRow>,
    ops: Vec<OpEntry>,
    flame: Vec<Frame>,
    counters: Vec<HostCurve>,
    timelines: Vec<StepTimeline>,
    pub notes: Vec<String>,
    unfinished: Vec<UnfinishedScope>,
    pub left_out: Vec<String>,
}

impl Page {
    pub fn set_input(&mut self, arguments: &[String]) {
        if budget::json(&arguments).len() <= INPUT_BYTES {
            self.input = arguments.to_vec();
        }
    }
}

/// A page without its timelines, which need the traces again.
pub struct PageDraft {
    page: Page,
    plan: TimelinePlan,
}

impl PageDraft {
    /// The charts and tables name the first `named_steps` of the page's steps. Only a search leads to the rest.
    fn new(page: Page, named_steps: usize) -> Self {
        let bytes = DATA_BYTES.saturating_sub(budget::json(&page).len());
        // In a larger trace, walking the paths of thousands more steps would be slow, and few of them would fit.
        let could_all_fit = page.events <= (USUAL_BYTES / LEAST_EVENT_BYTES) as u64;
        let candidates = if could_all_fit { &page.steps } else { &page.steps[..named_steps] };
        Self { plan: TimelinePlan::new(candidates, &page.tabs, bytes), page }
    }

    pub fn hosts_to_draw(&self) -> Vec<String> {
        self.plan.hosts()
    }

    /// Adds the timelines of one of those hosts.
    pub fn draw(&mut self, host: &str, finder: &PathFinder) {
        let Page { steps, timelines, texts, .. } = &mut self.page;
        self.plan.draw(host, finder, Canvas { steps, timelines }, texts);
    }

    pub fn finish(self) -> Page {
        let mut page = self.page;
        let mut told = 0;
        for tab in &page.tabs {
            let step = &page.steps[tab.step];
            let timeline = step.hosts[0].timeline.map(|position| &page.timelines[position]);
            if let Some(timeline) = timeline.filter(|timeline| !timeline.left_out.is_empty()) {
                page.left_out.push(format!(
                    "From the timeline of \"{}\": {}.",
                    step.name,
                    timeline.left_out.join("; ")
                ));
                told += 1;
            }
        }
        let incomplete = page.timelines.iter().filter(|timeline| !timeline.left_out.is_empty()).count();
        if incomplete > told {
            page.left_out.push(format!("Parts of {}; each says which.", counted(incomplete - told, "other timeline")));
        }
        let drawn = page.steps.iter().filter(|step| step.hosts.iter().any(|host| host.timeline.is_some())).count();
        if page.step_count > drawn {
            let others = counted(page.step_count - drawn, "other step");
            page.left_out.push(format!("The timelines of {others}. `traceme report --step` draws any of them."));
        }
        page
    }
}

struct AnalysedHost {
    index: usize,
    analysis: HostAnalysis,
    /// The ids of the steps that were asked for.
    chosen: Vec<i64>,
    /// If a step was asked for and it has none such, which it has.
    missing_step: Option<Error>,
    has_steps: bool,
    counters: Vec<HostCurve>,
    counter_count: usize,
}

/// What is kept of the hosts that one core has read.
#[derive(Default)]
pub struct RunTotals {
    hosts: Vec<AnalysedHost>,
    ops: OpTable,
    flame: Flame,
    unfinished: Vec<UnfinishedScope>,
}

impl RunTotals {
    pub fn add(&mut self, index: usize, host: &str, finder: &PathFinder, step: Option<&StepSelector>) {
        let profile = finder.profile;
        let trace = &profile.trace;
        let are_chosen = step.map(|step| step.pick(trace)).unwrap_or_default();
        let chosen = trace.groups.iter().zip(are_chosen).filter(|(_, is_chosen)| *is_chosen);
        let counters = Counters::of(profile);
        let analyse = || {
            self.flame.add(profile, finder.sampled());
            HostAnalysis::with_finder(host, finder)
        };
        let (analysis, ops) = parallel::both(trace.events.len(), analyse, || OpTable::of(profile, &OpQuery::default()));
        self.ops.merge(ops);
        let growing = HostCurve::of_growing_memory(host, profile, &analysis.summary.growing_memory);
        self.hosts.push(AnalysedHost {
            index,
            analysis,
            chosen: chosen.map(|(group, _)| group.id).collect(),
            missing_step: step.and_then(|step| step.require_in(profile).err()),
            has_steps: !trace.groups.is_empty(),
            counter_count: growing.len() + counters.count(),
            counters: budget::within(COUNTER_BYTES, growing.into_iter().chain(counters.whole(host, profile))),
        });
        self.unfinished.extend(UnfinishedScope::longest(host, profile));
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.hosts.extend(other.hosts);
        self.ops.merge(other.ops);
        self.flame.merge(other.flame);
        self.unfinished.extend(other.unfinished);
        self
    }

    /// An error if a step was asked for and no host has it.
    pub fn require_chosen_step(&mut self) -> Result<()> {
        if self.hosts.iter().any(|host| host.missing_step.is_none()) {
            return Ok(());
        }
        // The first host with steps can say which there are.
        let best = self.hosts.iter_mut().min_by_key(|host| (!host.has_steps, host.index));
        best.and_then(|host| host.missing_step.take()).map_or(Ok(()), Err)
    }

    /// `calls_of` is given the ops that the page will list.
    pub fn into_draft(mut self, calls_of: impl FnOnce(&[ListedOp]) -> Calls) -> PageDraft {
        self.hosts.sort_by_key(|host| host.index);
        let counter_count: usize = self.hosts.iter().map(|host| host.counter_count).sum();
        let mut analyses = Vec::new();
        let mut chosen = Vec::new();
        let mut curves = Vec::new();
        for host in self.hosts {
            analyses.push(host.analysis);
            chosen.push(host.chosen);
            curves.extend(host.counters);
        }
        let analysis = Analysis::new(analyses);
        let summaries: Vec<_> = analysis.hosts.iter().map(|host| &host.summary).collect();
        let mut texts = Texts::default();
        let mut left_out = Vec::new();

        let all_notes = analysis.notes();
        let notes = budget::within(NOTE_BYTES, all_notes.iter().map(|note| budget::sentence(note)));
        left_out.extend(budget::omitted(all_notes.len() - notes.len(), "more warning", ""));
        let counters = budget::within(COUNTER_BYTES, curves);
        left_out.extend(budget::omitted(counter_count - counters.len(), "more counter", ""));

        let mut list = StepList::new(&analysis);
        let mut offers = Vec::new();
        for (host, ids) in summaries.iter().zip(chosen) {
            let rows = ids.into_iter().filter_map(|id| list.row(&host.host, id));
            offers.extend(rows.map(|row| (Role::Chosen, row)));
        }
        offers.extend(tabs::offers(&analysis));
        let mut for_steps = Budget::new(STEP_BYTES, &mut texts);
        let tabs = if offers.is_empty() {
            tabs::whole_traces(&summaries, &mut list, &mut for_steps)
        } else {
            // A long range of chosen steps must leave room for the charts.
            for_steps.part(STEP_BYTES / 2, |budget| tabs::tabs(&offers, &mut list, budget))
        };
        let causes = causes(&analysis, &mut list, &mut for_steps, &mut left_out);
        let charts = charts(&analysis, &mut list, &mut for_steps, &mut left_out);

        let flame = self.flame.into_frames(&mut Budget::new(FRAME_BYTES, &mut texts), &mut left_out);
        let on_paths = analysis.path_ops();
        let path = on_paths.iter().map(PathOp::on_path).sum();
        let ops = ops(&self.ops, calls_of, on_paths, &mut list, &mut Budget::new(OP_BYTES, &mut texts));
        left_out.extend(budget::omitted(self.ops.len() - ops.len(), "op", " with the least time, from the op table"));
        let unfinished_count = self.ops.unfinished();
        let named_steps = list.steps.len();
        list.add_the_rest(&analysis.run, &mut Budget::new(UNNAMED_STEP_BYTES, &mut texts));
        let unlisted = analysis.run.all().len().saturating_sub(list.steps.len());
        left_out.extend(budget::omitted(unlisted, "step", ", the fastest, from the search"));

        let page = Page {
            title: title(&summaries),
            input: Vec::new(),
            host_count: summaries.len(),
            events: summaries.iter().map(|host| host.events).sum(),
            step_count: analysis.run.all().len(),
            duration: HostSummary::length(summaries.iter().copied()),
            path,
            time_range: HostSummary::time_range(summaries.iter().copied()).map(|range| range.to_string()),
            findings: findings(&analysis, &summaries, &self.ops, unfinished_count),
            texts,
            steps: list.steps,
            tabs,
            causes,
            charts,
            hosts: hosts(&analysis, &mut left_out),
            ops,
            flame,
            counters,
            timelines: Vec::new(),
            notes,
            unfinished: UnfinishedScope::shown(self.unfinished, unfinished_count, &mut left_out),
            left_out,
        };
        PageDraft::new(page, named_steps)
    }
}

fn title(hosts: &[&HostSummary]) -> String {
    if let [only] = hosts {
        return budget::name(&only.host);
    }
    let count = counted(hosts.len(), "host");
    match hosts.first().and_then(|host| host.process.as_ref()) {
        Some(program) if hosts.iter().all(|host| host.process.as_ref() == Some(program)) => {
            format!("{}, {count}", budget::name(program))
        }
        _ => count,
    }
}
