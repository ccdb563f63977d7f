//! A scope's own allocations: as with self time, those in no scope inside it.

use super::counts::Counts;
use crate::stats::ops::work::{analysed_sections, is_work};
use crate::trace::model::{Flags, Nesting, Trace};

/// Visits each scope that allocated, by its index, with its own counts.
fn visit_own_counts(trace: &Trace, mut visit: impl FnMut(usize, Counts)) {
    for section in analysed_sections(trace, 0..trace.events.len()) {
        let mut open = Nesting::<(usize, Counts)>::default();
        for (index, event) in trace.indexed_events(section.events) {
            if !event.flags.has(Flags::ALLOCATED) || event.flags.has(Flags::ASYNC) || !is_work(trace, event) {
                continue;
            }
            while let Some((ended, own)) = open.pop_ended(event.interval()) {
                visit(ended, own);
            }
            let counts = Counts::of(trace, event);
            if let Some((_, parent)) = open.parent(event.interval()) {
                parent.subtract(counts);
            }
            open.push(event.interval(), (index, counts));
        }
        while let Some((ended, own)) = open.pop() {
            visit(ended, own);
        }
    }
}

/// By position among the trace's groups. It is empty if allocations were not counted.
pub fn counts_by_step(trace: &Trace) -> Vec<Counts> {
    if !trace.counts_allocations() {
        return Vec::new();
    }
    let mut by_step = vec![Counts::default(); trace.groups.len()];
    visit_own_counts(trace, |index, own| {
        if let Some(step) = trace.events[index].group_index() {
            by_step[step].add(own);
        }
    });
    by_step
}

/// One op's own allocations in one step, or outside steps.
#[derive(Clone, Copy, Debug)]
pub struct OpCounts {
    /// A position among the trace's groups.
    pub step: Option<u32>,
    /// The number of its name.
    pub op: u32,
    pub counts: Counts,
}

/// Those of every op that allocated, in order of their steps.
#[derive(Clone, Debug)]
pub struct CountsByOp(Vec<OpCounts>);

impl CountsByOp {
    /// `None` if allocations were not counted. `name_of` takes an event's index, and may leave it out.
    pub fn of(trace: &Trace, mut name_of: impl FnMut(usize) -> Option<u32>) -> Option<Self> {
        if !trace.counts_allocations() {
            return None;
        }
        let mut sums = foldhash::HashMap::<(Option<u32>, u32), Counts>::default();
        visit_own_counts(trace, |index, own| {
            if let Some(op) = name_of(index).filter(|_| own.allocations > 0) {
                sums.entry((trace.events[index].group.checked_sub(1), op)).or_default().add(own);
            }
        });
        let mut all = Vec::from_iter(sums.into_iter().map(|((step, op), counts)| OpCounts { step, op, counts }));
        all.sort_unstable_by_key(|entry| (entry.step, entry.op));
        Some(Self(all))
    }

    pub fn all(&self) -> &[OpCounts] {
        &self.0
    }

    pub fn in_step(&self, step: usize) -> &[OpCounts] {
        let step = Some(step as u32);
        let from_first = &self.0[self.0.partition_point(|entry| entry.step < step)..];
        &from_first[..from_first.partition_point(|entry| entry.step == step)]
    }
}
