//! The threads' stacks in the watchdog's report.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::snapshot::{InFlight, brief};
use crate::base::text::counted;
use crate::base::time::Time;
use crate::host;
use crate::record::collect::as_the_kernel_has_it;
use crate::trace::model::Readings;
use crate::trace::model::samples::{Frame, Sample, Samples};

/// Limits on how many stacks the report prints, and how many threads it names for each. The rest are only counted.
const STACKS_SHOWN: usize = 10;
const NAMES_SHOWN: usize = 3;
/// How many functions are listed at each end of a stack. The cause is at the inner one.
const INNER_SHOWN: usize = 20;
const OUTER_SHOWN: usize = 4;

/// The standard library calls `main`, and a thread's closure, from a function of this name.
const END_OF_START_UP: &str = "__rust_begin_short_backtrace";
/// What it takes to call a closure, which tells a reader nothing.
const CALL_OF_CLOSURE: &str = "core::ops::function::";

/// The functions that one thread is in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadStack {
    /// The thread's name.
    pub thread: String,
    /// Innermost first, without those that started the thread. One with no name is like `libc.so.6+0x8f1c4`.
    pub functions: Vec<String>,
    /// For how long it is known to have been blocked there. `None` if it is running, and this is its latest sample.
    pub blocked_for: Option<Duration>,
    /// Whether its outer functions are missing.
    pub is_cut: bool,
    is_stuck: bool,
}

/// Lists the stacks in `readings`, those of stuck threads first. A thread is taken to be stuck if it has open scopes,
/// and so is in `names_with_scopes` by its system id, or if it began one of the `late` activities.
pub(super) fn list(readings: &Readings, names_with_scopes: &HashMap<u64, &str>, late: &[InFlight]) -> Vec<ThreadStack> {
    // An activity in a task waits on no thread. The others know their threads only by name.
    let on_threads = late.iter().filter(|activity| activity.task.is_none());
    let beginners: HashSet<String> = on_threads.map(|activity| as_the_kernel_has_it(&activity.thread)).collect();
    let mut stacks = Vec::new();
    for sample in &readings.stacks.samples {
        let name_with_scopes = names_with_scopes.get(&sample.thread.into()).copied();
        let main = (sample.thread == host::process_id()).then_some("main");
        let name = name_with_scopes.or(main).or(readings.names.get(&sample.thread).map(String::as_str)).unwrap_or("");
        let is_stuck = name_with_scopes.is_some() || beginners.contains(&as_the_kernel_has_it(name));
        stacks.push(ThreadStack::new(name, sample, &readings.stacks, is_stuck));
    }
    if !beginners.is_empty() && !stacks.iter().any(|stack| stack.is_stuck) {
        // A thread with no name began it, and may be any of them.
        stacks.iter_mut().for_each(|stack| stack.is_stuck = true);
    }
    stacks.sort_by(|a, b| (!a.is_stuck, &a.thread).cmp(&(!b.is_stuck, &b.thread)));
    stacks
}

impl ThreadStack {
    fn new(thread: &str, sample: &Sample, samples: &Samples, is_stuck: bool) -> Self {
        let mut functions: Vec<String> = samples.stack(sample.frame).map(|frame| name_of(frame, samples)).collect();
        let start_up = functions.iter().position(|name| name.contains(END_OF_START_UP));
        functions.truncate(start_up.unwrap_or(usize::MAX));
        functions.retain(|name| !name.contains(CALL_OF_CLOSURE));
        Self {
            thread: thread.into(),
            functions,
            blocked_for: sample.is_blocked.then(|| Duration::from_nanos(sample.still_ns)),
            is_cut: sample.is_cut && start_up.is_none(),
            is_stuck,
        }
    }
}

fn name_of(frame: &Frame, samples: &Samples) -> String {
    if let Some(name) = samples.functions.get(&frame.function) {
        return name.clone();
    }
    match samples.binaries.get(&frame.binary).and_then(|binary| Path::new(&binary.path).file_name()) {
        Some(file) => format!("{}+{:#x}", file.display(), frame.offset),
        None => "code that is in no file".into(),
    }
}

/// Prints the stacks of the stuck threads, once for all threads that have the same.
pub(super) fn write(f: &mut fmt::Formatter, stacks: &[ThreadStack]) -> fmt::Result {
    let mut groups: Vec<Vec<&ThreadStack>> = Vec::new();
    let mut indices = HashMap::default();
    for stack in stacks.iter().filter(|stack| stack.is_stuck) {
        let index = *indices.entry((&stack.functions, stack.blocked_for.is_some())).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(stack);
    }
    // The thread that holds the others up is likely to be alone in its stack.
    groups.sort_by_key(Vec::len);
    for alike in groups.iter().take(STACKS_SHOWN) {
        write_heading(f, alike)?;
        write_functions(f, alike[0])?;
    }
    let unshown: usize = groups.iter().skip(STACKS_SHOWN).map(Vec::len).sum();
    if unshown > 0 {
        writeln!(f, "Stacks are not shown for {}.", counted(unshown, "more thread"))?;
    }
    Ok(())
}

fn write_heading(f: &mut fmt::Formatter, alike: &[&ThreadStack]) -> fmt::Result {
    let names: Vec<String> = alike.iter().take(NAMES_SHOWN).map(|stack| brief(&stack.thread)).collect();
    write!(f, "Stack of {}", names.join(", "))?;
    if alike.len() > NAMES_SHOWN {
        write!(f, " and {} more", alike.len() - NAMES_SHOWN)?;
    }
    match alike.iter().filter_map(|stack| stack.blocked_for).min() {
        Some(time) => writeln!(f, ", blocked for at least {}, innermost first:", Time::from(time)),
        None => writeln!(f, ", running, innermost first:"),
    }
}

fn write_functions(f: &mut fmt::Formatter, stack: &ThreadStack) -> fmt::Result {
    let middle = INNER_SHOWN..stack.functions.len().saturating_sub(OUTER_SHOWN);
    for (position, function) in stack.functions.iter().enumerate() {
        if !middle.contains(&position) {
            writeln!(f, "{:>9}  {}", "", brief(function))?;
        } else if position == middle.start {
            writeln!(f, "{:>9}  and {} more, within:", "", middle.len())?;
        }
    }
    if stack.is_cut {
        writeln!(f, "{:>9}  and outer functions that could not be found", "")?;
    }
    Ok(())
}
