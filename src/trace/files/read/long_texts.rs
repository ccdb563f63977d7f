//! A file stores a name once, but tables and exports repeat it. This keeps them in proportion to the file.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::base::short_text::{SHORT_TEXT, shortened};
use crate::base::text::counted;
use crate::trace::model::{EventType, Stat, StatKind, Str, Trace, Value};

/// The total size allowed for long texts, counted once per event that uses them, plus an allowance per byte of file.
const ALLOWED_BYTES: u128 = 64 << 20;
const ALLOWED_PER_FILE_BYTE: u128 = 256;

/// Shortens each repeated long text and adds a warning, if together they exceed the allowed size.
pub fn limit(trace: &mut Trace, file_size: usize) {
    if has_long_metadata(trace) {
        limit_any(trace, file_size);
    }
}

/// Whether the metadata has a long text. Other texts are stored at each use, so they cannot outgrow the file.
fn has_long_metadata(trace: &Trace) -> bool {
    let is_long = |text: Str| trace.strings[text].len() > SHORT_TEXT;
    let is_long_stat = |stat: &Stat| {
        trace.value(*stat).is_some_and(|value| match value {
            Value::Str(text) => text.len() > SHORT_TEXT,
            Value::Bytes(bytes) => bytes.len() > SHORT_TEXT,
            _ => false,
        })
    };
    let is_long_type = |ty: &EventType| {
        is_long(ty.name)
            || ty.site.is_some_and(|site| is_long(site.module) || is_long(site.file))
            || ty.details.as_ref().is_some_and(|details| details.stats.iter().any(is_long_stat))
    };
    trace.types.iter().any(is_long_type)
        || trace.lines.iter().any(|line| is_long(line.label()))
        || trace.planes.iter().flat_map(|plane| &plane.stat_types).any(|ty| is_long(ty.name))
}

/// As `limit`, but checks every text. Use it for formats other than XSpace, where any text may be stored only once.
pub fn limit_any(trace: &mut Trace, file_size: usize) {
    let mut texts: Vec<Str> = all_texts(trace).filter(|text| trace.strings[*text].len() > SHORT_TEXT).collect();
    let mut byte_strings: Vec<usize> =
        (0..trace.byte_strings.len()).filter(|index| trace.byte_strings[*index].len() > SHORT_TEXT).collect();
    if texts.is_empty() && byte_strings.is_empty() {
        return;
    }
    let uses = TextUses::of(trace);
    texts.retain(|text| uses.texts[text.index()] > 1);
    byte_strings.retain(|index| uses.byte_strings[*index] > 1);

    let mut total = 0;
    for text in &texts {
        total += trace.strings[*text].len() as u128 * u128::from(uses.texts[text.index()]);
    }
    for index in &byte_strings {
        total += trace.byte_strings[*index].len() as u128 * u128::from(uses.byte_strings[*index]);
    }
    if total <= ALLOWED_BYTES + ALLOWED_PER_FILE_BYTE * file_size as u128 {
        return;
    }

    for index in &byte_strings {
        trace.byte_strings[*index] = trace.byte_strings[*index][..SHORT_TEXT].into();
    }
    shorten(trace, &texts);
    let count = counted(texts.len() + byte_strings.len(), "long text");
    let mib = total >> 20;
    trace.warnings.push(format!("Shortened {count}, which the events repeat to a total of {mib} MiB"));
}

fn all_texts(trace: &Trace) -> impl Iterator<Item = Str> {
    (0..trace.strings.len() as u32).map(Str)
}

/// How many events have each string and each byte string.
struct TextUses {
    texts: Vec<u64>,
    byte_strings: Vec<u64>,
}

impl TextUses {
    fn of(trace: &Trace) -> Self {
        let mut events_by_type = vec![0; trace.types.len()];
        for event in &trace.events {
            events_by_type[event.ty as usize] += 1;
        }
        let mut uses = Self { texts: vec![0; trace.strings.len()], byte_strings: vec![0; trace.byte_strings.len()] };
        for (ty, events) in trace.types.iter().zip(events_by_type) {
            uses.add_text(ty.name, events);
            if let Some(site) = ty.site {
                uses.add_text(site.module, events);
                uses.add_text(site.file, events);
            }
            if let Some(details) = &ty.details {
                uses.add_stats(&details.stats, events);
            }
        }
        for line in &trace.lines {
            uses.add_text(line.label(), line.events.len() as u64);
        }
        uses.add_stats(&trace.stats, 1);
        uses
    }

    fn add_text(&mut self, text: Str, events: u64) {
        self.texts[text.index()] += events;
    }

    fn add_stats(&mut self, stats: &[Stat], events: u64) {
        for stat in stats {
            self.add_text(stat.key, events);
            if let Some(text) = stat.as_text() {
                self.add_text(text, events);
            } else if stat.kind == StatKind::Bytes {
                self.byte_strings[stat.bits as usize] += events;
            }
        }
    }
}

fn shorten(trace: &mut Trace, texts: &[Str]) {
    let mut replacements: Vec<Str> = all_texts(trace).collect();
    for text in texts {
        // The hash keeps apart names that differ only in what is cut.
        let whole = &trace.strings[*text];
        let hash = FixedState::default().hash_one(whole);
        let short = shortened(whole).replacen('…', &format!("…{hash:016x}…"), 1);
        replacements[text.index()] = trace.strings.intern(&short);
    }
    for ty in &mut trace.types {
        ty.name = replacements[ty.name.index()];
        if let Some(site) = &mut ty.site {
            site.module = replacements[site.module.index()];
            site.file = replacements[site.file.index()];
        }
        if let Some(details) = &mut ty.details {
            replace_in_stats(&mut details.stats, &replacements);
        }
    }
    for line in &mut trace.lines {
        line.name = replacements[line.name.index()];
        line.display_name = replacements[line.display_name.index()];
    }
    replace_in_stats(&mut trace.stats, &replacements);
}

fn replace_in_stats(stats: &mut [Stat], replacements: &[Str]) {
    for stat in stats {
        stat.key = replacements[stat.key.index()];
        if let Some(text) = stat.as_text() {
            stat.bits = replacements[text.index()].0.into();
        }
    }
}
