//! The table of sampled functions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::owners::Owner;
use super::sampled::{MissingStacks, Sampled};
use super::scopes::thread_names;
use super::stack::Stack;
use crate::Profile;
use crate::base::time::Time;
use crate::stats::ops::paths::names_round;
use crate::stats::steps::selector::StepSelector;

/// Narrows a [`FunctionTable`]. The default has the program's own functions, and the library functions that they called directly.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FunctionQuery {
    step: Option<StepSelector>,
    thread: Option<String>,
    op: Option<String>,
    name: Option<String>,
    has_all: bool,
}

impl FunctionQuery {
    /// Only samples in scopes of these steps.
    pub fn step(self, step: impl Into<StepSelector>) -> Self {
        Self { step: Some(step.into()), ..self }
    }

    /// Only threads whose name contains this.
    pub fn thread(self, part: &str) -> Self {
        Self { thread: Some(part.into()), ..self }
    }

    /// Only samples inside a scope or task whose name contains this.
    pub fn op(self, part: &str) -> Self {
        Self { op: Some(part.into()), ..self }
    }

    /// Only functions whose name contains this.
    pub fn name(self, part: &str) -> Self {
        Self { name: Some(part.into()), ..self }
    }

    /// Every function of every stack, with those of the runtime and of idle threads. Self time is then that of the
    /// innermost frames.
    pub fn all(self) -> Self {
        Self { has_all: true, ..self }
    }
}

/// One function's sampled time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct FunctionRow {
    /// Its name, or in a stripped program an offset such as `app+0x1a2b`.
    pub function: String,
    /// The time in which it was the program's innermost function, so with that of the libraries that it called. Time
    /// blocked outside any scope is left out, as such a thread is mostly waiting for work.
    #[cfg_attr(feature = "serde", serde(rename = "self_ns"))]
    pub self_time: Time,
    /// On a CPU, in it and in all that it called.
    #[cfg_attr(feature = "serde", serde(rename = "cpu_ns"))]
    pub cpu: Time,
    /// Blocked, in it and in all that it called.
    #[cfg_attr(feature = "serde", serde(rename = "blocked_ns"))]
    pub blocked: Time,
    /// How many samples have it. One wait is one sample, however long it is.
    pub samples: u64,
    /// How many of those lack their outer frames, so that its callers' times are too low.
    pub cut_samples: u64,
    /// The crate or shared library that has most of its self time, if one does.
    pub library: Option<String>,
}

#[derive(Clone, Debug, Default)]
struct Totals {
    sums: FunctionRow,
    by_library: BTreeMap<String, Time>,
}

/// The samples of one stack, so that its functions are looked up once.
struct StackSum<'a> {
    stack: &'a Stack,
    is_in_scope: bool,
    time: Time,
    samples: u64,
}

/// Sampled time by function, for one host or many. It displays as a table.
///
/// ```
/// use traceme::stats::{FunctionQuery, FunctionTable};
/// use traceme::{HostTracer, Options, trace_me};
///
/// let tracer = HostTracer::start(Options::default())?;
/// {
///     trace_me!("nap");
///     std::thread::sleep(std::time::Duration::from_millis(50));
/// }
/// for row in FunctionTable::of(&tracer.stop(), &FunctionQuery::default().op("nap")).rows() {
///     println!("{} was blocked for {}", row.function, row.blocked);
/// }
/// # Ok::<(), traceme::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FunctionTable {
    rows: HashMap<String, Totals>,
    missing: BTreeSet<MissingStacks>,
    lost: u64,
}

