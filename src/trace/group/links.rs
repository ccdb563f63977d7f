//! Links consumers to their producers.

use std::ops::Range;

use foldhash::HashMap;

use super::ends::{self, End, Side};
use super::forest::Forest;
use crate::trace::model::names::link_type;
use crate::trace::model::{Event, Flags, Shares, Stat, Str, Trace, names};

/// The one type that links events of different processes without saying so.
const TPU_LAUNCH: i64 = 12;

/// Why two events are linked.
#[derive(Clone, Copy, PartialEq)]
pub enum LinkOrigin {
    /// The events' own producer and consumer stats link them.
    Stats,
    DefaultRule,
    /// A rule that a later reader of the file will not know.
    CustomRule,
}

/// What all links of one namespace have in common.
#[derive(Clone, Copy, PartialEq)]
pub struct LinkKind {
    pub cause: LinkOrigin,
    /// The link type that XProf labels its arrow with.
    pub arrow_type: u8,
}

impl LinkKind {
    pub const CUSTOM_RULE: Self = Self { cause: LinkOrigin::CustomRule, arrow_type: link_type::GENERIC as u8 };

    pub fn new(cause: LinkOrigin, ty: i64) -> Self {
        let has_label = (0..=link_type::LAST_KNOWN).contains(&ty);
        let arrow_type = if has_label { ty } else { link_type::GENERIC };
        Self { cause, arrow_type: arrow_type as u8 }
    }
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub producer: u32,
    pub consumer: u32,
    pub kind: LinkKind,
}

/// A forest while its links are being found.
pub struct Linker {
    pub forest: Forest,
    /// Each link that is in force. Those of one producer and one search are next to each other.
    pub edges: Vec<Edge>,
}

impl Linker {
    pub fn new(forest: Forest) -> Self {
        Self { forest, edges: Vec::new() }
    }

    /// Adds the links that the events state: their own, and then those that custom rules left in a file.
    pub fn link_by_stats(&mut self, trace: &Trace, shares: &Shares) {
        let mut all = StatedEnds::default();
        let mut lists = Vec::new();
        for of_share in shares.map(|share| StatedEnds::of(trace, &self.forest, share)) {
            lists.push(all.adopt(of_share));
        }
        self.edges.reserve(lists.iter().flatten().filter(|end| end.side == Side::Consumer).count());
        let kinds: Vec<_> =
            all.namespaces.iter().map(|space| LinkKind::new(LinkOrigin::Stats, space.link_type)).collect();
        self.connect_sorted(ends::merge(trace, &lists), &kinds);
        self.connect(trace, all.rule_ends, &[LinkKind::CUSTOM_RULE]);
    }

    /// Links the ends whose keys are equal. `kinds` is indexed by namespace.
    pub fn connect(&mut self, trace: &Trace, mut ends: Vec<End>, kinds: &[LinkKind]) {
        ends::sort(trace, &mut ends);
        self.connect_sorted(std::iter::once(ends), kinds);
    }

    fn connect_sorted(&mut self, parts: impl Iterator<Item = Vec<End>>, kinds: &[LinkKind]) {
        let mut unconsumed = Vec::new();
        let mut further = Vec::new();
        for part in parts {
            for same_key in part.chunk_by(|a, b| a.key() == b.key()) {
                unconsumed.clear();
                self.connect_key(same_key, kinds[same_key[0].namespace as usize], &mut unconsumed, &mut further);
            }
        }
        for edge in further {
            if self.forest.producer(edge.consumer as usize).is_some() {
                self.forest.add_further_link(edge.producer, edge.consumer);
            } else {
                // The producer of its first link is not in the trace.
                self.forest.link(edge.producer, edge.consumer);
                self.edges.push(edge);
            }
        }
    }

    /// Gives each consumer the latest producer that started before it. If none did, clocks differ: it takes the first.
    fn connect_key(&mut self, ends: &[End], kind: LinkKind, unconsumed: &mut Vec<u32>, further: &mut Vec<Edge>) {
        let Some(first_producer) = ends.iter().find(|end| end.side == Side::Producer) else { return };
        let mut latest = first_producer.event;
        let mut before_latest = None;
        for end in ends {
            if end.side == Side::Producer {
                before_latest = (latest != end.event).then_some(latest);
                latest = end.event;
                unconsumed.push(end.event);
                continue;
            }
            let consumer = end.event;
            // An event that is both must not be its own producer.
            let producer = if latest == consumer { before_latest } else { Some(latest) };
            let Some(producer) = producer else { continue };
            if end.side == Side::FurtherConsumer {
                further.push(Edge { producer, consumer, kind });
                unconsumed.clear();
                continue;
            }
            if self.forest.producer(consumer as usize).is_some() {
                continue;
            }
            self.forest.link(producer, consumer);
            self.edges.push(Edge { producer, consumer, kind });
            for other in unconsumed.drain(..) {
                if other != producer && kind.cause == LinkOrigin::Stats {
                    self.forest.add_extra_link(other, consumer);
                }
            }
        }
    }

