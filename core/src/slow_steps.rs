//! Tells the runtime of each step that ends or fails, while steps are watched. Other scopes pay nothing for this.

use std::io::Write;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::args::ArgValue;
use crate::buffer::scopes::Scope;
use crate::buffer::{EntryId, Listing};
use crate::format::GivenTimes;
use crate::format::{Header, Key, Kind, PIECE_BYTES, Record, Role, Stored, StoredKey, StoredLateKey, site_word};
use crate::heap::uncounted;
use crate::local::RECORDER;
use crate::platform;
use crate::platform::{AtomicBool, AtomicU64};
use crate::runtime::runtime;
use crate::step_kind::StepKind;
use crate::system::{clock, counts};

static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// Has the runtime told of steps from now on. False if they are watched already.
pub fn watch() -> bool {
    clock::calibrate();
    !IS_WATCHED.swap(true, Relaxed)
}

pub fn unwatch() {
    IS_WATCHED.store(false, Relaxed);
}

#[inline(always)]
pub fn are_watched() -> bool {
    IS_WATCHED.load(Relaxed)
}

/// What a site's events need to find their kind, if they are steps.
#[derive(Clone, Copy)]
struct StepSite {
    /// The kind of those that have no run-time name.
    kind: StepKind,
    /// The place of the run-time name among its keys.
    name_index: Option<usize>,
    key_count: usize,
}

impl StepSite {
    /// What the word `site_word::STEP` may hold. For a step it has the number of keys, and the name's place plus one.
    const UNKNOWN: u64 = 0;
    const NO_STEP: u64 = u64::MAX;

    /// `None` unless steps are watched and the site's events are steps.
    #[inline(always)]
    fn watched(site: impl FnOnce() -> Option<u32>) -> Option<Self> {
        if !are_watched() {
            return None;
        }
        let entry = RECORDER.sites.entry(site()?)?;
        // Pairs with `describe`, so that the kind is there.
        let mut word = entry.word(site_word::STEP).load(Acquire);
        if word == Self::UNKNOWN {
            word = Self::describe(entry.id(), entry.word(site_word::STEP), entry.word(site_word::STEP_KIND));
        }
        if word == Self::NO_STEP {
            return None;
        }
        let [key_count, name_place, ..] = word.to_le_bytes().map(usize::from);
        let kind = StepKind(entry.word(site_word::STEP_KIND).load(Relaxed));
        Some(Self { kind, name_index: name_place.checked_sub(1), key_count })
    }

    #[cold]
    fn describe(site: u32, step_word: &AtomicU64, kind_word: &AtomicU64) -> u64 {
        let record = RECORDER.sites.read(site);
        let mut word = Self::NO_STEP;
        if record.has_role(Role::Root) {
            let name_index = record.keys().position(|key| matches!(key, StoredKey::Role(Role::Name)));
            let name_place = name_index.map_or(0, |index| index + 1);
            word = (name_place << u8::BITS | record.keys().len()) as u64;
            kind_word.store(StepKind::of_text(record.name).0, Relaxed);
        }
        step_word.store(word, Release);
        word
    }

    /// The kind that an event's record gives, or that of one of its late values.
    fn kind_in(self, words: &[AtomicU64]) -> Option<StepKind> {
        let name_index = self.name_index?;
        let record = Record { offset: 0, header: Header(words.first()?.load(Relaxed)), words };
        let value = if record.kind() == Kind::Late {
            match record.late_value() {
                (StoredLateKey::OfSite(index), value) if index == name_index => value,
                (StoredLateKey::Added(StoredKey::Role(Role::Name)), value) => value,
                _ => return None,
            }
        } else {
            let mut values = record.values(self.key_count);
            for _ in 0..name_index {
                values.read();
            }
            values.read()
        };
        match value {
            Stored::Str(name) => Some(StepKind::of_text(name)),
            _ => None,
        }
    }

