//! Decodes the events of one piece of a line. It locks the trace only at the end, to hand in their stats.

use parking_lot::Mutex;

use super::fault::Fault;
use super::metadata::{PlaneMetadata, store_content};
use super::outline::LinePiece;
use crate::trace::files::encode::implied_op;
use crate::trace::files::schema::{xevent, xline};
use crate::trace::files::source;
use crate::trace::files::stored_groups::GroupIds;
use crate::trace::files::wire::{Damage, Field, FieldReader};
use crate::trace::model::{Event, Flags, Stat, StatKind, Str, Trace, names};

/// Events lie within 53 days after the origin or 26 before it, so that no difference of two times overflows.
pub const LONGEST_PS: i64 = 1 << 62;
/// Limits on the stats of an event and of a trace. Both leave room in their index for what grouping adds.
const MOST_EVENT_STATS: usize = 65_000;
const MOST_STATS: usize = (1 << 31) - 1;

const OUT_OF_RANGE: Fault = Fault::Limit("an event lies more than 53 days from the start of the trace");
const TOO_MANY_STATS: Fault = Fault::Limit("an event has more than 65,000 stats, or the trace more than 2 billion");

pub struct PieceJob<'a> {
    pub piece: LinePiece<'a>,
    pub plane: usize,
    pub first_event: usize,
    /// The time that its line's offsets count from, in picoseconds.
    pub base: i64,
    pub is_counters: bool,
}

/// Rare cases that are handled after decoding. Events are given by their index in the trace.
#[derive(Default)]
pub struct Oddities {
    pub undescribed: Vec<Undescribed>,
    pub aggregates: Vec<Aggregate>,
    pub negative_durations: usize,
}

/// An event whose type is not in the plane's metadata.
pub struct Undescribed {
    pub event: usize,
    pub type_id: u64,
}

/// An event that has a count in place of a start.
pub struct Aggregate {
    pub event: usize,
    pub count: i64,
}

/// The shared output that all decoders add their pieces to.
pub struct Destination<'a> {
    pub trace: &'a mut Trace,
    pub group_ids: GroupIds,
}

/// An event as the file has it.
struct RawEvent {
    /// The event, whose start is still an offset and whose type is not yet set.
    event: Event,
    type_id: u64,
    count: Option<i64>,
}

/// The text or bytes of a stat.
struct StatContent<'a> {
    stat: usize,
    bytes: &'a [u8],
}

/// The `group_id` stat of a run of events.
#[derive(Clone, Copy, PartialEq)]
enum GroupStat {
    /// The stat has been replaced by `Flags::IMPLIED_GROUP`.
    Lifted(Stat),
    /// It is still among the stats, at this index.
    Kept(usize),
}

/// Decodes one piece and holds its stats. Until `hand_in`, its events' `first_stat` indexes `stats`, and their `group`
/// indexes `groups` from 1.
pub struct PieceDecoder<'a> {
    stats: Vec<Stat>,
    contents: Vec<StatContent<'a>>,
    groups: Vec<GroupStat>,
}

impl<'a> PieceDecoder<'a> {
    pub fn new(event_count: usize) -> Self {
        Self { stats: Vec::with_capacity(event_count), contents: Vec::new(), groups: Vec::new() }
    }

    pub fn decode(
        &mut self,
        bytes: &'a [u8],
        job: &PieceJob,
        metadata: &PlaneMetadata,
        type_names: &[Str],
        events: &mut [Event],
    ) -> Result<Oddities, Fault> {
        let mut oddities = Oddities::default();
        let mut fields = FieldReader(bytes);
        for (position, slot) in events.iter_mut().enumerate() {
            let body = next_event(&mut fields)?;
            let RawEvent { mut event, type_id, count } = self.read_event(metadata, body)?;
            let index = job.first_event + position;
            let mut name = names::EMPTY;
            if let Some(ty) = metadata.find_type(type_id) {
                event.ty = ty as u32;
                name = type_names[ty];
            } else {
                oddities.undescribed.push(Undescribed { event: index, type_id });
            }
            if let Some(count) = count {
                oddities.aggregates.push(Aggregate { event: index, count });
            } else {
                oddities.negative_durations += usize::from(event.duration < 0);
                place(&mut event, job)?;
                self.note_group(&mut event);
                self.lift(&mut event, implied_op(name), Flags::IMPLIED_OP);
            }
            *slot = event;
        }
        Ok(oddities)
    }

