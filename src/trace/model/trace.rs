//! The compact trace that the collector and the reader make, and all analysis works on.

use crate::base::large::LargeVec;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use super::event::{Event, Flags, Stat, StatKind, Value};
use super::excerpt::Excerpt;
use super::names::{self, HOST_PLANE};
use super::piece::Piece;
use super::str_id::Str;
use super::strings::Strings;

/// The first of the line ids that XProf reserves for the lines that it derives, such as `Steps` and `XLA Ops`. It is
/// `kThreadIdDerivedMin` in XLA's `tsl/profiler/utils/trace_utils.h`.
const FIRST_DERIVED_LINE: u32 = 0xdead_beef;
/// How far above that the last one is: `kThreadIdDerivedMax` in the same file.
const LAST_DERIVED_OFFSET: u32 = 389;
const DERIVED_LINES: RangeInclusive<u32> = FIRST_DERIVED_LINE..=FIRST_DERIVED_LINE + LAST_DERIVED_OFFSET;

/// The name of a device's line of step markers.
const STEP_LINE: &str = "Steps";

/// The longest text that is read as a number. Leading zeros could make one any length.
const LONGEST_NUMBER: usize = 64;

/// Planes own runs of `lines`, and lines own runs of `events`, in order and without gaps. Each line is sorted by
/// `Event::order`. An event is known everywhere by its index.
#[derive(Clone, Default)]
pub struct Trace {
    pub planes: Vec<Plane>,
    pub lines: Vec<Line>,
    pub events: LargeVec<Event>,
    pub stats: LargeVec<Stat>,
    pub types: Vec<EventType>,
    pub strings: Strings,
    pub byte_strings: Vec<Box<[u8]>>,
    /// By ascending id.
    pub groups: LargeVec<Group>,
    /// The further roots of steps that have several, ascending.
    pub peers: Vec<Peer>,
    pub is_grouped: bool,
    /// The Unix time at which events' times are 0, if known.
    pub origin_ns: Option<i64>,
    /// If only a period was asked for. Whoever reads a file sets it, and statistics keep to it.
    pub excerpt: Option<Excerpt>,
    /// Events of a recording that were not read, as they lie outside that period.
    pub unread_events: u64,
    /// If it is read beside other pieces of a flight recorder's story: the part that counts in this one.
    pub piece: Option<Piece>,
    /// The names of the calls that started and stopped another tracer, if it recorded them.
    pub profiler_calls: BTreeSet<Str>,
    /// If only steps of one kind were asked for.
    pub only_kind: Option<Str>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub hostnames: Vec<String>,
    /// Fields of a later version of the format, encoded. Planes, lines and types keep theirs likewise.
    pub unknown_fields: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Plane {
    pub id: i64,
    pub name: String,
    pub lines: Range<usize>,
    /// As read. The writer adds whatever else is in use.
    pub stat_types: Vec<StatType>,
    pub stats: Vec<Stat>,
    pub unknown_fields: Vec<u8>,
    /// By the id of the stat type.
    pub unknown_stat_type_fields: BTreeMap<i64, Vec<u8>>,
}

#[derive(Clone, Default)]
pub struct Line {
    pub id: i64,
    pub display_id: i64,
    /// The operating system's id for the thread. Unlike `id`, it may be another line's too.
    pub system_id: Option<u64>,
    pub name: Str,
    pub display_name: Str,
    pub timestamp_ns: i64,
    pub duration_ps: i64,
    /// What the line's offsets count from, in picoseconds from the trace's origin.
    pub base: i64,
    pub events: Range<usize>,
    /// Events that have a count in place of a start. They are kept for writing, and not analysed.
    pub aggregates: Vec<(Event, i64)>,
    pub unknown_fields: Box<[u8]>,
}

/// What events with one name, from one call site, have in common. Several types may share a name.
#[derive(Clone)]
pub struct EventType {
    pub id: i64,
    pub name: Str,
    pub plane: u32,
    pub site: Option<CallSite>,
    pub details: Option<Box<TypeDetails>>,
}

/// Where in the program's source an event was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallSite {
    /// `names::EMPTY` if it is not known, as for `file`.
    pub module: Str,
    pub file: Str,
    /// 0 if it is not known.
    pub line: u32,
    pub level: u8,
}

#[derive(Clone, Default, PartialEq)]
pub struct TypeDetails {
    pub display_name: Str,
    /// The readable form of a name that is a C++ symbol. It is not stored in a file.
    pub demangled: Str,
    pub metadata: Vec<u8>,
    pub stats: Vec<Stat>,
    pub child_ids: Vec<i64>,
    pub unknown_fields: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct StatType {
    pub id: i64,
    pub name: Str,
    pub description: Str,
}

/// A step.
#[derive(Clone, Copy)]
pub struct Group {
    pub id: i64,
    pub name: Str,
    /// With `number`, what identifies the step: see [`Trace::step_id`].
    pub kind: Str,
    /// The program's own number for the step, if it gave one.
    pub number: Option<i64>,
    /// An index into the trace's events. Of [several](Trace::roots_of), it is the first to start.
    pub root: usize,
    pub start: i64,
    pub end: i64,
}

/// A root of a step, other than its first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Peer {
    /// The step's first root. Both are indices into the trace's events.
    pub first: usize,
    pub root: usize,
}

