//! Finds the events that may start a step.

use foldhash::{HashMap, HashSet};

use super::forest::{Forest, Inherited};
use super::rules::Root;
use crate::xspace::{Event, Flags, Trace, names};

pub struct Candidate {
    pub event: usize,
    pub level: i64,
    /// For a virtual root, the further events that it holds, wherever they are. `event` is the earliest.
    pub adopted: Option<Vec<usize>>,
}

/// The roots of the first kind that occurs, in the order that they take ids in.
pub fn find(trace: &Trace, forest: &Forest, kinds: &[Root]) -> Vec<Candidate> {
    let input_ids = input_pipeline_ids(trace);
    let of_kind = |kind: &Root| {
        let mut found = match kind {
            Root::Explicit => explicit(trace),
            Root::Named(name) => {
                let name = trace.strings.find(name);
                let events = name.into_iter().flat_map(|name| named(trace, move |other| other == name));
                events.map(|event| Candidate { event, level: 1, adopted: None }).collect()
            }
            Root::LoopIterations => loop_iterations(trace, forest),
            Root::AsyncExecutor => async_executor(trace, forest),
        };
        let is_input = |root: &Candidate| {
            trace.int(&trace.events[root.event], names::ID).is_some_and(|id| input_ids.contains(&id))
        };
        found.retain(|root| input_ids.is_empty() || !is_input(root));
        Some(found).filter(|found| !found.is_empty())
    };
    let mut roots = kinds.iter().find_map(of_kind).unwrap_or_default();
    // Ties go by what the roots are before where they are, so that the order of lines changes nothing.
    let identity = |event: &Event| (&trace.strings[trace.name_of(event)], trace.int(event, names::STEP_NUM));
    roots.sort_by(|a, b| {
        let (first, second) = (&trace.events[a.event], &trace.events[b.event]);
        let line = |root: &Candidate| trace.lines[trace.line_index(root.event)].id;
        (b.level, first.order())
            .cmp(&(a.level, second.order()))
            .then_with(|| (identity(first), line(a), a.event).cmp(&(identity(second), line(b), b.event)))
    });
    roots
}

fn named(trace: &Trace, is_wanted: impl Fn(crate::xspace::Str) -> bool) -> impl Iterator<Item = usize> {
    let is_wanted = trace.by_type(|ty| is_wanted(ty.name));
    let searched = if is_wanted.contains(&true) { trace.events.len() } else { 0 };
    (0..searched).filter(move |event| is_wanted[trace.events[*event].ty as usize])
}

/// The step ids of functions that tf.data runs, which are part of no step of their own.
fn input_pipeline_ids(trace: &Trace) -> HashSet<i64> {
    let is_call = |name| {
        let method = trace.strings[name].strip_prefix("InstantiatedCapturedFunction::");
        matches!(method, Some("Run" | "RunAsync" | "RunInstantiated" | "RunWithBorrowedArgs"))
    };
    named(trace, is_call).filter_map(|event| trace.int(&trace.events[event], names::ID)).collect()
}

fn explicit(trace: &Trace) -> Vec<Candidate> {
    let level = |event: &Event| match trace.name_of(event) {
        _ if event.flags.has(Flags::ROOT) => Some(trace.int(event, names::ROOT_LEVEL).unwrap_or(1)),
        names::PROCESS_BATCH | names::ORBAX_PROCESS_BATCH => Some(2),
        names::TRACE_CONTEXT | names::BATCHING_SESSION_RUN => Some(1),
        _ => None,
    };
    let events = trace.events.iter().enumerate();
    events.filter_map(|(index, event)| Some(Candidate { event: index, level: level(event)?, adopted: None })).collect()
}

fn virtual_root(trace: &Trace, mut members: Vec<usize>) -> Candidate {
    members.sort_by_key(|event| trace.events[*event].order());
    Candidate { event: members.remove(0), level: 1, adopted: Some(members) }
}

fn loop_iterations(trace: &Trace, forest: &Forest) -> Vec<Candidate> {
    let mut keys = [names::ID, names::ITER_NUM].map(Inherited::new);
    let mut iterations = HashMap::<_, Vec<_>>::default();
    for event in named(trace, |name| name == names::EXECUTOR_PROCESS) {
        let value = |key: &mut Inherited| trace.integer(key.get(trace, event, |child| forest.enclosing(child))?);
        if let [Some(id), Some(iteration)] = keys.each_mut().map(value) {
            iterations.entry((id, iteration)).or_default().push(event);
        }
    }
    // A graph without a loop has an iteration 0 too.
    let loops: HashSet<_> = iterations.keys().filter(|(_, iteration)| *iteration != 0).map(|(id, _)| *id).collect();
    iterations.into_iter().filter(|((id, _), _)| loops.contains(id)).map(|(_, all)| virtual_root(trace, all)).collect()
}

fn async_executor(trace: &Trace, forest: &Forest) -> Vec<Candidate> {
    let calls: HashSet<_> =
        named(trace, |name| name == names::FUNCTION_RUN).filter_map(|run| forest.enclosing(run)).collect();
    let mut ops: Vec<_> = named(trace, |name| name == names::EAGER_KERNEL_EXECUTE).collect();
    ops.sort_by_key(|op| trace.events[*op].order());
    let contexts = ops.chunk_by(|_, next| !calls.contains(next)).filter(|context| calls.contains(&context[0]));
    contexts.map(|context| virtual_root(trace, context.to_vec())).collect()
}
