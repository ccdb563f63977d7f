//! Puts the events in an order where parents come before their children, and cuts the links that prevent one.

use super::forest::Forest;
use super::links::Linker;
use crate::base::large::{self, LargeVec};
use crate::trace::model::Trace;

/// Every event, each after its parents.
pub struct TopDown {
    event_count: usize,
    /// The events in that order. Empty if every link leads to a later event, as the trace's own order then serves.
    sorted: LargeVec<u32>,
}

impl TopDown {
    #[inline]
    pub fn events(&self) -> impl Iterator<Item = usize> {
        (0..self.event_count).map(|position| self.sorted.get(position).map_or(position, |event| *event as usize))
    }
}

/// How far the depth-first walk has got with an event.
#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    /// Its parents are being visited.
    Waiting,
    Done,
    /// It is on a cycle, or below one.
    Tainted,
}

pub fn break_cycles_and_sort(trace: &Trace, linker: &mut Linker) -> TopDown {
    let event_count = trace.events.len();
    if linker.edges.iter().all(|edge| edge.producer < edge.consumer) {
        return TopDown { event_count, sorted: LargeVec::default() };
    }
    loop {
        let mut visits = vec![Visit::New; event_count];
        let sorted = sort(&linker.forest, &mut visits);
        if !visits.contains(&Visit::Tainted) {
            return TopDown { event_count, sorted };
        }
        break_cycles(trace, linker, &visits);
    }
}

/// Walks up from each event, and lists an event once its parents are listed.
fn sort(forest: &Forest, visits: &mut [Visit]) -> LargeVec<u32> {
    let mut sorted = large::with_capacity(visits.len());
    let mut waiting = Vec::new();
    for first in 0..visits.len() {
        if visits[first] != Visit::New {
            continue;
        }
        let mut next = Some(first);
        while let Some(event) = next {
            visits[event] = Visit::Waiting;
            let producer = forest.producer(event);
            let enclosing = forest.enclosing(event);
            let visit_of = |parent: Option<usize>| parent.map_or(Visit::Done, |parent| visits[parent]);
            let outcome = match (visit_of(producer), visit_of(enclosing)) {
                (Visit::Done, Visit::Done) => Visit::Done,
                (Visit::New, _) => {
                    waiting.push(event);
                    next = producer;
                    continue;
                }
                (_, Visit::New) => {
                    waiting.push(event);
                    next = enclosing;
                    continue;
                }
                _ => Visit::Tainted,
            };
            visits[event] = outcome;
            sorted.push(event as u32);
            next = waiting.pop();
        }
    }
    sorted
}

/// Cuts the backward links on or below cycles. Nesting runs forward in time, so every cycle has such a link.
fn break_cycles(trace: &Trace, linker: &mut Linker, visits: &[Visit]) {
    let place = |event: u32| (trace.events[event as usize].order(), trace.tie_breaker(event as usize));
    linker.cut(|edge| visits[edge.producer as usize] == Visit::Tainted && place(edge.producer) >= place(edge.consumer));
}
