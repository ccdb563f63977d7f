//! What the op table's rows do not say: how an op's durations are spread, where it ran, and its longest call.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use indexmap::map::Entry;
use serde::Serialize;

use crate::Profile;
use crate::base::time::Time;
use crate::stats::ops::table::ListedOp;
use crate::stats::{Describer, TpuClock, analysed_sections, is_on_tpu, is_work};
use crate::trace::model::{DeviceKind, Section, Str, Strings, Trace, names};

/// A histogram has four bins for each doubling, told apart by this many bits. `op-details.js` has the inverse.
const BIN_BITS: u32 = 2;
const PS_PER_NS: i64 = 1000;

/// Its texts are those of the [`Calls`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct OpId {
    name: Str,
    device: Option<DeviceKind>,
    /// For XLA's ops, whose names are each module's own.
    module: Str,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct ThreadShare {
    count: u64,
    pub total: Time,
}

/// The greatest is the longest; of equals, the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LongestCall<'a> {
    pub duration: Time,
    pub host: Reverse<&'a str>,
    pub step_id: Option<Reverse<i64>>,
}

/// The calls of one op.
#[derive(Clone, Default)]
pub struct OpCalls<'a> {
    /// By the thread's name, over all hosts.
    pub threads: Vec<(&'a str, ThreadShare)>,
    pub longest: Option<LongestCall<'a>>,
}

/// The calls of one op on the threads of one name.
#[derive(Clone, Copy)]
struct ThreadCalls {
    share: ThreadShare,
    /// These three are of the longest.
    duration_ps: i64,
    host: Str,
    step_id: Option<i64>,
}

impl ThreadCalls {
    fn longest<'a>(&self, texts: &'a Strings) -> LongestCall<'a> {
        let duration = Time::from_ps(self.duration_ps);
        LongestCall { duration, host: Reverse(&texts[self.host]), step_id: self.step_id.map(Reverse) }
    }
}

/// The calls of one event type in one module, in one section.
struct SectionCalls {
    thread: Str,
    ty: u32,
    /// A text of the describer's.
    module: Str,
    share: ThreadShare,
    /// An index into the trace's events.
    longest: usize,
    longest_ps: i64,
}

/// A run may have a million ops, of which the page lists a few thousand. So this has no allocation for each.
#[derive(Default)]
pub struct Calls {
    texts: Strings,
    /// By the op, and the thread's name.
    by_thread: IndexMap<(OpId, Str), ThreadCalls, RandomState>,
}

impl Calls {
    /// Those of these ops, and of others with the same names.
    pub fn of_ops(host: &str, profile: &Profile, ops: &[ListedOp]) -> Self {
        let names: HashSet<_> = ops.iter().filter_map(|op| profile.trace.strings.find(op.key.name())).collect();
        let mut calls = Self::default();
        calls.add_some(host, profile, |name| names.contains(&name));
        calls
    }

    pub fn add(&mut self, host: &str, profile: &Profile) {
        self.add_some(host, profile, |_| true);
    }

    fn add_some(&mut self, host: &str, profile: &Profile, is_wanted: impl Fn(Str) -> bool + Sync) {
        let trace = &profile.trace;
        let host = self.texts.intern(host);
        let count = |share| calls_in(trace, share);
        profile.shares().stream(count, |(describer, all)| {
            for calls in all {
                let event = &trace.events[calls.longest];
                if !is_wanted(trace.op_of(event)) {
                    continue;
                }
                let op = OpId {
                    name: self.texts.intern(&trace.strings[trace.op_of(event)]),
                    device: describer.device_of(event),
                    module: self.texts.intern(describer.text(calls.module).unwrap_or_default()),
                };
                let thread = self.texts.intern(&trace.strings[calls.thread]);
                let step_id = event.group_index().map(|group| trace.groups[group].id);
                self.insert(
                    op,
                    thread,
                    ThreadCalls { share: calls.share, duration_ps: calls.longest_ps, host, step_id },
                );
            }
        });
    }

    pub fn merge(mut self, other: Self) -> Self {
        for ((op, thread), calls) in other.by_thread {
            let [name, module, thread, host] =
                [op.name, op.module, thread, calls.host].map(|text| self.texts.intern(&other.texts[text]));
            self.insert(OpId { name, module, ..op }, thread, ThreadCalls { host, ..calls });
        }
        self
    }

