//! Samples of threads' stacks, as recordings and traces store them. `docs/files.md` has the schema.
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

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use prost::Message;

/// The id of no frame, binary or function.
pub const NONE: u32 = 0;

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
}

#[derive(Clone, PartialEq, Message)]
pub struct Samples {
    /// In any order. Two of one thread and time are the same wait, seen sooner and later.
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
        std::iter::from_fn(move || {
            let id = next?;
            let frame = self.frames.get(&id)?;
            next = (frame.caller < id).then_some(frame.caller);
            Some(frame)
        })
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
            let mut id = sample.frame;
            while let Some(frame) = self.frames.get(&id)
                && selected.frames.insert(id, *frame).is_none()
            {
                if let Some(binary) = self.binaries.get(&frame.binary) {
                    selected.binaries.entry(frame.binary).or_insert_with(|| binary.clone());
                }
                if let Some(name) = self.functions.get(&frame.function) {
                    selected.functions.entry(frame.function).or_insert_with(|| name.clone());
                }
                id = frame.caller;
            }
        }
        Self { samples, ..selected }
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
