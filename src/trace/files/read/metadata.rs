//! A plane's event and stat metadata, and the stats that need them to be read.

use foldhash::HashMap;

use super::outline::PlaneOutline;
use crate::trace::files::schema::{map_entry, xevent, xevent_metadata, xplane, xstat, xstat_metadata};
use crate::trace::files::wire::{Damage, Field, FieldReader, text, varint_key, whole_varint};
use crate::trace::files::{provenance, unknown};
use crate::trace::model::{CallSite, EventType, Stat, StatKind, StatType, Str, Strings, Trace, TypeDetails, names};

const ONE_BYTE_IDS: u64 = 128;

/// Maps a file's ids, which are nearly always small, to indices.
#[derive(Default)]
struct IdMap {
    /// For each small id, its index plus one, or 0 if it has none.
    small: Vec<u32>,
    large: HashMap<u64, u32>,
    len: usize,
}

impl IdMap {
    /// This and `SLOTS_PER_ID` keep `small` in proportion to the number of ids.
    const FREE_SLOTS: u64 = 512;
    const SLOTS_PER_ID: u64 = 4;

    #[inline(always)]
    fn get(&self, id: u64) -> Option<usize> {
        match self.small.get(id as usize) {
            Some(&entry) if entry > 0 => Some(entry as usize - 1),
            _ => self.large.get(&id).map(|index| *index as usize),
        }
    }

    fn insert(&mut self, id: u64, index: usize) {
        self.len += 1;
        if id >= Self::FREE_SLOTS + Self::SLOTS_PER_ID * self.len as u64 {
            self.large.insert(id, index as u32);
            return;
        }
        let slot = id as usize;
        if slot >= self.small.len() {
            self.small.resize(slot + 1, 0);
        }
        self.small[slot] = index as u32 + 1;
    }
}

/// A stat whose text or bytes are still only in the file.
#[derive(Clone, Copy)]
pub struct RawStat<'a> {
    /// The stat. If `content` is set, its `bits` are not valid until that is stored.
    pub stat: Stat,
    pub content: Option<&'a [u8]>,
    pub has_unknown_fields: bool,
}

impl<'a> RawStat<'a> {
    fn text(self) -> Option<&'a str> {
        if self.stat.kind == StatKind::Str { text(self.content?).ok() } else { None }
    }

    /// A placeholder stat for this one's unknown fields. Store the stat's whole message as its content.
    pub fn rest(self) -> Stat {
        Stat { key: self.stat.key, kind: StatKind::RestOfStat, bits: 0 }
    }

    /// Stores the stat's content in the trace, and adds the stat to `stats`. `message` is what it was read from.
    fn store(mut self, message: &[u8], trace: &mut Trace, stats: &mut Vec<Stat>) -> Result<(), Damage> {
        if let Some(content) = self.content {
            store_content(trace, &mut self.stat, content)?;
        }
        stats.push(self.stat);
        if self.has_unknown_fields {
            let mut rest = self.rest();
            store_content(trace, &mut rest, message)?;
            stats.push(rest);
        }
        Ok(())
    }
}

/// Keeps a stat's text or bytes in the trace, and makes the stat refer to them.
pub fn store_content(trace: &mut Trace, stat: &mut Stat, content: &[u8]) -> Result<(), Damage> {
    let bytes = match stat.kind {
        // In a file that is not grouped, a rule may link events by it.
        StatKind::Str if stat.key == names::STEP_NAME && trace.is_grouped => {
            stat.bits = trace.strings.add_step_name(text(content)?).0.into();
            return Ok(());
        }
        StatKind::Str => {
            stat.bits = trace.strings.intern(text(content)?).0.into();
            return Ok(());
        }
        StatKind::RestOfStat => unknown::fields_of(content, xstat::KNOWN).into(),
        StatKind::RestOfEvent => unknown::fields_of(content, xevent::KNOWN).into(),
        _ => content.into(),
    };
    stat.bits = trace.byte_strings.len() as u64;
    trace.byte_strings.push(bytes);
    Ok(())
}

#[derive(Default)]
pub struct PlaneMetadata {
    plane: usize,
    /// Maps event metadata ids to indices in the trace's event types.
    event_ids: IdMap,
    /// Maps stat metadata ids to indices in `stat_types`.
    stat_ids: IdMap,
    stat_types: Vec<StatType>,
    /// The names of the stat types whose ids take one byte.
    short_keys: Vec<Str>,
    /// The system thread id of each line, by line id.
    pub system_ids: HashMap<i64, u64>,
}

impl PlaneMetadata {
    /// Adds the plane's types and its own stats to the trace.
    pub fn read(trace: &mut Trace, plane: usize, outline: &PlaneOutline) -> Result<Self, Damage> {
        let mut metadata = Self { plane, ..Self::default() };
        visit_fields(outline, xplane::STAT_METADATA, |entry| metadata.read_stat_type(trace, entry))?;
        metadata.short_keys = (0..ONE_BYTE_IDS).map(|id| metadata.stat_type(id).name).collect();
        visit_fields(outline, xplane::EVENT_METADATA, |entry| metadata.read_event_type(trace, entry))?;
        visit_fields(outline, xplane::STATS, |body| metadata.read_plane_stat(trace, body))?;
        trace.is_grouped |= metadata.stat_types.iter().any(|ty| ty.name == names::GROUP_ID);
        trace.planes[plane].unknown_fields = unknown::fields_of(&outline.bodies[0], xplane::KNOWN);
        trace.planes[plane].stat_types = metadata.stat_types.clone();
        Ok(metadata)
    }

