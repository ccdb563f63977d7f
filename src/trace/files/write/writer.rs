//! Encodes the pieces of a file: what a plane and a line start with, and blocks of events.

use std::ops::Range;

use super::blocks::Block;
use super::used::{Used, Wanted};
use crate::trace::files::encode::{Encoder, LastGroup, StatIds, implied_op};
use crate::trace::files::schema::xplane;
use crate::trace::files::wire::{Sink, Snippet};
use crate::trace::model::{Trace, names};

/// A trace with ids for its stats, which are the same in every part of it.
pub struct XSpaceWriter<'a> {
    pub trace: &'a Trace,
    /// The stat ids of each plane.
    stat_ids: Vec<StatIds>,
    /// The indices of each plane's event types.
    types: Vec<Vec<u32>>,
    /// The encoded `tf_op` stat that each event type implies.
    implied_ops: Vec<Snippet>,
}

impl<'a> XSpaceWriter<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let mut types = vec![Vec::new(); trace.planes.len()];
        for (index, ty) in trace.types.iter().enumerate() {
            types[ty.plane as usize].push(index as u32);
        }
        let mut stat_ids = Vec::new();
        for (plane, types) in trace.planes.iter().zip(&types) {
            let used = Used::of(trace, plane, types, &(0..trace.events.len()), Wanted::Names);
            stat_ids.push(StatIds::of(trace, plane, used.names));
        }
        let mut writer = Self { trace, stat_ids, types, implied_ops: Vec::new() };
        writer.implied_ops = trace.by_type(|ty| writer.encoder(ty.plane as usize).event_stat(implied_op(ty.name)));
        writer
    }

    fn encoder(&self, plane: usize) -> Encoder<'_> {
        Encoder { trace: self.trace, ids: &self.stat_ids[plane], implied_ops: &self.implied_ops }
    }

    /// Encodes a block's events. It takes the sink by value, which lets the compiler keep it in registers.
    #[inline(always)]
    pub(super) fn encode_events<S: Sink>(&self, mut out: S, block: &Block) -> S {
        let encoder = self.encoder(block.plane);
        let line = &self.trace.lines[block.line];
        let mut last_group = LastGroup::default();
        for event in &self.trace.events[block.events.clone()] {
            encoder.event(&mut out, line, event, None, &mut last_group);
        }
        out
    }

    /// Encodes a plane's fields, except its lines, for a file of these events. A part of a trace gets only the metadata
    /// that it uses, and the first part also gets everything else.
    pub(super) fn plane_fields(&self, index: usize, events: &Range<usize>) -> Vec<u8> {
        let trace = self.trace;
        let plane = &trace.planes[index];
        let encoder = self.encoder(index);
        let is_first_part = events.start == 0;
        let is_whole = events.len() == trace.events.len();
        let used_by_part =
            (!is_whole).then(|| Used::of(trace, plane, &self.types[index], events, Wanted::NamesAndTypes));

        let mut out = Vec::new();
        out.nonzero(xplane::ID, plane.id);
        out.nonempty(xplane::NAME, &plane.name);
        for type_index in &self.types[index] {
            let ty = &trace.types[*type_index as usize];
            let is_used = used_by_part.as_ref().is_none_or(|used| used.types.contains(type_index));
            if is_used || (is_first_part && ty.details.is_some()) {
                encoder.event_type(&mut out, ty);
            }
        }
        for ty in &encoder.ids.types {
            let is_used = used_by_part.as_ref().is_none_or(|used| used.has_name(ty.name));
            if is_used || ty.name == names::GROUP_ID {
                encoder.stat_type(&mut out, plane, ty);
            }
        }
        if is_first_part {
            encoder.plane_stats(&mut out, plane);
            out.raw(&plane.unknown_fields);
        }
        out
    }

    /// All of a line that goes before its `events_size` bytes of timed events.
    pub(super) fn line_head(&self, plane: usize, line: usize, events_size: usize, is_first_part: bool) -> Vec<u8> {
        let encoder = self.encoder(plane);
        let line = &self.trace.lines[line];
        let mut fields = Vec::new();
        encoder.line(&mut fields, line);
        if is_first_part {
            for (event, count) in &line.aggregates {
                encoder.event(&mut fields, line, event, Some(*count), &mut LastGroup::default());
            }
        }
        let mut head = Vec::new();
        head.head(xplane::LINES, fields.len() + events_size);
        head.raw(&fields);
        head
    }
}
