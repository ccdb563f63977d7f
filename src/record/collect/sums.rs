//! Gives scopes and tasks the sums of `trace_add!`.

use std::collections::BTreeMap;

use foldhash::HashMap;
use traceme_core::__runtime::{Record, Stored, StoredKey, StoredLateKey};

use super::decode::{Decoded, Input};
use super::late::MOST_STATS;
use super::plans::Field;
use super::targets::{Place, Targets, order_of};
use super::types::Types;
use crate::trace::model::names::link_type;
use crate::trace::model::{Stat, StatKind, Str, Trace, names};

/// What could not be attached.
#[derive(Default)]
pub struct Unattached {
    /// By key, the additions that were made outside any scope of this capture.
    pub without_scope: BTreeMap<String, u64>,
    /// The sums for which their event had no room.
    pub lost: u64,
}

/// The sum of one key, which different call sites may give different types.
#[derive(Clone, Copy, Default)]
struct Total {
    integers: i128,
    is_signed: bool,
    floats: Option<f64>,
}

impl Total {
    fn add(&mut self, value: Stored) {
        match value {
            Stored::Uint(number) => self.integers += i128::from(number),
            Stored::Int(number) => {
                self.integers += i128::from(number);
                self.is_signed = true;
            }
            Stored::Float(number) => *self.floats.get_or_insert(0.0) += number,
            _ => {}
        }
    }

    fn stat(self, key: Str) -> Stat {
        if let Some(floats) = self.floats {
            return Stat { key, kind: StatKind::Float, bits: (floats + self.integers as f64).to_bits() };
        }
        if self.is_signed && self.integers <= i64::MAX.into() {
            return Stat::int(key, self.integers.try_into().unwrap_or(i64::MIN));
        }
        Stat::uint(key, self.integers.try_into().unwrap_or(u64::MAX))
    }
}

/// It must be settled which scopes are polls. `started` is the tick on which the capture did.
pub fn attach(input: &Input, decoded: &mut Decoded, types: &mut Types, started: u64) -> Unattached {
    let mut unattached = Unattached::default();
    let mut records: Vec<Record> = Vec::new();
    for thread in input.threads {
        let batches = thread.segments.iter().map(|segment| &segment.batch).filter(|batch| batch.has_late_values);
        let all = batches.flat_map(|batch| traceme_core::__runtime::records(batch.words));
        records.extend(all.filter(|record| record.is_sum()));
    }
    if records.is_empty() {
        return unattached;
    }
    keep_latest(&mut records);
    let mut targets = Targets::find(input, records.iter().copied(), decoded);
    let tasks = tasks_by_id(types.trace, decoded);
    let mut placed = Vec::with_capacity(records.len());
    for record in records {
        let event = record.late_id().event;
        match targets.get(event) {
            Some(target) => placed.push((task_or_self(types.trace, target.place, &tasks), record)),
            None if event.start < started => unattached.count(record),
            // Its scope is among the events that the trace lacks, which are counted.
            None => {}
        }
    }
    drop(targets);
    placed.sort_by_key(|(place, _)| *place);
    for of_one_event in placed.chunk_by(|a, b| a.0 == b.0) {
        let mut sums = totals(of_one_event.iter().map(|(_, record)| *record), types);
        unattached.lost += sums.len().saturating_sub(MOST_STATS.into()) as u64;
        sums.truncate(MOST_STATS.into());
        match of_one_event[0].0 {
            Place::Span(index) => types.trace.set_sums_of(&mut decoded.spans[index as usize].event, &sums),
            Place::Slot(index) => {
                let mut event = types.trace.events[index as usize];
                types.trace.set_sums_of(&mut event, &sums);
                types.trace.events[index as usize] = event;
            }
        }
    }
    unattached
}

impl Unattached {
    fn count(&mut self, record: Record) {
        if let (StoredLateKey::Added(StoredKey::Arg(key)), _) = record.late_value() {
            let additions = self.without_scope.entry(key.decode()).or_default();
            *additions = additions.saturating_add(record.addends());
        }
    }
}

/// A running sum is written again in each chunk that it is added to in. What is left is in the order of first use.
fn keep_latest(records: &mut Vec<Record>) {
    records
        .sort_by_key(|record| (order_of(record.late_id().event), record.late_id().serial, u64::MAX - record.addends()));
    records.dedup_by_key(|record| record.late_id());
}

/// The index of each task's span.
fn tasks_by_id(trace: &Trace, decoded: &Decoded) -> HashMap<i64, u32> {
    let mut tasks = HashMap::default();
    for (index, span) in decoded.spans.iter().enumerate() {
        if trace.int(&span.event, names::PRODUCER_TYPE) == Some(link_type::POLL)
            && let Some(id) = trace.int(&span.event, names::PRODUCER_ID)
        {
            tasks.insert(id, index as u32);
        }
    }
    tasks
}

/// A poll keeps its sums only if the trace lacks its task.
fn task_or_self(trace: &Trace, place: Place, tasks: &HashMap<i64, u32>) -> Place {
    let Place::Slot(index) = place else { return place };
    let event = &trace.events[index as usize];
    let task = trace.int(event, names::CONSUMER_ID).filter(|_| trace.is_poll(event));
    task.and_then(|id| tasks.get(&id)).map_or(place, |span| Place::Span(*span))
}

/// A stat for each key.
fn totals<'a>(records: impl Iterator<Item = Record<'a>>, types: &mut Types) -> Vec<Stat> {
    let mut totals: Vec<(Str, Total)> = Vec::new();
    for record in records {
        let (StoredLateKey::Added(key), value) = record.late_value() else { continue };
        let Field::Stat(key) = Field::new(key, types) else { continue };
        let position = totals.iter().position(|(known, _)| *known == key).unwrap_or(totals.len());
        if position == totals.len() {
            totals.push((key, Total::default()));
        }
        totals[position].1.add(value);
    }
    totals.into_iter().map(|(key, total)| total.stat(key)).collect()
}
