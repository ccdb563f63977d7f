//! Slow steps and their causes as sentences.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::functions;
use super::text::{arguments, quoted, steps_of_kind};
use crate::base::text::{grouped, printable};
use crate::base::time::Time;
use crate::explain::compare::{Allocations, Blamed, Calls, Cause, LargerInput, Reason, SlowGroup, SlowStep, Warning};
use crate::explain::path::{Evidence, Relation, SegmentKind};
use crate::stats::steps::arguments::Arguments;
use crate::trace::model::states::ThreadState;

const KINDS_TOLD: usize = 3;

/// As it follows "was" or "were".
impl fmt::Display for ThreadState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::OnCpu => "running",
            Self::PageFaults => "in page faults",
            Self::Ready => "ready but not running",
            Self::Throttled => "throttled by a cgroup's CPU limit",
            Self::Lock => "blocked on a lock or channel",
            Self::Read => "blocked in a read",
            Self::Write => "blocked in a write",
            Self::Sleep => "asleep",
            Self::Poll => "blocked until I/O is ready",
            Self::Paging => "blocked on a page from the disk",
            Self::Blocked => "blocked",
        })
    }
}

/// Such as `30.0 ms more running "matmul"`.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let manner = match (self.reason, self.waited_for()) {
            (Reason::Skew, _) => ", split unevenly",
            (Reason::FewerWorkers, None) => ", on fewer workers",
            _ => "",
        };
        let functions = functions::in_brackets(&self.functions);
        let text = format!("{}{manner}{}{}{functions}", doing(self), doubt(self), details(self));
        write!(f, "{} more {}", self.excess, printable(&text))
    }
}

/// The cause in words that hold for any step with it, such as `more calls of "query"`.
fn subject(cause: &Cause) -> String {
    let name = cause.waited_for().map_or(quoted(&cause.name), blamed);
    match (cause.waited_for(), cause.reason) {
        (Some(culprit), _) if culprit.relation == Relation::HeldBy => format!("a worker held by {name}"),
        (Some(_), Reason::Longer) => format!("waiting for {name}"),
        (None, Reason::Longer) => format!("more time {}", doing(cause)),
        (_, Reason::MoreCalls) => format!("more calls of {name}"),
        (_, Reason::Skew) => format!("an uneven split of {name} among parallel jobs"),
        (_, Reason::FewerWorkers) => format!("fewer workers for {name}"),
    }
}

fn doubt(cause: &Cause) -> &'static str {
    if cause.evidence == Evidence::Inferred { " (inferred)" } else { "" }
}

fn blamed(culprit: &Blamed) -> String {
    match &culprit.within {
        Some(holder) => format!("{} within {}", quoted(&culprit.name), quoted(holder)),
        None => quoted(&culprit.name),
    }
}

/// What the step was doing, to follow "time".
fn doing(cause: &Cause) -> String {
    let name = quoted(&cause.name);
    if let Some(culprit) = cause.waited_for() {
        let what = if culprit.relation == Relation::HeldBy { "a worker held by " } else { "" };
        return format!("waiting for {what}{}", blamed(culprit));
    }
    match (cause.state, cause.meanwhile) {
        (Some(_), Some(theirs)) if theirs.is_imposed() => format!("blocked while threads without scopes were {theirs}"),
        (Some(own), Some(theirs)) => format!("{own} in {name} while threads without scopes were {theirs}"),
        (Some(own), None) if own.is_imposed() => own.to_string(),
        (Some(ThreadState::OnCpu), None) => format!("running {name}"),
        (Some(own), None) => format!("{own} in {name}"),
        (None, _) if cause.is_spread => format!("in many ops inside {name}"),
        (None, _) => match cause.kind {
            SegmentKind::Run => format!("in {name}"),
            SegmentKind::Queued => format!("in the queue for {name}"),
            SegmentKind::Wait => format!("waiting in {name}"),
        },
    }
}

