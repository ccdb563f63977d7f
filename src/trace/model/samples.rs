//! Samples of threads' stacks, as recordings and traces store them. `readings.proto` has the schema.
//!
//! The frames form a tree, so a sample names only its innermost one:
//!
//! ```text
//! sample ─► frame ─caller─► frame ─caller─► frame ─► NONE
//!             ├─► binary, offset
//!             └─► function
//! ```
//!
//! An id means the same for as long as its process lives, so the samples of one process merge by their union.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use prost::Message;

/// The id of no frame, binary or function.
pub const NONE: u32 = 0;
/// A deeper stack is cut. An async program that is not optimised has about a hundred frames.
pub const MOST_FRAMES: usize = 256;

/// Some time that a thread spent in one stack.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Sample {
    /// The system's id for the thread.
    #[prost(uint32, tag = "1")]
    pub thread: u32,
    /// When the thread was seen in this stack.
    #[prost(sint64, tag = "2")]
    pub at_ns: i64,
    /// The time that the sample stands for: CPU time if it was running, and otherwise time blocked.
    #[prost(uint64, tag = "3")]
    pub weight_ns: u64,
    /// For how long after `at_ns` a blocked thread is known not to have moved. That time is in addition to the weight.
    #[prost(uint64, tag = "4")]
    pub still_ns: u64,
    /// The innermost frame.
    #[prost(uint32, tag = "5")]
    pub frame: u32,
    #[prost(bool, tag = "6")]
    pub is_blocked: bool,
    /// Whether the stack's outer frames are missing.
    #[prost(bool, tag = "7")]
    pub is_cut: bool,
}

impl Sample {
    pub fn end_ns(&self) -> i64 {
        self.at_ns.saturating_add_unsigned(self.still_ns)
    }

    /// All the time that it stands for.
    pub fn total_ns(&self) -> u64 {
        self.weight_ns.saturating_add(self.still_ns)
    }

    pub fn overlaps(&self, time_ns: &RangeInclusive<i64>) -> bool {
        self.end_ns() >= *time_ns.start() && self.at_ns <= *time_ns.end()
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Frame {
    /// A frame with a lower id, or `NONE` for the outermost.
    #[prost(uint32, tag = "1")]
    pub caller: u32,
    /// `NONE` for code that is in no file.
    #[prost(uint32, tag = "2")]
    pub binary: u32,
    /// An address inside the instruction that ran or made the call, as the binary's own symbols give addresses.
    #[prost(uint64, tag = "3")]
    pub offset: u64,
    /// `NONE` if no symbol covers it.
    #[prost(uint32, tag = "4")]
    pub function: u32,
}

/// An executable or a shared library.
#[derive(Clone, PartialEq, Message)]
pub struct Binary {
    #[prost(string, tag = "1")]
    pub path: String,
    /// Empty if it has none.
    #[prost(bytes = "vec", tag = "2")]
    pub build_id: Vec<u8>,
    /// Whether it is the executable.
    #[prost(bool, tag = "3")]
    pub is_program: bool,
    /// Whether it names only the functions that it exports.
    #[prost(bool, tag = "4")]
    pub is_stripped: bool,
}

/// How running threads were sampled, or why they were not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Sampling {
    /// The trace does not say, as one from another program does not.
    Unknown = 0,
    /// Stacks were turned off, or left out of the build.
    Off = 1,
    /// traceme takes no stacks on this system.
    Unsupported = 2,
    /// The system refused `perf_event_open`, or a seccomp filter might have killed for it. Only blocked threads have stacks.
    BlockedOnly = 3,
    PerfEvents = 4,
    Signals = 5,
    /// The process was not dumpable, so blocked threads have no stacks. Running ones may have.
    NotDumpable = 6,
}

#[derive(Clone, PartialEq, Message)]
pub struct Samples {
    /// In any order.
    #[prost(message, repeated, tag = "1")]
    pub samples: Vec<Sample>,
    #[prost(btree_map = "uint32, message", tag = "2")]
    pub frames: BTreeMap<u32, Frame>,
    #[prost(btree_map = "uint32, message", tag = "3")]
    pub binaries: BTreeMap<u32, Binary>,
    /// Demangled, and without their hashes.
    #[prost(btree_map = "uint32, string", tag = "4")]
    pub functions: BTreeMap<u32, String>,
    #[prost(enumeration = "Sampling", tag = "5")]
    pub sampling: i32,
    /// How many samples were lost or torn.
    #[prost(uint64, tag = "6")]
    pub lost: u64,
}

impl Samples {
    /// No samples, for this reason.
    pub fn none(sampling: Sampling) -> Self {
        Self { sampling: sampling.into(), ..Self::default() }
    }