impl FunctionTable {
    /// The table of one host.
    pub fn of(profile: &Profile, query: &FunctionQuery) -> Self {
        let trace = &profile.trace;
        let stored = &profile.states().stacks;
        let mut table = Self { rows: HashMap::default(), missing: MissingStacks::all(stored), lost: stored.lost };

        let sampled = Sampled::of(profile);
        let threads = thread_names(profile);
        let picked = query.step.as_ref().map(|step| step.pick(trace));
        let mut by_stack = HashMap::default();
        for (sighting, scope) in sampled.all.iter().zip(sampled.scopes(profile)) {
            let step = scope.and_then(|scope| trace.events[scope].group_index());
            let counts = match &picked {
                Some(picked) => step.is_some_and(|step| picked[step]),
                None => trace.piece.is_none_or(|piece| piece.has_end(sighting.until)),
            };
            let is_on_thread = contains(threads.get(&sighting.thread).unwrap_or(&""), &query.thread);
            let has_op = |scope| names_round(profile, scope).iter().any(|op| contains(&trace.strings[*op], &query.op));
            if counts && is_on_thread && (query.op.is_none() || scope.is_some_and(has_op)) {
                let is_in_scope = scope.is_some();
                let unseen = StackSum { stack: &sighting.stack, is_in_scope, time: Time::ZERO, samples: 0 };
                let sum = by_stack.entry((Arc::as_ptr(&sighting.stack), is_in_scope)).or_insert(unseen);
                sum.time += Time::from_ps(sighting.time());
                sum.samples += 1;
            }
        }
        for sum in by_stack.into_values() {
            table.add(sum, query);
        }
        table.rows.retain(|function, _| contains(function, &query.name));
        table
    }

    fn add(&mut self, StackSum { stack, is_in_scope, time, samples }: StackSum, query: &FunctionQuery) {
        let is_idle = stack.is_blocked && !is_in_scope && !query.has_all;
        if is_idle && stack.charged().is_none_or(|function| function.owner != Owner::Program) {
            return;
        }
        let innermost = stack.functions.first().map(|function| &**function);
        let Some(charged) = stack.charged().filter(|_| !query.has_all).or(innermost) else { return };

        // A recursive function counts once.
        let mut listed = HashSet::from_iter([charged.name.as_str()]);
        // A library's inner functions would fill the table, and the program can only change how it calls the outermost.
        let called = stack.callees().iter().rposition(|function| function.owner == Owner::Library).filter(|_| !is_idle);
        for (position, function) in stack.functions.iter().enumerate() {
            let is_called = called == Some(position);
            if query.has_all || function.owner == Owner::Program || is_called {
                listed.insert(&function.name);
            }
        }
        for name in listed {
            let totals = self.rows.entry(name.into()).or_default();
            *(if stack.is_blocked { &mut totals.sums.blocked } else { &mut totals.sums.cpu }) += time;
            totals.sums.samples += samples;
            totals.sums.cut_samples += if stack.is_cut { samples } else { 0 };
            if name == charged.name && !is_idle {
                totals.sums.self_time += time;
                let library = if query.has_all { Some(charged.library.as_str()) } else { stack.library() };
                if let Some(library) = library {
                    *totals.by_library.entry(library.into()).or_default() += time;
                }
            }
        }
    }

    /// Adds another host's table.
    pub fn merge(&mut self, other: Self) {
        self.missing.extend(other.missing);
        self.lost = self.lost.saturating_add(other.lost);
        for (function, theirs) in other.rows {
            let Totals { sums, by_library } = self.rows.entry(function).or_default();
            sums.self_time += theirs.sums.self_time;
            sums.cpu += theirs.sums.cpu;
            sums.blocked += theirs.sums.blocked;
            sums.samples += theirs.sums.samples;
            sums.cut_samples += theirs.sums.cut_samples;
            for (library, time) in theirs.by_library {
                *by_library.entry(library).or_default() += time;
            }
        }
    }

    /// The rows, the most self time first.
    pub fn rows(&self) -> Vec<FunctionRow> {
        let mut rows = Vec::new();
        for (function, Totals { sums, by_library }) in &self.rows {
            let most = by_library.iter().find(|(_, time)| **time + **time > sums.self_time);
            let library = most.map(|(library, _)| library.clone());
            rows.push(FunctionRow { function: function.clone(), library, ..sums.clone() });
        }
        rows.sort_by_cached_key(|row| (Reverse((row.self_time, row.cpu, row.blocked)), row.function.clone()));
        rows
    }

    /// What any of the traces lacks.
    pub fn missing(&self) -> impl Iterator<Item = MissingStacks> {
        self.missing.iter().copied()
    }

    /// How many samples were lost or torn, and so are in no row.
    pub fn lost(&self) -> u64 {
        self.lost
    }
}

fn contains(text: &str, part: &Option<String>) -> bool {
    part.as_ref().is_none_or(|part| text.contains(part))
}
