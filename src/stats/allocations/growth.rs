//! Finds the ops whose memory keeps growing.
//!
//! ```text
//! bytes      _/\_/'      _______      /| /| /|          ___
//!         __/           /            / |/ |/ |     ____|
//!         a leak        a cache      a buffer      one large block
//! ```
//!
//! Only the first counts. What an op has kept at some time is the least that it holds from then on, and that must rise
//! in the first and the last third of the time since it began to. After the first third it must rise more than once.

use std::cmp::Reverse;

use crate::Profile;
use crate::base::time::Time;
use crate::trace::model::heap::HeapReading;

const PS_PER_NS: i64 = 1000;
/// Fewer samples than this give too rough a figure. They stand for 4 MiB.
const LEAST_SAMPLES: u64 = 16;
/// Growth must be this many times the standard error of a difference between two readings.
const LEAST_ERRORS: f64 = 4.0;
/// It must also be this many times the largest fall, or it may be a buffer that is about to be freed again.
const LEAST_FALLS: u64 = 2;
/// A rise counts if it is over the whole growth divided by this. That is a quarter of a third's even share, which a
/// list that doubles has in its first third.
const SHARE_DIVISOR: u64 = 12;

/// An op that allocates memory which is not freed, at a rate that has not died down. Its bytes are estimates.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GrowingMemory {
    /// The innermost scope or task that the blocks were allocated in.
    pub op: String,
    /// What it holds at the end of the trace.
    pub live_bytes: u64,
    /// How much of that is growth.
    pub grown_bytes: u64,
    /// The time that it grew in, which may reach back beyond a ring's oldest event.
    #[cfg_attr(feature = "serde", serde(rename = "during_ns"))]
    pub during: Time,
}

/// The readings of the period that was read, up to the first after its last event. Memory cannot grow in an op after
/// that, and would seem to have levelled off.
pub fn heap_readings(profile: &Profile) -> &[HeapReading] {
    let readings = &profile.states().heap[..];
    if readings.is_empty() {
        return readings;
    }
    let window = profile.trace.window();
    let last_ns = profile.overview().time.end.min(window.end) / PS_PER_NS;
    let end = readings.partition_point(|reading| reading.at_ns < last_ns) + 1;
    let readings = &readings[..end.min(readings.len())];
    let earlier = readings.partition_point(|reading| reading.at_ns <= window.start / PS_PER_NS);
    &readings[earlier.saturating_sub(1)..]
}

impl GrowingMemory {
    /// The most growth first.
    pub(crate) fn all_in(readings: &[HeapReading]) -> Vec<Self> {
        let ops = readings.last().into_iter().flat_map(|last| last.bytes_by_op.keys());
        let mut growing = Vec::from_iter(ops.filter_map(|op| Self::of(op, readings)));
        growing.sort_by_key(|memory| Reverse(memory.grown_bytes));
        growing
    }

    fn of(op: &str, readings: &[HeapReading]) -> Option<Self> {
        let held = Vec::from_iter(readings.iter().map(|reading| reading.bytes_of(op)));
        let kept = least_from_each_on(&held);
        let (least_bytes, live_bytes) = (*kept.first()?, *kept.last()?);
        let start = kept.partition_point(|bytes| *bytes == least_bytes) - 1;
        let (first, last) = (&readings[start], readings.last()?);
        let grown_bytes = live_bytes - least_bytes;
        // A cache that was full before the capture began only trades blocks of no op for blocks of its own.
        let traded_bytes = first.outside_bytes.saturating_sub(last.outside_bytes);
        let noise = noise_bytes(least_bytes.saturating_add(traded_bytes), last.sample_bytes);
        let stands_out =
            grown_bytes.saturating_sub(traded_bytes) >= noise && grown_bytes / LEAST_FALLS > largest_fall(&held);
        let during = Time::from_ns(last.at_ns) - Time::from_ns(first.at_ns);
        (stands_out && rises_throughout(&readings[start..], &kept[start..])).then(|| Self {
            op: op.into(),
            live_bytes,
            grown_bytes,
            during,
        })
    }
}

