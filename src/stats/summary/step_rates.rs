//! How the steps of each kind have fared lately, and how many are in flight.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::Profile;
use crate::base::time::Time;
use crate::stats::percentile::{self, MEDIAN};
use crate::stats::steps::host::HostSteps;
use crate::stats::steps::run::RunSteps;
use crate::trace::model::{Flags, names};

const PS_PER_SECOND: f64 = 1e12;

/// The steps of one kind.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StepRate {
    /// Such as `train`.
    pub kind: String,
    /// How many finished in the period.
    pub count: u64,
    /// `None` if the period has no length.
    pub per_second: Option<f64>,
    /// The same median as a summary's. `None` if no step finished.
    #[serde(rename = "p50_ns")]
    pub p50: Option<Time>,
    /// The 99th percentile of the same steps.
    #[serde(rename = "p99_ns")]
    pub p99: Option<Time>,
    /// How many of those that finished have the argument `error = true`.
    pub errors: u64,
    /// How many of them were dropped before they were done, as when a client leaves.
    pub cancelled: u64,
    /// How many had not finished at the end of the trace.
    pub in_flight: u64,
    /// The age of the oldest of those.
    #[serde(rename = "oldest_ns")]
    pub oldest: Option<Time>,
    /// How many streamed bodies were still being sent.
    pub bodies_in_flight: u64,
    /// Of the streamed bodies that were sent, from the head of the response to their end.
    #[serde(rename = "body_p50_ns")]
    pub body_p50: Option<Time>,
    #[serde(rename = "body_p99_ns")]
    pub body_p99: Option<Time>,
}

type ByKind<'a> = BTreeMap<&'a str, StepRate>;

impl StepRate {
    /// For a period in the events' own time. The kind with the most steps in flight comes first, and then the most
    /// frequent.
    pub fn all(host: &str, profile: &Profile, start: Time, end: Time) -> Vec<Self> {
        let mut by_kind = count_steps(profile, start, end);
        add_bodies(profile, &mut by_kind);
        for kind in RunSteps::new(vec![HostSteps::without_queue_waits(host, profile)]).kinds() {
            if let Some(rate) = by_kind.get_mut(kind.name.as_str()).filter(|rate| rate.count > 0) {
                rate.p50 = Some(kind.median().duration());
                rate.p99 = Some(kind.percentile(99).duration());
            }
        }
        let seconds = (end - start).ps_f64() / PS_PER_SECOND;
        let mut rates = Vec::new();
        for (kind, rate) in by_kind {
            rates.push(Self {
                kind: kind.into(),
                per_second: (seconds > 0.0).then(|| rate.count as f64 / seconds),
                ..rate
            });
        }
        // A kind that has a step or so in flight, as a busy one may, must not jump about on the screen.
        rates.sort_by_key(|rate| Reverse((rate.in_flight.checked_ilog10().unwrap_or(0), rate.count)));
        rates
    }
}

fn count_steps(profile: &Profile, start: Time, end: Time) -> ByKind<'_> {
    let mut by_kind = ByKind::new();
    for (step, group) in profile.steps().zip(&profile.trace.groups) {
        let root = step.root();
        if step.roots().any(|root| root.is_unfinished()) {
            let rate = by_kind.entry(step.kind()).or_default();
            rate.in_flight += 1;
            rate.oldest = rate.oldest.max(Some(end - Time::from_ps(root.start_ps())));
        // A root from before the period is there only for work that outlasted it.
        } else if Time::from_ps(root.start_ps()) + step.duration().into() > start {
            let rate = by_kind.entry(step.kind()).or_default();
            rate.count += 1;
            rate.errors += u64::from(profile.trace.has_failed(group));
            rate.cancelled += u64::from(root.is_cancelled());
        }
    }
    by_kind
}

fn add_bodies<'a>(profile: &'a Profile, by_kind: &mut ByKind<'a>) {
    let trace = &profile.trace;
    let kinds = trace.by_type(|ty| {
        let is_the_layers = ty.site.is_some_and(|site| &trace.strings[site.module] == names::REQUEST_MODULE);
        trace.strings[ty.op()].strip_prefix(names::BODY_PREFIX).filter(|_| is_the_layers)
    });
    let mut durations = BTreeMap::<&str, Vec<Time>>::new();
    for event in &trace.events {
        let Some(kind) = kinds[event.ty as usize] else { continue };
        if event.flags.has(Flags::UNFINISHED) {
            by_kind.entry(kind).or_default().bodies_in_flight += 1;
        } else {
            durations.entry(kind).or_default().push(Time::from_ps(event.duration));
        }
    }
    for (kind, mut durations) in durations {
        durations.sort_unstable();
        let percentile = |percent| durations[percentile::index(durations.len() as u64, percent) as usize];
        let rate = by_kind.entry(kind).or_default();
        rate.body_p50 = Some(percentile(MEDIAN));
        rate.body_p99 = Some(percentile(99));
    }
}
