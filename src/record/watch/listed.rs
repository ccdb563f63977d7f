//! Reads an activity, a task or a queued job from its table.

use std::time::Duration;

use traceme_core::__runtime::{Cursor, EntryCopy, Kind, Record, Role, SiteRecord, Stored, StoredKey, StoredLateKey};
use traceme_core::__runtime::{Listing, read_listed, records, site_table};

use crate::Value;
use crate::record::capture::hooks::is_inherited;
use crate::record::collect::unnamed_thread;

/// Gives `visit` each open activity or job of this process, and returns how many have ever found the table full. Those
/// that a `fork` copied are its parent's, whose threads would never end them here.
pub fn read_own(listing: Listing, mut visit: impl FnMut(&EntryCopy)) -> u64 {
    read_listed(listing, |entry| {
        if !is_inherited(entry.began_ns) {
            visit(entry);
        }
    })
}

/// How long ago the entry began, at `now_ns` by the steady clock.
pub fn age(entry: &EntryCopy, now_ns: u64) -> Duration {
    Duration::from_nanos(now_ns.saturating_sub(entry.began_ns))
}

/// The record of the entry's event.
pub fn record(entry: &EntryCopy) -> Option<Record<'_>> {
    records(&entry.records).next()
}

/// The call site that began it.
pub fn site(entry: &EntryCopy) -> SiteRecord<'static> {
    SiteRecord::read(site_table(), record(entry).map_or(0, |record| record.header.number()))
}

/// What the program has said of an entry, as text.
pub struct Labels {
    pub name: String,
    pub category: Option<String>,
    pub args: Vec<(String, String)>,
}

impl Labels {
    pub fn of(entry: &EntryCopy) -> Self {
        let site = site(entry);
        let mut labels = Self { name: site.name.decode(), category: None, args: Vec::new() };
        for (key, value) in site.keys().zip(values(entry, site.keys().len())) {
            labels.set(key, value);
        }
        for record in records(&entry.records) {
            if record.kind() == Kind::Late
                && let (StoredLateKey::Added(key), _) = record.late_value()
            {
                labels.set(key, whole_value(record, records(&entry.records[record.offset..]).skip(1)));
            }
        }
        labels
    }

    fn set(&mut self, key: StoredKey, value: Option<String>) {
        let Some(value) = value else { return };
        match key {
            StoredKey::Role(Role::Name) => self.name = value,
            StoredKey::Role(Role::Category) => self.category = Some(value),
            StoredKey::Role(_) => {}
            StoredKey::Arg(key) => {
                let key = key.decode();
                let key = key.strip_prefix("r#").unwrap_or(&key);
                match self.args.iter_mut().find(|(known, _)| known == key) {
                    Some((_, older)) => *older = value,
                    None => self.args.push((key.into(), value)),
                }
            }
        }
    }
}

/// The name of the thread that began it.
pub fn thread_name(entry: &EntryCopy) -> String {
    let name = Cursor(&entry.thread_name).text().decode();
    match record(entry) {
        Some(record) if name.is_empty() => unnamed_thread(record.event_id(0).thread),
        _ => name,
    }
}

/// Its first `count` values as text, with `None` for one that is absent.
pub fn values(entry: &EntryCopy, count: usize) -> Vec<Option<String>> {
    let Some(record) = record(entry) else { return Vec::new() };
    let mut reader = record.values(count);
    let mut texts = Vec::new();
    for index in 0..count {
        texts.push(match reader.read() {
            Stored::Later => Some(late_value(entry, index)),
            value => show(value),
        });
    }
    texts
}

fn show(value: Stored) -> Option<String> {
    Some(match value {
        Stored::Absent | Stored::Later => return None,
        Stored::Int(number) => number.to_string(),
        Stored::Uint(number) => number.to_string(),
        Stored::Float(number) => number.to_string(),
        Stored::Bool(flag) => flag.to_string(),
        Stored::Str(text) => text.decode(),
        Stored::Bytes(text) => Value::Bytes(&text.to_bytes()).to_string(),
    })
}

/// The value that follows the event for its key at `index`.
fn late_value(entry: &EntryCopy, index: usize) -> String {
    let is_first_piece = |record: &Record| {
        record.kind() == Kind::Late && matches!(record.late_value().0, StoredLateKey::OfSite(own) if own == index)
    };
    let mut rest = records(&entry.records).skip_while(|record| !is_first_piece(record));
    let value = rest.next().and_then(|first| whole_value(first, rest));
    value.unwrap_or_else(|| "…".into())
}

/// A late value, from its first record and those after it. One that was cut short ends in an ellipsis.
fn whole_value<'a>(first: Record, rest: impl Iterator<Item = Record<'a>>) -> Option<String> {
    let (mut bytes, is_bytes) = match first.late_value().1 {
        Stored::Str(text) => (text.to_bytes(), false),
        Stored::Bytes(text) => (text.to_bytes(), true),
        other => return show(other),
    };
    let mut is_whole = first.header.flag();
    for piece in rest.take_while(|record| record.kind() == Kind::More) {
        piece.more_text().append_to(&mut bytes);
        is_whole = piece.header.flag();
    }
    let mut text = match is_bytes {
        true => Value::Bytes(&bytes).to_string(),
        false => bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned(),
    };
    if !is_whole {
        text.push('…');
    }
    Some(text)
}
