//! Work that ran while steps did, and is in none of them.

use foldhash::HashMap;

use crate::Profile;
use crate::base::time::Time;
use crate::stats::ops::work::{analysed_lines, visit_work};
use crate::trace::model::{Event, Flags, Str, Trace};

/// Less than this share of the steps' time is not worth a word.
const NOTABLE_PERCENT: f64 = 10.0;

/// The time in which any step was open: ascending, and apart.
pub struct StepTime(pub Vec<(i64, i64)>);

impl StepTime {
    pub fn of(trace: &Trace) -> Self {
        let mut times: Vec<_> = trace.groups.iter().map(|step| (step.start, step.end)).collect();
        times.sort_unstable();
        times.dedup_by(|later, earlier| {
            let overlaps = later.0 <= earlier.1;
            if overlaps {
                earlier.1 = earlier.1.max(later.1);
            }
            overlaps
        });
        Self(times)
    }

    fn contains(&self, event: &Event) -> bool {
        let begun = self.0.partition_point(|(start, _)| *start <= event.start);
        self.0[..begun].last().is_some_and(|(_, end)| event.end() <= *end)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkOutsideSteps {
    pub scopes: u64,
    pub self_time: Time,
    /// The op with the most of it.
    pub largest: String,
}

impl WorkOutsideSteps {
    /// `None` if there is little. Only scopes that lie wholly within steps' time count, which leaves out set-up and
    /// workers' loops; and only this library's, as others' tracers cannot be told how to join a step.
    pub fn of(profile: &Profile) -> Option<Self> {
        let trace = &profile.trace;
        let is_candidate = |event: &Event| {
            let is_work = event.duration > 0 && !event.flags.has(Flags::WAIT | Flags::ASYNC);
            event.group_index().is_none() && is_work && trace.site_of(event).is_some()
        };
        if trace.groups.is_empty()
            || !profile.overview().has_time_outside_steps
            || !trace.events.iter().any(is_candidate)
        {
            return None;
        }
        let step_time = StepTime::of(trace);
        let is_outside = |event: &Event| is_candidate(event) && step_time.contains(event);
        let mut scopes = 0;
        let mut by_op = HashMap::<Str, Time>::default();
        for line in analysed_lines(trace).filter(|line| trace.events[line.events.clone()].iter().any(is_outside)) {
            visit_work(trace, line, |index, self_time| {
                let event = &trace.events[index];
                if is_outside(event) {
                    scopes += 1;
                    *by_op.entry(trace.op_of(event)).or_default() += Time::from_ps(self_time);
                }
            });
        }
        let self_time: Time = by_op.values().copied().sum();
        let in_steps: Time =
            step_time.0.iter().map(|(start, end)| Time::from_ps(trace.window().share(*start, *end))).sum();
        let (largest, _) = by_op.iter().max_by_key(|(name, time)| (**time, &trace.strings[**name]))?;
        let largest = trace.strings[*largest].into();
        (self_time.percent_of(in_steps) >= NOTABLE_PERCENT).then_some(Self { scopes, self_time, largest })
    }
}
