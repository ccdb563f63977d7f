//! Findings as sentences.

use std::fmt;

use super::causes::{logged, write_group};
use super::functions;
use super::remarks::remarks;
use super::text::{quoted, steps_of_kind};
use crate::base::text::{counted, grouped};
use crate::base::time_of_day::TimeOfDay;
use crate::explain::compare::{Analysis, Failures, Finding, LongPoll, Straggler};
use crate::explain::situation::{Dispatch, Overload, Stuck};
use crate::stats::summary::author::Author;

impl Analysis {
    /// In plain sentences: the [findings](Self::typed_findings), of which the first states the situation, and then what
    /// sets the length of all steps.
    pub fn findings(&self) -> Vec<String> {
        let mut sentences: Vec<_> = self.typed_findings().iter().map(Finding::to_string).collect();
        sentences.extend(remarks(self));
        sentences
    }

    /// Why one step failed or was slow, or that it was neither.
    #[cfg(feature = "cli")]
    pub(crate) fn verdict_on(&self, step: crate::stats::steps::run::RunStep) -> String {
        let failure = step.has_failed().then(|| Finding::Failed(Failures::of_step(self.whole(), step)).to_string());
        let slowness = self.explain(step).map(|slow| slow.to_string());
        if failure.is_some() || slowness.is_some() {
            return Vec::from_iter(failure.into_iter().chain(slowness)).join(" ");
        }
        let name = quoted(step.name());
        let kind = self.kinds().iter().find(|kind| kind.name == step.kind());
        match kind.filter(|kind| kind.steps.len() >= crate::explain::compare::LEAST_STEPS) {
            _ if !step.is_finished() => format!("Step {name} had not finished after {}.", step.duration()),
            Some(kind) if kind.steps.iter().any(|other| other.position == step.position) => {
                format!("Step {name} was not slow: its kind takes {} at the median.", kind.median().duration())
            }
            Some(kind) => format!(
                "Only a part of step {name} is here. Its kind takes {} at the median.",
                kind.median().duration()
            ),
            None => format!("There are too few steps of its kind here to compare {name} with."),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Quiet { steps: 0 } => f.write_str("Quiet: there are no finished steps to compare."),
            Self::Quiet { steps: 1 | 2 } => f.write_str("Quiet: there are too few steps to compare."),
            Self::Quiet { steps } => {
                write!(f, "Quiet: none of the {} is slower than others by more than jitter.", counted(*steps, "step"))
            }
            Self::SlowSteps { count, steps, excess } => {
                write!(f, "Slow steps: {} of {} took longer than usual", grouped(*count), grouped(*steps))?;
                if *count > 1 {
                    write!(f, ", by {excess} in all")?;
                }
                f.write_str(".")
            }
            Self::Stuck(stuck) => write_stuck(f, stuck),
            Self::Overloaded(overload) => write_overload(f, overload),
            Self::OnlyDispatch(dispatch) => write_dispatch(f, dispatch),
            Self::Cause { group, others, has_several_hosts } => {
                write_group(f, group, others, *has_several_hosts)?;
                let comparable = others.iter().filter(|other| other.is_about_as_bad_as(group));
                match comparable.chain([&**group]).filter_map(|group| group.first_start_time).min() {
                    Some(time) if group.count == 1 && others.is_empty() => {
                        write!(f, " It began at {} UTC.", TimeOfDay(time))
                    }
                    Some(time) => write!(f, " The first began at {} UTC.", TimeOfDay(time)),
                    None => Ok(()),
                }
            }
            Self::Failed(failures) => write_failures(f, failures),
            Self::SlowButPartial { step, duration } => {
                write!(
                    f,
                    "Step {} took {duration}, and only a part of it was read; `--step` shows its path.",
                    quoted(step)
                )
            }
            Self::LongPoll(poll) => write_long_poll(f, poll),
            Self::Straggler(Straggler { host, slowest_in, steps, lag }) => {
                write!(f, "Host {} is a straggler: ", quoted(host))?;
                write!(f, "the slowest in {slowest_in} of {}, typically by {lag}.", counted(*steps, "step"))
            }
        }
    }
}