/// What holds for this step alone, in brackets after a space, or nothing.
fn details(cause: &Cause) -> String {
    let mut details = Vec::new();
    if let Some(Calls { count, median_count, .. }) = &cause.calls {
        details.push(format!("{} calls against {}", grouped(*count), grouped(*median_count)));
    }
    if let Some(Allocations { count, median_count, .. }) = &cause.allocations {
        // Such a cause is the whole step's, so its words do not name the op.
        let op = cause.imposed().map_or(String::new(), |_| format!(" in {}", quoted(&cause.name)));
        details.push(format!("{} allocations{op} against {}", grouped(*count), grouped(*median_count)));
    }
    if !cause.args.is_empty() {
        details.push(format!("the slow job has {}", arguments(&cause.args)));
    }
    if let Some(faults) = cause.page_faults {
        details.push(format!("{} more of them, most in {}", grouped(faults), quoted(&cause.name)));
    }
    if let Some(culprit) = &cause.culprit {
        let step = culprit.step.as_ref().map(|step| format!("step {}", quoted(step)));
        if culprit.relation == Relation::ServedBy {
            let batch = culprit.within.as_deref().map_or("a batch".into(), |batch| format!("a {}", quoted(batch)));
            details.push(format!(
                "in {batch} that it shares{}",
                step.map_or(String::new(), |step| format!(" with {step}"))
            ));
        } else {
            let other = step.map_or(String::new(), |step| format!(" for {step}"));
            details.push(format!("{} waited{other}", quoted(&cause.name)));
        }
    }
    if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) }
}

/// What the steps of its group have in common, such as `more time asleep in "retry"`.
pub fn reason(step: &SlowStep) -> String {
    match (&step.larger_input, step.causes.first()) {
        (Some(input), _) => format!("a larger {}", quoted(&input.key)),
        (None, Some(cause)) => subject(cause) + doubt(cause),
        (None, None) => "many small causes".into(),
    }
}

/// Leads with the cause, and gives the worst step's figures.
pub(super) fn write_group(
    f: &mut fmt::Formatter,
    group: &SlowGroup,
    others: &[SlowGroup],
    has_several_hosts: bool,
) -> fmt::Result {
    write_slow_steps(f, &group.example, group.count, has_several_hosts)?;
    write_other_groups(f, others)
}

/// One step, and its causes.
impl fmt::Display for SlowStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_slow_steps(f, self, 1, false)
    }
}

/// `step` is the worst of `count`.
fn write_slow_steps(f: &mut fmt::Formatter, step: &SlowStep, count: u64, has_several_hosts: bool) -> fmt::Result {
    let mut lead = reason(step);
    lead[..1].make_ascii_uppercase();
    let (detail, other_causes) = match (&step.larger_input, &step.causes[..]) {
        (Some(LargerInput { value, median_value, .. }), all) => (format!(" ({value} against {median_value})"), all),
        (None, [first, others @ ..]) => (details(first), others),
        (None, []) => (String::new(), &[][..]),
    };
    let mut worst = quoted(&step.step);
    if has_several_hosts {
        worst += &format!(" on host {}", quoted(&step.host));
    }
    let times = format!("from {} to {}", step.duration - step.excess, step.duration);
    let has_culprit = step.larger_input.is_none() && step.causes.first().is_some_and(|cause| cause.culprit.is_some());
    if count == 1 && has_culprit {
        write!(f, "{lead} slowed step {worst} {times}{detail}.")?;
    } else if count == 1 {
        write!(f, "{lead}{detail} slowed step {worst} {times}.")?;
    } else {
        write!(f, "{lead} slowed {}. The worst, {worst}, went {times}{detail}.", steps_of_kind(count, &step.kind))?;
    }
    if let Some(first) = step.causes.first().filter(|_| step.larger_input.is_none()) {
        f.write_str(&functions::sentences("Much of the extra time", &first.functions, first.missing_stacks))?;
    }
    write_other_causes(f, step, other_causes)?;
    write_warnings(f, step)?;
    if step
        .causes
        .first()
        .is_some_and(|cause| cause.is_in_root && cause.imposed().is_none() && cause.functions.is_empty())
    {
        f.write_str(" The trace does not say what that time was for: add scopes inside the step.")?;
    }
    Ok(())
}

