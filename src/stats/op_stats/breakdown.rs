//! Gives each moment of a step to the highest type of work going on in it.

use prost::Message;

use super::proto::{Any, GenericStepBreakdown, StepInfoResult, TimeType};
use crate::trace::model::Interval;

const TYPE_URL: &str = "type.googleapis.com/tensorflow.profiler.GenericStepBreakdown";

impl StepInfoResult {
    /// Where the step's time went. `None` if that is told by another message, as XProf does for a SparseCore.
    pub fn breakdown(&self) -> Option<GenericStepBreakdown> {
        let packed = self.step_breakdown.as_ref().filter(|packed| packed.type_url == TYPE_URL)?;
        GenericStepBreakdown::decode(&packed.value[..]).ok()
    }
}

/// A stretch of one type of work for one step.
#[derive(Clone, Copy)]
pub struct Work {
    /// The step's group index.
    pub step: u32,
    pub ty: TimeType,
    pub time: Interval,
}

/// The work of all steps.
#[derive(Default)]
pub struct WorkList(Vec<Work>);

impl WorkList {
    /// Adds work. If it starts within the last entry, and has the same step and type, it only extends that entry, so
    /// nested scopes take no room.
    #[inline]
    pub fn push(&mut self, new: Work) {
        if let Some(last) = self.0.last_mut()
            && last.step == new.step
            && last.ty == new.ty
            && (last.time.start..=last.time.end).contains(&new.time.start)
        {
            last.time.end = last.time.end.max(new.time.end);
        } else {
            self.0.push(new);
        }
    }

    /// Its entries, cut wherever the step changes.
    pub fn stints(&self) -> impl Iterator<Item = &[Work]> {
        self.0.chunk_by(|a, b| a.step == b.step)
    }
}

/// Divides a step's `span` between the types of its `work`, which must be sorted by start.
pub fn of(work: &[Work], span: Interval) -> Any {
    let types = || work.iter().map(|work| work.ty);
    let mut breakdown = GenericStepBreakdown::default();
    let mut given_to_higher = 0;
    let mut next = types().max();
    while let Some(ty) = next {
        let this_or_higher = work.iter().filter(|work| work.ty >= ty).map(|work| work.time);
        let time = span.covered_by(this_or_higher);
        if time > given_to_higher {
            breakdown.type_ps.insert(ty.into(), time - given_to_higher);
        }
        given_to_higher = time;
        next = types().filter(|lower| *lower < ty).max();
    }
    let rest = span.end.abs_diff(span.start) - given_to_higher;
    if rest > 0 {
        breakdown.type_ps.insert(TimeType::Unknown.into(), rest);
    }
    packed(&breakdown)
}

pub fn packed(breakdown: &GenericStepBreakdown) -> Any {
    Any { type_url: TYPE_URL.into(), value: breakdown.encode_to_vec() }
}
