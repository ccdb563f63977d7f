//! Finds the events that late values and sums belong to.

use traceme_core::__runtime::{EventId, Record, records};

use super::decode::{Decoded, Input, Shape};
use super::segments::slots_for;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// An index into the trace's events.
    Slot(u32),
    Span(u32),
}

/// An event that has late values.
#[derive(Clone, Copy)]
pub struct Target {
    pub place: Place,
    pub site: u32,
}

/// Orders events by their thread, and then as it began them.
pub type Order = (u32, u64, u8);

pub fn order_of(event: EventId) -> Order {
    (event.thread, event.start, event.sequence)
}

/// Each event that a late value names, and where it is if the trace has it.
///
/// Events and values are both met nearly in order, so a search begins where the last one ended. A hash table would miss
/// the processor's cache each time.
pub struct Targets {
    sorted: Vec<(Order, Option<Target>)>,
    last_position: usize,
}

impl Targets {
    pub fn find<'a>(input: &Input, values: impl Iterator<Item = Record<'a>>, decoded: &Decoded) -> Self {
        let mut targets = Self::of(values.map(|record| record.late_id().event));
        if targets.sorted.is_empty() {
            return targets;
        }
        for (index, span) in decoded.spans.iter().enumerate() {
            if let Some(target) = targets.entry(span.id) {
                *target = Some(Target { place: Place::Span(index as u32), site: span.site });
            }
        }
        for thread in input.threads {
            let mut slot = thread.slots.start;
            for record in thread.segments.iter().flat_map(|segment| records(segment.batch.words)) {
                let slot_count = slots_for(record.kind());
                if slot_count > 0
                    && decoded.notes[slot].shape != Shape::Vacant
                    && let Some(target) = targets.entry(record.event_id(thread.serial))
                {
                    let place = Place::Slot((decoded.first_slot + slot) as u32);
                    *target = Some(Target { place, site: record.header.number() });
                }
                slot += slot_count;
            }
        }
        targets
    }

    fn of(events: impl Iterator<Item = EventId>) -> Self {
        let mut sorted: Vec<_> = events.map(|event| (order_of(event), None)).collect();
        sorted.sort_unstable_by_key(|(order, _)| *order);
        sorted.dedup_by_key(|(order, _)| *order);
        Self { sorted, last_position: 0 }
    }

    pub fn get(&mut self, event: EventId) -> Option<Target> {
        *self.entry(event)?
    }

    #[inline]
    fn entry(&mut self, event: EventId) -> Option<&mut Option<Target>> {
        let wanted = order_of(event);
        let is_before = |(order, _): &(Order, _)| *order < wanted;
        let is_its_position = |position: &usize| {
            let follows_lesser = *position == 0 || self.sorted.get(position - 1).is_some_and(is_before);
            follows_lesser && !self.sorted.get(*position).is_some_and(is_before)
        };
        let nearby = [self.last_position, self.last_position + 1].into_iter().find(is_its_position);
        self.last_position = nearby.unwrap_or_else(|| self.sorted.partition_point(is_before));
        let (order, target) = self.sorted.get_mut(self.last_position)?;
        (*order == wanted).then_some(target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_found_whichever_was_sought_before() {
        let event = |start| EventId { start, thread: 1, sequence: 0 };
        let named = [7, 3, 4, 7, 9];
        let mut targets = Targets::of(named.into_iter().map(event));
        for earlier in 0..12 {
            for start in 0..12 {
                targets.entry(event(earlier));
                assert_eq!(targets.entry(event(start)).is_some(), named.contains(&start), "{start} after {earlier}");
            }
        }
    }
}
