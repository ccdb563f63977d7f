//! Sampled stacks as pprof's `Profile` message, gzipped.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use prost::Message;

use super::narrow::Sieve;
use crate::Profile;
use crate::stats::functions::sampled::{Sampled, Sighting};
use crate::stats::functions::scopes::thread_names;
use crate::stats::functions::stack::CUT;
use crate::trace::model::Value;
use crate::trace::model::samples::Binary;

const PS_PER_NS: i64 = 1000;

/// The parts of pprof's `profile.proto` that are written. Texts are positions in `string_table`, and ids count from 1.
#[derive(Message)]
struct Pprof {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// The innermost first.
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    label: Vec<Label>,
}

#[derive(Message, PartialEq, Eq, PartialOrd, Ord)]
struct Label {
    #[prost(int64, tag = "1")]
    key: i64,
    #[prost(int64, tag = "2")]
    text: i64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "3")]
    memory_limit: u64,
    #[prost(int64, tag = "5")]
    filename: i64,
    #[prost(int64, tag = "6")]
    build_id: i64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
}

/// Takes one host at a time.
pub struct PprofWriter {
    profile: Pprof,
    strings: HashMap<String, i64>,
    /// By path and build id.
    mappings: HashMap<(i64, i64), u64>,
    /// By mapping, address and function.
    locations: HashMap<(u64, u64, u64), u64>,
    /// By name.
    functions: HashMap<i64, u64>,
    /// CPU time and blocked time, by locations and labels.
    times: BTreeMap<(Vec<u64>, Vec<Label>), [i64; 2]>,
}

impl PprofWriter {
    pub fn new() -> Self {
        let mut writer = Self {
            profile: Pprof::default(),
            strings: HashMap::default(),
            mappings: HashMap::default(),
            locations: HashMap::default(),
            functions: HashMap::default(),
            times: BTreeMap::new(),
        };
        // The format wants the empty text first.
        writer.text("");
        for name in ["cpu", "blocked"] {
            let value_type = ValueType { name: writer.text(name), unit: writer.text("nanoseconds") };
            writer.profile.sample_type.push(value_type);
        }
        writer.profile.default_sample_type = writer.text("cpu");
        writer
    }

    /// Returns how many samples it took.
    pub fn add(&mut self, host: &str, profile: &Profile, sieve: &Sieve) -> u64 {
        let trace = &profile.trace;
        if self.profile.time_nanos == 0 {
            self.profile.time_nanos = trace.origin_ns.unwrap_or(0);
        }
        // pprof takes the first mapping for the program's.
        for program in profile.states().stacks.binaries.values().filter(|binary| binary.is_program) {
            self.mapping(program);
        }
        let sampled = Sampled::of(profile);
        let threads = thread_names(profile);
        let mut count = 0;
        // There are far more samples than stacks.
        let mut alike = IndexMap::<_, (&Sighting, i64), RandomState>::default();
        for (sighting, scope) in sampled.all.iter().zip(sampled.scopes(profile)) {
            let scope = scope.map(|scope| &trace.events[scope]);
            if !sieve.keeps_sample(scope, sighting.at, sighting.until) {
                continue;
            }
            let op = scope.map(|scope| trace.op_of(scope));
            let kind = scope.and_then(|scope| scope.group_index()).map(|step| trace.groups[step].kind);
            let key = (Arc::as_ptr(&sighting.stack), sighting.thread, kind, op);
            let (_, time_ns) = alike.entry(key).or_insert((sighting, 0));
            *time_ns = time_ns.saturating_add(sighting.time() / PS_PER_NS);
            count += 1;
        }
        for ((_, thread, kind, op), (sighting, time_ns)) in alike {
            let [kind, op] = [kind, op].map(|text| Some(&trace.strings[text?]));
            let thread = threads.get(&thread).copied();
            let mut labels = Vec::new();
            for (key, text) in [("host", Some(host)), ("thread", thread), ("step", kind), ("op", op)] {
                if let Some(text) = text.filter(|text| !text.is_empty()) {
                    labels.push(Label { key: self.text(key), text: self.text(text) });
                }
            }
            let locations = self.locations_of(profile, sighting);
            let time = &mut self.times.entry((locations, labels)).or_default()[usize::from(sighting.stack.is_blocked)];
            *time = time.saturating_add(time_ns);
        }
        count
    }

    fn locations_of(&mut self, profile: &Profile, sighting: &Sighting) -> Vec<u64> {
        let stored = &profile.states().stacks;
        let mut locations = Vec::new();
        for (frame, function) in stored.stack(sighting.frame).zip(&sighting.stack.functions) {
            let mapping = stored.binaries.get(&frame.binary).map_or(0, |binary| self.mapping(binary));
            locations.push(self.location(mapping, frame.offset, &function.name));
        }
        if sighting.stack.is_cut {
            locations.push(self.location(0, 0, CUT));
        }
        locations
    }

    fn text(&mut self, text: &str) -> i64 {
        if let Some(position) = self.strings.get(text) {
            return *position;
        }
        let position = self.profile.string_table.len() as i64;
        self.profile.string_table.push(text.into());
        self.strings.insert(text.into(), position);
        position
    }

    fn mapping(&mut self, binary: &Binary) -> u64 {
        let filename = self.text(&binary.path);
        let build_id = self.text(&Value::Bytes(&binary.build_id).to_string());
        *self.mappings.entry((filename, build_id)).or_insert_with(|| {
            let id = self.profile.mapping.len() as u64 + 1;
            // A mapping of all memory tells pprof that addresses are already the binary's own.
            self.profile.mapping.push(Mapping { id, memory_limit: u64::MAX, filename, build_id, has_functions: true });
            id
        })
    }

    fn location(&mut self, mapping_id: u64, address: u64, name: &str) -> u64 {
        let name = self.text(name);
        let function_id = *self.functions.entry(name).or_insert_with(|| {
            let id = self.profile.function.len() as u64 + 1;
            self.profile.function.push(Function { id, name });
            id
        });
        *self.locations.entry((mapping_id, address, function_id)).or_insert_with(|| {
            let id = self.profile.location.len() as u64 + 1;
            self.profile.location.push(Location { id, mapping_id, address, line: vec![Line { function_id }] });
            id
        })
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        for ((location_id, label), times) in self.times {
            self.profile.sample.push(Sample { location_id, value: times.into(), label });
        }
        let mut packed = GzEncoder::new(out, Compression::default());
        packed.write_all(&self.profile.encode_to_vec())?;
        packed.try_finish()
    }
}