    pub fn cut(&mut self, is_unwanted: impl Fn(&Edge) -> bool) {
        for edge in self.edges.extract_if(.., |edge| is_unwanted(edge)) {
            self.forest.unlink(edge.consumer);
        }
    }
}

/// The scope of a link id: ids count separately for each link type and process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Namespace {
    link_type: i64,
    process: Option<i64>,
}

/// The ends that events' stats give.
#[derive(Default)]
struct StatedEnds {
    ends: Vec<End>,
    /// The namespaces, indexed by their numbers.
    namespaces: Vec<Namespace>,
    numbers: HashMap<Namespace, u32>,
    /// The ends that custom rules left in a file.
    rule_ends: Vec<End>,
}

impl StatedEnds {
    fn of(trace: &Trace, forest: &Forest, share: Range<usize>) -> Self {
        let mut stated = Self::default();
        for section in trace.sections(share) {
            let process = trace.process_of(trace.plane_of(&trace.events[section.events.start]));
            for (index, event) in trace.indexed_events(section.events) {
                if !event.flags.has(Flags::PRODUCER | Flags::CONSUMER | Flags::RULE_LINK) {
                    continue;
                }
                if event.flags.has(Flags::PRODUCER) {
                    stated.add(trace, index, Side::Producer, process);
                }
                if event.flags.has(Flags::CONSUMER) && !forest.is_joined_marker(trace, index) {
                    let producers_process = trace.int(event, names::PRODUCER_PROCESS).or(process);
                    stated.add(trace, index, Side::Consumer, producers_process);
                }
                if event.flags.has(Flags::RULE_LINK) {
                    stated.rule_ends.extend(stored_rule_ends(trace, index, event));
                }
            }
        }
        ends::sort(trace, &mut stated.ends);
        stated
    }

    /// Merges in `other`'s namespaces and rule ends. Returns its ends, renumbered to the namespaces of `self`.
    fn adopt(&mut self, mut other: Self) -> Vec<End> {
        let numbers: Vec<u32> = other.namespaces.into_iter().map(|namespace| self.number(namespace)).collect();
        for end in &mut other.ends {
            end.namespace = numbers[end.namespace as usize];
        }
        self.rule_ends.extend(other.rule_ends);
        other.ends
    }

    fn add(&mut self, trace: &Trace, index: usize, side: Side, process: Option<i64>) {
        let (type_key, id_key) = match side {
            Side::Producer => (names::PRODUCER_TYPE, names::PRODUCER_ID),
            Side::Consumer | Side::FurtherConsumer => (names::CONSUMER_TYPE, names::CONSUMER_ID),
        };
        let event = &trace.events[index];
        let (Some(link_type), Some(id)) = (trace.int(event, type_key), trace.int(event, id_key)) else { return };
        let process = process.filter(|_| link_type != TPU_LAUNCH);
        let namespace = self.number(Namespace { link_type, process });
        self.ends.push(End::new(trace, id, index, side).in_namespace(namespace));
        if side == Side::Consumer
            && let Some(list) = trace.stat(event, names::FURTHER_CONSUMER_IDS)
        {
            for id in listed_ids(trace, list) {
                self.ends.push(End::new(trace, id, index, Side::FurtherConsumer).in_namespace(namespace));
            }
        }
    }

    fn number(&mut self, namespace: Namespace) -> u32 {
        // Most traces have only a few.
        if let Some(early) = self.namespaces.iter().take(4).position(|known| *known == namespace) {
            return early as u32;
        }
        *self.numbers.entry(namespace).or_insert_with(|| {
            self.namespaces.push(namespace);
            self.namespaces.len() as u32 - 1
        })
    }
}

/// Reads the ids in a stat, which is one number or a comma-separated list.
fn listed_ids(trace: &Trace, list: Stat) -> Vec<i64> {
    let Some(text) = list.as_text() else { return Vec::from_iter(trace.integer(list)) };
    let ids = trace.strings[text].split(',').filter_map(|id| id.parse::<u64>().ok());
    ids.map(|id| id as i64).collect()
}

fn stored_rule_ends(trace: &Trace, index: usize, event: &Event) -> impl Iterator<Item = End> {
    let end = |key: Str, side| Some(End::new(trace, trace.int(event, key)?, index, side));
    [end(names::RULE_PARENT, Side::Producer), end(names::RULE_CHILD, Side::Consumer)].into_iter().flatten()
}