impl EventType {
    /// The name of the op that its events count towards. It differs from theirs where the collector told apart sites
    /// of one name; other tracers' display names are no such thing.
    #[inline]
    pub fn op(&self) -> Str {
        match &self.details {
            Some(details) if self.site.is_some() && details.display_name != names::EMPTY => details.display_name,
            _ => self.name,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DeviceKind {
    Gpu,
    Tpu,
    Other,
}

impl DeviceKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpu => "GPU",
            Self::Tpu => "TPU",
            Self::Other => "device",
        }
    }
}

impl Plane {
    pub fn device_kind(&self) -> Option<DeviceKind> {
        if self.is_gpu() {
            Some(DeviceKind::Gpu)
        } else if self.is_tpu() {
            Some(DeviceKind::Tpu)
        } else {
            self.is_device().then_some(DeviceKind::Other)
        }
    }

    pub fn is_host(&self) -> bool {
        self.name.starts_with(HOST_PLANE)
    }

    pub fn is_device(&self) -> bool {
        ["/device", "#Chip", "/custom:"].iter().any(|prefix| self.name.starts_with(prefix))
    }

    pub fn is_gpu(&self) -> bool {
        self.name.starts_with("/device:GPU:")
    }

    pub fn is_tpu(&self) -> bool {
        self.name.starts_with("/device:TPU:")
    }

    /// A TPU's main core, and not one of the SparseCores that it hands work to.
    pub fn is_tensor_core(&self) -> bool {
        self.is_tpu() && !self.name.contains("SparseCore")
    }

    pub fn stat(&self, key: Str) -> Option<Stat> {
        self.stats.iter().find(|stat| stat.key == key).copied()
    }
}

impl Line {
    /// Whether an analysis made this line from the others, so that it only repeats them.
    pub fn is_derived(&self) -> bool {
        // XProf looks at the low 32 bits only.
        DERIVED_LINES.contains(&(self.id as u32))
    }

    /// Pairs each line with its part of `by_event`, which has an item for each event of the trace.
    pub fn split<'a, T>(lines: &'a [Self], mut by_event: &'a mut [T]) -> impl Iterator<Item = (&'a Self, &'a mut [T])> {
        lines.iter().map_while(move |line| Some((line, by_event.split_off_mut(..line.events.len())?)))
    }

    pub fn label(&self) -> Str {
        if self.display_name == names::EMPTY { self.name } else { self.display_name }
    }
}

impl Trace {
    #[inline]
    pub fn name_of(&self, event: &Event) -> Str {
        self.types[event.ty as usize].name
    }

    #[inline]
    pub fn op_of(&self, event: &Event) -> Str {
        self.op_of_type(&self.types[event.ty as usize])
    }

    /// As [`EventType::op`], but a TPU's op has its short name in place of its whole instruction, and a C++
    /// symbol is demangled.
    #[inline]
    pub fn op_of_type(&self, ty: &EventType) -> Str {
        match &ty.details {
            Some(details) if details.display_name != names::EMPTY && self.planes[ty.plane as usize].is_tpu() => {
                details.display_name
            }
            Some(details) if details.demangled != names::EMPTY => details.demangled,
            _ => ty.op(),
        }
    }

    #[inline]
    pub fn site_of(&self, event: &Event) -> Option<CallSite> {
        self.types[event.ty as usize].site
    }

    /// Whether the event is one poll of a task.
    #[inline]
    pub fn is_poll(&self, event: &Event) -> bool {
        event.flags.has(Flags::GUEST) && self.int(event, names::CONSUMER_TYPE) == Some(names::link_type::POLL)
    }

    #[inline]
    pub fn stats_of(&self, event: &Event) -> &[Stat] {
        &self.stats[event.stats()]
    }

    /// Leaves out the implied stats.
    #[inline]
    pub fn stat(&self, event: &Event, key: Str) -> Option<Stat> {
        self.stats_of(event).iter().find(|stat| stat.key == key).copied()
    }

    /// A stat as an integer, however it was stored; an unsigned one by its bits.
    #[inline]
    pub fn integer(&self, stat: Stat) -> Option<i64> {
        match stat.kind {
            StatKind::Int | StatKind::Uint | StatKind::Bool => Some(stat.bits as i64),
            StatKind::Float => {
                let float = f64::from_bits(stat.bits);
                (float.fract() == 0.0).then_some(float as i64)
            }
            _ => {
                let text = &self.strings[stat.as_text()?];
                if text.len() <= LONGEST_NUMBER { text.parse().ok() } else { None }
            }
        }
    }