    #[inline(always)]
    fn read_event(&mut self, metadata: &PlaneMetadata, body: &'a [u8]) -> Result<RawEvent, Fault> {
        let first_stat = self.stats.len();
        let mut event = Event { first_stat: first_stat as u32, flags: Flags::NO_OFFSET, ..Event::default() };
        // The usual fields in their usual order come first, as each then takes one comparison.
        let mut fields = FieldReader(body);
        let type_id = fields.number_if(xevent::METADATA_ID)?.unwrap_or(0);
        if let Some(offset) = fields.number_if(xevent::OFFSET_PS)? {
            event.start = offset as i64;
            event.flags = Flags::NONE;
        }
        event.duration = fields.number_if(xevent::DURATION_PS)?.unwrap_or(0) as i64;
        while let Some(stat) = fields.bytes_if(xevent::STATS)? {
            event.flags |= self.add_stat(metadata, stat)?;
        }
        let mut raw = RawEvent { event, type_id, count: None };
        if !fields.rest().is_empty() {
            raw = self.read_other_fields(metadata, raw, fields, body)?;
        }
        let stat_count = self.stats.len() - first_stat;
        if stat_count > MOST_EVENT_STATS {
            return Err(TOO_MANY_STATS);
        }
        raw.event.stat_count = stat_count as u16;
        Ok(raw)
    }

    /// The slow path: reads `fields`, which are the rest of the event's `body`, in any order.
    #[inline(never)]
    fn read_other_fields(
        &mut self,
        metadata: &PlaneMetadata,
        mut raw: RawEvent,
        mut fields: FieldReader<'a>,
        body: &'a [u8],
    ) -> Result<RawEvent, Fault> {
        let event = &mut raw.event;
        let mut has_unknown_fields = false;
        while let Some(field) = fields.read()? {
            match field {
                (xevent::METADATA_ID, Field::Number(id)) => raw.type_id = id,
                (xevent::OFFSET_PS, Field::Number(offset)) => {
                    event.start = offset as i64;
                    event.flags = event.flags.without(Flags::NO_OFFSET);
                    // Of the fields of a oneof, the last wins.
                    raw.count = None;
                }
                (xevent::DURATION_PS, Field::Number(duration)) => event.duration = duration as i64,
                (xevent::STATS, Field::Bytes(stat)) => event.flags |= self.add_stat(metadata, stat)?,
                (xevent::NUM_OCCURRENCES, Field::Number(number)) => raw.count = Some(number as i64),
                _ => has_unknown_fields = true,
            }
        }
        if has_unknown_fields {
            self.add_with_content(Stat { key: names::EMPTY, kind: StatKind::RestOfEvent, bits: 0 }, body);
            event.flags |= Flags::UNKNOWN_FIELDS;
        }
        Ok(raw)
    }

    /// Decodes and adds one stat. Returns the flags that it gives its event.
    #[inline(always)]
    fn add_stat(&mut self, metadata: &PlaneMetadata, body: &'a [u8]) -> Result<Flags, Damage> {
        let Some(stat) = metadata.read_plain_stat(body) else { return self.add_other_stat(metadata, body) };
        self.stats.push(stat);
        Ok(Flags::of(stat))
    }

    #[inline(never)]
    fn add_other_stat(&mut self, metadata: &PlaneMetadata, body: &'a [u8]) -> Result<Flags, Damage> {
        let raw = metadata.read_stat(body)?;
        match raw.content {
            Some(bytes) => self.add_with_content(raw.stat, bytes),
            None => self.stats.push(raw.stat),
        }
        let mut flags = Flags::of(raw.stat);
        if raw.has_unknown_fields {
            self.add_with_content(raw.rest(), body);
            flags |= Flags::UNKNOWN_FIELDS;
        }
        Ok(flags)
    }

