//! Encodes the messages inside one plane.

use foldhash::HashMap;

use super::provenance;
use super::schema::{map_entry, xevent, xevent_metadata, xline, xplane, xstat, xstat_metadata};
use super::wire::{Sink, Snippet};
use crate::trace::model::{
    CallSite, Event, EventType, Flags, Line, Plane, Stat, StatKind, StatType, Str, Trace, TypeDetails, names,
};

/// The ids that a plane gives to stat keys, and to the strings that values refer to.
#[derive(Default)]
pub struct StatIds {
    /// The ids of the first `EARLY` strings, by string index. These nearly always include every key.
    early: Vec<Option<i64>>,
    late: HashMap<Str, i64>,
    pub types: Vec<StatType>,
}

impl StatIds {
    const EARLY: usize = 4096;

    /// Keeps the ids that the plane was read with, and gives new ones to the other names in use.
    pub fn of(trace: &Trace, plane: &Plane, mut in_use: Vec<Str>) -> Self {
        let mut ids = Self::default();
        for known in &plane.stat_types {
            ids.add(*known);
        }
        if trace.is_grouped && (plane.is_host() || plane.is_device()) {
            // XProf takes this entry as the sign that the file is grouped.
            in_use.push(names::GROUP_ID);
        }
        let mut free = free_ids(plane.stat_types.iter().map(|known| known.id));
        for name in in_use {
            if ids.find(name).is_none() {
                let description = if matches!(name, names::TRUE | names::FALSE) { names::BOOL } else { names::EMPTY };
                ids.add(StatType { id: free.next().unwrap_or_default(), name, description });
            }
        }
        ids
    }

    /// Adds a stat type. If several have the same name, stats are written with the first.
    fn add(&mut self, ty: StatType) {
        self.types.push(ty);
        let index = ty.name.index();
        if index >= Self::EARLY {
            self.late.entry(ty.name).or_insert(ty.id);
            return;
        }
        if index >= self.early.len() {
            self.early.resize(index + 1, None);
        }
        self.early[index].get_or_insert(ty.id);
    }

    #[inline(always)]
    fn find(&self, name: Str) -> Option<i64> {
        match self.early.get(name.index()) {
            Some(id) => *id,
            None => self.find_late(name),
        }
    }

    #[inline(never)]
    fn find_late(&self, name: Str) -> Option<i64> {
        self.late.get(&name).copied()
    }

    #[inline(always)]
    fn get(&self, name: Str) -> i64 {
        self.find(name).unwrap_or_default()
    }
}

/// The positive ids that are not among `taken`, ascending.
pub fn free_ids(taken: impl Iterator<Item = i64>) -> impl Iterator<Item = i64> {
    let mut taken: Vec<_> = taken.collect();
    taken.sort_unstable();
    (1..).filter(move |id| taken.binary_search(id).is_err())
}

/// The string that this stat's value is written as a reference to, if it is.
#[inline(always)]
pub fn referent(stat: Stat) -> Option<Str> {
    match stat.kind {
        StatKind::Ref => stat.as_text(),
        StatKind::Bool => Some(if stat.bits == 0 { names::FALSE } else { names::TRUE }),
        _ => None,
    }
}

/// The `tf_op` stat that `Flags::IMPLIED_OP` stands for, on an event of this name.
#[inline(always)]
pub fn implied_op(name: Str) -> Stat {
    Stat { key: names::TF_OP, kind: StatKind::Ref, bits: name.0.into() }
}

#[derive(Clone, Copy)]
pub struct Encoder<'a> {
    pub trace: &'a Trace,
    pub ids: &'a StatIds,
    /// The encoded [`implied_op`] of each event type.
    pub implied_ops: &'a [Snippet],
}

/// The encoded `group_id` stat that was last needed. Neighbouring events nearly always share it.
#[derive(Default)]
pub struct LastGroup {
    /// The group that `stat` is for, numbered as in `Event::group`.
    group: u32,
    stat: Snippet,
}

