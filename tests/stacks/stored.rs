//! Reads a trace's samples by the schema in `src/trace/model/readings.proto`.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use prost::Message;
use traceme::xspace::XStatValue;
use traceme::{HostTracer, Profile};

#[derive(Message)]
struct Readings {
    #[prost(message, required, tag = "5")]
    stacks: Samples,
}

#[derive(Message)]
pub struct Samples {
    #[prost(message, repeated, tag = "1")]
    pub samples: Vec<Sample>,
    #[prost(btree_map = "uint32, message", tag = "2")]
    pub frames: BTreeMap<u32, Frame>,
    #[prost(btree_map = "uint32, message", tag = "3")]
    pub binaries: BTreeMap<u32, Binary>,
    #[prost(btree_map = "uint32, string", tag = "4")]
    pub functions: BTreeMap<u32, String>,
    #[prost(int32, tag = "5")]
    pub sampling: i32,
}

#[derive(Message)]
pub struct Sample {
    #[prost(uint32, tag = "1")]
    pub thread: u32,
    #[prost(uint64, tag = "3")]
    pub weight_ns: u64,
    #[prost(uint64, tag = "4")]
    pub still_ns: u64,
    #[prost(uint32, tag = "5")]
    pub frame: u32,
    #[prost(bool, tag = "6")]
    pub is_blocked: bool,
    #[prost(bool, tag = "7")]
    pub is_cut: bool,
}

#[derive(PartialEq, Message)]
pub struct Frame {
    #[prost(uint32, tag = "1")]
    pub caller: u32,
    #[prost(uint32, tag = "2")]
    pub binary: u32,
    #[prost(uint64, tag = "3")]
    pub offset: u64,
    #[prost(uint32, tag = "4")]
    pub function: u32,
}

#[derive(PartialEq, Message)]
pub struct Binary {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(bytes = "vec", tag = "2")]
    pub build_id: Vec<u8>,
    #[prost(bool, tag = "3")]
    pub is_program: bool,
    #[prost(bool, tag = "4")]
    pub is_stripped: bool,
}

impl Samples {
    pub fn of(profile: &Profile) -> Self {
        for plane in profile.to_xspace().planes {
            for stat in plane.stats {
                if plane.stat_metadata[&stat.metadata_id].name == "_thread_states"
                    && let Some(XStatValue::BytesValue(bytes)) = stat.value
                {
                    return Readings::decode(&bytes[..]).unwrap().stacks;
                }
            }
        }
        Self::default()
    }

    /// Waits until a running capture has what is wanted.
    pub fn once(tracer: &HostTracer, is_complete: impl Fn(&Self) -> bool) -> Self {
        let began = Instant::now();
        loop {
            let samples = Self::of(&tracer.snapshot());
            if is_complete(&samples) {
                return samples;
            }
            let stacks: Vec<_> = samples.samples.iter().map(|sample| samples.names(sample)).collect();
            assert!(began.elapsed() < Duration::from_secs(30), "{stacks:#?}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// The innermost first.
    pub fn stack(&self, sample: &Sample) -> impl Iterator<Item = &Frame> {
        std::iter::successors(self.frames.get(&sample.frame), |frame| self.frames.get(&frame.caller))
    }

    pub fn names(&self, sample: &Sample) -> Vec<&str> {
        self.stack(sample).map(|frame| self.functions.get(&frame.function).map_or("?", String::as_str)).collect()
    }

    /// The samples of threads that were blocked within this function.
    pub fn blocked_in(&self, function: &str) -> Vec<&Sample> {
        let suffix = format!("::{function}");
        let is_within = |sample: &Sample| self.names(sample).iter().any(|name| name.ends_with(&suffix));
        self.samples.iter().filter(|sample| sample.is_blocked && is_within(sample)).collect()
    }

    pub fn has(&self, function: &str) -> bool {
        !self.blocked_in(function).is_empty()
    }

    pub fn time_in(&self, function: &str) -> Duration {
        Duration::from_nanos(self.blocked_in(function).iter().map(|sample| sample.weight_ns + sample.still_ns).sum())
    }
}
