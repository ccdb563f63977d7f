//! Traces with literal samples of stacks. Times are in milliseconds, and thread 1 has the first line.

use std::collections::BTreeMap;

use traceme::xspace::{Message, XSpace, XStatValue};

use crate::literal::xspace;

const MS: u64 = 1_000_000;

/// The values that `src/trace/model/readings.proto` gives.
pub const BLOCKED_ONLY: i32 = 3;
pub const PERF_EVENTS: i32 = 4;
const ON_CPU: i32 = 1;
const LOCK: i32 = 5;

/// The schema as `src/trace/model/readings.proto` gives it, so that a change to the stored form fails here.
#[derive(prost::Message)]
struct Sample {
    #[prost(uint32, tag = "1")]
    thread: u32,
    #[prost(sint64, tag = "2")]
    at: i64,
    #[prost(uint64, tag = "3")]
    weight: u64,
    #[prost(uint64, tag = "4")]
    still: u64,
    #[prost(uint32, tag = "5")]
    frame: u32,
    #[prost(bool, tag = "6")]
    is_blocked: bool,
    #[prost(bool, tag = "7")]
    is_cut: bool,
}

#[derive(prost::Message, PartialEq)]
struct Frame {
    #[prost(uint32, tag = "1")]
    caller: u32,
    #[prost(uint32, tag = "2")]
    binary: u32,
    #[prost(uint32, tag = "4")]
    function: u32,
}

#[derive(prost::Message, PartialEq)]
struct Binary {
    #[prost(string, tag = "1")]
    path: String,
    #[prost(bool, tag = "3")]
    is_program: bool,
}

#[derive(prost::Message)]
struct Samples {
    #[prost(message, repeated, tag = "1")]
    samples: Vec<Sample>,
    #[prost(btree_map = "uint32, message", tag = "2")]
    frames: BTreeMap<u32, Frame>,
    #[prost(btree_map = "uint32, message", tag = "3")]
    binaries: BTreeMap<u32, Binary>,
    #[prost(btree_map = "uint32, string", tag = "4")]
    functions: BTreeMap<u32, String>,
    #[prost(int32, tag = "5")]
    sampling: i32,
}

#[derive(prost::Message)]
struct Change {
    #[prost(uint32, tag = "1")]
    thread: u32,
    #[prost(sint64, tag = "2")]
    start: i64,
    #[prost(uint64, tag = "3")]
    length: u64,
    #[prost(uint64, tag = "4")]
    cpu: u64,
    #[prost(int32, tag = "10")]
    before: i32,
    #[prost(int32, tag = "11")]
    after: i32,
}

#[derive(prost::Message)]
struct Readings {
    #[prost(message, repeated, tag = "1")]
    changes: Vec<Change>,
    #[prost(message, required, tag = "5")]
    stacks: Samples,
}

/// A stack is written from the outermost function in, with ` > ` between them. One that is cut begins with `...`.
pub struct Sampled {
    events: String,
    readings: Readings,
}

impl Sampled {
    pub fn new(sampling: i32) -> Self {
        let binaries = [(1, Binary { path: "/opt/app".into(), is_program: true })].into();
        let stacks = Samples { binaries, sampling, ..Samples::default() };
        Self { events: String::new(), readings: Readings { changes: Vec::new(), stacks } }
    }

    pub fn event(&mut self, name: &str, start: u64, end: u64, stats: &str) {
        self.events += &format!("{name}[{},{}]{{{stats}}} ", start * MS, (end - start) * MS);
    }

    /// Later events are on a line of their own.
    pub fn end_line(&mut self) {
        self.events += "/ ";
    }

    pub fn step(&mut self, number: u64, start: u64, end: u64) {
        self.event("request", start, end, &format!("_r=1,step_num={number}"));
    }

    /// It has a sample in the middle of each 10 ms.
    pub fn run(&mut self, thread: u32, start: u64, end: u64, stack: &str) {
        self.change(thread, start, end, ON_CPU);
        if self.readings.stacks.sampling == BLOCKED_ONLY {
            return;
        }
        self.add_samples(thread, start + 5..end, stack);
    }

    /// Adds as many samples again.
    pub fn sample_again(&mut self, thread: u32, start: u64, end: u64, stack: &str) {
        self.add_samples(thread, start + 2..end, stack);
    }

    fn add_samples(&mut self, thread: u32, time: std::ops::Range<u64>, stack: &str) {
        for at in time.step_by(10) {
            let sample = Sample { weight: 10 * MS, ..self.sample(thread, at, stack) };
            self.readings.stacks.samples.push(sample);
        }
    }

    /// It is first seen after 1 ms, and last seen 1 ms before its end.
    pub fn wait(&mut self, thread: u32, start: u64, end: u64, stack: &str) {
        self.change(thread, start, end, LOCK);
        let still = (end - start - 2) * MS;
        let sample = Sample { weight: 2 * MS, still, is_blocked: true, ..self.sample(thread, start + 1, stack) };
        self.readings.stacks.samples.push(sample);
    }

    fn change(&mut self, thread: u32, start: u64, end: u64, seen: i32) {
        let length = (end - start) * MS;
        let cpu = if seen == ON_CPU { length } else { 0 };
        let start = (start * MS) as i64;
        self.readings.changes.push(Change { thread, start, length, cpu, before: seen, after: seen });
    }

    fn sample(&mut self, thread: u32, at: u64, stack: &str) -> Sample {
        let Samples { frames, functions, .. } = &mut self.readings.stacks;
        let mut frame = 0;
        for name in stack.trim_start_matches("...").split(" > ") {
            let id = frames.len() as u32 + 1;
            frames.insert(id, Frame { caller: frame, binary: 1, function: id });
            functions.insert(id, name.into());
            frame = id;
        }
        Sample { thread, at: (at * MS) as i64, frame, is_cut: stack.starts_with("..."), ..Sample::default() }
    }

    pub fn xspace(&self) -> XSpace {
        let mut space = xspace(&format!("#/host:CPU{{_thread_states=0,_thread_ids='1=1'}} {}", self.events));
        space.planes[0].stats[0].value = Some(XStatValue::BytesValue(self.readings.encode_to_vec()));
        space
    }
}
