//! Finds the events that may start a step.

use std::cmp::{Ordering, Reverse};

use foldhash::{HashMap, HashSet};

use super::forest::Forest;
use super::inherited::Inherited;
use super::rules::Root;
use crate::base::parallel;
use crate::trace::model::{Event, Flags, Str, Trace, names};

/// The level of a root that states none.
const STEP_LEVEL: i64 = 1;
/// A batch is a step of its own, even below one of its requests.
const BATCH_LEVEL: i64 = 2;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub event: usize,
    pub level: i64,
}

/// An event that is in the step of a virtual root, wherever it is in the forest.
pub struct Adoption {
    pub root: usize,
    pub event: usize,
}

/// The roots of one kind.
#[derive(Default)]
pub struct Roots {
    pub candidates: Vec<Candidate>,
    /// Whether no event spans such a step, so that the earliest of its events stands in as its root.
    pub are_virtual: bool,
    pub adoptions: Vec<Adoption>,
}

impl Roots {
    fn real(candidates: impl Iterator<Item = Candidate>) -> Self {
        Self { candidates: candidates.collect(), ..Self::default() }
    }

    /// Makes virtual roots from the events of each step. The earliest event is the root, and adopts the rest.
    fn adopting(trace: &Trace, steps: impl Iterator<Item = Vec<usize>>) -> Self {
        let mut roots = Self { are_virtual: true, ..Self::default() };
        for events in steps {
            let place = |event: &usize| (trace.events[*event].order(), trace.tie_breaker(*event));
            let Some(root) = events.iter().copied().min_by_key(place) else { continue };
            roots.candidates.push(Candidate { event: root, level: STEP_LEVEL });
            roots.adoptions.extend(events.into_iter().map(|event| Adoption { root, event }));
        }
        roots
    }
}

/// The roots of the first kind that occurs, in the order that they take ids in.
pub fn find(trace: &Trace, forest: &Forest, kinds: &[Root]) -> Roots {
    let input_ids = input_pipeline_ids(trace);
    let is_input = |event: &Event| trace.int(event, names::ID).is_some_and(|id| input_ids.contains(&id));
    for kind in kinds {
        let mut roots = match kind {
            Root::Explicit => explicit(trace),
            Root::Named(name) => named(trace, name),
            Root::LoopIterations => loop_iterations(trace, forest),
            Root::AsyncExecutor => async_executor(trace),
        };
        if !input_ids.is_empty() {
            roots.candidates.retain(|root| !is_input(&trace.events[root.event]));
        }
        if !roots.candidates.is_empty() {
            roots.candidates.sort_by(|a, b| compare(trace, a, b));
            return roots;
        }
    }
    Roots::default()
}

/// Orders roots by level, then time. Ties go by name and step number first, so the order of lines changes nothing.
fn compare(trace: &Trace, a: &Candidate, b: &Candidate) -> Ordering {
    let rank = |root: &Candidate| (Reverse(root.level), trace.events[root.event].order());
    let tie_breaker = |root: &Candidate| {
        let event = &trace.events[root.event];
        (&trace.strings[trace.name_of(event)], trace.int(event, names::STEP_NUM), trace.tie_breaker(root.event))
    };
    rank(a).cmp(&rank(b)).then_with(|| tie_breaker(a).cmp(&tie_breaker(b)))
}

/// The step ids of functions that tf.data runs, which are part of no step of their own.
fn input_pipeline_ids(trace: &Trace) -> HashSet<i64> {
    let is_call = |name| {
        let method = trace.strings[name].strip_prefix("InstantiatedCapturedFunction::");
        matches!(method, Some("Run" | "RunAsync" | "RunInstantiated" | "RunWithBorrowedArgs"))
    };
    trace.events_named(is_call).filter_map(|event| trace.int(&trace.events[event], names::ID)).collect()
}

fn explicit(trace: &Trace) -> Roots {
    let by_name = trace.by_type(|ty| level_by_name(ty.name));
    let of_block = |block| {
        let mut candidates = Vec::new();
        for (index, event) in trace.indexed_events(block) {
            if event.flags.has(Flags::ROOT) {
                let level = trace.int(event, names::ROOT_LEVEL).unwrap_or(STEP_LEVEL);
                candidates.push(Candidate { event: index, level });
            } else if let Some(level) = by_name[event.ty as usize] {
                candidates.push(Candidate { event: index, level });
            }
        }
        candidates
    };
    Roots::real(parallel::map_blocks(trace.events.len(), of_block).into_iter().flatten())
}

/// The level of an event that is a root by its name alone.
fn level_by_name(name: Str) -> Option<i64> {
    match name {
        names::PROCESS_BATCH | names::ORBAX_PROCESS_BATCH => Some(BATCH_LEVEL),
        names::TRACE_CONTEXT | names::BATCHING_SESSION_RUN => Some(STEP_LEVEL),
        _ => None,
    }
}

fn named(trace: &Trace, name: &str) -> Roots {
    let wanted = trace.strings.find(name);
    let events = trace.events_named(|name| Some(name) == wanted);
    Roots::real(events.map(|event| Candidate { event, level: STEP_LEVEL }))
}

/// One run of a TensorFlow graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GraphRun {
    id: i64,
    /// The event that started it, as each call of a function may have the same id.
    call: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Iteration {
    run: GraphRun,
    number: i64,
}

fn loop_iterations(trace: &Trace, forest: &Forest) -> Roots {
    let mut ids = Inherited::new(names::ID);
    let mut numbers = Inherited::new(names::ITER_NUM);
    let is_call = |event: &usize| {
        let name = trace.name_of(&trace.events[*event]);
        name == names::FUNCTION_RUN || name == names::SESSION_RUN
    };
    let mut iterations = HashMap::<Iteration, Vec<usize>>::default();
    for event in trace.events_named(|name| name == names::EXECUTOR_PROCESS) {
        let read = |stat: &mut Inherited| trace.integer(stat.get(trace, event, |child| forest.host(trace, child))?);
        if let (Some(id), Some(number)) = (read(&mut ids), read(&mut numbers)) {
            let run = GraphRun { id, call: forest.producer(event).filter(is_call) };
            iterations.entry(Iteration { run, number }).or_default().push(event);
        }
    }
    // A graph without a loop has an iteration 0 too.
    let later_iterations = iterations.keys().filter(|iteration| iteration.number != 0);
    let runs_with_loop: HashSet<GraphRun> = later_iterations.map(|iteration| iteration.run).collect();
    iterations.retain(|iteration, _| runs_with_loop.contains(&iteration.run));
    Roots::adopting(trace, iterations.into_values())
}

/// Finds the steps of TensorFlow's async eager executor. Each executor has its own thread, so a step stays on one line.
fn async_executor(trace: &Trace) -> Roots {
    let runs: Vec<usize> = trace.events_named(|name| name == names::FUNCTION_RUN).collect();
    let ops: Vec<usize> = trace.events_named(|name| name == names::EAGER_KERNEL_EXECUTE).collect();
    let is_same_line = |a: usize, b: usize| trace.line_index(a) == trace.line_index(b);
    let is_call = |op: usize| {
        let next_run = runs.get(runs.partition_point(|run| *run < op));
        next_run.is_some_and(|run| is_same_line(op, *run) && trace.events[*run].end() <= trace.events[op].end())
    };
    let stretches = ops.chunk_by(|op, next| is_same_line(*op, *next) && !is_call(*next));
    let steps = stretches.filter(|ops| is_call(ops[0]));
    Roots::adopting(trace, steps.map(<[usize]>::to_vec))
}