    /// The frames of a stack, the innermost first. In a damaged file it ends early, and never goes round.
    pub fn stack(&self, innermost: u32) -> impl Iterator<Item = &Frame> {
        let mut next = Some(innermost);
        let frames = std::iter::from_fn(move || {
            let id = next?;
            let frame = self.frames.get(&id)?;
            next = (frame.caller < id).then_some(frame.caller);
            Some(frame)
        });
        frames.take(MOST_FRAMES)
    }

    /// Keeps the samples that say something of this time, and cuts long waits to it.
    pub fn keep_within(&mut self, time_ns: &RangeInclusive<i64>) {
        self.samples.retain(|sample| sample.overlaps(time_ns));
        for sample in &mut self.samples {
            let end_ns = sample.end_ns().min(*time_ns.end());
            if sample.at_ns < *time_ns.start() {
                sample.at_ns = *time_ns.start();
                sample.weight_ns = 0;
            }
            sample.still_ns = end_ns.saturating_sub(sample.at_ns).max(0) as u64;
        }
        // Such a one only touched this time, and could hide another that begins with it.
        self.samples.retain(|sample| sample.total_ns() > 0 || sample.at_ns > *time_ns.start());
        self.drop_unused();
    }

    /// Drops the frames, binaries and functions that no sample leads to.
    pub fn drop_unused(&mut self) {
        self.keep_stacks(self.samples.iter().map(|sample| sample.frame).collect());
    }

    /// Keeps only the frames, binaries and functions of the stacks that have these innermost `frames`.
    pub fn keep_stacks(&mut self, mut frames: HashSet<u32>) {
        let mut binaries = HashSet::default();
        let mut functions = HashSet::default();
        // Callers have lower ids, so one pass from the highest finds them all.
        for (id, frame) in self.frames.iter().rev() {
            if frames.contains(id) {
                frames.insert(frame.caller);
                binaries.insert(frame.binary);
                functions.insert(frame.function);
            }
        }
        self.frames.retain(|id, _| frames.contains(id));
        self.binaries.retain(|id, _| binaries.contains(id));
        self.functions.retain(|id, _| functions.contains(id));
    }

    /// These `samples`, with copies of the frames, binaries and functions that they lead to.
    pub fn select(&self, samples: Vec<Sample>) -> Self {
        let mut selected = Self { sampling: self.sampling, lost: self.lost, ..Self::default() };
        for sample in &samples {
            if !selected.frames.contains_key(&sample.frame) {
                selected.append(self.stack_beyond(sample.frame, &selected));
            }
        }
        Self { samples, ..selected }
    }

    /// Copies those frames, binaries and functions of one stack that `other` lacks.
    pub fn stack_beyond(&self, innermost: u32, other: &Self) -> Self {
        let mut lacking = Self::default();
        let mut id = innermost;
        for frame in self.stack(innermost) {
            if other.frames.contains_key(&id) {
                break;
            }
            lacking.frames.insert(id, *frame);
            if let Some(binary) =
                self.binaries.get(&frame.binary).filter(|_| !other.binaries.contains_key(&frame.binary))
            {
                lacking.binaries.entry(frame.binary).or_insert_with(|| binary.clone());
            }
            if let Some(name) =
                self.functions.get(&frame.function).filter(|_| !other.functions.contains_key(&frame.function))
            {
                lacking.functions.entry(frame.function).or_insert_with(|| name.clone());
            }
            id = frame.caller;
        }
        lacking
    }