    #[inline]
    pub fn int(&self, event: &Event, key: Str) -> Option<i64> {
        self.integer(self.stat(event, key)?)
    }

    pub fn value(&self, stat: Stat) -> Option<Value<'_>> {
        Some(match stat.kind {
            StatKind::Unset | StatKind::RestOfStat | StatKind::RestOfEvent => return None,
            StatKind::Int => Value::Int(stat.bits as i64),
            StatKind::Uint => Value::Uint(stat.bits),
            StatKind::Float => Value::Float(f64::from_bits(stat.bits)),
            StatKind::Bool => Value::Bool(stat.bits != 0),
            StatKind::Str | StatKind::Ref => Value::Str(&self.strings[Str(stat.bits as u32)]),
            StatKind::Bytes => Value::Bytes(&self.byte_strings[stat.bits as usize]),
        })
    }

    /// The number to plot, if this is a counter's event and has one.
    pub fn counter_value(&self, event: &Event) -> Option<Value<'_>> {
        if !event.flags.has(Flags::COUNTER) {
            return None;
        }
        let stat = match self.stats_of(event) {
            // Other tracers name it as they like.
            [only, rest @ ..] if rest.iter().all(|stat| stat.kind.holds_unknown_fields()) => *only,
            _ => self.stat(event, names::VALUE)?,
        };
        let value = self.value(stat)?;
        value.as_f64()?.is_finite().then_some(value)
    }

    /// The sum of a stat over all planes.
    pub fn plane_total(&self, key: Str) -> u64 {
        let values = self.planes.iter().filter_map(|plane| plane.stat(key)).map(|stat| stat.bits);
        values.fold(0, u64::saturating_add)
    }

    /// Whether a wake names the innermost task whose waker was called. In older traces it names the outermost.
    pub fn has_task_wakers(&self) -> bool {
        self.planes.iter().any(|plane| plane.stat(names::TASK_WAKERS).is_some())
    }

    /// Whether a scope without counts is known to have allocated nothing.
    pub fn counts_allocations(&self) -> bool {
        self.planes.iter().any(|plane| plane.stat(names::COUNTS_ALLOCATIONS).is_some())
    }

    /// The id of the process that recorded the plane, if it says.
    pub fn process_of(&self, plane: &Plane) -> Option<i64> {
        self.integer(plane.stat(names::PROCESS_ID)?)
    }

    pub fn lines_of(&self, plane: &Plane) -> &[Line] {
        &self.lines[plane.lines.clone()]
    }

    /// The plane's lines that were recorded, and not derived from the others.
    pub fn recorded_lines<'a>(&'a self, plane: &Plane) -> impl Iterator<Item = &'a Line> + use<'a> {
        self.lines_of(plane).iter().filter(|line| self.is_recorded(line))
    }

    pub fn is_recorded(&self, line: &Line) -> bool {
        !line.is_derived() && !self.is_step_line(line)
    }

    /// Whether this is a device's line of step markers.
    pub fn is_step_line(&self, line: &Line) -> bool {
        let first = self.events[line.events.clone()].first();
        &self.strings[line.name] == STEP_LINE && first.is_some_and(|event| self.plane_of(event).is_device())
    }

    pub fn events_of(&self, plane: &Plane) -> Range<usize> {
        let lines = self.lines_of(plane);
        match (lines.first(), lines.last()) {
            (Some(first), Some(last)) => first.events.start..last.events.end,
            _ => 0..0,
        }
    }

    /// The events in this range, each with its index.
    #[inline]
    pub fn indexed_events(&self, range: Range<usize>) -> impl Iterator<Item = (usize, &Event)> {
        range.clone().zip(&self.events[range])
    }

    /// The indices of the events with a wanted name, from whichever call site.
    pub fn events_named(&self, is_wanted: impl Fn(Str) -> bool) -> impl Iterator<Item = usize> {
        let is_wanted = self.by_type(|ty| is_wanted(ty.name));
        let searched = if is_wanted.contains(&true) { self.events.len() } else { 0 };
        (0..searched).filter(move |event| is_wanted[self.events[*event].ty as usize])
    }

    /// Orders events of equal span, whatever order the file has its planes and lines in.
    pub fn tie_breaker(&self, event: usize) -> impl Ord {
        let plane = self.plane_of(&self.events[event]);
        let line = &self.lines[self.line_index(event)];
        (plane.name.as_str(), plane.id, line.id, event)
    }

    pub fn plane_of(&self, event: &Event) -> &Plane {
        &self.planes[self.types[event.ty as usize].plane as usize]
    }

    pub fn line_index(&self, event: usize) -> usize {
        self.lines.partition_point(|line| line.events.end <= event)
    }

    /// Per event type, what `describe` says of its name: so that a name is looked at once, not once per event.
    pub fn by_type<T>(&self, describe: impl FnMut(&EventType) -> T) -> Vec<T> {
        self.types.iter().map(describe).collect()
    }
}
