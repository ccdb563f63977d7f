//! Which ops held memory when, as recordings and traces store it. `readings.proto` has the schema.

use std::collections::BTreeMap;

use prost::Message;

/// An estimate of the live heap at one moment, from sampled blocks.
#[derive(Clone, PartialEq, Message)]
pub struct HeapReading {
    #[prost(sint64, tag = "1")]
    pub at_ns: i64,
    /// By the name of the op that allocated them.
    #[prost(btree_map = "string, uint64", tag = "2")]
    pub bytes_by_op: BTreeMap<String, u64>,
    /// No op that is left out holds more than this.
    #[prost(uint64, tag = "3")]
    pub most_unlisted_bytes: u64,
    /// What was allocated in no recorded scope, as before the capture began.
    #[prost(uint64, tag = "4")]
    pub outside_bytes: u64,
    /// How many bytes a sample stands for.
    #[prost(uint64, tag = "5")]
    pub sample_bytes: u64,
    /// How many samples so far have found a table full.
    #[prost(uint64, tag = "6")]
    pub lost_samples: u64,
}

impl HeapReading {
    /// For an op that is left out, it is an upper bound.
    pub fn bytes_of(&self, op: &str) -> u64 {
        self.bytes_by_op.get(op).copied().unwrap_or(self.most_unlisted_bytes)
    }
}

/// Sorts them, and drops those after the first that has all that was allocated by `last_ns`.
pub fn keep_until(readings: &mut Vec<HeapReading>, last_ns: i64) {
    readings.sort_by_key(|reading| reading.at_ns);
    readings.truncate(readings.partition_point(|reading| reading.at_ns < last_ns) + 1);
}
