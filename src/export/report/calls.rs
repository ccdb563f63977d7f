//! What the op table's rows do not say: how an op's durations are spread, where it ran, and its longest call.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use serde::Serialize;

use crate::Profile;
use crate::base::time::Time;
use crate::stats::{Describer, OpRow, OpTable, TpuClock, analysed_sections, is_on_tpu, is_work};
use crate::trace::model::{DeviceKind, Section, Str, Trace, names};

/// A histogram has four bins for each doubling, told apart by this many bits. `op-details.js` has the inverse.
const BIN_BITS: u32 = 2;
const PS_PER_NS: i64 = 1000;

#[derive(Clone, PartialEq, Eq, Hash)]
struct OpKey {
    name: String,
    device: Option<&'static str>,
    /// For XLA's ops, whose names are each module's own.
    module: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct ThreadShare {
    count: u64,
    pub total: Time,
}

/// The greatest is the longest; of equals, the first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LongestCall {
    pub duration: Time,
    pub host: Reverse<String>,
    pub step_id: Option<Reverse<i64>>,
}

/// The calls of one op.
#[derive(Default)]
pub struct OpCalls {
    /// Of those that finished, how many are in each bin.
    pub bins: BTreeMap<u32, u64>,
    /// By the thread's name, over all hosts.
    pub threads: BTreeMap<String, ThreadShare>,
    pub longest: Option<LongestCall>,
}

/// The calls of one event type in one module, in one section.
struct SectionCalls {
    ty: u32,
    /// A text of the describer's.
    module: Str,
    share: ThreadShare,
    /// An index into the trace's events.
    longest: usize,
    longest_ps: i64,
}

#[derive(Default)]
pub struct Calls(HashMap<OpKey, OpCalls>);

impl Calls {
    pub fn add(&mut self, host: &str, profile: &Profile) {
        for (key, calls) in profile.shares().map(|share| calls_in(host, &profile.trace, share)).into_iter().flatten() {
            self.0.entry(key).or_default().merge(calls);
        }
    }

    /// From the table of all hosts.
    pub fn add_histograms(&mut self, table: &OpTable) {
        for (key, durations) in table.durations() {
            let name = key.path.last().cloned().unwrap_or_default();
            let key = OpKey { name, device: key.device.map(DeviceKind::name), module: key.module.clone() };
            let bins = &mut self.0.entry(key).or_default().bins;
            for (duration, count) in durations.counts() {
                *bins.entry(bin_of(duration)).or_default() += count;
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, calls) in other.0 {
            self.0.entry(key).or_default().merge(calls);
        }
    }

    pub fn take(&mut self, row: &OpRow) -> OpCalls {
        let module = row.module.clone().filter(|_| row.on_device);
        self.0.remove(&OpKey { name: row.name.clone(), device: row.device, module }).unwrap_or_default()
    }
}

impl OpCalls {
    fn merge(&mut self, other: Self) {
        for (thread, share) in other.threads {
            let sum = self.threads.entry(thread).or_default();
            sum.count += share.count;
            sum.total += share.total;
        }
        self.longest = self.longest.take().max(other.longest);
    }
}

/// Without their histograms.
fn calls_in(host: &str, trace: &Trace, share: Range<usize>) -> HashMap<OpKey, OpCalls> {
    let mut counter = CallCounter { describer: Describer::new(trace), by_type: vec![0; trace.types.len()] };
    let mut all = HashMap::<OpKey, OpCalls>::default();
    for section in analysed_sections(trace, share) {
        for calls in counter.count(trace, &section) {
            let event = &trace.events[calls.longest];
            let key = OpKey {
                name: trace.strings[trace.op_of(event)].into(),
                device: counter.describer.device_of(event).map(DeviceKind::name),
                module: counter.describer.text(calls.module).map(String::from),
            };
            let longest = LongestCall {
                duration: Time::from_ps(calls.longest_ps),
                host: Reverse(host.into()),
                step_id: event.group_index().map(|group| Reverse(trace.groups[group].id)),
            };
            let threads = [(trace.strings[section.line.label()].into(), calls.share)].into();
            all.entry(key).or_default().merge(OpCalls { bins: BTreeMap::new(), threads, longest: Some(longest) });
        }
    }
    all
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
                    all.push(SectionCalls { ty, module, share: ThreadShare::default(), longest: index, longest_ps: 0 });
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
