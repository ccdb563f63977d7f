//! Each event's path of scopes, and what it inherits along that.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::query::OpQuery;
use crate::Profile;
use crate::base::short_text::shortened;
use crate::stats::device::{KernelScopes, TpuClock};
use crate::trace::model::{Str, names};

/// Deeper scopes, as in recursion or a chain of jobs, count as children of the last.
const MOST_LEVELS: u32 = 64;

/// The scope or task that an event is a part of: the one round it, or the one that handed it over. A poll's is its task,
/// and a task's is the one that polls it, if any does.
pub fn parent_of(profile: &Profile, event: usize) -> Option<usize> {
    let trace = &profile.trace;
    let parent = profile.poller_of(event).or_else(|| profile.forest().parents(trace, event).next());
    if let Some(kernel) = KernelScopes::parent(trace, event, parent) {
        return Some(kernel);
    }
    let parent = parent?;
    let (inner, outer) = (&trace.events[event], &trace.events[parent]);
    if trace.plane_of(outer).is_tpu() && !TpuClock::of(trace).contains(outer, inner) {
        return None;
    }
    Some(parent)
}

/// A value for each event that follows from its parent's. Each is worked out once, and without recursion.
pub struct Lineage<'a, T> {
    profile: &'a Profile,
    /// Empty until it is first asked.
    known: Vec<Option<T>>,
    unknown: Vec<usize>,
}

impl<'a, T: Copy + Default> Lineage<'a, T> {
    pub fn new(profile: &'a Profile) -> Self {
        Self { profile, known: Vec::new(), unknown: Vec::new() }
    }

    /// `derive` takes an event and its parent's value, or the default.
    fn of(&mut self, event: usize, mut derive: impl FnMut(usize, T) -> T) -> T {
        self.known.resize(self.profile.trace.events.len(), None);
        let mut value = T::default();
        for ancestor in std::iter::successors(Some(event), |child| parent_of(self.profile, *child)) {
            if let Some(known) = self.known[ancestor] {
                value = known;
                break;
            }
            // This ends the search if a damaged file leads it in a circle.
            self.known[ancestor] = Some(T::default());
            self.unknown.push(ancestor);
        }
        while let Some(descendant) = self.unknown.pop() {
            value = derive(descendant, value);
            self.known[descendant] = Some(value);
        }
        value
    }
}

impl Lineage<'_, Option<u32>> {
    /// The nearest event that has this argument, from the event itself outwards. Every call must give the same key.
    pub fn holder_of(&mut self, event: usize, key: Str) -> Option<usize> {
        let trace = &self.profile.trace;
        let derive = |event: usize, outer| trace.stat(&trace.events[event], key).map_or(outer, |_| Some(event as u32));
        self.of(event, derive).map(|holder| holder as usize)
    }
}

/// One more than a position among the nodes. The default is the empty path.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct PathId(u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    parent: PathId,
    name: Str,
    /// Among its like siblings, from 1. It is 0 if they are not numbered, or it has none.
    number: u32,
    /// The number of its values of the arguments that the table is split by.
    values: u32,
    depth: u32,
}

#[derive(Default)]
struct Nodes(IndexSet<Node, RandomState>);

impl Nodes {
    fn get(&self, id: PathId) -> Option<Node> {
        Some(self.0[id.0.checked_sub(1)? as usize])
    }

    fn child(&mut self, mut parent: PathId, name: Str, number: u32, values: u32) -> PathId {
        let mut depth = self.get(parent).map_or(1, |parent| parent.depth + 1);
        if let Some(too_deep) = self.get(parent).filter(|_| depth > MOST_LEVELS) {
            (parent, depth) = (too_deep.parent, too_deep.depth);
        }
        let node = Node { parent, name, number, values, depth };
        let (position, _) = self.0.insert_full(node);
        PathId(position as u32 + 1)
    }
}

pub struct Paths<'a> {
    profile: &'a Profile,
    query: &'a OpQuery,
    nodes: Nodes,
    by_event: Lineage<'a, PathId>,
    /// By event. Empty unless siblings are numbered.
    numbers: Vec<u32>,
    /// By event, the number of its values. Empty unless a tree is split.
    pub values: Vec<u32>,
}