fn write_failures(f: &mut fmt::Formatter, failures: &Failures) -> fmt::Result {
    let Failures { kind, status, count, first, first_start_time, warnings } = failures;
    let status = status.as_ref().map(|status| format!(" with the status {status}")).unwrap_or_default();
    let time = first_start_time.map(|time| format!(" began at {} UTC and", TimeOfDay(time))).unwrap_or_default();
    if *count == 1 {
        write!(f, "Step {} failed{status}. It", quoted(first))?;
    } else {
        write!(f, "{} failed{status}. The first, {},", steps_of_kind(*count, kind), quoted(first))?;
    }
    match warnings.is_empty() {
        true => write!(f, "{time} logged no error."),
        false => write!(f, "{time} {}.", logged(warnings)),
    }
}

fn write_stuck(f: &mut fmt::Formatter, stuck: &Stuck) -> fmt::Result {
    let Stuck { kind, op, count, first, since, since_time, duration, suspect } = stuck;
    if *count == 1 {
        write!(f, "Stuck: step {} never got past {}. It", quoted(first), quoted(op))?;
    } else {
        write!(
            f,
            "Stuck: {} never got past {}. The first, {},",
            steps_of_kind(*count, kind),
            quoted(op),
            quoted(first)
        )?;
    }
    match since_time {
        Some(time) => write!(f, " got there at {} UTC", TimeOfDay(*time))?,
        None => write!(f, " got there {since} into the trace")?,
    }
    write!(f, ", and was still there {duration} later.")?;
    match suspect {
        Some(op) => write!(f, " {} began just before that and never ended, so it may be in the way.", quoted(op)),
        None => Ok(()),
    }
}

fn write_overload(f: &mut fmt::Formatter, overload: &Overload) -> fmt::Result {
    let Overload { kind, since, since_time, delay, saturated_workers, op } = overload;
    f.write_str("Overloaded: ")?;
    match (op, saturated_workers) {
        (Some(op), 0) => write!(f, "steps take turns at {} while the workers have time to spare. ", quoted(op))?,
        (Some(op), 1) => write!(f, "1 worker is saturated, mostly by {}. ", quoted(op))?,
        (Some(op), count) => write!(f, "{count} workers are saturated, mostly by {}. ", quoted(op))?,
        (None, _) => f.write_str("the trace does not say what keeps the workers. Add scopes to their jobs. ")?,
    }
    match since_time {
        Some(time) => write!(f, "From {} UTC", TimeOfDay(*time))?,
        None => write!(f, "From {since} into the trace")?,
    }
    write!(f, ", {} steps came faster than they were served, ", quoted(kind))?;
    write!(f, "until each took {delay} longer.")
}

fn write_dispatch(f: &mut fmt::Formatter, dispatch: &Dispatch) -> fmt::Result {
    let Dispatch { kind, median, with_work, author } = dispatch;
    write!(f, "The {} steps only dispatch their work, so the trace cannot say which were slow: ", quoted(kind))?;
    write!(f, "one ends after {median}, and with its work takes about {with_work}. ")?;
    let wait = if *author == Author::Jax { "`jax.block_until_ready`" } else { "`.numpy()`" };
    write!(f, "Call {wait} on the result inside each step.")
}

fn write_long_poll(f: &mut fmt::Formatter, poll: &LongPoll) -> fmt::Result {
    match &poll.step {
        Some(step) if step.rsplit_once(' ').is_some_and(|(kind, _)| kind == poll.name) => {
            write!(f, "A poll of step {}", quoted(step))?;
        }
        Some(step) => write!(f, "A poll of {} in step {}", quoted(&poll.name), quoted(step))?,
        None => write!(f, "A poll of {}", quoted(&poll.name))?,
    }
    write!(f, " held its worker for {}", poll.duration)?;
    if let Some(op) = &poll.op {
        write!(f, ", mostly in {}", quoted(op))?;
    }
    match poll.delayed {
        1 => write!(f, ", and delayed 1 task by {}.", poll.longest_delay)?,
        count => write!(f, ", and delayed {} by up to {}.", counted(count, "task"), poll.longest_delay)?,
    }
    f.write_str(&functions::sentences("Much of that time", &poll.functions, poll.missing_stacks))?;
    if poll.others > 0 {
        write!(f, " That task had {}.", counted(poll.others, "other long poll"))?;
    }
    Ok(())
}
