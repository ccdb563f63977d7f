//! What the system said of a process's threads, as recordings and traces store it. `readings.proto` has the schema.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use prost::Message;

use super::event::{Stat, StatKind};
use super::heap::{self, HeapReading};
use super::names;
use super::samples::Samples;
use super::trace::Trace;

/// What a thread was doing at the moment of a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Seen {
    /// Only its CPU clock was read.
    Unknown = 0,
    OnCpu = 1,
    Ready = 2,
    /// It did not exist yet.
    Unborn = 3,
    /// In none of the ways below, or the system does not say in which.
    Blocked = 4,
    Lock = 5,
    Read = 6,
    Write = 7,
    Sleep = 8,
    Poll = 9,
    Paging = 10,
}

impl Seen {
    pub fn is_runnable(self) -> bool {
        matches!(self, Self::OnCpu | Self::Ready)
    }
}

/// How one thread's counters changed between two readings.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Change {
    /// The system's id for it.
    #[prost(uint32, tag = "1")]
    pub thread: u32,
    #[prost(sint64, tag = "2")]
    pub start_ns: i64,
    #[prost(uint64, tag = "3")]
    pub length_ns: u64,
    #[prost(uint64, tag = "4")]
    pub cpu_ns: u64,
    /// The kernel adds a wait for the CPU when it ends, so some of this may belong to the change before.
    #[prost(uint64, tag = "5")]
    pub ready_ns: u64,
    /// How long the process's cgroup was throttled meanwhile, summed over the cores.
    #[prost(uint64, tag = "6")]
    pub throttled_ns: u64,
    /// The part of `cpu_ns` that went to page faults.
    #[prost(uint64, tag = "7")]
    pub faulting_ns: u64,
    #[prost(uint32, tag = "8")]
    pub faults: u32,
    /// How often it was given a CPU.
    #[prost(uint32, tag = "9")]
    pub turns: u32,
    #[prost(enumeration = "Seen", tag = "10")]
    pub before: i32,
    #[prost(enumeration = "Seen", tag = "11")]
    pub after: i32,
}

impl Change {
    pub fn end_ns(&self) -> i64 {
        self.start_ns.saturating_add_unsigned(self.length_ns)
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Resident {
    #[prost(sint64, tag = "1")]
    pub at_ns: i64,
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
}

/// In a recording, times are by the steady clock. In a trace, they count from `origin_unix_ns`.
#[derive(Clone, PartialEq, Message)]
pub struct Readings {
    /// In any order. Two that start together are the same quiet time, seen sooner and later.
    #[prost(message, repeated, tag = "1")]
    pub changes: Vec<Change>,
    /// The process's resident memory.
    #[prost(message, repeated, tag = "2")]
    pub resident: Vec<Resident>,
    /// The kernel's names for the threads, by their ids.
    #[prost(btree_map = "uint32, string", tag = "3")]
    pub names: BTreeMap<u32, String>,
    #[prost(int64, tag = "4")]
    pub origin_unix_ns: i64,
    #[prost(message, required, tag = "5")]
    pub stacks: Samples,
    /// Only with a counting allocator.
    #[prost(message, repeated, tag = "6")]
    pub heap: Vec<HeapReading>,
}

impl Readings {
    /// Keeps those that say something of this time.
    pub fn keep_within(&mut self, time_ns: RangeInclusive<i64>) {
        let (first_ns, last_ns) = time_ns.into_inner();
        self.changes.retain(|change| change.end_ns() >= first_ns && change.start_ns <= last_ns);
        self.resident.sort_by_key(|resident| resident.at_ns);
        let earlier = self.resident.partition_point(|resident| resident.at_ns <= first_ns);
        self.resident.drain(..earlier.saturating_sub(1));
        self.resident.retain(|resident| resident.at_ns <= last_ns);
        self.stacks.keep_within(&(first_ns..=last_ns));
        // Earlier ones stay, as memory may grow for far longer than a ring holds events.
        heap::keep_until(&mut self.heap, last_ns);
        self.drop_unused_names();
    }

    pub fn drop_unused_names(&mut self) {
        let mut used: foldhash::HashSet<u32> = self.changes.iter().map(|change| change.thread).collect();
        used.extend(self.stacks.samples.iter().map(|sample| sample.thread));
        self.names.retain(|thread, _| used.contains(thread));
    }

    /// Gives every time another base.
    pub fn move_times(&mut self, moved_ns: impl Fn(i64) -> i64) {
        for change in &mut self.changes {
            let end_ns = moved_ns(change.end_ns());
            change.start_ns = moved_ns(change.start_ns);
            change.length_ns = end_ns.saturating_sub(change.start_ns).max(0) as u64;
        }
        for resident in &mut self.resident {
            resident.at_ns = moved_ns(resident.at_ns);
        }
        for reading in &mut self.heap {
            reading.at_ns = moved_ns(reading.at_ns);
        }
        self.stacks.move_times(moved_ns);
    }
}

impl Trace {
    /// With times from the trace's origin. Empty if it has none, or none that can be decoded.
    pub fn readings(&self) -> Readings {
        let stats = self.planes.iter().filter_map(|plane| plane.stat(names::THREAD_STATES));
        let stored =
            stats.filter(|stat| stat.kind == StatKind::Bytes).map(|stat| &self.byte_strings[stat.bits as usize]);
        let mut readings = stored.filter_map(|bytes| Readings::decode(&bytes[..]).ok()).next().unwrap_or_default();
        let shift_ns = readings.origin_unix_ns.saturating_sub(self.origin_ns.unwrap_or(0));
        readings.move_times(|ns| ns.saturating_add(shift_ns));
        readings
    }

    /// Keeps those of the time that its events take up.
    pub fn cut_readings(&mut self) {
        const PS_PER_NS: i64 = 1000;
        let first_start = self.events.iter().map(|event| event.start).min().unwrap_or(0);
        let last_end = self.events.iter().map(|event| event.end()).max().unwrap_or(0);
        let mut readings = self.readings();
        readings.keep_within(first_start / PS_PER_NS..=last_end / PS_PER_NS);
        self.set_readings(readings);
    }

    /// Replaces any that it has. Their times count from the trace's origin.
    pub fn set_readings(&mut self, mut readings: Readings) {
        let Some(host) = self.planes.iter_mut().find(|plane| plane.is_host()) else { return };
        host.stats.retain(|stat| stat.key != names::THREAD_STATES);
        if readings.changes.is_empty() && readings.stacks.samples.is_empty() && readings.heap.is_empty() {
            return;
        }
        readings.origin_unix_ns = self.origin_ns.unwrap_or(0);
        host.stats.push(Stat {
            key: names::THREAD_STATES,
            kind: StatKind::Bytes,
            bits: self.byte_strings.len() as u64,
        });
        self.byte_strings.push(readings.encode_to_vec().into());
    }
}
