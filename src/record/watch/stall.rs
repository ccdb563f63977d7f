//! The watchdog's report.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use foldhash::HashMap;
use traceme_core::activity::ActivityId;

use super::queued::{self, QueuedJob};
use super::snapshot::{InFlight, Snapshot, brief, without_digits, write_pairs};
use super::stacks::{self, ThreadStack};
use super::tasks::{Chains, MOST_TASKS, OpenTask};
use crate::base::text::counted;
use crate::base::time::Time;
use crate::record::capture;
use crate::{Event, Profile};

/// Limits on how many of each thing the report lists. The rest are only counted.
const JOBS_SHOWN: usize = 10;
const KINDS_SHOWN: usize = 20;
const SHOWN_OF_A_KIND: usize = 3;
const THREADS_SHOWN: usize = 20;
/// How many scopes are listed at each end of a thread's stack. Those in between are only counted.
const SCOPES_SHOWN: usize = 8;
/// How many tasks are listed at each end of an activity's chain. Those in between are only counted.
const TASKS_SHOWN: usize = 6;
/// How long the report waits for stacks. Naming them is slow in a large program that is not optimised.
const LONGEST_WAIT_FOR_STACKS: Duration = Duration::from_secs(2);

/// A scope that has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenScope {
    /// Its name.
    pub name: String,
    /// Its arguments, as text.
    pub args: Vec<(String, String)>,
    /// How long ago it began.
    pub age: Duration,
}

/// Where one thread is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadScopes {
    /// The thread's name.
    pub thread: String,
    /// Its open scopes, outermost first.
    pub scopes: Vec<OpenScope>,
}

/// What the process was doing when an activity passed its deadline. It displays as a short report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// The watchdog's deadline.
    pub deadline: Duration,
    /// All open activities, late or not.
    pub in_flight: Snapshot,
    /// Up to 16,384 queued jobs, the longest queued first.
    pub queued_jobs: Vec<QueuedJob>,
    /// How many more are queued.
    pub more_queued_jobs: usize,
    /// Each thread's open scopes, if a capture is running.
    pub threads: Option<Vec<ThreadScopes>>,
    /// The stacks of the process's threads, if a capture is running that [has them](crate::Options::stacks). The text
    /// has only those that have open scopes or began a late activity.
    pub stacks: Vec<ThreadStack>,
    /// The trace that was [saved](super::WatchdogOptions::dump_to), or why that failed.
    pub dump: Option<Result<PathBuf, String>>,
    late: usize,
    chains: Chains,
    /// The activity whose lateness brought the report.
    cause: ActivityId,
}

impl Stall {
    pub(super) fn gather(deadline: Duration, late: usize, cause: ActivityId, in_flight: Snapshot) -> Self {
        let jobs = queued::list();
        let source = capture::watched();
        let open_scopes = source.as_ref().and_then(|source| source.open_scopes());
        let readings = source.map(|source| source.latest_stacks(LONGEST_WAIT_FOR_STACKS)).unwrap_or_default();
        let open = open_scopes.iter().flat_map(Profile::events).filter(is_open);
        let names = open.filter_map(|event| Some((event.system_thread_id()?, event.thread_label()))).collect();
        let stacks = stacks::list(&readings, &names, &in_flight.activities[..late]);
        let threads = open_scopes.as_ref().map(by_thread);
        let chains = Chains::of(&in_flight.activities[..late]);
        Self {
            deadline,
            in_flight,
            queued_jobs: jobs.listed,
            more_queued_jobs: jobs.more,
            threads,
            stacks,
            dump: None,
            late,
            chains,
            cause,
        }
    }

    /// Where a late activity waits: the open task that it began in, with that task's ancestors and descendants. Each
    /// task comes before its children, and there are at most 64.
    ///
    /// It is empty unless a capture has been running since the activity began.
    pub fn tasks_of(&self, activity: &InFlight) -> &[OpenTask] {
        self.chains.get(activity)
    }

    /// What activities that wait in the same place have in common.
    fn place_of(&self, activity: &InFlight) -> BTreeSet<String> {
        self.tasks_of(activity).iter().map(|task| without_digits(&task.name)).collect()
    }

    /// Lists the oldest few activities of each kind and place, and always the one that caused the report.
    fn write_activities(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut kinds: Vec<Vec<&InFlight>> = Vec::new();
        let mut indices = HashMap::default();
        for activity in &self.in_flight.activities {
            let kind = (activity.likeness(), self.place_of(activity));
            let index = *indices.entry(kind).or_insert(kinds.len());
            if index == kinds.len() {
                kinds.push(Vec::new());
            }
            kinds[index].push(activity);
        }
        writeln!(f, "In flight, oldest first:")?;
        let mut of_other_kinds = 0;
        for (index, alike) in kinds.iter().enumerate() {
            let shown_count = if index < KINDS_SHOWN { SHOWN_OF_A_KIND } else { 0 };
            let mut unshown = 0;
            for (position, activity) in alike.iter().enumerate() {
                if position < shown_count || activity.id == self.cause {
                    writeln!(f, "{activity}")?;
                    write_tasks(f, activity, self.tasks_of(activity))?;
                } else {
                    unshown += 1;
                }
            }
            if index >= KINDS_SHOWN {
                of_other_kinds += unshown;
            } else if unshown > 0 {
                writeln!(f, "{:>9}  and {unshown} more like it", "")?;
            }
        }
        if of_other_kinds > 0 {
            writeln!(f, "{:>9}  and {of_other_kinds} more of other kinds", "")?;
        }
        self.in_flight.write_unwatched(f)
    }

