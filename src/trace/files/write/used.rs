//! Finds the metadata that some of a plane's events need.

use std::ops::Range;

use foldhash::HashSet;

use super::blocks::{block_ranges, overlap};
use crate::base::parallel;
use crate::trace::files::encode::referent;
use crate::trace::model::{Event, EventType, Flags, Plane, Stat, Str, Trace, names};

/// How many strings are tracked in an array and not a set: the well-known ones and the next few.
const EARLY_NAMES: usize = 512;

/// Whether to find the event types too, which only a part of a trace needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Names,
    NamesAndTypes,
}

pub struct Used {
    /// Stat keys, and the strings that values refer to. Ascending.
    pub names: Vec<Str>,
    pub types: HashSet<u32>,
}

impl Used {
    /// Finds the metadata used by the plane, by its event types (`types`), and by those of `events` that are on it.
    pub fn of(trace: &Trace, plane: &Plane, types: &[u32], events: &Range<usize>, wanted: Wanted) -> Self {
        let events = overlap(&trace.events_of(plane), events);
        let threads = parallel::threads_for(events.len());
        let add_block = |tally: &mut UseTally, block: Range<usize>| {
            for event in &trace.events[block] {
                tally.add_event(trace, event);
            }
        };
        let mut tallies = parallel::fold(threads, block_ranges(events), || UseTally::new(wanted), add_block);
        tallies[0].add_plane(trace, plane);
        for index in types {
            tallies[0].add_type(&trace.types[*index as usize]);
        }

        let mut used = Self { names: Vec::new(), types: HashSet::default() };
        for tally in tallies {
            for (index, is_used) in tally.early_names.into_iter().enumerate() {
                if is_used {
                    used.names.push(Str(index as u32));
                }
            }
            used.names.extend(tally.late_names);
            used.types.extend(tally.types);
        }
        used.names.sort_unstable();
        used.names.dedup();
        used
    }

    pub fn has_name(&self, name: Str) -> bool {
        self.names.binary_search(&name).is_ok()
    }
}

/// What one core has found.
struct UseTally {
    wanted: Wanted,
    /// A flag per early string, which spares most stats a hash. Bits would make each store wait for the one before.
    early_names: [bool; EARLY_NAMES],
    late_names: HashSet<Str>,
    types: HashSet<u32>,
    /// The previous event's type, which the next one often shares.
    last_type: Option<TypeUse>,
}

#[derive(Clone, Copy, PartialEq)]
struct TypeUse {
    ty: u32,
    implies_op: bool,
}

impl UseTally {
    fn new(wanted: Wanted) -> Self {
        Self {
            wanted,
            early_names: [false; EARLY_NAMES],
            late_names: HashSet::default(),
            types: HashSet::default(),
            last_type: None,
        }
    }

    #[inline(always)]
    fn add_name(&mut self, name: Str) {
        if let Some(is_used) = self.early_names.get_mut(name.index()) {
            *is_used = true;
        } else {
            self.late_names.insert(name);
        }
    }

    #[inline(always)]
    fn add_stats(&mut self, stats: &[Stat]) {
        for stat in stats {
            if stat.kind.holds_unknown_fields() {
                continue;
            }
            self.add_name(stat.key);
            if let Some(name) = referent(*stat) {
                self.add_name(name);
            }
        }
    }

    #[inline(always)]
    fn add_event(&mut self, trace: &Trace, event: &Event) {
        self.add_stats(trace.stats_of(event));
        let type_use = TypeUse { ty: event.ty, implies_op: event.flags.has(Flags::IMPLIED_OP) };
        if self.last_type != Some(type_use) {
            self.last_type = Some(type_use);
            if type_use.implies_op {
                self.add_name(names::TF_OP);
                self.add_name(trace.name_of(event));
            }
            if self.wanted == Wanted::NamesAndTypes {
                self.types.insert(event.ty);
            }
        }
        if event.flags.has(Flags::IMPLIED_GROUP) {
            self.add_name(names::GROUP_ID);
        }
    }

    fn add_type(&mut self, ty: &EventType) {
        if let Some(details) = &ty.details {
            self.add_stats(&details.stats);
        }
        if ty.site.is_some() {
            self.add_name(names::SITE_LEVEL);
            self.add_name(names::SITE_MODULE);
            self.add_name(names::SITE_SOURCE);
        }
    }

    /// Adds the names that the plane uses outside its types and timed events.
    fn add_plane(&mut self, trace: &Trace, plane: &Plane) {
        self.add_stats(&plane.stats);
        for line in trace.lines_of(plane) {
            if line.system_id.is_some() {
                self.add_name(names::THREAD_IDS);
            }
            for (event, _count) in &line.aggregates {
                self.add_event(trace, event);
            }
        }
    }
}
