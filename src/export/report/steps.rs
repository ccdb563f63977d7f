//! The steps that the page has, the most telling first.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::budget::{self, Budget, TextId};
use crate::base::least::least;
use crate::base::time::Time;
use crate::base::time_of_day::TimeOfDay;
use crate::explain::compare::{Analysis, Cause, Explainer, Outlier, SlowStep};
use crate::stats::HostSummary;
use crate::stats::steps::run::{RunStep, RunSteps, StepIndex};

/// Of a step on more hosts, the slowest few and the fastest are listed.
const HOSTS_PER_STEP: usize = 4;
/// No listed step takes fewer bytes.
const LEAST_STEP_BYTES: usize = 64;

/// A step, or a host's whole trace.
#[derive(Clone, Default, Serialize)]
pub struct ListedStep {
    pub name: String,
    /// What `--step` takes to pick it. It is text, since JavaScript rounds large integers.
    number: Option<String>,
    /// Those of its root, on its slowest host.
    #[serde(skip_serializing_if = "String::is_empty")]
    arguments: String,
    /// Whether it was asked for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub chosen: bool,
    /// If it is an outlier, why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slow: Option<String>,
    /// Of its causes, the other work that held it up, and by how much more than usual.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    culprits: Vec<(TextId, Time)>,
    /// The slowest first.
    pub hosts: Vec<StepOnHost>,
}

#[derive(Clone, Serialize)]
pub struct StepOnHost {
    #[serde(skip)]
    pub host_name: String,
    /// `None` for the whole trace.
    #[serde(skip)]
    pub id: Option<i64>,
    host: TextId,
    duration: Time,
    /// When it began, if the trace says.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    /// How long after it began on the slowest host, by the two hosts' clocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    delay: Option<Time>,
    /// A position among the page's timelines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<usize>,
}

impl StepOnHost {
    fn new(host: &str, id: Option<i64>, duration: Time, budget: &mut Budget) -> Option<Self> {
        let name = budget.text(budget::name(host))?;
        Some(Self { host_name: host.into(), id, host: name, duration, time: None, delay: None, timeline: None })
    }
}

pub struct StepList<'a> {
    pub steps: Vec<ListedStep>,
    explainer: Explainer<'a>,
    index: StepIndex<'a>,
    /// Both are by a step's position in the run.
    positions: HashMap<usize, usize>,
    outliers: HashMap<usize, Outlier>,
}

impl<'a> StepList<'a> {
    pub fn new(analysis: &'a Analysis) -> Self {
        let outliers = analysis.outliers().iter().map(|outlier| (outlier.position, *outlier)).collect();
        let explainer = analysis.explainer();
        Self { steps: Vec::new(), explainer, index: analysis.run.index(), positions: HashMap::default(), outliers }
    }

    pub fn row(&self, host: &str, id: i64) -> Option<RunStep<'a>> {
        self.index.find(host, id)
    }

    /// Its position in the list. `None` if it is new and does not fit.
    pub fn add(&mut self, row: RunStep, budget: &mut Budget) -> Option<usize> {
        if let Some(position) = self.positions.get(&row.position) {
            return Some(*position);
        }
        let mut slowest_first: Vec<_> = row.hosts().collect();
        slowest_first.sort_by_key(|step| (Reverse(step.duration()), step.host()));
        if slowest_first.len() > HOSTS_PER_STEP {
            slowest_first.drain(HOSTS_PER_STEP - 1..slowest_first.len() - 1);
        }
        let mut hosts = Vec::new();
        for step in slowest_first {
            let mut on_host = StepOnHost::new(step.host(), Some(step.id()), step.duration(), budget)?;
            on_host.time = step.start_time().map(|time| TimeOfDay(time).to_string());
            if let (Some(start), Some(start_on_slowest)) = (step.start_time(), row.slowest().start_time()) {
                on_host.delay = (start - start_on_slowest).nonzero();
            }
            hosts.push(on_host);
        }
        let slow = self.outliers.get(&row.position).map(|outlier| self.explainer.explain(*outlier));
        let mut culprits = Vec::new();
        for cause in slow.iter().flat_map(|slow| &slow.causes) {
            if let Some(culprit) = cause.waited_for() {
                culprits.push((budget.text(budget::op_name(&culprit.name))?, cause.excess));
            }
        }
        let step = ListedStep {
            name: step_label(row.name()),
            number: Some(row.number().unwrap_or(row.slowest().id()).to_string()),
            arguments: budget::arguments(row.slowest().arguments()),
            chosen: false,
            slow: slow.as_ref().map(why_slow),
            culprits,
            hosts,
        };
        let position = self.push(step, budget)?;
        self.positions.insert(row.position, position);
        Some(position)
    }

    /// Adds the steps that no part of the page names, so that a search finds them. The slowest come first.
    pub fn add_the_rest(&mut self, run: &RunSteps, budget: &mut Budget) {
        let ranks = run.all().map(|row| (Reverse(row.duration()), row.position));
        for (_, position) in least(ranks, self.steps.len() + budget.left() / LEAST_STEP_BYTES) {
            if self.add(run.get(position), budget).is_none() {
                break;
            }
        }
    }

    pub fn add_whole_trace(&mut self, host: &HostSummary, budget: &mut Budget) -> Option<usize> {
        let hosts = vec![StepOnHost::new(&host.host, None, host.duration, budget)?];
        self.push(ListedStep { name: budget::name(&host.host), hosts, ..ListedStep::default() }, budget)
    }

    fn push(&mut self, step: ListedStep, budget: &mut Budget) -> Option<usize> {
        self.steps.push(budget.buy(step)?);
        Some(self.steps.len() - 1)
    }
}

/// A bare number would not read as a step among the times beside it.
fn step_label(name: &str) -> String {
    if name.parse::<i64>().is_ok() { format!("step {name}") } else { budget::name(name) }
}

fn why_slow(step: &SlowStep) -> String {
    let mut sentence = format!("{} over the median step", step.excess);
    if let Some(input) = &step.larger_input {
        sentence += &format!(", with a larger \"{}\" ({} against {})", input.key, input.value, input.median_value);
    }
    let causes: Vec<_> = step.causes.iter().take(Cause::MOST_TOLD).map(ToString::to_string).collect();
    if !causes.is_empty() {
        sentence += &format!(": {}", causes.join(", "));
    }
    budget::sentence(&sentence)
}