    fn read_stat_type(&mut self, trace: &mut Trace, entry: &[u8]) -> Result<(), Damage> {
        let MapEntry { key: id, value: mut fields } = MapEntry::read(entry)?;
        let unknown_fields = unknown::fields_of(fields.rest(), xstat_metadata::KNOWN);
        if !unknown_fields.is_empty() {
            trace.planes[self.plane].unknown_stat_type_fields.insert(id as i64, unknown_fields);
        }
        let mut ty = StatType { id: id as i64, name: names::EMPTY, description: names::EMPTY };
        while let Some(field) = fields.read()? {
            match field {
                (xstat_metadata::NAME, Field::Bytes(bytes)) => ty.name = trace.strings.intern(text(bytes)?),
                (xstat_metadata::DESCRIPTION, Field::Bytes(bytes)) => {
                    ty.description = trace.strings.intern(text(bytes)?);
                }
                _ => {}
            }
        }
        if let Some(index) = self.stat_ids.get(id) {
            self.stat_types[index] = ty;
        } else {
            self.stat_ids.insert(id, self.stat_types.len());
            self.stat_types.push(ty);
        }
        Ok(())
    }

    fn read_event_type(&mut self, trace: &mut Trace, entry: &[u8]) -> Result<(), Damage> {
        let MapEntry { key: id, value: mut fields } = MapEntry::read(entry)?;
        let mut name = names::EMPTY;
        let mut site = None;
        let unknown_fields = unknown::fields_of(fields.rest(), xevent_metadata::KNOWN);
        let mut details = TypeDetails { unknown_fields, ..TypeDetails::default() };
        while let Some(field) = fields.read()? {
            match field {
                (xevent_metadata::NAME, Field::Bytes(bytes)) => name = trace.strings.intern(text(bytes)?),
                (xevent_metadata::METADATA, Field::Bytes(bytes)) => details.metadata = bytes.into(),
                (xevent_metadata::DISPLAY_NAME, Field::Bytes(bytes)) => {
                    details.display_name = trace.strings.intern(text(bytes)?);
                }
                (xevent_metadata::STATS, Field::Bytes(body)) => {
                    let raw = self.read_stat(body)?;
                    match site_with(site, raw, &mut trace.strings) {
                        Some(fuller) if !raw.has_unknown_fields => site = Some(fuller),
                        _ => raw.store(body, trace, &mut details.stats)?,
                    }
                }
                (xevent_metadata::CHILD_ID, Field::Number(child)) => details.child_ids.push(child as i64),
                (xevent_metadata::CHILD_ID, Field::Bytes(bytes)) => {
                    let mut packed = FieldReader(bytes);
                    while !packed.rest().is_empty() {
                        details.child_ids.push(packed.varint()? as i64);
                    }
                }
                _ => {}
            }
        }
        let index = self.find_or_add_type(trace, id);
        let ty = &mut trace.types[index];
        ty.name = name;
        ty.site = site;
        ty.details = (details != TypeDetails::default()).then(|| Box::new(details));
        Ok(())
    }

    fn read_plane_stat(&mut self, trace: &mut Trace, body: &[u8]) -> Result<(), Damage> {
        let raw = self.read_stat(body)?;
        if raw.stat.key == names::THREAD_IDS
            && !raw.has_unknown_fields
            && let Some(system_ids) = raw.text().and_then(provenance::parse_thread_ids)
        {
            self.system_ids = system_ids;
        } else {
            let mut stats = Vec::new();
            raw.store(body, trace, &mut stats)?;
            trace.planes[self.plane].stats.extend(stats);
        }
        Ok(())
    }

    /// The index of the event type with this id.
    #[inline(always)]
    pub fn find_type(&self, id: u64) -> Option<usize> {
        self.event_ids.get(id)
    }

    /// The index of the event type with this id. If there is none, adds one with no name.
    pub fn find_or_add_type(&mut self, trace: &mut Trace, id: u64) -> usize {
        if let Some(index) = self.find_type(id) {
            return index;
        }
        let index = trace.types.len();
        let plane = self.plane as u32;
        trace.types.push(EventType { id: id as i64, name: names::EMPTY, plane, site: None, details: None });
        self.event_ids.insert(id, index);
        index
    }

    #[inline(always)]
    fn stat_type(&self, id: u64) -> StatType {
        match self.stat_ids.get(id) {
            Some(index) => self.stat_types[index],
            None => StatType { id: 0, name: names::EMPTY, description: names::EMPTY },
        }
    }

