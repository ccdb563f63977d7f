//! What the workers were busy with, to about a millisecond. Workers are the threads that ran any pool job or poll.

use foldhash::HashMap;

use super::names::NameNumbers;
use super::sums::Sums;
use crate::Profile;
use crate::base::parallel;
use crate::base::time::Time;
use crate::stats::ops::self_time;
use crate::stats::ops::work::{analysed_lines, is_work};
use crate::trace::model::{Event, Flags, Line, names};

/// A millisecond, in picoseconds. Shorter jobs are kept together, which bounds the memory by the trace's length.
const RESOLUTION: i64 = 1_000_000_000;

/// Jobs that one worker ran within a millisecond, or one longer job. Its names and step are those of the longest.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    start: i64,
    end: i64,
    busy: i64,
    /// The numbers of the op with the most self time, and of the job's own name.
    pub op: u32,
    pub job: u32,
    pub step: Option<u32>,
    /// That step's self time in the job. A rayon worker runs other steps' jobs while its own waits.
    pub step_time: i64,
}

/// Each worker's shifts in order, by the index of its line.
#[derive(Clone, Debug, Default)]
pub struct Workers(HashMap<usize, Vec<Shift>>);

impl Workers {
    pub fn of(profile: &Profile, names: &NameNumbers) -> Self {
        if !profile.overview().flags.has(Flags::GUEST) {
            return Self::default();
        }
        let trace = &profile.trace;
        let lines: Vec<_> =
            analysed_lines(trace).filter(|line| &trace.strings[line.name] != names::STAND_IN_LINE).collect();
        let shifts_of_worker = |sums: &mut Sums, line: &Line| {
            let is_worker = trace.events[line.events.clone()].iter().any(is_job_or_poll);
            is_worker.then(|| (trace.line_index(line.events.start), shifts(names, line, sums)))
        };
        let threads = parallel::threads_for(trace.events.len());
        Self(parallel::map(threads, lines.into_iter(), Sums::default, shifts_of_worker).into_iter().flatten().collect())
    }

    pub fn lines(&self) -> impl ExactSizeIterator<Item = usize> {
        self.0.keys().copied()
    }

    pub fn has(&self, line: usize) -> bool {
        self.0.contains_key(&line)
    }

    /// The line's shifts between two times, each with how long it was busy then.
    pub fn during(&self, line: usize, start: i64, end: i64) -> impl Iterator<Item = (Shift, Time)> {
        let shifts = self.0.get(&line).map_or(&[][..], Vec::as_slice);
        let later = &shifts[shifts.partition_point(|shift| shift.end <= start)..];
        later.iter().take_while(move |shift| shift.start < end).map(move |shift| {
            let share = (shift.end.min(end) - shift.start.max(start)) as f64 / (shift.end - shift.start) as f64;
            (*shift, Time::rounded(shift.busy as f64 * share))
        })
    }

    pub fn busy(&self, line: usize, start: i64, end: i64) -> Time {
        self.during(line, start, end).map(|(_, busy)| busy).sum()
    }
}

fn is_job_or_poll(event: &Event) -> bool {
    event.flags.has(Flags::GUEST) && !event.flags.has(Flags::ASYNC)
}

/// The indices of the outermost jobs and polls, and of the outermost scopes that hold none. A scope that holds one is
/// the worker's loop, or waits for the job.
fn jobs(names: &NameNumbers, line: &Line) -> Vec<usize> {
    let events = &names.trace.events;
    let mut jobs: Vec<usize> = Vec::new();
    for (index, event) in names.trace.indexed_events(line.events.clone()) {
        if event.duration == 0 || event.flags.has(Flags::ASYNC | Flags::WAIT | Flags::COUNTER) {
            continue;
        }
        match jobs.last_mut().filter(|last| event.start < events[**last].end()) {
            None => jobs.push(index),
            Some(last) if is_job_or_poll(event) && !is_job_or_poll(&events[*last]) => *last = index,
            Some(_) => {}
        }
    }
    jobs
}

fn shifts(names: &NameNumbers, line: &Line, self_times: &mut Sums) -> Vec<Shift> {
    let events = &names.trace.events;
    let jobs = jobs(names, line);
    let mut shifts = Vec::new();
    let mut rest = &jobs[..];
    while let [first, later @ ..] = rest {
        let start = events[*first].start;
        let count = 1 + later.iter().take_while(|job| events[**job].end() - start <= RESOLUTION).count();
        let together = &rest[..count];
        rest = &rest[count..];
        let longest = *together.iter().max_by_key(|job| events[**job].duration).unwrap_or(first);
        let (op, step_time) = largest_op(names, &events[longest..line.events.end], self_times);
        shifts.push(Shift {
            start,
            end: events[together[count - 1]].end(),
            busy: together.iter().map(|job| events[*job].duration).sum(),
            op,
            step_time,
            job: names.of_job(longest),
            step: events[longest].group.checked_sub(1),
        });
    }
    shifts
}

/// Of the job that `events` start with: the op with the most self time, and the self time of its own step.
fn largest_op(names: &NameNumbers, events: &[Event], self_times: &mut Sums) -> (u32, i64) {
    let trace = names.trace;
    let count = events.iter().take_while(|event| event.start < events[0].end()).count();
    let mut step_time = 0_i64;
    let add = |position: usize, time: i64| {
        *self_times.entry(names.of(&events[position])) += Time::from_ps(time);
        if events[position].group == events[0].group {
            step_time = step_time.saturating_add(time);
        }
    };
    self_time::visit(&events[..count], trace.window(), |event| is_work(trace, event), add);
    let largest = self_times.drain().max_by_key(|(_, time)| *time);
    (largest.map_or(names.of(&events[0]), |(name, _)| name), step_time)
}
