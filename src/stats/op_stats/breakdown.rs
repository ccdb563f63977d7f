//! Gives each moment of a step to the highest type of work going on in it.

use std::ops::Range;

use prost::Message;

use super::{Any, GenericStepBreakdown, StepInfoResult, TimeType};

const TYPE_URL: &str = "type.googleapis.com/tensorflow.profiler.GenericStepBreakdown";

impl StepInfoResult {
    /// Where the step's time went. `None` for a TPU's breakdown, which is another message.
    pub fn breakdown(&self) -> Option<GenericStepBreakdown> {
        let packed = self.step_breakdown.as_ref().filter(|packed| packed.type_url == TYPE_URL)?;
        GenericStepBreakdown::decode(&packed.value[..]).ok()
    }
}

/// A stretch of one type of work for one step.
#[derive(Clone, Copy)]
pub struct Work {
    /// A group index.
    pub step: u32,
    pub ty: TimeType,
    pub start: i64,
    pub end: i64,
}

/// How much of `span` the intervals cover. They come in order of their start.
pub fn covered(intervals: impl IntoIterator<Item = (i64, i64)>, span: Range<i64>) -> u64 {
    let (mut sum, mut until) = (0, span.start);
    for (start, end) in intervals {
        let (start, end) = (start.max(until), end.min(span.end));
        if start < end {
            (sum, until) = (sum + end.abs_diff(start), end);
        }
    }
    sum
}

/// `work` is in order of its start.
pub fn of(work: &[Work], span: Range<i64>) -> Any {
    let (mut breakdown, mut given) = (GenericStepBreakdown::default(), 0);
    let mut next = work.iter().map(|work| work.ty).max();
    while let Some(ty) = next {
        let this_or_higher = work.iter().filter(|work| work.ty >= ty).map(|work| (work.start, work.end));
        let time = covered(this_or_higher, span.clone());
        breakdown.type_ps.extend((time > given).then_some((ty.into(), time - given)));
        (given, next) = (time, work.iter().map(|work| work.ty).filter(|lower| *lower < ty).max());
    }
    let rest = span.end.abs_diff(span.start) - given;
    breakdown.type_ps.extend((rest > 0).then_some((TimeType::Unknown.into(), rest)));
    Any { type_url: TYPE_URL.into(), value: breakdown.encode_to_vec() }
}