    /// The fast path: reads a stat that is a key and then an integer or a reference, as nearly all are.
    #[inline(always)]
    pub fn read_plain_stat(&self, body: &[u8]) -> Option<Stat> {
        const KEY_ID: u8 = varint_key(xstat::METADATA_ID);
        const INT64: u8 = varint_key(xstat::INT64);
        const UINT64: u8 = varint_key(xstat::UINT64);
        const REF: u8 = varint_key(xstat::REF);

        let [KEY_ID, key_id, field, value @ ..] = body else { return None };
        let key = *self.short_keys.get(usize::from(*key_id))?;
        let bits = whole_varint(value)?;
        let StatValue { kind, bits } = match *field {
            INT64 => StatValue::new(StatKind::Int, bits),
            UINT64 => StatValue::new(StatKind::Uint, bits),
            REF => StatValue::referring_to(self.stat_type(bits)),
            _ => return None,
        };
        Some(Stat { key, kind, bits })
    }

    pub fn read_stat<'a>(&self, body: &'a [u8]) -> Result<RawStat<'a>, Damage> {
        let mut fields = FieldReader(body);
        let mut key_id = 0;
        let mut value = StatValue::new(StatKind::Unset, 0);
        let mut last_bytes: &[u8] = &[];
        let mut has_unknown_fields = false;
        while let Some(field) = fields.read()? {
            match field {
                (xstat::METADATA_ID, Field::Number(id)) => key_id = id,
                (xstat::DOUBLE, Field::Fixed(bits)) => value = StatValue::new(StatKind::Float, bits),
                (xstat::UINT64, Field::Number(bits)) => value = StatValue::new(StatKind::Uint, bits),
                (xstat::INT64, Field::Number(bits)) => value = StatValue::new(StatKind::Int, bits),
                (xstat::STR, Field::Bytes(bytes)) => {
                    value = StatValue::new(StatKind::Str, bytes.len() as u64);
                    last_bytes = bytes;
                }
                (xstat::BYTES, Field::Bytes(bytes)) => {
                    value = StatValue::new(StatKind::Bytes, bytes.len() as u64);
                    last_bytes = bytes;
                }
                (xstat::REF, Field::Number(id)) => value = StatValue::referring_to(self.stat_type(id)),
                _ => has_unknown_fields = true,
            }
        }
        let stat = Stat { key: self.stat_type(key_id).name, kind: value.kind, bits: value.bits };
        let has_content = matches!(stat.kind, StatKind::Str | StatKind::Bytes);
        Ok(RawStat { stat, content: has_content.then_some(last_bytes), has_unknown_fields })
    }
}

/// A stat without its key.
struct StatValue {
    kind: StatKind,
    bits: u64,
}

impl StatValue {
    #[inline(always)]
    fn new(kind: StatKind, bits: u64) -> Self {
        Self { kind, bits }
    }

    /// The value of a reference. XSpace has no booleans, so ours refer to a `true` or `false` described as `bool`.
    #[inline(always)]
    fn referring_to(referent: StatType) -> Self {
        if matches!(referent.name, names::TRUE | names::FALSE) && referent.description == names::BOOL {
            Self::new(StatKind::Bool, (referent.name == names::TRUE).into())
        } else {
            Self::new(StatKind::Ref, referent.name.0.into())
        }
    }
}

/// Adds this stat of an event type to the call site read so far. `None` if the stat is not part of a site.
fn site_with(site: Option<CallSite>, raw: RawStat, strings: &mut Strings) -> Option<CallSite> {
    match (raw.stat.key, site) {
        (names::SITE_LEVEL, None) if raw.stat.kind == StatKind::Int => {
            let level = raw.stat.bits.try_into().ok()?;
            Some(CallSite { module: names::EMPTY, file: names::EMPTY, line: 0, level })
        }
        (names::SITE_MODULE, Some(site)) => Some(CallSite { module: strings.intern(raw.text()?), ..site }),
        (names::SITE_SOURCE, Some(site)) => {
            let (file, line) = provenance::parse_source(raw.text()?)?;
            Some(CallSite { file: strings.intern(file), line, ..site })
        }
        _ => None,
    }
}

/// Visits the contents of each `wanted` field of the plane.
fn visit_fields<'a>(
    plane: &'a PlaneOutline,
    wanted: u64,
    mut visit: impl FnMut(&'a [u8]) -> Result<(), Damage>,
) -> Result<(), Damage> {
    for body in &plane.bodies {
        let mut fields = FieldReader(body);
        while let Some(field) = fields.read()? {
            match field {
                (number, Field::Bytes(contents)) if number == wanted => visit(contents)?,
                _ => {}
            }
        }
    }
    Ok(())
}

struct MapEntry<'a> {
    key: u64,
    value: FieldReader<'a>,
}

impl<'a> MapEntry<'a> {
    fn read(body: &'a [u8]) -> Result<Self, Damage> {
        let mut fields = FieldReader(body);
        let mut entry = Self { key: 0, value: FieldReader(&[]) };
        while let Some(field) = fields.read()? {
            match field {
                (map_entry::KEY, Field::Number(key)) => entry.key = key,
                (map_entry::VALUE, Field::Bytes(value)) => entry.value = FieldReader(value),
                _ => {}
            }
        }
        Ok(entry)
    }
}
