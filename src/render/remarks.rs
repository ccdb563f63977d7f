//! What sets the length of all steps, slow or not, as sentences.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::devices;
use super::text::{quoted, steps_of_kind};
use crate::base::least::keep_least;
use crate::base::text::counted;
use crate::base::time::Time;
use crate::explain::compare::{Analysis, HostAnalysis, PathOp, PathPart, SizeEffect, ThreadsWithoutScopes};
use crate::explain::path::SegmentKind;
use crate::stats::device::DeviceSummary;
use crate::stats::ops::row::device_label;
use crate::stats::percentile::{Distribution, median};
use crate::stats::steps::comparable::Kind;
use crate::stats::summary::author::Author;
use crate::trace::model::DeviceKind;
use crate::trace::model::states::ThreadState;

const MOST_KINDS: usize = 5;
const THREADS_NAMED: usize = 4;
const MOST_RUNNERS_UP: usize = 2;
/// An op with less of the critical path than this is no runner-up.
const RUNNER_UP_PERCENT: f64 = 1.0;
/// Shares of the critical path below this are not worth a sentence.
const NOTABLE_PERCENT: f64 = 10.0;
/// A limit that throttles at all is worth knowing of.
const THROTTLED_PERCENT: f64 = 1.0;
/// Any root has some code of its own.
const IN_ROOT_PERCENT: f64 = 30.0;

/// The most general first.
pub fn remarks(analysis: &Analysis) -> Vec<String> {
    let mut remarks = device_remarks(analysis);
    for kind in analysis.kinds_by_time().into_iter().take(MOST_KINDS) {
        remarks.push(step_times(analysis, kind));
        remarks.extend(cpu_without_scopes(analysis, kind));
        remarks.extend(analysis.size_effect(&kind.name).map(|effect| size_effect(&kind.name, effect)));
    }
    remarks.extend(workers_busy(analysis));
    remarks.extend(path_remarks(analysis));
    remarks
}

fn device_remarks(analysis: &Analysis) -> Vec<String> {
    let Some(summary) = DeviceSummary::of(analysis.hosts.iter().map(|host| &host.summary.device_work)) else {
        return Vec::new();
    };
    let mut remarks = vec![written(|f| devices::write_duty(f, &summary))];
    if analysis.kinds().is_empty() {
        let modules = summary.modules.iter().take(MOST_KINDS);
        remarks.extend(modules.map(|module| written(|f| devices::write_module(f, module))));
    }
    for (noun, shares) in [("category", &summary.categories), ("source line", &summary.sources)] {
        if !shares.is_empty() {
            remarks.push(written(|f| devices::write_shares(f, noun, shares)));
        }
    }
    remarks
}

fn written(write: impl Fn(&mut fmt::Formatter) -> fmt::Result) -> String {
    struct Text<F>(F);
    impl<F: Fn(&mut fmt::Formatter) -> fmt::Result> fmt::Display for Text<F> {
        fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
            self.0(f)
        }
    }
    Text(write).to_string()
}

/// The load is the median step's.
fn step_times(analysis: &Analysis, kind: &Kind) -> String {
    let count = kind.steps.len();
    let Distribution { median, spread } = Distribution::of_sorted(count, |rank| kind.steps[rank].duration());
    let mut text = format!("{} took {median}", steps_of_kind(count as u64, &kind.name));
    if count > 1 {
        text += &format!(" at the median, give or take {spread}");
    }
    let load = analysis.load_of(analysis.run.get(kind.median().position));
    match load.cpu {
        Some(cpu) => format!("{text}, with {cpu} of CPU time ({:.1} cores).", cpu.percent_of(median) / 100.0),
        None if load.parallelism < 0.1 => format!("{text}, with under 0.1 threads in scopes on average."),
        None => format!("{text}, with {:.1} threads in scopes on average.", load.parallelism),
    }
}

/// With any work, from the start of each host's first step to the end of its last.
fn workers_busy(analysis: &Analysis) -> Option<String> {
    let mut shares = Vec::new();
    for host in analysis.hosts.iter().filter(|host| host.workers.lines().len() > 0 && !host.steps.is_piece) {
        let steps = &host.steps.facts;
        let Some(start) = steps.iter().map(|step| step.start).min() else { continue };
        let end = steps.iter().map(|step| step.start + step.duration).max().unwrap_or(start);
        let length = Time::from_ps(end) - Time::from_ps(start);
        shares.extend(host.workers.lines().map(|line| host.workers.busy(line, start, end).percent_of(length)));
    }
    shares.sort_by(f64::total_cmp);
    let busiest = *shares.last()?;
    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
    Some(match shares.len() {
        1 => format!("The one worker was {mean:.0}% busy."),
        count if busiest - mean < NOTABLE_PERCENT => format!("The {} were {mean:.0}% busy.", counted(count, "worker")),
        count => format!("The {} were {mean:.0}% busy, and the busiest {busiest:.0}%.", counted(count, "worker")),
    })
}

