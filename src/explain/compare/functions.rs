//! Names the functions of a cause, from the samples of slow steps and of usual ones.

use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::cause::Cause;
use super::run::Run;
use crate::base::time::Time;
use crate::explain::functions::excess::{Contrast, Pool, SlowFunction, StackTime};
use crate::explain::functions::on_paths::{Activity, Place};
use crate::explain::path::SegmentKind;
use crate::trace::model::states::ThreadState;

/// The place is `None` for all of a step's own ops, and the activity for its own threads, running or blocked.
type Selection<Name> = (Option<Place<Name>>, Option<Activity>);

/// The samples of one kind's steps that were not slow.
#[derive(Clone, Debug, Default)]
pub struct UsualSamples {
    pools: HashMap<Selection<String>, Pool>,
    duration: Time,
}

/// Slow steps with one cause.
#[derive(Default)]
pub struct Pooled {
    /// Their positions in the run.
    pub steps: Vec<usize>,
    /// The sum of the steps that they are held against.
    pub usual_duration: Time,
    /// The sum of the cause's excess in each.
    pub excess: Time,
}

/// What makes the causes of two steps the same: the op, the culprit, and the states.
type CauseKey = (String, Option<String>, [Option<ThreadState>; 2]);

fn key_of(cause: &Cause) -> CauseKey {
    (cause.name.clone(), cause.waited_for().map(|culprit| culprit.name.clone()), [cause.state, cause.meanwhile])
}

/// The steps of each slow group that have each cause. One step alone may have too few samples.
pub struct GroupPools<'a> {
    run: Run<'a>,
    has_samples: bool,
    pools: HashMap<(usize, CauseKey), Pooled>,
}

impl<'a> GroupPools<'a> {
    pub fn new(run: Run<'a>) -> Self {
        Self { run, has_samples: has_samples(run), pools: HashMap::default() }
    }

    pub fn add(&mut self, group: usize, step: usize, usual_duration: Time, causes: &[Cause]) {
        for cause in causes.iter().filter(|_| self.has_samples) {
            let pooled = self.pools.entry((group, key_of(cause))).or_default();
            pooled.excess += cause.excess;
            if pooled.steps.last() != Some(&step) {
                pooled.steps.push(step);
                pooled.usual_duration += usual_duration;
            }
        }
    }

    pub fn name_functions(&self, group: usize, usual: &UsualSamples, causes: &mut [Cause]) {
        for cause in causes {
            if let Some(pooled) = self.pools.get(&(group, key_of(cause))) {
                usual.name_functions(self.run, pooled, cause);
            }
        }
    }
}

fn has_samples(run: Run) -> bool {
    run.hosts.iter().any(|host| !host.paths.samples.is_empty())
}

fn selections(place: Place<&str>, activity: Activity) -> impl Iterator<Item = Selection<&str>> {
    let places = [Some(Some(place)), (!place.is_culprit).then_some(None)];
    let activities = [Some(Some(activity)), (activity != Activity::Meanwhile).then_some(None)];
    places.into_iter().flatten().flat_map(move |place| activities.into_iter().flatten().map(move |each| (place, each)))
}

fn owned((place, activity): Selection<&str>) -> Selection<String> {
    (place.map(|Place { op, is_culprit }| Place { op: op.into(), is_culprit }), activity)
}

impl UsualSamples {
    /// For each of the run's kinds. `slow` has positions in the run.
    pub fn by_kind(run: Run, slow: impl Iterator<Item = usize>) -> Vec<Self> {
        let mut kinds = vec![Self::default(); run.steps.kinds().len()];
        if !has_samples(run) {
            return kinds;
        }
        let slow: HashSet<usize> = slow.collect();
        for (usual, kind) in kinds.iter_mut().zip(run.steps.kinds()) {
            // Far more samples than stacks are usual, and adding to a pool goes through a whole stack.
            let mut by_stack = IndexMap::<_, StackTime, RandomState>::default();
            for step in kind.steps.iter().filter(|step| !slow.contains(&step.position)) {
                let (host, position) = run.locate(step.position);
                // A host without samples would make every function seem rarer than it is.
                if !host.paths.samples.is_empty() {
                    usual.duration += step.duration();
                }
                for hit in host.paths.samples.of_step(position) {
                    let place = Place { op: host.name(hit.place.op), is_culprit: hit.place.is_culprit };
                    let sum = by_stack.entry((place, hit.activity, Arc::as_ptr(&hit.time.stack)));
                    sum.and_modify(|sum| sum.amount += hit.time.amount).or_insert_with(|| hit.time.clone());
                }
            }
            for ((place, activity, _), time) in by_stack {
                for selection in selections(place, activity) {
                    usual.pools.entry(owned(selection)).or_default().add(&time);
                }
            }
        }
        kinds
    }

    /// Sets the cause's functions, and what its host lacks to name them.
    pub fn name_functions(&self, run: Run, pooled: &Pooled, cause: &mut Cause) {
        let activities: &[_] = match (cause.state, cause.meanwhile) {
            // Whatever was running is not why the thread had no CPU.
            (Some(ThreadState::Ready | ThreadState::Throttled), _) => return,
            (_, Some(ThreadState::Ready | ThreadState::Throttled)) => &[Some(Activity::Blocked)],
            (_, Some(_)) => &[Some(Activity::Blocked), Some(Activity::Meanwhile)],
            (Some(state), None) if state.is_blocked() => &[Some(Activity::Blocked)],
            (Some(_), None) => &[Some(Activity::Running)],
            (None, None) => &[None, Some(Activity::Meanwhile)],
        };
        let op = cause.waited_for().map_or(&cause.name, |culprit| &culprit.name).as_str();
        let place = (!cause.is_spread).then_some(Place { op, is_culprit: cause.waited_for().is_some() });
        let mut functions = Vec::new();
        for activity in activities {
            self.add_functions(run, pooled, (place, *activity), &mut functions);
        }
        cause.functions = functions;

        let samples = &run.locate(pooled.steps[0]).0.paths.samples;
        let is_blocked = cause.meanwhile.is_none() && cause.state.is_some_and(ThreadState::is_blocked);
        let is_on_thread = cause.kind == SegmentKind::Run || cause.state.is_some() || cause.culprit.is_some();
        let is_told = is_blocked || (cause.meanwhile.is_none() && !cause.functions.is_empty());
        let missing = if is_told { samples.missing_if_blocked } else { samples.missing_if_running };
        cause.missing_stacks = missing.filter(|_| is_on_thread);
    }

    fn add_functions(&self, run: Run, pooled: &Pooled, wanted: Selection<&str>, functions: &mut Vec<SlowFunction>) {
        let mut slow = Vec::new();
        for (host, position) in pooled.steps.iter().map(|step| run.locate(*step)) {
            for hit in host.paths.samples.of_step(position) {
                let place = Place { op: host.name(hit.place.op), is_culprit: hit.place.is_culprit };
                if selections(place, hit.activity).any(|selection| selection == wanted) {
                    slow.push(&hit.time);
                }
            }
        }
        // Without usual steps that were sampled, every function would seem new.
        if slow.is_empty() || self.duration == Time::ZERO {
            return;
        }
        let none = Pool::default();
        let usual = self.pools.get(&owned(wanted)).unwrap_or(&none);
        let scale = pooled.usual_duration.percent_of(self.duration) / 100.0;
        for function in (Contrast { slow: &slow, usual, scale, excess: pooled.excess }).functions() {
            functions.push(SlowFunction { is_on_other_thread: wanted.1 == Some(Activity::Meanwhile), ..function });
        }
    }
}
