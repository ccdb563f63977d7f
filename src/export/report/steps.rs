//! The steps that the page names. The order in which they are listed is that in which they get timelines.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::budget::{self, Budget, TextId};
use crate::base::time::Time;
use crate::base::time_of_day::TimeOfDay;
use crate::explain::compare::{Analysis, Cause, Explainer, Outlier, SlowStep};
use crate::stats::HostSummary;
use crate::stats::steps::run::{RunStep, StepIndex};

/// Of a step on more hosts, the slowest few and the fastest are listed.
const HOSTS_PER_STEP: usize = 4;

/// A step, or a host's whole trace.
#[derive(Clone, Serialize)]
pub struct ListedStep {
    pub name: String,
    /// What `--step` takes to pick it. It is text, since JavaScript rounds large integers.
    number: Option<String>,
    /// When it began, if the trace says.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    /// If it is an outlier, why.
    #[serde(skip_serializing_if = "Option::is_none")]
    slow: Option<String>,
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
    /// A position among the page's timelines.
    pub timeline: Option<usize>,
}

impl StepOnHost {
    fn new(host: &str, id: Option<i64>, duration: Time, budget: &mut Budget) -> Option<Self> {
        Some(Self { host_name: host.into(), id, host: budget.text(budget::name(host))?, duration, timeline: None })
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
            hosts.push(StepOnHost::new(step.host(), Some(step.id()), step.duration(), budget)?);
        }
        let step = ListedStep {
            name: step_label(row.name()),
            number: Some(row.number().unwrap_or(row.slowest().id()).to_string()),
            time: row.slowest().start_time().map(|time| TimeOfDay(time).to_string()),
            slow: self.outliers.get(&row.position).map(|outlier| why_slow(&self.explainer.explain(*outlier))),
            hosts,
        };
        let position = self.push(step, budget)?;
        self.positions.insert(row.position, position);
        Some(position)
    }

    pub fn add_whole_trace(&mut self, host: &HostSummary, budget: &mut Budget) -> Option<usize> {
        let hosts = vec![StepOnHost::new(&host.host, None, host.duration, budget)?];
        self.push(ListedStep { name: budget::name(&host.host), number: None, time: None, slow: None, hosts }, budget)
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