    /// Adds more samples of the same process. Either may have been stored before a frame was named.
    pub fn append(&mut self, mut other: Self) {
        self.samples.append(&mut other.samples);
        for (id, frame) in other.frames {
            let known = self.frames.entry(id).or_insert(frame);
            known.function = known.function.max(frame.function);
        }
        for (id, binary) in other.binaries {
            let is_stripped = binary.is_stripped;
            self.binaries.entry(id).or_insert(binary).is_stripped |= is_stripped;
        }
        self.functions.extend(other.functions);
        self.sampling = self.sampling.max(other.sampling);
        self.lost = self.lost.max(other.lost);
    }

    /// Of a wait that was stored both before and after it ended, keeps the later.
    pub fn drop_repeated_waits(&mut self) {
        let key = |sample: &Sample| (sample.thread, sample.at_ns, sample.is_blocked);
        self.samples.sort_unstable_by_key(|sample| (key(sample), Reverse(sample.total_ns())));
        self.samples.dedup_by(|shorter, longer| longer.is_blocked && key(shorter) == key(longer));
    }

    /// Gives every time another base.
    pub fn move_times(&mut self, moved_ns: impl Fn(i64) -> i64) {
        for sample in &mut self.samples {
            let end_ns = moved_ns(sample.end_ns());
            sample.at_ns = moved_ns(sample.at_ns);
            sample.still_ns = end_ns.saturating_sub(sample.at_ns).max(0) as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn wait(at_ns: i64, weight_ns: u64, still_ns: u64) -> Sample {
        Sample { at_ns, weight_ns, still_ns, is_blocked: true, ..Sample::default() }
    }

    #[test]
    fn a_period_has_only_its_part_of_a_long_wait() {
        let mut samples =
            Samples { samples: vec![wait(0, 5, 10), wait(20, 5, 100), wait(130, 5, 100)], ..Samples::default() };
        samples.keep_within(&(50..=150));
        assert_eq!(samples.samples, [wait(50, 0, 70), wait(130, 5, 20)]);
    }

    #[test]
    fn a_wait_that_was_stored_twice_counts_once() {
        let mut samples =
            Samples { samples: vec![wait(7, 5, 10), wait(9, 1, 0), wait(7, 5, 30)], ..Samples::default() };
        samples.drop_repeated_waits();
        assert_eq!(samples.samples, [wait(7, 5, 30), wait(9, 1, 0)]);
    }

    #[test]
    fn a_chain_of_frames_in_a_damaged_file_is_no_longer_than_a_stack() {
        let frames = (1..10_000).map(|id| (id, Frame { caller: id - 1, ..Frame::default() })).collect();
        assert_eq!(Samples { frames, ..Samples::default() }.stack(9_999).count(), MOST_FRAMES);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_numbers_can_be_cut_and_moved(
            times in prop::collection::vec((any::<i64>(), any::<u64>(), any::<u64>(), 0..8_u32), 0..20),
            callers in prop::collection::vec(0..8_u32, 0..8),
            (first_ns, last_ns, shift_ns) in any::<(i64, i64, i64)>(),
        ) {
            let mut samples = Samples::default();
            for (at_ns, weight_ns, still_ns, frame) in times {
                samples.samples.push(Sample { frame, ..wait(at_ns, weight_ns, still_ns) });
            }
            samples.frames = (0..).zip(callers).map(|(id, caller)| (id, Frame { caller, ..Frame::default() })).collect();
            let whole = samples.clone();
            samples.move_times(|ns| ns.saturating_add(shift_ns));
            samples.drop_repeated_waits();
            samples.keep_within(&(first_ns..=last_ns));
            for sample in &samples.samples {
                prop_assert!(sample.at_ns >= first_ns && sample.still_ns <= last_ns.abs_diff(first_ns));
                prop_assert!(samples.stack(sample.frame).eq(whole.stack(sample.frame)));
            }
        }
    }
}
