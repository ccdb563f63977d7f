//! One capture's readings of the live heap, within a bound.

use std::cmp::Reverse;

use traceme_core::__runtime::{SAMPLE_BYTES, counts_allocations, heap_holders, lost_heap_samples, steady_ns};

use crate::trace::model::heap::HeapReading;
use crate::trace::model::names;

/// With the longest names, a reading then takes a seventh of a recording's slot.
const MOST_OPS: usize = 64;
/// The pause between readings is the capture's age divided by this, so a short run shows how its memory grew.
const AGE_DIVISOR: u64 = 32;
/// A persisted recording is saved as often.
const LONGEST_PAUSE_NS: u64 = 1_000_000_000;
/// What an op's entry takes beside its name, with its share of a tree's node. It errs high.
const ENTRY_BYTES: usize = 96;
/// The first node of a reading's tree.
const NODE_BYTES: usize = 384;

pub struct HeapLog {
    /// In order.
    readings: Vec<HeapReading>,
    bytes: usize,
    most_bytes: usize,
}

fn bytes_of(reading: &HeapReading) -> usize {
    let entries: usize = reading.bytes_by_op.keys().map(|name| ENTRY_BYTES + name.len()).sum();
    size_of::<HeapReading>() + NODE_BYTES + entries
}

/// `None` without a counting allocator.
fn read_now() -> Option<HeapReading> {
    let mut holders = counts_allocations().then(heap_holders)?;
    holders.sort_by_key(|(_, bytes)| Reverse(*bytes));
    let at_ns = steady_ns() as i64;
    let mut reading =
        HeapReading { at_ns, sample_bytes: SAMPLE_BYTES, lost_samples: lost_heap_samples(), ..HeapReading::default() };
    for (name, bytes) in holders {
        if name.is_empty() {
            reading.outside_bytes = bytes;
        } else if reading.bytes_by_op.len() == MOST_OPS {
            reading.most_unlisted_bytes = reading.most_unlisted_bytes.max(bytes);
        } else if name == names::text_of(names::START_REGION) {
            // A job is recorded under the name of its first marker.
            reading.bytes_by_op.insert(names::text_of(names::REGION).into(), bytes);
        } else {
            reading.bytes_by_op.insert(name, bytes);
        }
    }
    Some(reading)
}

impl HeapLog {
    pub fn new(most_bytes: usize) -> Self {
        Self { readings: Vec::new(), bytes: 0, most_bytes }
    }

    /// Takes a reading if one is due. It is not added.
    pub fn read_if_due(&self) -> Option<HeapReading> {
        if let (Some(first), Some(last)) = (self.readings.first(), self.readings.last()) {
            let pause_ns = (last.at_ns.abs_diff(first.at_ns) / AGE_DIVISOR).min(LONGEST_PAUSE_NS);
            if steady_ns() < last.at_ns as u64 + pause_ns {
                return None;
            }
        }
        read_now()
    }

    pub fn add(&mut self, reading: HeapReading) {
        self.bytes += bytes_of(&reading);
        self.readings.push(reading);
        if self.bytes > self.most_bytes {
            self.thin();
        }
    }

    /// Keeps at most half, evenly spread in time, so that slow growth shows in all of a long run.
    fn thin(&mut self) {
        let [first, .., last] = &self.readings[..] else { return };
        // With a power of two, each thinning keeps some of those that the last one kept, and leaves no holes.
        let gap_ns = (last.at_ns.abs_diff(first.at_ns) / (self.readings.len() as u64 / 2) + 1).next_power_of_two();
        let first_ns = first.at_ns;
        self.readings.dedup_by_key(|reading| reading.at_ns.abs_diff(first_ns) / gap_ns);
        self.bytes = self.readings.iter().map(bytes_of).sum();
    }

    /// Empties it. The last that is taken ends with the heap as it is now.
    pub fn take(&mut self, is_last: bool) -> Vec<HeapReading> {
        let taken = if is_last { self.copy() } else { std::mem::take(&mut self.readings) };
        *self = Self::new(self.most_bytes);
        taken
    }

    /// With one that is taken now.
    pub fn copy(&self) -> Vec<HeapReading> {
        self.readings.iter().cloned().chain(read_now()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_keeps_readings_from_all_of_a_long_run() {
        const MOST_BYTES: usize = 64 << 10;
        let mut log = HeapLog::new(MOST_BYTES);
        for at_ns in 0..100_000 {
            log.add(HeapReading { at_ns, ..HeapReading::default() });
            assert!(log.bytes <= MOST_BYTES);
        }
        assert_eq!(log.readings[0].at_ns, 0);
        assert!(log.readings.windows(2).all(|pair| pair[1].at_ns - pair[0].at_ns < 5000));
    }
}