/// Whether the event only ties others together, or is a poll, and so has its parent's path.
fn is_transparent(profile: &Profile, event: usize) -> bool {
    let event = &profile.trace.events[event];
    let name = profile.trace.name_of(event);
    names::is_marker(name) || profile.trace.is_poll(event)
}

impl<'a> Paths<'a> {
    pub fn new(profile: &'a Profile, query: &'a OpQuery) -> Self {
        let numbers = if query.numbers_siblings { sibling_numbers(profile) } else { Vec::new() };
        Self { profile, query, nodes: Nodes::default(), by_event: Lineage::new(profile), numbers, values: Vec::new() }
    }

    pub fn of(&mut self, event: usize) -> PathId {
        let Self { profile, query, nodes, by_event, numbers, values } = self;
        let values_of = |event: usize| values.get(event).copied().unwrap_or(0);
        let name = |event: usize| profile.trace.op_of(&profile.trace.events[event]);
        if query.is_rolled_up {
            return PathId::default();
        } else if !query.is_tree {
            return nodes.child(PathId::default(), name(event), 0, 0);
        }
        let path = by_event.of(event, |event, parent| match numbers.get(event) {
            _ if is_transparent(profile, event) => parent,
            number => nodes.child(parent, name(event), number.copied().unwrap_or(0), values_of(event)),
        });
        // A job's own time has a row beside its scopes', and so has a poll whose task is not in the trace.
        let is_region = profile.trace.name_of(&profile.trace.events[event]) == names::REGION;
        if is_region || path == PathId::default() { nodes.child(path, name(event), 0, values_of(event)) } else { path }
    }

    /// The numbers of the values of the scopes round the path's last, from the outermost in. Empty unless a tree is split.
    pub fn outer_values(&self, path: PathId) -> Vec<u32> {
        let nodes = std::iter::successors(self.nodes.get(path), |node| self.nodes.get(node.parent));
        let mut values: Vec<_> = nodes.skip(1).filter(|_| !self.values.is_empty()).map(|node| node.values).collect();
        values.reverse();
        values
    }

    /// From the outermost in.
    pub fn names(&self, path: PathId) -> Vec<String> {
        let mut names = Vec::with_capacity(self.nodes.get(path).map_or(0, |node| node.depth as usize));
        for node in std::iter::successors(self.nodes.get(path), |node| self.nodes.get(node.parent)) {
            let name = &self.profile.trace.strings[node.name];
            // An outer name is repeated for each row below it.
            let name = if names.is_empty() { name.into() } else { shortened(name).into_owned() };
            names.push(if node.number == 0 { name } else { format!("{name}#{}", node.number) });
        }
        names.reverse();
        names
    }
}

/// For each event, its place by start among its parent's children of that name, if there are several.
fn sibling_numbers(profile: &Profile) -> Vec<u32> {
    let trace = &profile.trace;
    let mut owners = Lineage::<Option<u32>>::new(profile);
    let nearest_opaque = |event: usize, outer| if is_transparent(profile, event) { outer } else { Some(event as u32) };
    let mut siblings = Vec::new();
    for (index, event) in trace.events.iter().enumerate().filter(|(index, _)| !is_transparent(profile, *index)) {
        if let Some(owner) = parent_of(profile, index).and_then(|parent| owners.of(parent, nearest_opaque)) {
            siblings.push((owner, trace.op_of(event), event.start, index as u32));
        }
    }
    siblings.sort_unstable();
    let mut numbers = vec![0; trace.events.len()];
    for alike in siblings.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter(|alike| alike.len() > 1) {
        for (number, (.., event)) in (1..).zip(alike) {
            numbers[*event as usize] = number;
        }
    }
    numbers
}

/// The names of the scopes and tasks that an event lies in, from the outermost in, and up to `MOST_LEVELS` of them.
pub fn names_round(profile: &Profile, event: usize) -> Vec<Str> {
    let ancestors =
        std::iter::successors(Some(event), |child| parent_of(profile, *child)).take(4 * MOST_LEVELS as usize);
    let opaque = ancestors.filter(|ancestor| !is_transparent(profile, *ancestor)).take(MOST_LEVELS as usize);
    let mut names: Vec<_> = opaque.map(|ancestor| profile.trace.op_of(&profile.trace.events[ancestor])).collect();
    names.reverse();
    names
}
