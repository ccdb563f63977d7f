//! Links the events that a rule matches.

use foldhash::{HashMap, HashSet};

use super::ends::{End, Side};
use super::forest::Forest;
use super::inherited::Inherited;
use super::links::{LinkKind, LinkOrigin, Linker};
use super::rules::{Events, Rule};
use crate::trace::model::names::link_type;
use crate::trace::model::{Event, Flags, Plane, Stat, StatKind, Str, Trace, names};

pub fn apply(trace: &Trace, linker: &mut Linker, rules: &[Rule]) {
    let selector = Selector::new(trace, rules);
    let mut reader = ValueReader::new(trace);
    for rule in rules {
        let Some(ends) = ends_of(rule, &selector, &mut reader, &linker.forest) else { continue };
        linker.connect(trace, ends, &[link_kind(rule)]);
    }
}

fn link_kind(rule: &Rule) -> LinkKind {
    if !rule.is_default() {
        return LinkKind::CUSTOM_RULE;
    }
    let ty = if rule.child == Events::Kernels { link_type::KERNEL_LAUNCH } else { link_type::GENERIC };
    LinkKind::new(LinkOrigin::DefaultRule, ty)
}

/// The rule's parents and children, with equal ids where their values are equal. `None` if it can link nothing.
fn ends_of(rule: &Rule, selector: &Selector, reader: &mut ValueReader, forest: &Forest) -> Option<Vec<End>> {
    let trace = selector.trace;
    let mut parent_keys = Vec::new();
    let mut child_keys = Vec::new();
    for (parent_key, child_key) in &rule.keys {
        parent_keys.push(trace.strings.find(parent_key)?);
        child_keys.push(trace.strings.find(child_key)?);
    }
    let children = selector.select(&rule.child, &child_keys);
    if children.is_empty() {
        return None;
    }
    let parents = selector.select(&rule.parent, &parent_keys);
    // TensorFlow's ids are counters of one process. A user's may well be shared between processes.
    let per_process = rule.is_default();

    let mut ends = Vec::new();
    let mut ids = HashMap::<Vec<Comparable>, i64>::default();
    for &parent in &parents {
        let Some(values) = reader.read(forest, parent, &parent_keys, per_process) else { continue };
        let unused = ids.len() as i64;
        let id = *ids.entry(values.to_vec()).or_insert(unused);
        ends.push(End::new(trace, id, parent, Side::Producer));
    }

    let mut id_of = |event: usize| ids.get(reader.read(forest, event, &child_keys, per_process)?).copied();
    for child in children {
        let Some(id) = id_of(child) else { continue };
        if rule.child == Events::Any {
            let is_parent = parents.binary_search(&child).is_ok();
            if is_parent || forest.host(trace, child).and_then(&mut id_of) == Some(id) {
                continue;
            }
        }
        ends.push(End::new(trace, id, child, Side::Consumer));
    }
    Some(ends)
}

/// Finds the events that a side of a rule applies to.
struct Selector<'a> {
    trace: &'a Trace,
    /// The events that rules name, found in one pass however many rules there are.
    by_name: HashMap<Str, Vec<usize>>,
}

impl<'a> Selector<'a> {
    fn new(trace: &'a Trace, rules: &[Rule]) -> Self {
        let sides = rules.iter().flat_map(|rule| [&rule.parent, &rule.child]);
        let wanted: HashSet<Str> = sides.filter_map(|side| name_of(trace, side)).collect();
        let mut by_name = HashMap::<Str, Vec<usize>>::default();
        for index in trace.events_named(|name| wanted.contains(&name)) {
            by_name.entry(trace.name_of(&trace.events[index])).or_default().push(index);
        }
        Self { trace, by_name }
    }

    /// The indices of the events on this side of a rule, in ascending order.
    fn select(&self, side: &Events, rule_keys: &[Str]) -> Vec<usize> {
        let trace = self.trace;
        let named = name_of(trace, side).and_then(|name| self.by_name.get(&name));
        let mut events = named.cloned().unwrap_or_default();
        let other_side = match side {
            Events::KernelLaunches => Some(names::KERNEL_EXECUTE),
            Events::Kernels => Some(names::KERNEL_LAUNCH),
            _ => None,
        };
        for plane in &trace.planes {
            let Some(keys) = selecting_keys(side, plane, rule_keys) else { continue };
            let is_selected = |event: &Event| {
                keys.iter().all(|key| trace.stat(event, *key).is_some())
                    && !event.flags.has(Flags::COUNTER)
                    && Some(trace.name_of(event)) != other_side
            };
            events.extend(trace.events_of(plane).filter(|event| is_selected(&trace.events[*event])));
        }
        events.sort_unstable();
        events.dedup();
        events
    }
}

/// The name that puts an event on this side, whatever its stats.
fn name_of(trace: &Trace, side: &Events) -> Option<Str> {
    match side {
        Events::Named(name) => trace.strings.find(name),
        Events::KernelLaunches => Some(names::KERNEL_LAUNCH),
        Events::Kernels => Some(names::KERNEL_EXECUTE),
        Events::Any => None,
    }
}

/// The stats that put an event of this plane on this side, whatever its name.
fn selecting_keys<'k>(side: &Events, plane: &Plane, rule_keys: &'k [Str]) -> Option<&'k [Str]> {
    match side {
        Events::Any => Some(rule_keys),
        Events::KernelLaunches if !plane.is_device() => Some(&[names::CORRELATION_ID]),
        Events::Kernels if plane.is_device() => Some(&[names::CORRELATION_ID]),
        _ => None,
    }
}

/// A value as rules compare it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Comparable {
    /// An integer, compared by its bits whether it is signed or not.
    Integer(i64),
    Text(Str),
    FloatBits(u64),
}

impl Comparable {
    fn of(trace: &Trace, stat: Stat) -> Option<Self> {
        if let Some(integer) = trace.integer(stat) {
            Some(Self::Integer(integer))
        } else if stat.kind == StatKind::Float {
            Some(Self::FloatBits(stat.bits))
        } else {
            stat.as_text().map(Self::Text)
        }
    }
}

/// Reads the values that a rule compares, an event's own or inherited.
struct ValueReader<'a> {
    trace: &'a Trace,
    inherited: HashMap<Str, Inherited>,
    /// Each plane's process, if all that have events say theirs.
    processes: Option<Vec<i64>>,
    /// The buffer that `read` returns.
    values: Vec<Comparable>,
}

impl<'a> ValueReader<'a> {
    fn new(trace: &'a Trace) -> Self {
        let process = |plane| if trace.events_of(plane).is_empty() { Some(0) } else { trace.process_of(plane) };
        let processes = trace.planes.iter().map(process).collect();
        Self { trace, inherited: HashMap::default(), processes, values: Vec::new() }
    }

    /// Reads the event's values for `keys`, or `None` if one is missing. `per_process` adds its process as a value.
    fn read(&mut self, forest: &Forest, event: usize, keys: &[Str], per_process: bool) -> Option<&[Comparable]> {
        let trace = self.trace;
        self.values.clear();
        if per_process && let Some(processes) = &self.processes {
            let plane = trace.types[trace.events[event].ty as usize].plane;
            self.values.push(Comparable::Integer(processes[plane as usize]));
        }
        for &key in keys {
            let inherited = self.inherited.entry(key).or_insert_with(|| Inherited::new(key));
            let stat = inherited.get(trace, event, |child| forest.host(trace, child))?;
            self.values.push(Comparable::of(trace, stat)?);
        }
        Some(&self.values)
    }
}
