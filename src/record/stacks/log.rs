//! One capture's samples, within a bound. As it fills, the older ones grow fewer, and each stands for more time.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::trace::model::samples::Sample;

pub struct SampleLog {
    /// Each thread's running samples are in time order, and so are its blocked ones.
    pub samples: Vec<Sample>,
    pub lost: u64,
    most_samples: usize,
}

impl SampleLog {
    pub fn new(bytes: usize) -> Self {
        Self { samples: Vec::new(), lost: 0, most_samples: bytes / size_of::<Sample>() }
    }

    pub fn add(&mut self, sample: Sample) {
        if self.samples.len() >= self.most_samples {
            self.thin();
        }
        if self.samples.len() == self.samples.capacity() {
            // Doubling could pass the bound.
            self.samples.reserve_exact(self.samples.len().min(self.most_samples.saturating_sub(self.samples.len())));
        }
        self.samples.push(sample);
    }

    /// Frees at least a quarter of the samples, by merging the older ones two by two.
    pub fn thin(&mut self) {
        let count = self.samples.len();
        let old_count = count * 3 / 4;
        let mut unpaired = HashMap::<(u32, bool), usize>::default();
        let mut kept = 0;
        for position in 0..old_count {
            let sample = self.samples[position];
            let kind = (sample.thread, sample.is_blocked);
            if let Some(first) = unpaired.remove(&kind) {
                self.samples[first] = merged(self.samples[first], sample);
            } else {
                unpaired.insert(kind, kept);
                self.samples[kept] = sample;
                kept += 1;
            }
        }
        self.samples.drain(kept..old_count);
        // Threads with one sample each have no pairs.
        let excess = self.samples.len().saturating_sub(old_count);
        self.samples.drain(..excess);
        self.lost += excess as u64;
    }
}

/// One of the two, with the time of both. Each is chosen in proportion to its time, so no stack gains on average.
fn merged(first: Sample, second: Sample) -> Sample {
    let total_ns = first.total_ns().saturating_add(second.total_ns());
    let draw = FixedState::default().hash_one((first.at_ns, second.at_ns, total_ns));
    let is_first = (u128::from(draw) * u128::from(total_ns)) >> u64::BITS < first.total_ns().into();
    let kept = if is_first { first } else { second };
    Sample { weight_ns: total_ns - kept.still_ns, ..kept }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time_ns(log: &SampleLog, is_counted: impl Fn(&Sample) -> bool) -> u64 {
        log.samples.iter().filter(|sample| is_counted(sample)).map(Sample::total_ns).sum()
    }

    #[test]
    fn a_full_log_keeps_each_threads_time_and_its_latest_samples() {
        let mut log = SampleLog::new(1000 * size_of::<Sample>());
        for at_ns in 0..100_000 {
            let is_blocked = at_ns % 2 == 0;
            let still_ns = if is_blocked { 5 } else { 0 };
            log.add(Sample {
                thread: at_ns as u32 % 5,
                at_ns,
                weight_ns: 10,
                still_ns,
                is_blocked,
                ..Sample::default()
            });
        }
        assert!(log.samples.capacity() <= 1000);
        assert_eq!(log.lost, 0);
        assert_eq!(time_ns(&log, |sample| sample.thread == 3 && sample.is_blocked), 150_000);
        assert_eq!(time_ns(&log, |sample| sample.thread == 3 && !sample.is_blocked), 100_000);
        assert_eq!(log.samples.iter().filter(|sample| sample.at_ns >= 99_800).count(), 200);
    }

    #[test]
    fn thinning_favours_neither_of_two_stacks_that_take_turns() {
        let mut log = SampleLog::new(1 << 20);
        for at_ns in 0..20_000 {
            let frame = at_ns as u32 % 2;
            log.add(Sample { at_ns, frame, weight_ns: [1, 3][frame as usize], ..Sample::default() });
        }
        log.thin();
        log.thin();
        assert!((9_300..10_700).contains(&time_ns(&log, |sample| sample.frame == 0)));
    }

    #[test]
    fn samples_that_have_no_pair_are_counted_as_lost() {
        let mut log = SampleLog::new(100 * size_of::<Sample>());
        for thread in 0..1000 {
            log.add(Sample { thread, weight_ns: 1, ..Sample::default() });
        }
        assert!(log.samples.len() <= 100);
        assert_eq!(log.samples.len() as u64 + log.lost, 1000);
    }
}
