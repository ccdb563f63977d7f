//! Steps that were slower than others of their kind and size.

use foldhash::HashMap;

use super::baseline::{Outlier, Outliers};
use super::cause::{Calls, Cause};
use super::causes::{Comparison, StepView};
use super::functions::Pooled;
use super::run::Run;
use super::sizes::LargerInput;
use super::warnings::Warning;
use crate::base::parallel;
use crate::base::time::Time;
use crate::explain::path::SegmentKind;
use crate::trace::model::states::ThreadState;

/// More work also makes a pool's threads wait more for each other, but that is not most of the excess.
const MOST_HELD_UP_PERCENT: f64 = 65.0;
/// Explaining a step takes about as long as other work on this many events.
const EVENTS_PER_EXPLANATION: usize = 100;
const STEPS_PER_BLOCK: usize = 256;

/// An outlier among three or more steps of one kind: over the median by 10% and by three times their spread. Where an
/// argument of their roots accounts for their time, that is the median of those nearest in size. Where most of the
/// trace is an incident, it is the median of the healthy ones.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SlowStep {
    /// Its name.
    pub step: String,
    /// Its name without the number.
    pub kind: String,
    /// The host that it was slowest on, and its id there.
    pub host: String,
    /// See `host`.
    pub id: i64,
    /// The Unix time at which it began there, if the trace says.
    #[cfg_attr(feature = "serde", serde(rename = "start_unix_ns"))]
    pub start_time: Option<Time>,
    /// Its duration there.
    #[cfg_attr(feature = "serde", serde(rename = "duration_ns"))]
    pub duration: Time,
    /// The name of the median step.
    pub median_step: String,
    /// The argument by which that step is of about its size, if steps are judged so.
    pub sized_by: Option<String>,
    /// How much longer it took than that.
    #[cfg_attr(feature = "serde", serde(rename = "excess_ns"))]
    pub excess: Time,
    /// An argument of its root that is large enough to account for that.
    pub larger_input: Option<LargerInput>,
    /// The largest first, until they cover the excess, and each at least 5% of it. They add up to more than it where
    /// other work was faster or left the path.
    pub causes: Vec<Cause>,
    /// Up to three different warnings and errors that it logged.
    pub warnings: Vec<Warning>,
    /// If it logged any: the op whose calls grew by the largest factor, as those of a retry do.
    pub repeated: Option<Calls>,
}

/// Whether a larger input could bring it about. None keeps a step from a CPU, a worker or a lock.
fn could_follow_size(cause: &Cause) -> bool {
    let is_held_up = match cause.meanwhile.or(cause.state) {
        Some(ThreadState::Ready | ThreadState::Throttled | ThreadState::Lock) => true,
        _ => cause.kind == SegmentKind::Queued,
    };
    !is_held_up && cause.waited_for().is_none()
}

pub struct Explainer<'a> {
    run: Run<'a>,
    outliers: &'a Outliers,
    /// Many slow steps are held against one. By its position in the run.
    medians: HashMap<usize, StepView<'a>>,
}

impl<'a> Explainer<'a> {
    pub(super) fn new(run: Run<'a>, outliers: &'a Outliers) -> Self {
        Self { run, outliers, medians: HashMap::default() }
    }

    /// Explains some of the outliers on all cores, in their order.
    pub(super) fn explain_all(
        run: Run<'a>,
        outliers: &'a Outliers,
        some: &[Outlier],
    ) -> impl Iterator<Item = SlowStep> {
        let threads = parallel::threads_for(some.len() * EVENTS_PER_EXPLANATION);
        let explain_block = |explainer: &mut Self, block: &[Outlier]| -> Vec<_> {
            block.iter().map(|outlier| explainer.explain(*outlier)).collect()
        };
        let blocks = parallel::map(threads, some.chunks(STEPS_PER_BLOCK), || Self::new(run, outliers), explain_block);
        blocks.into_iter().flatten()
    }

    pub fn explain(&mut self, outlier: Outlier) -> SlowStep {
        let run = self.run;
        let kind = &run.steps.kinds()[outlier.kind as usize];
        let baseline = &self.outliers.baselines[outlier.kind as usize];
        let rank = outlier.rank as usize;
        let step = run.steps.get(outlier.position);
        let median = run.steps.get(kind.steps[baseline.median_for(rank)].position);
        let excess = step.duration() - median.duration();
        let (host, position) = run.locate(step.position);
        let usual = self.medians.entry(median.position).or_insert_with(|| StepView::new(run.locate(median.position)));
        let comparison = Comparison { slow: &StepView::new((host, position)), usual, excess };
        let mut causes = comparison.causes();
        let mut pooled = Pooled { steps: vec![step.position], usual_duration: median.duration(), excess };
        for cause in &mut causes {
            pooled.excess = cause.excess;
            self.outliers.usual_samples(run, outlier.kind).name_functions(run, &pooled, cause);
        }
        let held_up: Time = causes.iter().filter(|cause| !could_follow_size(cause)).map(|cause| cause.excess).sum();
        let may_be_size = held_up.percent_of(excess) <= MOST_HELD_UP_PERCENT;
        let warnings = host.warnings.of_step(position);
        SlowStep {
            step: step.name().into(),
            kind: kind.name.clone(),
            host: step.slowest().host().into(),
            id: step.slowest().id(),
            start_time: step.slowest().start_time(),
            duration: step.duration(),
            median_step: median.name().into(),
            sized_by: baseline.peers.as_ref().map(|peers| peers.effect.key.clone()),
            excess,
            larger_input: baseline.larger_input(&kind.steps, rank).filter(|_| may_be_size),
            causes,
            repeated: if warnings.is_empty() { None } else { comparison.most_repeated() },
            warnings,
        }
    }
}
