//! The dump of one slow or failed step: the time that it holds, and what it says of its trigger.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::backlog::Case;
use super::directory::Reason;
use super::settings::{Dumps, Taken};
use super::usual::Timing;
use crate::base::short_text::shortened;
use crate::base::text::counted;
use crate::base::time::Time;
use crate::record::capture::Excerpt;
use crate::record::collect::Keep;
use crate::trace::files::policy::Policy;
use crate::trace::files::trigger::Trigger;
use crate::{Result, Step, Value};

/// A step's times by the steady clock are good to this, and to a hundredth of its length.
const MARGIN: Duration = Duration::from_millis(1);
/// An example goes on after its step, so that the steps which the same fault held up have ended too. The longer the fault,
/// the longer is their queue, so that is half of the step's length, within these bounds.
pub const SHORTEST_AFTERMATH: Duration = Duration::from_millis(50);
const LONGEST_AFTERMATH: Duration = Duration::from_secs(2);
/// An example reaches at most this far back for usual steps. Any further, those of other kinds would fill it.
const LONGEST_LEAD: Duration = Duration::from_secs(2);

/// What a dump holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// All that the capture has, or its last moments.
    Snapshots,
    /// The step and what ran beside it.
    OnlyTheStep,
    /// The same, from a few usual steps before it. Failed steps get dumps too, and repeats have a small share of the time.
    Examples,
}

pub struct StepDump<'a> {
    pub dumps: &'a Dumps,
    pub style: Style,
    pub case: Case,
    /// How many other steps were slow or failed since the last dump.
    pub others: u64,
    pub policy: Policy,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl StepDump<'_> {
    /// The time that it holds, on the steady clock.
    pub fn period(&self) -> RangeInclusive<u64> {
        let step = self.case.step;
        let start_ns = step.start_ns().saturating_sub(margin_ns(step));
        let end_ns = step.end_ns + margin_ns(step);
        match self.style {
            Style::Snapshots => self.dumps.start_before(step.end_ns)..=u64::MAX,
            Style::OnlyTheStep => start_ns..=end_ns,
            Style::Examples => {
                let compared_ns = self.case.compared_since_ns.unwrap_or(start_ns).saturating_sub(nanos(MARGIN));
                compared_ns.clamp(start_ns.saturating_sub(nanos(LONGEST_LEAD)), start_ns)..=end_of_aftermath_ns(step)
            }
        }
    }

    /// False if no capture has the step any more.
    pub fn save(&self) -> Result<bool> {
        let timing = self.case.step;
        let keep = Keep::LeadingUpTo(timing.end_ns + margin_ns(timing));
        let excerpt = |_, budget| Excerpt { period: self.period(), keep, budget };
        let Some(Taken { mut profile, origin_ns }) = self.dumps.take(excerpt) else { return Ok(false) };
        let trigger = self.find_among(profile.group().steps(), origin_ns).map(|step| self.trigger(step));
        match trigger {
            Some(mut trigger) => {
                trigger.unix_ns += profile.trace.origin_ns.unwrap_or(0) as u64;
                trigger.add_to(&mut profile.trace);
            }
            None if self.style == Style::Examples => return Ok(false),
            None => {}
        }
        profile.trace.warnings.push(self.why());
        self.dumps.directory.add(&profile, Reason::SlowStep, self.policy)?;
        Ok(true)
    }

    /// The step whose times are nearest to those that were noted, if it is near enough to be that one.
    fn find_among<'a>(&self, steps: impl Iterator<Item = Step<'a>>, origin_ns: u64) -> Option<Step<'a>> {
        let noted = self.case.step;
        let steady_ns = |ps: i64| origin_ns.saturating_add_signed(ps / 1000);
        let roots = steps.flat_map(Step::roots);
        if self.case.trouble.is_failure {
            let failed = roots.filter(|root| root.arg("error") == Some(Value::Bool(true)));
            return failed.min_by_key(|root| steady_ns(root.start_ps()).abs_diff(noted.start_ns()))?.step();
        }
        let as_long = roots.filter(|root| nanos(root.duration().abs_diff(noted.length)) <= margin_ns(noted));
        as_long.min_by_key(|root| steady_ns(root.end_ps()).abs_diff(noted.end_ns))?.step()
    }

    /// Its time counts from the trace's origin.
    fn trigger(&self, step: Step) -> Trigger {
        let unix_ns = step.root().start_ps() as u64 / 1000 + nanos(step.duration());
        let kind = step.kind();
        if self.case.trouble.is_failure {
            let status = step.root().arg("status").map(|status| format!(" with {}", shortened(&status.to_string())));
            let what = format!("\"{kind}\" failed{}", status.unwrap_or_default());
            return Trigger { what, unix_ns, step_length: step.duration() };
        }
        // Where the time went tells two faults of one kind of step apart.
        let most_of_it = step.events().filter(|event| event.duration() > step.duration() / 2);
        let innermost = most_of_it.min_by_key(|event| event.duration_ps()).filter(|op| op.name() != step.root().name());
        let place = innermost.map(|op| format!(" in \"{}\"", shortened(op.name()))).unwrap_or_default();
        Trigger { what: format!("\"{kind}\" was slow{place}"), unix_ns, step_length: step.duration() }
    }

    fn why(&self) -> String {
        let mut why = match self.case.trouble.is_failure {
            true => "saved because a step failed".into(),
            false => format!("saved because a step took {}", Time::from(self.case.step.length)),
        };
        if self.others > 0 {
            let noun = if self.style == Style::Examples { "other slow or failed step" } else { "other slow step" };
            why += &format!("; {} had no dump of their own", counted(self.others as usize, noun));
        }
        why
    }
}

fn margin_ns(step: Timing) -> u64 {
    nanos(MARGIN + step.length / 100)
}

/// When an example of this step ends, on the steady clock.
pub fn end_of_aftermath_ns(step: Timing) -> u64 {
    step.end_ns + nanos((step.length / 2).clamp(SHORTEST_AFTERMATH, LONGEST_AFTERMATH))
}