    /// Lists threads' open scopes. After the first few threads with the same scopes, the rest are only counted.
    fn write_threads(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let threads = self.threads.as_deref().unwrap_or_default();
        let mut counts: HashMap<Vec<&str>, usize> = HashMap::default();
        let mut shown = 0;
        for thread in threads {
            let count = counts.entry(thread.scopes.iter().map(|scope| scope.name.as_str()).collect()).or_default();
            *count += 1;
            if *count <= SHOWN_OF_A_KIND && shown < THREADS_SHOWN {
                write_scopes(f, thread)?;
                shown += 1;
            }
        }
        if threads.len() > shown {
            writeln!(f, "Open scopes are not shown for {}.", counted(threads.len() - shown, "more thread"))?;
        }
        Ok(())
    }

    fn write_jobs(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let queued = self.queued_jobs.len() + self.more_queued_jobs;
        if queued == 0 {
            return Ok(());
        }
        writeln!(f, "{} still queued:", counted(queued, "job"))?;
        for job in self.queued_jobs.iter().take(JOBS_SHOWN) {
            let age = Time::from(job.age);
            writeln!(f, "{age:>9}  in pool {}, from {}", brief(&job.pool), brief(&job.queued_by))?;
        }
        if queued > JOBS_SHOWN {
            writeln!(f, "{:>9}  and {} more", "", queued - JOBS_SHOWN)?;
        }
        Ok(())
    }
}

fn is_open(event: &Event) -> bool {
    event.is_unfinished() && !event.is_async() && event.duration_ps() > 0
}

fn by_thread(profile: &Profile) -> Vec<ThreadScopes> {
    let open: Vec<Event> = profile.events().filter(is_open).collect();
    let mut threads = Vec::new();
    for own in open.chunk_by(|a, b| a.thread_id() == b.thread_id()) {
        threads
            .push(ThreadScopes { thread: own[0].thread_label().into(), scopes: own.iter().map(open_scope).collect() });
    }
    threads
}

fn open_scope(event: &Event) -> OpenScope {
    let args = event.args().map(|(key, value)| (key.into(), value.to_string())).collect();
    OpenScope { name: event.name().into(), args, age: event.duration() }
}

fn write_scopes(f: &mut fmt::Formatter, thread: &ThreadScopes) -> fmt::Result {
    writeln!(f, "Open scopes on {}:", brief(&thread.thread))?;
    let middle = SCOPES_SHOWN..thread.scopes.len().saturating_sub(SCOPES_SHOWN);
    let mut indent = String::new();
    for (depth, scope) in thread.scopes.iter().enumerate() {
        if middle.contains(&depth) {
            if depth == middle.start {
                writeln!(f, "{:>9}  {indent}and {} more, and in those:", "", middle.len())?;
            }
            continue;
        }
        write!(f, "{:>9}  {indent}{}", Time::from(scope.age), brief(&scope.name))?;
        indent += "  ";
        write_pairs(f, &scope.args)?;
        writeln!(f)?;
    }
    Ok(())
}

fn write_tasks(f: &mut fmt::Formatter, activity: &InFlight, all: &[OpenTask]) -> fmt::Result {
    // A request is both an activity and a task, and needs only one line.
    let (tasks, first_depth) = match all {
        [first, rest @ ..] if first.name == activity.title => (rest, 1),
        _ => (all, 0),
    };
    let middle = TASKS_SHOWN..tasks.len().saturating_sub(TASKS_SHOWN);
    for (position, task) in tasks.iter().enumerate() {
        let levels = task.depth.saturating_sub(first_depth).min(2 * TASKS_SHOWN);
        let indent = "  ".repeat(1 + levels);
        if !middle.contains(&position) {
            write!(f, "{:>9}  {indent}in {}", Time::from(task.age), brief(&task.name))?;
            write_pairs(f, &task.args)?;
            writeln!(f)?;
        } else if position == middle.start {
            writeln!(f, "{:>9}  {indent}and {} more", "", middle.len())?;
        }
    }
    if all.len() == MOST_TASKS {
        writeln!(f, "{:>9}    and any beyond the first {MOST_TASKS}", "")?;
    }
    Ok(())
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let late = self.late;
        let subject = if late == 1 { "activity has" } else { "activities have" };
        writeln!(f, "traceme watchdog: {late} {subject} been open for over {}", Time::from(self.deadline))?;
        self.write_activities(f)?;
        self.write_jobs(f)?;
        self.write_threads(f)?;
        stacks::write(f, &self.stacks)?;
        match &self.dump {
            Some(Ok(path)) => writeln!(f, "The trace is in {}", path.display()),
            Some(Err(cause)) => writeln!(f, "The trace was not saved: {cause}"),
            None => Ok(()),
        }
    }
}