    #[inline(never)]
    fn kind_of_span(self, listing: Listing, id: EntryId) -> StepKind {
        let mut kind = self.kind;
        if self.name_index.is_some() {
            RECORDER.table(listing).peek_at_records(id, |words| kind = self.kind_in(words).unwrap_or(kind));
        }
        kind
    }
}

/// The kind of an open scope that has this header, if it is a step and steps are watched.
#[inline(always)]
pub fn kind_of_scope(scope: Scope, header: Header) -> Option<StepKind> {
    let site = StepSite::watched(|| Some(header.number()))?;
    Some(site.kind_in(counts::record_words(scope, header)).unwrap_or(site.kind))
}

/// The same for an open span.
#[inline(always)]
pub fn kind_of_span(listing: Listing, id: EntryId) -> Option<StepKind> {
    let site = StepSite::watched(|| RECORDER.table(listing).site_of(id))?;
    Some(site.kind_of_span(listing, id))
}

/// Calls `begin` with a scope's values. If it is a watched step, a name that was to be formatted later is formatted
/// now, so that it lies in the scope's own record, where the step's end finds it.
pub fn with_name_formatted<T>(site: u32, values: &[ArgValue], begin: impl FnOnce(&[ArgValue]) -> T) -> T {
    let name_index = StepSite::watched(|| Some(site)).and_then(|site| site.name_index);
    let Some((index, ArgValue::Display(name))) = name_index.and_then(|index| Some((index, *values.get(index)?))) else {
        return begin(values);
    };
    let mut buffer = [0; PIECE_BYTES];
    let mut room = Room(&mut buffer[..], true);
    _ = uncounted(|| std::fmt::Write::write_fmt(&mut room, format_args!("{name}")));
    let Room(left, has_fitted) = room;
    let length = PIECE_BYTES - left.len();
    let (true, Ok(name)) = (has_fitted, str::from_utf8(&buffer[..length])) else { return begin(values) };
    let mut list = [ArgValue::Absent; crate::format::MOST_VALUES];
    list[..values.len()].copy_from_slice(values);
    list[index] = ArgValue::Str(name);
    begin(&list[..values.len()])
}

/// What is left of a buffer, and whether all has fitted. Writing never fails, as a `Display` may panic on an error.
struct Room<'a>(&'a mut [u8], bool);

impl std::fmt::Write for Room<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.1 &= self.0.write_all(text.as_bytes()).is_ok();
        Ok(())
    }
}

/// Whether this argument says that its event failed.
#[inline(always)]
pub fn is_failure(key: Key, value: ArgValue) -> bool {
    matches!(value, ArgValue::Bool(true)) && key == Key::Arg("error")
}

pub fn note_end(kind: StepKind, start: u64, end: u64) {
    if let Some(runtime) = runtime() {
        runtime.step_ended(kind, start, end);
    }
}

/// Tells of a range that has just been recorded, if it is a step and steps are watched.
pub fn note_range(site: u32, times: GivenTimes, values: &[ArgValue]) {
    let Some(site) = StepSite::watched(|| Some(site)) else { return };
    let now = clock::anchor();
    let end_ns = times.end_ns.min(now.steady_ns);
    if end_ns < times.start_ns {
        return;
    }
    let kind = match site.name_index.and_then(|index| values.get(index)) {
        Some(ArgValue::Str(name)) => StepKind::named(name),
        _ => site.kind,
    };
    let ns_per_tick = clock::nominal_ns_per_tick();
    let tick_of = |steady_ns: u64| now.ticks.saturating_sub(((now.steady_ns - steady_ns) as f64 / ns_per_tick) as u64);
    note_end(kind, tick_of(times.start_ns), tick_of(end_ns));
}

pub fn note_failure(kind: StepKind, start: u64) {
    if let Some(runtime) = runtime() {
        runtime.step_failed(kind, start, platform::ticks());
    }
}