fn write_other_groups(f: &mut fmt::Formatter, groups: &[SlowGroup]) -> fmt::Result {
    if groups.is_empty() {
        return Ok(());
    }
    let mut counts = BTreeMap::<&str, u64>::new();
    for group in groups {
        *counts.entry(&group.example.kind).or_default() += group.count;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let mut texts: Vec<_> = counts.iter().take(KINDS_TOLD).map(|(kind, count)| steps_of_kind(*count, kind)).collect();
    let untold: u64 = counts.iter().skip(KINDS_TOLD).map(|(_, count)| count).sum();
    if untold > 0 {
        texts.push(format!("{} of other kinds", grouped(untold)));
    }
    write!(f, " The same cause held up another {}.", listed(&texts))
}

/// Such as `a, b and c`.
fn listed(texts: &[String]) -> String {
    match texts {
        [earlier @ .., last] if !earlier.is_empty() => format!("{} and {last}", earlier.join(", ")),
        _ => texts.concat(),
    }
}

/// Which step a lesser cause waited for would only lengthen the sentence, and so would what it shares with the `lead`.
fn in_brief(cause: &Cause, lead: Option<&Cause>) -> String {
    let mut cause = cause.clone();
    if let Some(lead) = lead {
        cause.functions.retain(|function| lead.functions.iter().all(|other| other.function != function.function));
        if cause.reason == Reason::Skew && lead.reason == Reason::Skew && cause.name == lead.name {
            cause.reason = Reason::Longer;
            cause.args = Arguments::default();
        }
    }
    let cause = &cause;
    match cause.waited_for() {
        Some(_) => format!(
            "{} more {}{}{}",
            cause.excess,
            doing(cause),
            doubt(cause),
            functions::in_brackets(&cause.functions)
        ),
        None => cause.to_string(),
    }
}

/// Those that the sentence did not lead with, and what none accounts for.
fn write_other_causes(f: &mut fmt::Formatter, step: &SlowStep, others: &[Cause]) -> fmt::Result {
    if step.causes.is_empty() {
        return write!(f, " No single op accounts for {}% of that.", Cause::LEAST_PERCENT);
    }
    let told = &step.causes[..step.causes.len().min(Cause::MOST_TOLD)];
    let lead = step.causes.first().filter(|_| others.len() < step.causes.len());
    let mut parts: Vec<_> =
        told[step.causes.len() - others.len()..].iter().map(|cause| in_brief(cause, lead)).collect();
    let rest = step.excess - told.iter().map(|cause| cause.excess).sum();
    if rest.abs().percent_of(step.excess) >= Cause::LEAST_PERCENT {
        let direction = if rest > Time::ZERO { "more" } else { "less" };
        parts.push(format!("{} {direction} elsewhere", rest.abs()));
    }
    if parts.is_empty() {
        return Ok(());
    }
    let also = if lead.is_some() { "also " } else { "" };
    // After a sentence about functions, "it" would be one of those.
    let names_functions = lead.is_some_and(|lead| !lead.functions.is_empty());
    let subject = if !names_functions && step.causes[0].missing_stacks.is_none() { "It" } else { "The step" };
    write!(f, " {subject} {also}spent {}.", listed(&parts))
}

fn write_warnings(f: &mut fmt::Formatter, step: &SlowStep) -> fmt::Result {
    if step.warnings.is_empty() {
        return Ok(());
    }
    f.write_str(" It ")?;
    let is_told =
        |calls: &&Calls| step.causes.iter().take(Cause::MOST_TOLD).any(|cause| cause.calls.as_ref() == Some(calls));
    if let Some(Calls { name, count, median_count }) = step.repeated.as_ref().filter(|calls| !is_told(calls)) {
        write!(f, "made {} calls of {} against {}, and ", grouped(*count), quoted(name), grouped(*median_count))?;
    }
    write!(f, "{}.", logged(&step.warnings))
}

/// Such as `logged WARN "no price" 3 times`.
pub(super) fn logged(warnings: &[Warning]) -> String {
    let in_words = |Warning { level, message, count }: &Warning| match count {
        1 => format!("{level} {}", quoted(message)),
        _ => format!("{level} {} {} times", quoted(message), grouped(*count)),
    };
    format!("logged {}", listed(&Vec::from_iter(warnings.iter().map(in_words))))
}