impl Encoder<'_> {
    #[inline(always)]
    pub fn stat<S: Sink>(self, out: &mut S, field: u64, stat: Stat) {
        out.message(
            field,
            #[inline(always)]
            |out| self.stat_fields(out, stat),
        );
    }

    #[inline(always)]
    fn stat_fields(self, out: &mut impl Sink, stat: Stat) {
        out.nonzero(xstat::METADATA_ID, self.ids.get(stat.key));
        match stat.kind {
            StatKind::Unset | StatKind::RestOfStat | StatKind::RestOfEvent => {}
            StatKind::Float => out.fixed(xstat::DOUBLE, stat.bits),
            StatKind::Uint => out.number(xstat::UINT64, stat.bits),
            StatKind::Int => out.number(xstat::INT64, stat.bits),
            StatKind::Str => out.bytes(xstat::STR, self.trace.strings[Str(stat.bits as u32)].as_bytes()),
            StatKind::Bytes => out.bytes(xstat::BYTES, &self.trace.byte_strings[stat.bits as usize]),
            StatKind::Ref | StatKind::Bool => {
                let id = referent(stat).map_or(0, |name| self.ids.get(name));
                out.number(xstat::REF, id as u64);
            }
        }
    }

    /// Encodes stats that may hold unknown fields. It returns bytes, as passing the sink to a call would force it out
    /// of registers.
    #[inline(never)]
    fn any_stats(self, field: u64, stats: &[Stat]) -> Vec<u8> {
        let bytes_of = |holder: &Stat| &self.trace.byte_strings[holder.bits as usize];
        let mut out = Vec::new();
        for (index, stat) in stats.iter().enumerate() {
            match stat.kind {
                StatKind::RestOfStat => {}
                StatKind::RestOfEvent => out.raw(bytes_of(stat)),
                _ => out.message(field, |out| {
                    self.stat_fields(out, *stat);
                    if let Some(rest) = stats.get(index + 1).filter(|next| next.kind == StatKind::RestOfStat) {
                        out.raw(bytes_of(rest));
                    }
                }),
            }
        }
        out
    }

    /// Writes a stat whose text is not among the trace's strings.
    fn text_stat(self, out: &mut impl Sink, field: u64, key: Str, text: &str) {
        out.message(field, |out| {
            out.nonzero(xstat::METADATA_ID, self.ids.get(key));
            out.bytes(xstat::STR, text.as_bytes());
        });
    }

    /// Encodes a number or reference stat once, to be written for many events.
    #[inline(never)]
    pub fn event_stat(self, stat: Stat) -> Snippet {
        Snippet::new(|out| self.stat(out, xevent::STATS, stat))
    }

    /// Writes an event with its start or, for an aggregate, with `count` in place of the start.
    #[inline(always)]
    pub fn event<S: Sink>(self, out: &mut S, line: &Line, event: &Event, count: Option<i64>, last: &mut LastGroup) {
        out.message(
            xline::EVENTS,
            #[inline(always)]
            |out| {
                out.nonzero(xevent::METADATA_ID, self.trace.types[event.ty as usize].id);
                match count {
                    Some(count) => out.number(xevent::NUM_OCCURRENCES, count as u64),
                    None if event.flags.has(Flags::NO_OFFSET) => {}
                    None => out.number(xevent::OFFSET_PS, (event.start - line.base) as u64),
                }
                out.nonzero(xevent::DURATION_PS, event.duration);
                if event.flags.has(Flags::UNKNOWN_FIELDS) {
                    out.raw(&self.any_stats(xevent::STATS, self.trace.stats_of(event)));
                } else {
                    for stat in self.trace.stats_of(event) {
                        self.stat(out, xevent::STATS, *stat);
                    }
                }
                if event.flags.has(Flags::IMPLIED_OP) {
                    out.snippet(&self.implied_ops[event.ty as usize]);
                }
                if let Some(group) = event.group_index()
                    && event.flags.has(Flags::IMPLIED_GROUP)
                {
                    if last.group != event.group {
                        last.group = event.group;
                        last.stat = self.event_stat(Stat::int(names::GROUP_ID, self.trace.groups[group].id));
                    }
                    out.snippet(&last.stat);
                }
            },
        );
    }

    /// Writes a line's fields, except its events.
    pub fn line(self, out: &mut impl Sink, line: &Line) {
        out.nonzero(xline::ID, line.id);
        out.nonempty(xline::NAME, &self.trace.strings[line.name]);
        out.nonzero(xline::TIMESTAMP_NS, line.timestamp_ns);
        out.nonzero(xline::DURATION_PS, line.duration_ps);
        out.nonzero(xline::DISPLAY_ID, line.display_id);
        out.nonempty(xline::DISPLAY_NAME, &self.trace.strings[line.display_name]);
        out.raw(&line.unknown_fields);
    }

    pub fn plane_stats(self, out: &mut impl Sink, plane: &Plane) {
        out.raw(&self.any_stats(xplane::STATS, &plane.stats));
        if let Some(text) = provenance::thread_ids_text(self.trace.lines_of(plane)) {
            self.text_stat(out, xplane::STATS, names::THREAD_IDS, &text);
        }
    }

    pub fn event_type(self, out: &mut impl Sink, ty: &EventType) {
        put_map_entry(out, xplane::EVENT_METADATA, ty.id, |out| {
            out.nonzero(xevent_metadata::ID, ty.id);
            out.nonempty(xevent_metadata::NAME, &self.trace.strings[ty.name]);
            if let Some(details) = &ty.details {
                self.type_details(out, details);
            }
            if let Some(site) = ty.site {
                self.site(out, site);
            }
        });
    }

    fn type_details(self, out: &mut impl Sink, details: &TypeDetails) {
        out.nonempty(xevent_metadata::METADATA, &details.metadata);
        out.nonempty(xevent_metadata::DISPLAY_NAME, &self.trace.strings[details.display_name]);
        out.raw(&self.any_stats(xevent_metadata::STATS, &details.stats));
        out.raw(&details.unknown_fields);
        if !details.child_ids.is_empty() {
            out.message(xevent_metadata::CHILD_ID, |out| {
                for id in &details.child_ids {
                    out.varint(*id as u64);
                }
            });
        }
    }

    fn site(self, out: &mut impl Sink, site: CallSite) {
        self.stat(out, xevent_metadata::STATS, Stat::int(names::SITE_LEVEL, site.level.into()));
        if site.module != names::EMPTY {
            self.stat(out, xevent_metadata::STATS, Stat::text(names::SITE_MODULE, site.module));
        }
        if let Some(source) = provenance::source_text(&self.trace.strings, site) {
            self.text_stat(out, xevent_metadata::STATS, names::SITE_SOURCE, &source);
        }
    }

    pub fn stat_type(self, out: &mut impl Sink, plane: &Plane, ty: &StatType) {
        put_map_entry(out, xplane::STAT_METADATA, ty.id, |out| {
            out.nonzero(xstat_metadata::ID, ty.id);
            out.nonempty(xstat_metadata::NAME, &self.trace.strings[ty.name]);
            out.nonempty(xstat_metadata::DESCRIPTION, &self.trace.strings[ty.description]);
            if let Some(fields) = plane.unknown_stat_type_fields.get(&ty.id) {
                out.raw(fields);
            }
        });
    }
}

fn put_map_entry<S: Sink>(out: &mut S, field: u64, key: i64, value: impl FnOnce(&mut S)) {
    out.message(field, |out| {
        out.number(map_entry::KEY, key as u64);
        out.message(map_entry::VALUE, value);
    });
}
