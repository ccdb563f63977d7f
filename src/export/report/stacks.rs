//! Sums self times by stack of scopes, for the flame graph.

use std::ops::Range;

use foldhash::HashMap;

use crate::base::time::Time;
use crate::stats::device::KernelScopes;
use crate::stats::{analysed_sections, visit_section};
use crate::trace::model::{DeviceKind, Flags, Nesting, Section, Trace};

pub const DEEPEST: u32 = 48;
/// In place of the self time of a marker or counter. An `Option` would take twice the memory.
const NOT_WORK: i64 = -1;

/// What tells a stack from all others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StackKey {
    pub parent: Option<u32>,
    pub name: u32,
    pub is_wait: bool,
    pub is_function: bool,
    pub device: Option<DeviceKind>,
}

impl StackKey {
    pub fn root(name: u32) -> Self {
        Self { parent: None, name, is_wait: false, is_function: false, device: None }
    }
}

pub struct StackNode {
    pub key: StackKey,
    pub depth: u32,
    pub self_time: Time,
    pub count: u64,
}

/// A scope that later ones on its line may be nested in.
struct EnclosingScope {
    /// As in `Event::group`.
    group: u32,
    node: u32,
}

/// Names are known by their numbers in a flame graph.
#[derive(Default)]
pub struct Stacks {
    /// A parent is before its children.
    pub nodes: Vec<StackNode>,
    node_ids: HashMap<StackKey, u32>,
    /// By name, the node that it had last, which spares most events a hash.
    last_nodes: Vec<u32>,
    /// By event, the nodes of the TPU core that is being added.
    tpu_nodes: HashMap<usize, u32>,
    /// How many scopes were nested deeper than `DEEPEST`.
    pub too_deep: usize,
    /// The events that have samples, each with its node.
    pub sampled: Vec<(usize, u32)>,
}

impl Stacks {
    /// `names` is by event type, and `roots` by `Event::group`. `sampled` has the events with samples, ascending.
    pub fn of(trace: &Trace, share: Range<usize>, names: &[u32], roots: &[u32], sampled: &[usize]) -> Self {
        let mut stacks = Self::default();
        for section in analysed_sections(trace, share) {
            match KernelScopes::beside(trace, section.line).filter(|core| core.has(section.line)) {
                // A TPU's scopes go below their ops, so both lines are added in the share that has the ops.
                Some(core) if core.ops.events == section.events => {
                    for line in [core.ops, core.scopes] {
                        let line_index = trace.line_index(line.events.start);
                        let section = Section { line, line_index, events: line.events.clone() };
                        stacks.add_section(trace, &section, names, roots, sampled);
                    }
                    stacks.tpu_nodes.clear();
                }
                Some(_) => {}
                None => stacks.add_section(trace, &section, names, roots, sampled),
            }
        }
        stacks
    }

    fn add_section(&mut self, trace: &Trace, section: &Section, names: &[u32], roots: &[u32], sampled: &[usize]) {
        let events = &trace.events[section.events.clone()];
        let mut self_times = vec![NOT_WORK; events.len()];
        visit_section(trace, section, |index, self_time| self_times[index - section.events.start] = self_time);

        let device = trace.plane_of(&events[0]).device_kind();
        let mut open = Nesting::<EnclosingScope>::default();
        let mut sampled = sampled[sampled.partition_point(|event| *event < section.events.start)..].iter().peekable();
        for ((index, event), self_time) in trace.indexed_events(section.events.clone()).zip(self_times) {
            let is_sampled = sampled.next_if_eq(&&index).is_some();
            if self_time == NOT_WORK || event.duration == 0 || event.flags.has(Flags::ASYNC) {
                continue;
            }
            open.advance(event.interval());
            let parent = match open.parent(event.interval()) {
                // A job is no part of the scope that it happened to run under.
                Some(scope) if scope.group == event.group && !event.flags.has(Flags::GUEST) => scope.node,
                _ => match self.kernel_node(trace, index) {
                    Some(kernel) => kernel,
                    None => self.node_id(StackKey::root(roots[event.group as usize])),
                },
            };
            let key = StackKey {
                parent: Some(parent),
                name: names[event.ty as usize],
                is_wait: event.flags.has(Flags::WAIT),
                is_function: false,
                device,
            };
            let node = self.count_call(parent, key);
            self.nodes[node as usize].self_time += Time::from_ps(self_time);
            if is_sampled {
                self.sampled.push((index, node));
            }
            if device == Some(DeviceKind::Tpu) {
                self.tpu_nodes.insert(index, node);
            }
            open.push(event.interval(), EnclosingScope { group: event.group, node });
        }
    }

    /// The node of the TPU's op that the event is a scope of.
    #[inline]
    fn kernel_node(&self, trace: &Trace, event: usize) -> Option<u32> {
        if self.tpu_nodes.is_empty() {
            return None;
        }
        self.tpu_nodes.get(&KernelScopes::parent(trace, event, None)?).copied()
    }

    /// Returns the node that the call's time goes to.
    #[inline(always)]
    fn count_call(&mut self, parent: u32, key: StackKey) -> u32 {
        if self.nodes[parent as usize].depth >= DEEPEST {
            self.too_deep += 1;
            return parent;
        }
        let node = self.node_id(key);
        self.nodes[node as usize].count += 1;
        node
    }

    #[inline(always)]
    pub fn node_id(&mut self, key: StackKey) -> u32 {
        match self.last_nodes.get(key.name as usize) {
            Some(&last) if self.nodes[last as usize].key == key => last,
            _ => self.find_or_add(key),
        }
    }

    fn find_or_add(&mut self, key: StackKey) -> u32 {
        let id = *self.node_ids.entry(key).or_insert_with(|| {
            let depth = key.parent.map_or(0, |parent| self.nodes[parent as usize].depth + 1);
            self.nodes.push(StackNode { key, depth, self_time: Time::ZERO, count: 0 });
            self.nodes.len() as u32 - 1
        });
        self.last_nodes.resize(self.last_nodes.len().max(key.name as usize + 1), 0);
        self.last_nodes[key.name as usize] = id;
        id
    }

    /// `our_name` takes the number of a name in the other's graph.
    pub fn merge(&mut self, other: &Self, mut our_name: impl FnMut(u32) -> u32) {
        // By the other's node.
        let mut our_ids = Vec::with_capacity(other.nodes.len());
        for node in &other.nodes {
            let parent = node.key.parent.map(|parent| our_ids[parent as usize]);
            let id = self.node_id(StackKey { parent, name: our_name(node.key.name), ..node.key });
            self.nodes[id as usize].self_time += node.self_time;
            self.nodes[id as usize].count += node.count;
            our_ids.push(id);
        }
        self.too_deep += other.too_deep;
        self.sampled.extend(other.sampled.iter().map(|(event, node)| (*event, our_ids[*node as usize])));
    }
}
