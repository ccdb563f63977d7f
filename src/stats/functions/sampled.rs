//! A trace's samples by thread and time, with their stacks.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::owners::{Function, Owners, is_stripped_program};
use super::stack::Stack;
use crate::Profile;
use crate::trace::model::Window;
use crate::trace::model::samples::{NONE, Sample, Samples, Sampling};

const PS_PER_NS: i64 = 1000;
/// Bounds the work on a damaged file. A deeper stack counts as cut.
const MOST_FRAMES: usize = 1024;

/// What a trace lacks of stacks. It displays as a sentence that says how to get them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum MissingStacks {
    /// The trace does not say why it has none, as one from another program does not.
    NotRecorded,
    /// They were turned off, or left out of the build.
    Off,
    /// traceme takes none on the system that recorded it.
    Unsupported,
    /// The process was not dumpable, as one that has changed its user is not. Running threads may still have them.
    NotDumpable,
    /// Only blocked threads have them.
    Running,
    /// The program was stripped, so they have offsets in place of names.
    Names,
}

impl MissingStacks {
    pub(crate) fn all(samples: &Samples) -> BTreeSet<Self> {
        [true, false].into_iter().filter_map(|needs_running| Self::of(samples, needs_running)).collect()
    }

    /// Of those that tell of running threads, or else of blocked ones.
    pub(crate) fn of(samples: &Samples, needs_running: bool) -> Option<Self> {
        match samples.sampling() {
            Sampling::Unknown if samples.samples.is_empty() => Some(Self::NotRecorded),
            Sampling::Off => Some(Self::Off),
            Sampling::Unsupported => Some(Self::Unsupported),
            Sampling::NotDumpable if !needs_running || samples.samples.is_empty() => Some(Self::NotDumpable),
            Sampling::BlockedOnly if needs_running => Some(Self::Running),
            _ => samples.binaries.values().any(is_stripped_program).then_some(Self::Names),
        }
    }
}

/// One sample. Times are the trace's picoseconds.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub thread: u32,
    pub at: i64,
    /// Until when the thread is known not to have moved.
    pub until: i64,
    /// The time that it stands for, beside that.
    pub weight: i64,
    pub stack: Arc<Stack>,
    /// The stored id of its innermost frame.
    #[cfg_attr(not(feature = "export"), expect(dead_code, reason = "only pprof has addresses"))]
    pub frame: u32,
}

impl Sighting {
    pub fn time(&self) -> i64 {
        self.weight.saturating_add(self.until.saturating_sub(self.at))
    }
}

#[derive(Default)]
pub struct Sampled {
    /// By thread, and then by time. Those of one thread do not overlap.
    pub all: Vec<Sighting>,
    /// For each of the trace's lines, its thread's part of `all`.
    pub by_line: Vec<Range<usize>>,
}

impl Sampled {
    pub fn of(profile: &Profile) -> Self {
        let samples = &profile.states().stacks;
        if samples.samples.is_empty() {
            return Self::default();
        }
        let mut in_order: Vec<_> = samples.samples.iter().collect();
        in_order.sort_by_key(|sample| (sample.thread, sample.at_ns, Reverse(sample.still_ns)));
        in_order.dedup_by_key(|sample| (sample.thread, sample.at_ns));

        let mut stacks = StackMaker::new(Owners::of(&profile.trace, samples), samples);
        let mut all: Vec<Sighting> = Vec::with_capacity(in_order.len());
        for sample in in_order {
            let Some(sighting) = stacks.sighting(sample, profile.trace.window()) else { continue };
            if let Some(earlier) = all.last_mut().filter(|earlier| earlier.thread == sighting.thread) {
                earlier.until = earlier.until.min(sighting.at);
            }
            all.push(sighting);
        }
        let of_thread = |id: u64| {
            let first = all.partition_point(|sighting| u64::from(sighting.thread) < id);
            first..all.partition_point(|sighting| u64::from(sighting.thread) <= id)
        };
        let by_line = profile.trace.lines.iter().map(|line| line.system_id.map_or(0..0, of_thread)).collect();
        Self { all, by_line }
    }

    pub fn of_line(&self, line: usize) -> &[Sighting] {
        self.by_line.get(line).map_or(&[], |part| &self.all[part.clone()])
    }
}

/// A function's binary, its id, and its offset if it has no id.
type FunctionKey = (u32, u32, u64);

/// Makes each function and each stack once.
struct StackMaker<'a> {
    owners: Owners<'a>,
    samples: &'a Samples,
    functions: HashMap<FunctionKey, Arc<Function>>,
    /// By the innermost frame, and whether it is blocked and cut.
    stacks: HashMap<(u32, bool, bool), Arc<Stack>>,
}

impl<'a> StackMaker<'a> {
    fn new(owners: Owners<'a>, samples: &'a Samples) -> Self {
        Self { owners, samples, functions: HashMap::default(), stacks: HashMap::default() }
    }

    /// The part of the sample that lies in the window.
    fn sighting(&mut self, sample: &Sample, window: Window) -> Option<Sighting> {
        let [at, until] = [sample.at_ns, sample.end_ns()].map(|ns| ns.saturating_mul(PS_PER_NS));
        let weight = i64::try_from(sample.weight_ns).unwrap_or(i64::MAX).saturating_mul(PS_PER_NS);
        window.overlaps(at, until).then(|| Sighting {
            thread: sample.thread,
            at: at.max(window.start),
            until: until.min(window.end),
            weight: if at >= window.start { weight } else { 0 },
            stack: self.stack(sample),
            frame: sample.frame,
        })
    }

    fn stack(&mut self, sample: &Sample) -> Arc<Stack> {
        let stack = self.stacks.entry((sample.frame, sample.is_blocked, sample.is_cut)).or_insert_with(|| {
            let mut functions = Vec::new();
            let mut is_whole = false;
            for frame in self.samples.stack(sample.frame).take(MOST_FRAMES) {
                let key = (frame.binary, frame.function, if frame.function == NONE { frame.offset } else { 0 });
                let function = self.functions.entry(key).or_insert_with(|| Arc::new(self.owners.function_at(frame)));
                functions.push(function.clone());
                is_whole = frame.caller == NONE;
            }
            Arc::new(Stack::new(functions, sample.is_blocked, sample.is_cut || !is_whole))
        });
        stack.clone()
    }
}
