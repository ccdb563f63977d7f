//! Where async work waits: the open tasks around an activity and inside it.
//!
//! They are read from the table of open spans, where each names the task that it began in. So it does not matter what
//! a ring has overwritten.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use traceme_core::__runtime::{EntryCopy, Listing, Role, Stored, StoredKey, anchor, nominal_ns_per_tick, read_listed};

use super::listed::{self, Labels};
use super::snapshot::InFlight;

/// The most tasks that are listed for one activity.
pub const MOST_TASKS: usize = 64;
/// How many of the listed tasks may be ancestors of the one that the activity began in.
const MOST_OUTER_TASKS: usize = 16;

/// A task that has not completed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenTask {
    /// Its name.
    pub name: String,
    /// Its arguments, as text.
    pub args: Vec<(String, String)>,
    /// How long ago it began.
    pub age: Duration,
    /// Its nesting depth: 0 for the outermost, and otherwise one more than that of the task that it began in.
    pub depth: usize,
}

/// The tasks of some activities, by the id of the one that each began in.
#[derive(Clone, Debug, Default)]
pub struct Chains(HashMap<u64, Vec<OpenTask>>);

impl Chains {
    /// Finds these activities' tasks. The table is read twice, so that only the wanted tasks are turned into text.
    pub fn of(activities: &[InFlight]) -> Self {
        let origins: HashSet<u64> = activities.iter().filter_map(|activity| activity.task).collect();
        if origins.is_empty() {
            return Self::default();
        }
        let tree = Tree::read();
        let mut members = Vec::new();
        let mut wanted = HashSet::default();
        for origin in origins {
            let chain = tree.chain(origin);
            wanted.extend(chain.iter().map(|member| tree.nodes[&member.task].entry));
            members.push((origin, chain));
        }

        let described = describe(&wanted);
        let mut chains = Self::default();
        for (origin, chain) in members {
            let mut tasks = Vec::new();
            for Member { task, depth } in chain {
                // It may have completed between the two readings.
                if let Some(task) = described.get(&tree.nodes[&task].entry) {
                    tasks.push(OpenTask { depth, ..task.clone() });
                }
            }
            chains.0.insert(origin, tasks);
        }
        chains
    }

    pub fn get(&self, activity: &InFlight) -> &[OpenTask] {
        activity.task.and_then(|task| self.0.get(&task)).map_or(&[], Vec::as_slice)
    }
}

/// Reads the name, arguments and age of each of these table entries, keyed by entry id.
fn describe(entries: &HashSet<u64>) -> HashMap<u64, OpenTask> {
    let now = anchor().ticks;
    let mut tasks = HashMap::default();
    read_listed(Listing::Spans, |entry| {
        if entries.contains(&entry.id.0)
            && let Some(record) = listed::record(entry)
        {
            let Labels { name, args, .. } = Labels::of(entry);
            let age_ns = now.saturating_sub(record.start()) as f64 * nominal_ns_per_tick();
            tasks.insert(entry.id.0, OpenTask { name, args, age: Duration::from_nanos(age_ns as u64), depth: 0 });
        }
    });
    tasks
}

/// One open task.
struct Node {
    id: u64,
    entry: u64,
    start_ticks: u64,
    parent: Option<u64>,
    is_step: bool,
}

impl Node {
    /// Reads a task from its table entry. `None` for a span that is not a task.
    fn of(entry: &EntryCopy) -> Option<Self> {
        let record = listed::record(entry)?;
        let site = listed::site(entry);
        let mut values = record.values(site.keys().len());
        let mut id = None;
        let mut is_step = false;
        for key in site.keys() {
            match (key, values.read()) {
                (StoredKey::Role(Role::Task), Stored::Uint(task)) => id = Some(task),
                (StoredKey::Role(Role::Root), Stored::Int(_)) => is_step = true,
                _ => {}
            }
        }
        Some(Self { id: id?, entry: entry.id.0, start_ticks: record.start(), parent: record.enclosing_task(), is_step })
    }
}

struct Member {
    task: u64,
    depth: usize,
}

/// All open tasks, by their ids.
#[derive(Default)]
struct Tree {
    nodes: HashMap<u64, Node>,
    /// The ids of each task's children, oldest first.
    children: HashMap<u64, Vec<u64>>,
}

impl Tree {
    fn read() -> Self {
        let mut nodes = Vec::new();
        read_listed(Listing::Spans, |entry| nodes.extend(Node::of(entry)));
        nodes.sort_unstable_by_key(|node| node.start_ticks);
        let mut tree = Self::default();
        for node in nodes {
            // A task has a further span for each capture that began after it, without its arguments.
            if tree.nodes.contains_key(&node.id) {
                continue;
            }
            if let Some(parent) = node.parent.filter(|parent| *parent != node.id) {
                tree.children.entry(parent).or_default().push(node.id);
            }
            tree.nodes.insert(node.id, node);
        }
        tree
    }

    /// The ancestors of `origin`, then itself, then its descendants, depth first.
    fn chain(&self, origin: u64) -> Vec<Member> {
        let Some(node) = self.nodes.get(&origin) else { return Vec::new() };
        let mut chain = Vec::new();
        for task in self.outer_tasks(node) {
            chain.push(Member { task, depth: chain.len() });
        }
        let mut unvisited = vec![Member { task: origin, depth: chain.len() }];
        while chain.len() < MOST_TASKS
            && let Some(member) = unvisited.pop()
        {
            let children = self.children.get(&member.task).map_or(&[][..], Vec::as_slice);
            for child in children.iter().take(MOST_TASKS).rev() {
                unvisited.push(Member { task: *child, depth: member.depth + 1 });
            }
            chain.push(member);
        }
        chain
    }

    /// A task's ancestors, outermost first. They stop at a step, as what surrounds a request is not part of it.
    fn outer_tasks<'a>(&'a self, mut node: &'a Node) -> Vec<u64> {
        let mut outer = Vec::new();
        while !node.is_step
            && outer.len() < MOST_OUTER_TASKS
            && let Some(parent) = node.parent.and_then(|parent| self.nodes.get(&parent))
        {
            outer.push(parent.id);
            node = parent;
        }
        outer.reverse();
        outer
    }
}