/// Of the median step of those whose CPU time is known.
fn cpu_without_scopes(analysis: &Analysis, kind: &Kind) -> Option<String> {
    if analysis.hosts.iter().all(|host| host.threads_without_scopes.is_empty()) {
        return None;
    }
    let mut known = Vec::new();
    for step in &kind.steps {
        let (host, position) = analysis.whole().locate(step.position);
        known.extend(host.cpu.get(&position).map(|cpu| (analysis.run.get(step.position), host, *cpu)));
    }
    let (step, host, cpu) = median(&known)?;
    (cpu.without_scopes.percent_of(cpu.in_all.max(step.duration())) >= NOTABLE_PERCENT).then(|| {
        format!(
            "Of the {} of CPU time in a typical step, {}, {} was used meanwhile by threads without scopes: {}.",
            cpu.in_all,
            quoted(step.name()),
            cpu.without_scopes,
            thread_names(&host.threads_without_scopes)
        )
    })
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

fn size_effect(kind: &str, effect: &SizeEffect) -> String {
    let SizeEffect { key, small, large } = effect;
    let follows = format!("The time of {} steps follows the argument {}", quoted(kind), quoted(key));
    let examples = format!("{} at {}, and {} at {}", small.1, small.0, large.1, large.0);
    format!("{follows}: {examples}. Each is judged against others of its size.")
}

type PartTimes<'a> = BTreeMap<PathPart<&'a str>, Time>;

/// Sums one list of each host's.
fn part_times<'a>(analysis: &'a Analysis, list: impl Fn(&HostAnalysis) -> &[(PathPart<u32>, Time)]) -> PartTimes<'a> {
    let mut times = PartTimes::new();
    for host in &analysis.hosts {
        for (part, time) in list(host) {
            *times.entry(part.named(&host.names)).or_default() += *time;
        }
    }
    times
}

fn path_remarks(analysis: &Analysis) -> Vec<String> {
    let ops = analysis.path_ops();
    let mut on_paths = ops.iter().filter(|op| op.on_path() > Time::ZERO).peekable();
    if on_paths.peek().is_some() && on_paths.all(is_on_tpu) {
        return vec!["Critical paths do not divide a TPU's steps. `traceme ops` has each op's time per step.".into()];
    }
    let whole_path: Time = ops.iter().map(PathOp::on_path).sum();
    let by_state = part_times(analysis, |host| &host.paths.totals.detailed);
    let mut remarks = Vec::from_iter(top_ops(ops, &by_state, whole_path));
    let outside_steps: Time = analysis.hosts.iter().filter_map(|host| host.summary.work_outside_steps).sum();
    remarks.extend(outside_steps.nonzero().map(|time| {
        format!(
            "Scopes outside steps worked for {time} meanwhile. A step that waited for them shows that time as its own."
        )
    }));
    remarks.extend(imposed_states(&by_state, whole_path));
    let queued = ops.iter().map(|op| (op.queued, op.name.as_str()));
    remarks.extend(share_of_path(queued, whole_path, NOTABLE_PERCENT, "work waiting in a queue"));
    remarks.extend(in_roots(analysis, whole_path));
    remarks.extend(off_path(ops, whole_path));
    remarks
}

/// Time that no scope inside a step explains, with what to add so that one would.
fn in_roots(analysis: &Analysis, whole_path: Time) -> impl Iterator<Item = String> {
    let times = part_times(analysis, |host| &host.paths.totals.in_roots);
    let of_kind = |kind| times.iter().filter(move |(part, _)| part.kind == kind).map(|(part, time)| (*time, part.name));
    let author = analysis.run.left_out.author;
    let scope = match author {
        Author::Traceme => "`trace_me!`",
        Author::TensorFlow => "`tf.profiler.experimental.Trace`",
        Author::Jax => "`jax.profiler.TraceAnnotation`",
    };
    let waiting =
        share_of_path(of_kind(SegmentKind::Wait), whole_path, NOTABLE_PERCENT, "waiting with no recorded cause");
    let waiting = waiting.map(|share| match author {
        Author::Traceme => format!("{share} To see what for, put `#[trace]` or `#[instrument]` on what it awaits."),
        _ => format!("{share} To see what for, add {scope} scopes there."),
    });
    let what = "in a step's root and in no scope inside it";
    let running = share_of_path(of_kind(SegmentKind::Run), whole_path, IN_ROOT_PERCENT, what);
    waiting.into_iter().chain(running.map(|share| format!("{share} To divide that, add {scope} scopes there.")))
}

