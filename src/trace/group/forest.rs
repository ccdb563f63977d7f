//! Each event's parents: one by nesting and one by a link.

use std::num::NonZero;
use std::ops::Range;

use crate::base::large::LargeVec;
use crate::base::{large, parallel};
use crate::trace::model::{Flags, Nesting, Shares, Trace, names};

/// An event's index or none, in four bytes. Fresh zeroed memory means none.
#[derive(Clone, Copy, Default, bytemuck::Zeroable)]
pub struct Slot(Option<NonZero<u32>>);

impl Slot {
    #[inline]
    pub fn of(event: Option<usize>) -> Self {
        Self(event.and_then(|event| NonZero::new(event as u32 + 1)))
    }

    #[inline]
    pub fn get(self) -> Option<usize> {
        Some(self.0?.get() as usize - 1)
    }
}

/// The parents of every event, by nesting and by links. Once it is built, it has no cycle.
#[derive(Clone)]
pub struct Forest {
    enclosing: LargeVec<Slot>,
    /// Each event's producer. Empty if the trace has no links.
    producers: LargeVec<Slot>,
    /// Further producers of a consumer that has many. They relate groups but decide none.
    extra_links: Vec<ExtraLink>,
    /// A consumer's links after the one that decides its group.
    further_links: Vec<ExtraLink>,
}

#[derive(Clone, Copy)]
struct ExtraLink {
    producer: u32,
    consumer: u32,
}

/// Two groups, by index, where an event of the first is a parent of an event of the second.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupEdge {
    pub parent: usize,
    pub child: usize,
}

impl Forest {
    /// Builds the forest from nesting alone, with no links yet.
    pub(super) fn by_nesting(trace: &Trace, shares: &Shares) -> Self {
        let mut enclosing = large::zeroed(trace.events.len());
        let mut rest = &mut enclosing[..];
        let parts = shares.ranges().iter().map_while(|share| Some((share, rest.split_off_mut(..share.len())?)));
        parallel::each(shares.threads(), parts, |(share, parents)| {
            for section in trace.sections(share.clone()) {
                let skipped = section.events.start - share.start;
                nest(trace, section.events, &mut parents[skipped..]);
            }
        });
        Self { enclosing, producers: LargeVec::default(), extra_links: Vec::new(), further_links: Vec::new() }
    }

    /// The event on the same line that this one lies in.
    #[inline]
    pub fn enclosing(&self, event: usize) -> Option<usize> {
        self.enclosing.get(event)?.get()
    }

    /// The event that this one is linked from.
    #[inline]
    pub fn producer(&self, event: usize) -> Option<usize> {
        self.producers.get(event)?.get()
    }

    pub fn has_links(&self) -> bool {
        !self.producers.is_empty()
    }

    /// Each link that an event consumes besides that from its [`producer`](Self::producer), as producer and consumer.
    pub fn further_links(&self) -> impl Iterator<Item = (usize, usize)> {
        self.further_links.iter().map(|link| (link.producer as usize, link.consumer as usize))
    }

    /// The enclosing event, unless this one only happened to run under it, as a pool job does.
    #[inline]
    pub fn host(&self, trace: &Trace, event: usize) -> Option<usize> {
        let enclosing = self.enclosing(event)?;
        let is_guest = trace.events[event].flags.has(Flags::GUEST) && !self.is_joined_marker(trace, event);
        (!is_guest).then_some(enclosing)
    }

    /// Whether this is a start marker whose region has taken over its link.
    #[inline]
    pub(super) fn is_joined_marker(&self, trace: &Trace, event: usize) -> bool {
        let name = |event: usize| trace.name_of(&trace.events[event]);
        name(event) == names::START_REGION && self.enclosing(event).is_some_and(|parent| name(parent) == names::REGION)
    }

    /// The parents that an event may take its step from, the better first.
    #[inline]
    pub fn parents(&self, trace: &Trace, event: usize) -> impl Iterator<Item = usize> + use<> {
        self.producer(event).into_iter().chain(self.host(trace, event))
    }

    /// The edges between different groups, sorted and without duplicates.
    pub fn group_edges(&self, trace: &Trace) -> Vec<GroupEdge> {
        let between = |parent: usize, child: usize| {
            let parent = trace.events[parent].group_index()?;
            let child = trace.events[child].group_index()?;
            (parent != child).then_some(GroupEdge { parent, child })
        };
        let mut edges = Vec::new();
        for child in 0..trace.events.len() {
            edges.extend(self.parents(trace, child).filter_map(|parent| between(parent, child)));
        }
        for link in self.extra_links.iter().chain(&self.further_links) {
            edges.extend(between(link.producer as usize, link.consumer as usize));
        }
        edges.sort_unstable();
        edges.dedup();
        edges
    }

    pub(super) fn link(&mut self, producer: u32, consumer: u32) {
        if self.producers.is_empty() {
            self.producers = large::zeroed(self.enclosing.len());
        }
        self.producers[consumer as usize] = Slot::of(Some(producer as usize));
    }

    pub(super) fn unlink(&mut self, consumer: u32) {
        self.producers[consumer as usize] = Slot::default();
    }

    pub(super) fn add_further_link(&mut self, producer: u32, consumer: u32) {
        self.further_links.push(ExtraLink { producer, consumer });
    }

    pub(super) fn add_extra_link(&mut self, producer: u32, consumer: u32) {
        self.extra_links.push(ExtraLink { producer, consumer });
    }
}

/// Finds the enclosing event of each of `events`, which are on one line, and writes them to the start of `parents`.
fn nest(trace: &Trace, events: Range<usize>, parents: &mut [Slot]) {
    let mut nesting = Nesting::default();
    for ((index, event), parent) in trace.indexed_events(events).zip(parents) {
        if event.flags.has(Flags::ASYNC | Flags::COUNTER) {
            continue;
        }
        let interval = event.interval();
        nesting.advance(interval);
        *parent = nesting.parent(interval).copied().unwrap_or_default();
        nesting.push(interval, Slot::of(Some(index)));
    }
}