/// The growth that sampling could show of `steady_bytes` whose blocks come and go.
fn noise_bytes(steady_bytes: u64, sample_bytes: u64) -> u64 {
    let standard_error = (2.0 * steady_bytes as f64 * sample_bytes as f64).sqrt();
    LEAST_SAMPLES.saturating_mul(sample_bytes).max((LEAST_ERRORS * standard_error) as u64)
}

fn least_from_each_on(held: &[u64]) -> Vec<u64> {
    let mut least = held.to_vec();
    for position in (1..least.len()).rev() {
        least[position - 1] = least[position - 1].min(least[position]);
    }
    least
}

fn largest_fall(held: &[u64]) -> u64 {
    let mut peak = 0;
    let mut largest = 0;
    for bytes in held {
        peak = peak.max(*bytes);
        largest = largest.max(peak - bytes);
    }
    largest
}

/// `kept` has a figure for each reading, and never falls. A rise counts for the time of the reading that saw it.
fn rises_throughout(readings: &[HeapReading], kept: &[u64]) -> bool {
    let ([first, .., last], [least, .., most]) = (readings, kept) else { return false };
    let length_ns = i128::from(last.at_ns) - i128::from(first.at_ns);
    let end_of_third = |thirds: i128| {
        let at_ns = i128::from(first.at_ns) + length_ns * thirds / 3;
        readings.iter().rposition(|reading| i128::from(reading.at_ns) <= at_ns).unwrap_or(0)
    };
    let after_first_third = &kept[end_of_third(1)..];
    let largest_rise = after_first_third.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
    let early = after_first_third[0] - least;
    let late = most - kept[end_of_third(2)];
    let gradual = most - after_first_third[0] - largest_rise;
    early.min(late).min(gradual) > (most - least) / SHARE_DIVISOR
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// A reading each second, with the MiB that "op" holds.
    fn readings(held: &[u64]) -> Vec<HeapReading> {
        let reading = |(second, mib): (i64, &u64)| HeapReading {
            at_ns: second * 1_000_000_000,
            bytes_by_op: [("op".into(), mib * MIB)].into(),
            sample_bytes: MIB / 4,
            ..HeapReading::default()
        };
        (0..).zip(held).map(reading).collect()
    }

    /// In MiB and seconds.
    fn growth(readings: &[HeapReading]) -> Option<(u64, i128)> {
        let memory = GrowingMemory::all_in(readings).pop()?;
        Some((memory.grown_bytes / MIB, memory.during.ps() / 1_000_000_000_000))
    }

    #[test]
    fn a_leak_is_told_from_when_it_began() {
        assert_eq!(growth(&readings(&[0, 10, 20, 30, 40, 50, 60])), Some((60, 6)));
        assert_eq!(growth(&readings(&[7, 7, 7, 7, 7, 7, 17, 27, 37])), Some((30, 3)));
        assert_eq!(growth(&readings(&[0, 25, 20, 45, 40, 65, 60])), Some((60, 6)), "with buffers that come and go");
        assert_eq!(growth(&readings(&[0, 8, 16, 32, 32, 64, 64, 64, 64, 128])), Some((128, 9)), "a list that doubles");
        assert_eq!(growth(&readings(&[0, 20, 40, 60, 60, 60, 60, 60, 80, 100])), Some((100, 9)), "with a pause");
    }

    #[test]
    fn memory_that_is_freed_or_has_levelled_off_is_not() {
        for held in [
            &[0, 30, 60, 90, 90, 90, 90][..],
            &[0, 30, 60, 60, 60, 60, 100],
            &[0, 50, 75, 88, 94, 97, 99],
            &[0, 20, 40, 60, 0, 20, 40, 60],
            &[0, 0, 0, 0, 0, 0, 100],
            &[0, 20, 40, 60, 80, 100, 0],
            &[0, 1, 2, 3],
            &[1000, 1010, 1020, 1030],
            &[0, 100],
            &[],
        ] {
            assert_eq!(growth(&readings(held)), None, "{held:?}");
        }
    }

    #[test]
    fn a_cache_that_replaces_blocks_from_before_the_capture_is_not() {
        let mut readings = readings(&[0, 10, 20, 30, 40, 50, 60]);
        for reading in &mut readings {
            reading.outside_bytes = 100 * MIB - reading.bytes_of("op");
        }
        assert_eq!(growth(&readings), None);
    }
}