/// How much of the path one sort of time takes, if that is `least_percent` or more, and the op with the most of it.
fn share_of_path<'a>(
    times: impl Iterator<Item = (Time, &'a str)> + Clone,
    whole_path: Time,
    least_percent: f64,
    what: &str,
) -> Option<String> {
    let percent = times.clone().map(|(time, _)| time).sum::<Time>().percent_of(whole_path);
    let (_, largest) = times.max().filter(|_| percent >= least_percent)?;
    Some(format!("{percent:.0}% of the critical path is {what}, most of all {}.", quoted(largest)))
}

fn imposed_states(by_state: &PartTimes, whole_path: Time) -> Vec<String> {
    let mut remarks = Vec::new();
    for state in ThreadState::ALL {
        let times = by_state.iter().filter(|(part, _)| part.imposed() == Some(state));
        let percent = times.map(|(_, time)| *time).sum::<Time>().percent_of(whole_path);
        if percent >= if state == ThreadState::Throttled { THROTTLED_PERCENT } else { NOTABLE_PERCENT } {
            remarks.push(format!("For {percent:.0}% of the critical path, threads were {state}."));
        }
    }
    remarks
}

/// The ops that run, queue or wait for most of the critical path.
fn top_ops(ops: &[PathOp], by_state: &PartTimes, whole_path: Time) -> Option<String> {
    let mut shares = Vec::new();
    for op in ops {
        let queued = (op.queued - op.behind).max(Time::ZERO);
        let wait = op.queued + op.wait - op.behind - queued;
        let mut times = [op.run, queued, wait];
        // A batch may hold others up while it waits.
        times[if wait > op.run { SegmentKind::Wait } else { SegmentKind::Run } as usize] += op.holding;
        let times = SegmentKind::ALL.into_iter().zip(times);
        shares.extend(times.filter(|(_, time)| *time > Time::ZERO).map(|(kind, time)| (time, op, kind)));
    }
    keep_least(&mut shares, 1 + MOST_RUNNERS_UP, |(time, ..)| Reverse(time));
    let mut shares =
        shares.into_iter().map(|(time, op, kind)| (manner(op, kind, by_state), time.percent_of(whole_path)));
    let (first, percent) = shares.next()?;
    let mut text = format!("The op that sets step time most is {first}, with {percent:.0}% of the critical path");
    let runners_up = shares.filter(|(_, percent)| *percent >= RUNNER_UP_PERCENT);
    let runners_up: Vec<_> = runners_up.map(|(op, percent)| format!("{op} {percent:.0}%")).collect();
    if !runners_up.is_empty() {
        text += &format!(", then {}", runners_up.join(" and "));
    }
    Some(text + ".")
}

/// An op's name, and what it does unless it runs. It counts as blocked if it was so in one way for over half of its
/// time, while no other thread could have been working for it.
fn manner(op: &PathOp, kind: SegmentKind, by_state: &PartTimes) -> String {
    let time_in = |state| {
        let part = PathPart { state: Some(state), ..PathPart::plain(op.name.as_str(), SegmentKind::Run) };
        by_state.get(&part).copied().unwrap_or_default()
    };
    let blocked_as =
        ThreadState::ALL.into_iter().find(|state| state.is_blocked() && time_in(*state).percent_of(op.run) > 50.0);
    let name = quoted(&op.name);
    match (kind, blocked_as) {
        (SegmentKind::Run, None) => name,
        (SegmentKind::Run, Some(state)) => format!("{name} (mostly {state})"),
        (SegmentKind::Queued, _) => format!("{name} (queued)"),
        (SegmentKind::Wait, _) => format!("{name} (waiting)"),
    }
}

fn is_on_tpu(op: &PathOp) -> bool {
    op.name.ends_with(&device_label("", Some(DeviceKind::Tpu.name())))
}

/// The op with the most self time of those that have little of it on the critical path.
fn off_path(ops: &[PathOp], whole_path: Time) -> Option<String> {
    // No path leads into a TPU's ops, so their absence from it shows nothing.
    let large =
        ops.iter().filter(|op| !is_on_tpu(op)).filter(|op| op.self_time.percent_of(whole_path) >= NOTABLE_PERCENT);
    // The self time of a scope that waits without a mark is not work.
    let off_path =
        large.filter(|op| op.wait == Time::ZERO && (op.run + op.holding).percent_of(op.self_time) < NOTABLE_PERCENT);
    let op = off_path.max_by_key(|op| op.self_time)?;
    let on_path = op.run.nonzero().map_or("none".into(), |time| format!("only {time}"));
    let has = format!("{} has {} of self time", quoted(&op.name), op.self_time);
    Some(format!("{has}, but {on_path} of it on the critical path: making it faster would gain little."))
}
