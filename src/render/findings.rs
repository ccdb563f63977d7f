//! Findings as sentences.

use std::fmt;

use super::causes::{share, steps_of_kind, write_group};
use super::devices;
use super::shorten::shorten_all;
use crate::base::text::counted;
use crate::base::time::Time;
use crate::explain::compare::{Analysis, Finding, Load, OpShare, PathOp, SizeEffect, Straggler, ThreadsWithoutScopes};
use crate::explain::path::SegmentKind;
use crate::stats::percentile::Distribution;
use crate::stats::summary::author::Author;
use crate::trace::model::names::{REGION, WELL_KNOWN};

const THREADS_NAMED: usize = 4;
/// In columns.
const LONGEST_NAME: usize = 80;

impl Analysis {
    /// What stands out, in plain sentences, the most general first.
    pub fn findings(&self) -> Vec<String> {
        self.typed_findings().iter().map(Finding::to_string).collect()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::DeviceDuty(summary) => devices::write_duty(f, summary),
            Self::ModuleRuns(module) => devices::write_module(f, module),
            Self::DeviceCategories(shares) => devices::write_shares(f, "category", shares),
            Self::DeviceSources(shares) => devices::write_shares(f, "source line", shares),
            Self::StepTimes { kind, count, durations, load } => {
                write_step_times(f, kind, *count, *durations)?;
                write_load(f, load, durations.median)
            }
            Self::OnlyTpuMarkers => {
                f.write_str("Critical paths do not divide a TPU's steps. `traceme ops` has each op's time per step.")
            }
            Self::TopOps { first, runners_up } => write_top_ops(f, first, runners_up),
            Self::Queueing { percent, largest_op } => write_delay(f, *percent, "work waiting in a queue", largest_op),
            Self::UnexplainedWaiting { percent, largest_op, author } => {
                write_delay(f, *percent, "waiting with no recorded cause", largest_op)?;
                match author {
                    Author::Traceme => f.write_str(" To see what for, put `#[trace]` on what it awaits."),
                    _ => write!(f, " To see what for, add {} scopes there.", scope_of(*author)),
                }
            }
            Self::InRoot { percent, largest_op, author } => {
                write_delay(f, *percent, "in a step's root and in no scope inside it", largest_op)?;
                write!(f, " To divide that, add {} scopes there.", scope_of(*author))
            }
            Self::Imposed { state, percent } => {
                write!(f, "For {percent:.0}% of the critical path, threads were {state}.")
            }
            Self::CpuWithoutScopes { step, cpu, of, threads } => {
                write!(f, "Of the {of} of CPU time in a typical step, {}, ", quoted(step))?;
                write!(f, "{cpu} was used meanwhile by threads without scopes: {}.", thread_names(threads))
            }
            Self::FollowsSize { kind, effect } => write_size_effect(f, kind, effect),
            Self::WorkOutsideSteps { time } => write!(
                f,
                "Scopes outside steps worked for {time} meanwhile. A step that waited for them shows that time as its own."
            ),
            Self::OffPath(op) => write_off_path(f, op),
            Self::SlowSteps { group, has_several_hosts } => write_group(f, group, *has_several_hosts),
            Self::MoreSlowSteps { count, causes, percent } => {
                write!(f, "The rest of the excess, {}, is in {} ", share(*percent), counted(*count, "more slow step"))?;
                write!(f, "with {}.", counted(*causes, "other cause"))
            }
            Self::LongPoll(poll) => poll.fmt(f),
            Self::Straggler(straggler) => write_straggler(f, straggler),
        }
    }
}

/// What this author's users time a piece of their code with.
fn scope_of(author: Author) -> &'static str {
    match author {
        Author::Traceme => "`trace_me!`",
        Author::TensorFlow => "`tf.profiler.experimental.Trace`",
        Author::Jax => "`jax.profiler.TraceAnnotation`",
    }
}

/// A name as part of a sentence.
pub(super) fn quoted(name: &str) -> String {
    if name == WELL_KNOWN[REGION.index()] {
        "pool jobs' untraced code".into()
    } else {
        format!("\"{}\"", shorten_all(&[name.into()], LONGEST_NAME).concat())
    }
}