    fn insert(&mut self, op: OpId, thread: Str, calls: ThreadCalls) {
        match self.by_thread.entry((op, thread)) {
            Entry::Vacant(entry) => {
                entry.insert(calls);
            }
            Entry::Occupied(entry) => {
                let known = entry.into_mut();
                known.share.count += calls.share.count;
                known.share.total += calls.share.total;
                if calls.longest(&self.texts) > known.longest(&self.texts) {
                    *known = ThreadCalls { share: known.share, ..calls };
                }
            }
        }
    }

    /// Those of each of these ops.
    pub fn of(&self, ops: &[ListedOp]) -> Vec<OpCalls<'_>> {
        let mut all = vec![OpCalls::default(); ops.len()];
        let positions: HashMap<_, _> = ops.iter().map(|op| self.id_of(*op)).zip(0_usize..).collect();
        for ((op, thread), calls) in &self.by_thread {
            let Some(position) = positions.get(&Some(*op)) else { continue };
            let of_op = &mut all[*position];
            of_op.threads.push((&self.texts[*thread], calls.share));
            of_op.longest = of_op.longest.max(Some(calls.longest(&self.texts)));
        }
        all
    }

    fn id_of(&self, op: ListedOp) -> Option<OpId> {
        let module = self.texts.find(op.key.module().unwrap_or_default())?;
        Some(OpId { name: self.texts.find(op.key.name())?, device: op.key.device(), module })
    }
}

/// Of the calls that finished: each bin that has any, and how many.
pub fn histogram(op: ListedOp) -> Vec<(u32, u64)> {
    let mut bins = BTreeMap::new();
    for (duration, count) in op.durations().counts() {
        *bins.entry(bin_of(duration)).or_default() += count;
    }
    bins.into_iter().collect()
}

fn calls_in(trace: &Trace, share: Range<usize>) -> (Describer<'_>, Vec<SectionCalls>) {
    let mut counter = CallCounter { describer: Describer::new(trace), by_type: vec![0; trace.types.len()] };
    let mut all = Vec::new();
    for section in analysed_sections(trace, share) {
        all.extend(counter.count(trace, &section));
    }
    (counter.describer, all)
}

struct CallCounter<'a> {
    describer: Describer<'a>,
    /// Where in a section's calls the type was last counted, which spares nearly every event a hash.
    by_type: Vec<usize>,
}

impl CallCounter<'_> {
    fn count(&mut self, trace: &Trace, section: &Section) -> Vec<SectionCalls> {
        let clock = is_on_tpu(trace, section.line).then(|| TpuClock::of(trace));
        let is_on_host = self.describer.device_of(&trace.events[section.events.start]).is_none();
        let thread = section.line.label();
        let mut all: Vec<SectionCalls> = Vec::new();
        let mut positions = HashMap::default();
        for (index, event) in trace.indexed_events(section.events.clone()) {
            // As in the op table, a task is one call, however often it is polled.
            if !is_work(trace, event) || trace.is_poll(event) {
                continue;
            }
            let ty = event.ty;
            let module = if is_on_host { names::EMPTY } else { self.describer.describe(event).module };
            let position = &mut self.by_type[ty as usize];
            if all.get(*position).is_none_or(|calls| (calls.ty, calls.module) != (ty, module)) {
                *position = *positions.entry((ty, module)).or_insert_with(|| {
                    let share = ThreadShare::default();
                    all.push(SectionCalls { thread, ty, module, share, longest: index, longest_ps: 0 });
                    all.len() - 1
                });
            }
            let calls = &mut all[*position];
            let duration = clock.map_or(event.duration, |clock| clock.duration(event));
            calls.share.count += 1;
            calls.share.total += Time::from_ps(duration);
            if duration > calls.longest_ps {
                calls.longest = index;
                calls.longest_ps = duration;
            }
        }
        all
    }
}

/// Durations of up to 7 ns have a bin each. Then come 8 and 9, 10 and 11, 12 and 13, 14 and 15, 16 to 19, and so on.
fn bin_of(duration_ps: i64) -> u32 {
    let ns = (duration_ps / PS_PER_NS).max(0);
    let dropped_bits = ns.max(1).ilog2().saturating_sub(BIN_BITS);
    (dropped_bits << BIN_BITS) + (ns >> dropped_bits) as u32
}
