//! Which events an export takes, and a count of the rest.

use std::ops::{AddAssign, RangeInclusive};
use std::time::Duration;

use foldhash::HashMap;

use crate::stats::StepSelector;
use crate::trace::model::{Event, Flags, Piece, Trace};
use crate::{Error, Profile, Result};

/// What to export. The default is everything.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Export {
    step: Option<StepSelector>,
    since: Duration,
    until: Option<Duration>,
    min_duration: Duration,
}

impl Export {
    /// Only events of these steps, and the counter values from the first of them to the last.
    pub fn step(self, step: impl Into<StepSelector>) -> Self {
        Self { step: Some(step.into()), ..self }
    }

    /// Only events that end at this time of the exported timeline, or later. None is cut short.
    pub fn since(self, time: Duration) -> Self {
        Self { since: time, ..self }
    }

    /// Only events that start at this time of the exported timeline, or earlier. None is cut short.
    pub fn until(self, time: Duration) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Only events that last at least this long, and counter values.
    pub fn min_duration(self, duration: Duration) -> Self {
        Self { min_duration: duration, ..self }
    }

    pub(super) fn check_time(&self, profile: &Profile) -> Result<()> {
        match self.until {
            Some(until) if until < self.since => {
                Err(Error::BackwardsRange { since: self.since, until, length: profile.trace.extent().length })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_step(&self, profile: &Profile) -> Result<()> {
        match &self.step {
            Some(step) => step.require_in(profile),
            None => Ok(()),
        }
    }
}

/// How many events an export left out, each under the first reason that applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// Those in another step, or in none.
    pub outside_steps: u64,
    /// Those outside the time range.
    pub outside_time: u64,
    /// Those under the minimum duration.
    pub too_short: u64,
}

impl LeftOut {
    /// All of them.
    pub fn total(&self) -> u64 {
        self.outside_steps + self.outside_time + self.too_short
    }

    /// In a sentence, if there are any.
    pub(crate) fn note(&self) -> Option<String> {
        let reasons = [
            (self.outside_steps, "outside the chosen steps"),
            (self.outside_time, "outside the time range"),
            (self.too_short, "under the minimum duration"),
        ];
        let mut parts = Vec::new();
        for (count, reason) in reasons {
            if count > 0 {
                parts.push(format!("{count} {reason}"));
            }
        }
        (!parts.is_empty()).then(|| format!("Events left out: {}", parts.join(", ")))
    }
}

impl AddAssign for LeftOut {
    fn add_assign(&mut self, other: Self) {
        self.outside_steps += other.outside_steps;
        self.outside_time += other.outside_time;
        self.too_short += other.too_short;
    }
}

struct ChosenSteps {
    /// By group.
    is_chosen: Vec<bool>,
    /// From the start of the first to the end of the last.
    time: RangeInclusive<i64>,
}

impl ChosenSteps {
    fn new(selector: &StepSelector, trace: &Trace) -> Self {
        let is_chosen = selector.pick(trace);
        let mut start = i64::MAX;
        let mut end = i64::MIN;
        for (step, is_chosen) in trace.groups.iter().zip(&is_chosen) {
            if *is_chosen {
                start = start.min(step.start);
                end = end.max(step.end);
            }
        }
        Self { is_chosen, time: start..=end }
    }

    fn include(&self, event: &Event) -> bool {
        match event.group_index() {
            Some(step) => self.is_chosen[step],
            None => event.flags.has(Flags::COUNTER) && self.time.contains(&event.start),
        }
    }
}

/// What becomes of an event.
#[derive(PartialEq)]
enum Verdict {
    Kept,
    /// Another of a flight recorder's files has it.
    Elsewhere,
    OutsideSteps,
    OutsideTime,
    TooShort,
}

/// An [`Export`] applied to one trace. Times are the trace's own picoseconds.
pub struct Sieve {
    steps: Option<ChosenSteps>,
    time: RangeInclusive<i64>,
    min_duration: i64,
    piece: Option<Piece>,
    /// The events that were exported from a later piece of the same process, with their ids there.
    pub repeated: HashMap<usize, i64>,
    pub left_out: LeftOut,
    /// From the earliest start to the latest end of the events that it has admitted.
    kept: (i64, i64),
}

impl Sieve {
    /// The trace has its origin at `shift_ns` on the exported timeline.
    pub fn new(export: &Export, trace: &Trace, shift_ns: i64) -> Self {
        let read = trace.window();
        let since = picoseconds_after(shift_ns, export.since).max(read.start);
        let until = picoseconds_after(shift_ns, export.until.unwrap_or(Duration::MAX)).min(read.end);
        Self {
            steps: export.step.as_ref().map(|selector| ChosenSteps::new(selector, trace)),
            time: since..=until,
            min_duration: picoseconds_after(0, export.min_duration),
            piece: trace.piece,
            repeated: HashMap::default(),
            left_out: LeftOut { outside_time: trace.unread_events, ..LeftOut::default() },
            kept: (i64::MAX, i64::MIN),
        }
    }

    fn is_in_time(&self, start: i64, end: i64) -> bool {
        start <= *self.time.end() && end >= *self.time.start()
    }

    pub fn keeps_step(&self, trace: &Trace, index: usize) -> bool {
        let step = &trace.groups[index];
        let is_chosen = self.steps.as_ref().map_or(trace.owns(step), |steps| steps.is_chosen[index]);
        is_chosen && !self.repeated.contains_key(&step.root) && self.is_in_time(step.start, step.end)
    }

    /// Of a sample that was taken in this scope, or in none.
    pub fn keeps_sample(&self, scope: Option<&Event>, start: i64, end: i64) -> bool {
        let is_chosen = match &self.steps {
            Some(steps) => scope.is_some_and(|scope| steps.include(scope)),
            None => self.piece.is_none_or(|piece| piece.has_end(end)),
        };
        is_chosen && self.is_in_time(start, end) && scope.map_or(0, |scope| scope.duration) >= self.min_duration
    }

    fn is_elsewhere(&self, trace: &Trace, index: usize) -> bool {
        let event = &trace.events[index];
        let is_chosen =
            || event.group_index().is_some() && self.steps.as_ref().is_some_and(|steps| steps.include(event));
        self.piece.is_some() && (self.repeated.contains_key(&index) || !trace.owns_event(event, is_chosen()))
    }

    fn verdict(&self, trace: &Trace, index: usize) -> Verdict {
        let event = &trace.events[index];
        if self.is_elsewhere(trace, index) {
            Verdict::Elsewhere
        } else if self.steps.as_ref().is_some_and(|steps| !steps.include(event)) {
            Verdict::OutsideSteps
        } else if !self.is_in_time(event.start, event.end()) {
            Verdict::OutsideTime
        } else if event.duration < self.min_duration && !event.flags.has(Flags::COUNTER) {
            Verdict::TooShort
        } else {
            Verdict::Kept
        }
    }

    pub fn keeps(&self, trace: &Trace, index: usize) -> bool {
        self.verdict(trace, index) == Verdict::Kept
    }

    /// Returns whether the event is kept, and counts it if it is left out.
    pub fn admit(&mut self, trace: &Trace, index: usize) -> bool {
        let verdict = self.verdict(trace, index);
        match verdict {
            Verdict::Kept => {
                let event = &trace.events[index];
                self.kept = (self.kept.0.min(event.start), self.kept.1.max(event.end()));
            }
            Verdict::Elsewhere => {}
            Verdict::OutsideSteps => self.left_out.outside_steps += 1,
            Verdict::OutsideTime => self.left_out.outside_time += 1,
            Verdict::TooShort => self.left_out.too_short += 1,
        }
        verdict == Verdict::Kept
    }

    /// The part of its time range that the admitted events take up.
    pub fn kept_time(&self) -> RangeInclusive<i64> {
        self.kept.0.max(*self.time.start())..=self.kept.1.min(*self.time.end())
    }
}

/// Saturates.
fn picoseconds_after(origin_ns: i64, time: Duration) -> i64 {
    let ns = time.as_nanos() as i128 - i128::from(origin_ns);
    (ns * 1000).clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