fn write_step_times(f: &mut fmt::Formatter, kind: &str, count: usize, durations: Distribution) -> fmt::Result {
    write!(f, "{} took {}", steps_of_kind(count as u64, kind), durations.median)?;
    if count > 1 {
        write!(f, " at the median, give or take {}", durations.spread)?;
    }
    Ok(())
}

fn write_load(f: &mut fmt::Formatter, load: &Load, duration: Time) -> fmt::Result {
    match load.cpu {
        Some(cpu) => write!(f, ", with {cpu} of CPU time ({:.1} cores)", cpu.percent_of(duration) / 100.0)?,
        None if load.parallelism < 0.1 => write!(f, ", with under 0.1 threads in scopes on average")?,
        None => write!(f, ", with {:.1} threads in scopes on average", load.parallelism)?,
    }
    if let Some(share) = load.worker_utilisation {
        write!(f, " and the workers {:.0}% busy", 100.0 * share)?;
    }
    f.write_str(".")
}

fn thread_names(threads: &[ThreadsWithoutScopes]) -> String {
    let named = |threads: &ThreadsWithoutScopes| match threads.count {
        1 => quoted(&threads.name),
        count => format!("{count} named {}", quoted(&threads.name)),
    };
    let mut names: Vec<_> = threads.iter().take(THREADS_NAMED).map(named).collect();
    let unnamed: usize = threads.iter().skip(THREADS_NAMED).map(|threads| threads.count).sum();
    if unnamed > 0 {
        names.push(format!("and {unnamed} more"));
    }
    names.join(", ")
}

fn write_size_effect(f: &mut fmt::Formatter, kind: &str, effect: &SizeEffect) -> fmt::Result {
    let SizeEffect { key, small, large } = effect;
    write!(f, "The time of {} steps follows the argument {}: ", quoted(kind), quoted(key))?;
    write!(f, "{} at {}, and {} at {}. ", small.1, small.0, large.1, large.0)?;
    f.write_str("Each is judged against others of its size.")
}

fn write_top_ops(f: &mut fmt::Formatter, first: &OpShare, runners_up: &[OpShare]) -> fmt::Result {
    let name = quoted(&first.name);
    write!(
        f,
        "The op that sets step time most is {name}{}, with {:.0}% of the critical path",
        manner(first),
        first.percent
    )?;
    if !runners_up.is_empty() {
        let shares: Vec<_> =
            runners_up.iter().map(|op| format!("{}{} {:.0}%", quoted(&op.name), manner(op), op.percent)).collect();
        write!(f, ", then {}", shares.join(" and "))?;
    }
    f.write_str(".")
}

/// To follow an op's name.
fn manner(op: &OpShare) -> String {
    match (op.kind, op.blocked_as) {
        (SegmentKind::Run, None) => String::new(),
        (SegmentKind::Run, Some(state)) => format!(" (mostly {state})"),
        (SegmentKind::Queued, _) => " (queued)".into(),
        (SegmentKind::Wait, _) => " (waiting)".into(),
    }
}

fn write_delay(f: &mut fmt::Formatter, percent: f64, what: &str, largest_op: &str) -> fmt::Result {
    write!(f, "{percent:.0}% of the critical path is {what}, most of all {}.", quoted(largest_op))
}

fn write_off_path(f: &mut fmt::Formatter, op: &PathOp) -> fmt::Result {
    let on_path = match op.run.nonzero() {
        Some(time) => format!("only {time}"),
        None => "none".into(),
    };
    write!(f, "{} has {} of self time, ", quoted(&op.name), op.self_time)?;
    write!(f, "but {on_path} of it on the critical path: making it faster would gain little.")
}

fn write_straggler(f: &mut fmt::Formatter, straggler: &Straggler) -> fmt::Result {
    let Straggler { host, slowest_in, steps, lag } = straggler;
    write!(f, "Host {} is a straggler: ", quoted(host))?;
    write!(f, "the slowest in {slowest_in} of {}, typically by {lag}.", counted(*steps, "step"))
}