    fn add_with_content(&mut self, stat: Stat, bytes: &'a [u8]) {
        self.contents.push(StatContent { stat: self.stats.len(), bytes });
        self.stats.push(stat);
    }

    #[inline(always)]
    fn note_group(&mut self, event: &mut Event) {
        let is_group_id = |stat: Stat| stat.key == names::GROUP_ID && !stat.kind.holds_unknown_fields();
        let Some(index) = event.stats().rfind(|index| is_group_id(self.stats[*index])) else { return };
        let stat = self.stats[index];
        let is_lifted = self.lift(event, Stat { kind: StatKind::Int, ..stat }, Flags::IMPLIED_GROUP);
        let group = if is_lifted { GroupStat::Lifted(stat) } else { GroupStat::Kept(index) };
        if self.groups.last() != Some(&group) {
            self.groups.push(group);
        }
        event.group = self.groups.len() as u32;
    }

    /// If the event's last stat is the one that `flag` implies, replaces it by the flag and returns true.
    #[inline(always)]
    fn lift(&mut self, event: &mut Event, implied: Stat, flag: Flags) -> bool {
        if event.stat_count == 0 || self.stats.last() != Some(&implied) {
            return false;
        }
        self.stats.pop();
        event.stat_count -= 1;
        event.flags |= flag;
        true
    }

    /// Moves the piece's stats into the trace, and makes its events refer to them there.
    pub fn hand_in(&mut self, destination: &Mutex<Destination>, events: &mut [Event]) -> Result<(), Fault> {
        let mut destination = destination.lock();
        for content in &self.contents {
            store_content(destination.trace, &mut self.stats[content.stat], content.bytes)?;
        }
        // Maps the events' local `group` to the trace's. 0 means no group.
        let mut group_numbers = Vec::with_capacity(self.groups.len() + 1);
        group_numbers.push(0);
        for group in &self.groups {
            let stat = match *group {
                GroupStat::Lifted(stat) => stat,
                GroupStat::Kept(index) => self.stats[index],
            };
            let id = destination.trace.integer(stat);
            group_numbers.push(id.map_or(0, |id| destination.group_ids.number(id)));
        }
        let first_stat = destination.trace.stats.len();
        if first_stat + self.stats.len() > MOST_STATS {
            return Err(TOO_MANY_STATS);
        }
        destination.trace.stats.extend_from_slice(&self.stats);
        drop(destination);
        self.stats.clear();

        for event in events {
            event.first_stat += first_stat as u32;
            event.group = group_numbers[event.group as usize];
        }
        Ok(())
    }
}

/// Returns the next event's bytes. The outline counted it, so if it is missing the file has changed.
#[inline(always)]
fn next_event<'a>(fields: &mut FieldReader<'a>) -> Result<&'a [u8], Fault> {
    if let Some(body) = fields.bytes_if(xline::EVENTS)? {
        return Ok(body);
    }
    while let Some(field) = fields.read()? {
        if let (xline::EVENTS, Field::Bytes(body)) = field {
            return Ok(body);
        }
    }
    Err(source::changed().into())
}

/// Puts the event on the trace's timeline.
#[inline(always)]
fn place(event: &mut Event, job: &PieceJob) -> Result<(), Fault> {
    event.duration = event.duration.max(0);
    event.start = event.start.saturating_add(job.base);
    if job.is_counters {
        event.flags |= Flags::COUNTER;
    }
    let is_near = |time: i64| (-LONGEST_PS / 2..LONGEST_PS).contains(&time);
    let fits = is_near(job.base) && is_near(event.start) && is_near(event.start.saturating_add(event.duration));
    if fits { Ok(()) } else { Err(OUT_OF_RANGE) }
}
