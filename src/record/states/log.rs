//! One capture's readings, within a bound: as it fills, the older ones are merged and grow coarser.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::heap::HeapLog;
use crate::trace::model::samples::Sampling;
use crate::trace::model::{Change, Readings, Resident};

/// A log takes its capture's memory limit divided by this, clamped to `FEWEST_BYTES..=MOST_BYTES`.
const LIMIT_DIVISOR: usize = 64;
const FEWEST_BYTES: usize = 256 << 10;
const MOST_BYTES: usize = 16 << 20;

/// The readings that a persisted recording has not saved yet.
pub struct Unsaved {
    /// The readings taken since the last save.
    pub fresh: Readings,
    /// The idle time of each thread that has not run since its last change. It replaces the previous such list.
    pub quiet: Readings,
}

pub struct Log {
    /// All readings so far. Each thread's changes are in time order.
    readings: Readings,
    most_changes: usize,
    /// The readings that the drainer has not taken yet. `None` unless the capture is persisted.
    pub unsaved: Option<Readings>,
    heap: HeapLog,
    /// As `unsaved`.
    pub unsaved_heap: Option<HeapLog>,
    /// Why the capture has no stacks, if it has none.
    pub sampling: Sampling,
}

fn append(readings: &mut Readings, fresh: &Readings) {
    readings.changes.extend(&fresh.changes);
    readings.resident.extend(&fresh.resident);
    for (thread, name) in &fresh.names {
        name.clone_into(readings.names.entry(*thread).or_default());
    }
}

/// The bound on each of a capture's logs: of changes, of samples, and of their frames.
pub fn log_bytes(memory_limit: usize) -> usize {
    (memory_limit / LIMIT_DIVISOR).clamp(FEWEST_BYTES, MOST_BYTES)
}

impl Log {
    pub fn new(memory_limit: usize, is_persisted: bool) -> Self {
        Self {
            readings: Readings::default(),
            sampling: Sampling::Off,
            most_changes: log_bytes(memory_limit) / size_of::<Change>(),
            heap: HeapLog::new(log_bytes(memory_limit)),
            unsaved_heap: is_persisted.then(|| HeapLog::new(log_bytes(memory_limit))),
            unsaved: is_persisted.then(Readings::default),
        }
    }

    pub fn add(&mut self, fresh: &Readings) {
        for readings in std::iter::once(&mut self.readings).chain(&mut self.unsaved) {
            if readings.changes.len() + fresh.changes.len() > self.most_changes {
                thin(readings);
            }
            if readings.resident.len() + fresh.resident.len() > self.most_changes {
                thin_resident(&mut readings.resident);
            }
            append(readings, fresh);
        }
        if let Some(reading) = self.heap.read_if_due() {
            for log in std::iter::once(&mut self.heap).chain(&mut self.unsaved_heap) {
                log.add(reading.clone());
            }
        }
    }

    /// Copies the changes that overlap `time_ns`, on the steady clock, and all names and memory readings.
    pub fn copy(&self, time_ns: &RangeInclusive<i64>) -> Readings {
        let is_wanted = |change: &&Change| change.end_ns() >= *time_ns.start() && change.start_ns <= *time_ns.end();
        Readings {
            changes: self.readings.changes.iter().filter(is_wanted).copied().collect(),
            resident: self.readings.resident.clone(),
            names: self.readings.names.clone(),
            heap: self.heap.copy(),
            ..Readings::default()
        }
    }
}

/// Merges or drops old changes, to free at least a quarter of them.
fn thin(readings: &mut Readings) {
    let count = readings.changes.len();
    merge_pairs(&mut readings.changes, count / 4 * 3);
    // Threads with one change each have no pairs.
    let excess = readings.changes.len().saturating_sub(count / 4 * 3);
    readings.changes.drain(..excess);
    readings.drop_unused_names();
}

/// Halves the older three quarters of the readings. It keeps the larger of each pair, so that the peak stays.
fn thin_resident(resident: &mut Vec<Resident>) {
    let pairs = resident.len() / 8 * 3;
    for pair in 0..pairs {
        let (first, second) = (resident[2 * pair], resident[2 * pair + 1]);
        resident[pair] = if second.bytes > first.bytes { second } else { first };
    }
    resident.drain(pairs..2 * pairs);
}

/// Among the first `count` changes, merges each thread's two by two.
fn merge_pairs(changes: &mut Vec<Change>, count: usize) {
    let mut unpaired = HashMap::<u32, usize>::default();
    let mut kept = 0;
    for position in 0..count {
        let change = changes[position];
        match unpaired.remove(&change.thread).filter(|first| changes[*first].end_ns() == change.start_ns) {
            Some(first) => changes[first] = merged(changes[first], change),
            None => {
                unpaired.insert(change.thread, kept);
                changes[kept] = change;
                kept += 1;
            }
        }
    }
    changes.drain(kept..count);
}

fn merged(first: Change, second: Change) -> Change {
    Change {
        length_ns: first.length_ns + second.length_ns,
        cpu_ns: first.cpu_ns + second.cpu_ns,
        ready_ns: first.ready_ns + second.ready_ns,
        throttled_ns: first.throttled_ns + second.throttled_ns,
        faulting_ns: first.faulting_ns + second.faulting_ns,
        faults: first.faults.saturating_add(second.faults),
        turns: first.turns.saturating_add(second.turns),
        after: second.after,
        ..first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_of(changes: impl Iterator<Item = Change>) -> Readings {
        let mut log = Log::new(0, false);
        for change in changes {
            let names = [(change.thread, "worker".to_owned())].into();
            log.add(&Readings { changes: vec![change], names, ..Readings::default() });
            assert!(size_of_val(&log.readings.changes[..]) <= FEWEST_BYTES);
        }
        log.readings
    }

    #[test]
    fn a_full_log_keeps_each_threads_sums_and_its_latest_detail() {
        let change = |index: i64| Change {
            thread: index as u32 % 2,
            start_ns: index / 2 * 10,
            length_ns: 10,
            cpu_ns: 3,
            ..Change::default()
        };
        let changes = log_of((0..50_000).map(change)).changes;
        assert_eq!(changes.iter().map(|change| change.cpu_ns).sum::<u64>(), 150_000);
        assert!(changes.iter().rev().take(500).all(|change| change.length_ns == 10));
    }

    /// Logs a long run that peaks early. Without `has_changes`, no thread could be read, as when descriptors run out.
    fn resident_after_long_run(has_changes: bool) -> Vec<Resident> {
        let mut log = Log::new(0, false);
        for at_ns in 0..50_000 {
            let resident = vec![Resident { at_ns, bytes: if at_ns == 7 { 900 } else { 100 } }];
            let changes = Vec::from_iter(has_changes.then(Change::default));
            log.add(&Readings { changes, resident, ..Readings::default() });
        }
        log.readings.resident
    }

    #[test]
    fn a_full_log_keeps_the_peak_of_resident_memory() {
        let resident = resident_after_long_run(true);
        assert!(resident.contains(&Resident { at_ns: 7, bytes: 900 }));
        assert!(resident.is_sorted_by_key(|resident| resident.at_ns));
    }

    #[test]
    fn resident_memory_alone_does_not_fill_it() {
        assert!(size_of_val(&resident_after_long_run(false)[..]) <= FEWEST_BYTES);
    }

    #[test]
    fn threads_that_come_and_go_do_not_fill_it() {
        let readings = log_of((0..50_000).map(|thread| Change { thread, ..Change::default() }));
        assert_eq!(readings.names.len(), readings.changes.len());
        assert_eq!(readings.changes.last().unwrap().thread, 49_999);
    }
}
