//! Takes the flame graph on from scopes into sampled functions.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::stacks::{DEEPEST, StackKey, Stacks};
use crate::base::time::Time;
use crate::stats::functions::owners::Owner;
use crate::stats::functions::sampled::Sighting;
use crate::stats::functions::stack::{CUT, Stack};

const OUTSIDE_SCOPES: &str = "running outside scopes";

/// The samples of one stack in one scope.
struct SampleSum<'a> {
    stack: &'a Stack,
    time: Time,
}

/// Each sighting comes with the node of its scope, if it has one. `name_id` gives a name's number in the graph.
pub fn add<'a>(
    stacks: &mut Stacks,
    sightings: impl Iterator<Item = (&'a Sighting, Option<u32>)>,
    mut name_id: impl FnMut(&str) -> u32,
) {
    // There are far more samples than stacks.
    let mut by_scope = BTreeMap::<Option<u32>, IndexMap<*const Stack, SampleSum, RandomState>>::new();
    // A thread that is blocked outside any scope is idle.
    for (sighting, scope) in sightings.filter(|(sighting, scope)| scope.is_some() || !sighting.stack.is_blocked) {
        let entry = by_scope.entry(scope).or_default().entry(Arc::as_ptr(&sighting.stack));
        entry.or_insert(SampleSum { stack: &sighting.stack, time: Time::ZERO }).time += Time::from_ps(sighting.time());
    }
    for (scope, by_stack) in by_scope {
        let sampled: Time = by_stack.values().map(|sum| sum.time).sum();
        let parent = scope.unwrap_or_else(|| {
            let root = stacks.node_id(StackKey::root(name_id(OUTSIDE_SCOPES)));
            stacks.nodes[root as usize].self_time += sampled;
            root
        });
        // A scope's time is measured and its functions' is estimated, so they are made to fit it.
        let scale = (stacks.nodes[parent as usize].self_time.percent_of(sampled) / 100.0).min(1.0);
        let shared = shared_callers(by_stack.values().map(|sum| sum.stack));
        for SampleSum { stack, time } in by_stack.into_values() {
            let path = path_of(stack);
            let mut node = parent;
            let shown = if stack.is_cut { &path } else { &path[shared..] };
            for name in shown.iter().take(DEEPEST as usize) {
                let is_wait = stack.is_blocked;
                let key = StackKey { parent: Some(node), is_wait, is_function: true, ..StackKey::root(name_id(name)) };
                node = stacks.node_id(key);
            }
            let time = Time::rounded(time.ps() as f64 * scale).min(stacks.nodes[parent as usize].self_time);
            stacks.nodes[parent as usize].self_time = stacks.nodes[parent as usize].self_time - time;
            stacks.nodes[node as usize].self_time += time;
        }
    }
}

/// From the outermost in: the program's functions, the libraries' below them, and the first of the runtime's below those.
fn path_of(stack: &Stack) -> Vec<&str> {
    let mut path: Vec<_> = stack.chain().collect();
    path.extend(stack.is_cut.then_some(CUT));
    path.reverse();
    let callees = stack.callees();
    let libraries = callees.iter().rev().filter(|function| function.owner == Owner::Library);
    path.extend(libraries.map(|function| function.name.as_str()));
    let runtime = callees.iter().take_while(|function| function.owner == Owner::Runtime);
    let entry = if stack.charged().is_some() { runtime.last() } else { callees.first() };
    path.extend(entry.map(|function| function.name.as_str()));
    path
}

/// How many outer functions are left out. Those that all of a scope's stacks share mostly lie outside it, so only the
/// innermost of them is kept.
fn shared_callers<'a>(stacks: impl Iterator<Item = &'a Stack>) -> usize {
    let mut shared: Option<Vec<&str>> = None;
    for stack in stacks.filter(|stack| !stack.is_cut) {
        let mut chain: Vec<_> = stack.chain().collect();
        chain.reverse();
        let shared = shared.get_or_insert_with(|| chain.clone());
        shared.truncate(shared.iter().zip(chain).take_while(|(a, b)| *a == b).count());
    }
    shared.map_or(0, |shared| shared.len().saturating_sub(1))
}
