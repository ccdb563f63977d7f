//! Changes to a trace's events and their stats.

use std::ops::Range;

use super::event::{Event, Flags, Stat};
use super::trace::{Line, Trace};
use crate::base::parallel;

impl Trace {
    /// Replaces the event's stat with this key, or adds one. False if the event can hold no more.
    pub fn set_stat(&mut self, index: usize, stat: Stat) -> bool {
        let mut event = self.events[index];
        let was_set = self.set_stat_of(&mut event, stat);
        self.events[index] = event;
        was_set
    }

    /// As [`set_stat`](Self::set_stat), for an event that is not among the trace's yet.
    pub fn set_stat_of(&mut self, event: &mut Event, stat: Stat) -> bool {
        if let Some(old) = self.stats[event.stats()].iter_mut().find(|old| old.key == stat.key) {
            *old = stat;
        } else if event.stat_count == u16::MAX {
            return false;
        } else {
            // An event's stats lie together, so they can only grow at the end of the array.
            let old_stats = event.stats();
            if old_stats.end != self.stats.len() {
                event.first_stat = self.stats.len() as u32;
                self.stats.extend_from_within(old_stats);
            }
            self.stats.push(stat);
            event.stat_count += 1;
        }
        event.flags |= Flags::of(stat);
        true
    }

    pub fn remove_stats(&mut self, index: usize, is_unwanted: impl Fn(Stat) -> bool) {
        let mut event = self.events[index];
        self.remove_stats_of(&mut event, is_unwanted);
        self.events[index] = event;
    }

    /// For an event that is not among the trace's yet.
    pub fn remove_stats_of(&mut self, event: &mut Event, is_unwanted: impl Fn(Stat) -> bool) {
        let stats = &mut self.stats[event.stats()];
        let mut kept = 0;
        for position in 0..stats.len() {
            if !is_unwanted(stats[position]) {
                stats[kept] = stats[position];
                kept += 1;
            }
        }
        event.stat_count = kept as u16;
    }

    /// Puts each line's events in order, keeping that of ties.
    pub fn sort_lines(&mut self) {
        // In blocks, as one line may have most of the events.
        if !parallel::map_blocks(self.events.len(), |block| self.is_in_order(block)).contains(&false) {
            return;
        }
        let threads = parallel::threads_for(self.events.len());
        parallel::each(threads, Line::split(&self.lines, &mut self.events), |(_, events)| {
            if !events.is_sorted_by_key(Event::order) {
                events.sort_by_key(Event::order);
            }
        });
    }

    /// Whether each of these events is in order with the one before it on its line.
    fn is_in_order(&self, events: Range<usize>) -> bool {
        self.sections(events).all(|section| {
            let first = section.events.start.saturating_sub(1).max(section.line.events.start);
            self.events[first..section.events.end].is_sorted_by_key(Event::order)
        })
    }

    /// Puts each new event before the old one at its position, on the line of that one. Positions must ascend.
    pub fn insert_events(&mut self, new: &[(usize, Event)]) {
        // From the back, so that each old event moves once.
        let mut unmoved = self.events.len();
        self.events.reserve_exact(new.len());
        self.events.resize(unmoved + new.len(), Event::default());
        for (inserted_before, &(position, event)) in new.iter().enumerate().rev() {
            let destination = position + inserted_before;
            self.events.copy_within(position..unmoved, destination + 1);
            self.events[destination] = event;
            unmoved = position;
        }
        let moved = |bound: usize| bound + new.partition_point(|(position, _)| *position < bound);
        for line in &mut self.lines {
            line.events = moved(line.events.start)..moved(line.events.end);
        }
    }
}
