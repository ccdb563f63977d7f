//! Builds two hosts' traces from any bytes, out of the names that mean something and of small or extreme numbers.
//!
//! Every edit of a sketch gives a valid file, in which links, steps and equal times are likely.

use prost::encoding::{bytes, sint64, uint64};
use traceme::xspace::{XEvent, XEventData, XEventMetadata, XLine, XPlane, XSpace, XStat, XStatMetadata, XStatValue};

#[rustfmt::skip]
pub const NAMES: &[&str] = &[
    "a", "train", "ThreadpoolListener::Record", "ThreadpoolListener::StartRegion", "ThreadpoolListener::StopRegion",
    "ThreadpoolListener::Region", "traceme::SpanStart", "TraceContext", "FunctionRun", "SessionRun", "RunGraph",
    "ExecutorState::Process", "ExecutorDoneCallback", "EagerExecute", "EagerKernelExecute", "EagerLocalExecute",
    "KernelLaunch", "KernelExecute", "ProcessBatch", "BatchingSessionRun", "WhileOp-StartBody", "n:MatMul", "n:op[x]",
    "Iterator::Batch::Map", "IteratorGetNext:IteratorGetNext", "IteratorGetNextOp::DoCompute", "MemcpyHToD",
    "x:InfeedEnqueue", "InstantiatedCapturedFunction::Run", "ncclAllReduce", "IDLE", "", "é\u{1b}\n\"</script>界", "7",
    "traceme::Wake",
];
#[rustfmt::skip]
pub const KEYS: &[&str] = &[
    "_r", "_a", "_wait", "_pt", "_p", "_ct", "_c", "_pid", "_rule_p", "_rule_c", "_unfinished", "_partial", "_activity",
    "_cancelled", "_ipl_stage_id", "_ipl_stage_name", "step_name", "is_eager", "flow", "tf_op", "id", "step_num",
    "iter_num", "graph_type", "is_func", "correlation_id", "value", "function_step_id", "process_id",
    "profile_start_time", "profile_stop_time", "dropped_events", "dropped_arguments", "overwritten_events", "hlo_op",
    "hlo_module", "hlo_category", "program_id", "flops", "model_flops", "bytes_accessed", "memory_access_breakdown",
    "kernel_details", "memcpy_details", "equation", "shape", "tf_function_call", "tracing_count", "clock_rate",
    "core_count", "compute_cap_major", "compute_cap_minor", "memory_bandwidth", "device_vendor",
    "peak_teraflops_per_second", "group_id", "_wakes", "_more_c", "_thread_states", "_thread_ids",
    "symbol_id", "source", "source_stack", "device_offset_ps", "device_duration_ps", "core_details",
    "Time Scale Multiplier", "gpu_device_name",
];
#[rustfmt::skip]
pub const TEXTS: &[&str] = &[
    "", "a", "train 1", "train 2", "train -9223372036854775808", "n:MatMul", "Nvidia", "AMD", "eager", "traced-xla",
    "regs:4294967295 static_shared:1 dynamic_shared:1 grid:4294967295,9,1 block:1,2 occ_pct:NaN",
    "num_bytes:18446744073709551615 async:1", "infeed", "f.py:7", "1", "é\u{1b}\n\"界",
];
#[rustfmt::skip]
pub const EXTREMES: &[i64] = &[
    -1, i64::MIN, i64::MAX, (1 << 62) - 1, -(1 << 61), 1 << 61, (1 << 61) - 1, 1 << 32, u32::MAX as i64, i32::MAX as i64,
    0xdead_beef, 1_700_000_000_000_000_000, 1_700_000_000_000_000_009, 4_000_000_000_000_000, 499, 1,
];
pub const FLOATS: &[f64] = &[f64::NAN, f64::INFINITY, f64::MIN, f64::MAX, f64::MIN_POSITIVE, -0.0, 1.0, 0.5];
const PLANES: &[&str] =
    &["/host:CPU", "/device:GPU:0", "/device:GPU:1", "/device:TPU:0", "/device:TPU:1", "Task Environment", ""];
const LINES: &[&str] = &["main", "worker", "_counters_", "Steps", "XLA Modules", "XLA Ops", "spans 1", ""];
const LINK_TYPES: &[i64] = &[0, 15, 100, 9];
/// Times are multiples of this, so that they often tie.
const TICK_PS: i64 = 10_000_000;
/// A host with thread states has ticks of this length instead, as nothing is told of under a millisecond.
const LONG_TICK_NS: i64 = 1_000_000;

struct Sketch<'a> {
    unread: &'a [u8],
    tick_ps: i64,
}

pub fn hosts(bytes: &[u8]) -> [XSpace; 2] {
    let mut sketch = Sketch { unread: bytes, tick_ps: TICK_PS };
    ["a", "b"].map(|host| sketch.space(host))
}

fn stat(key: &str, value: XStatValue) -> XStat {
    XStat { metadata_id: KEYS.iter().position(|known| *known == key).unwrap() as i64, value: Some(value) }
}

fn int_stat(key: &str, number: i64) -> XStat {
    stat(key, XStatValue::Int64Value(number))
}

/// Adds the metadata that a plane's events and stats refer to. A name's id is its position in its list.
fn describe(plane: &mut XPlane) {
    let events = || plane.lines.iter().flat_map(|line| &line.events);
    for id in events().map(|event| event.metadata_id) {
        plane.event_metadata.insert(id, XEventMetadata { id, name: NAMES[id as usize].into(), ..Default::default() });
    }
    for id in events().flat_map(|event| &event.stats).chain(&plane.stats).map(|stat| stat.metadata_id) {
        plane.stat_metadata.insert(id, XStatMetadata { id, name: KEYS[id as usize].into(), ..Default::default() });
    }
}

/// A TPU describes an op in its metadata, so that gets a program, a symbol and the stats of the op's first event.
fn share_stats(tpu: &mut XPlane) {
    let ids = [int_stat("program_id", 1), int_stat("symbol_id", 1)];
    for id in ids.iter().map(|stat| stat.metadata_id) {
        tpu.stat_metadata.insert(id, XStatMetadata { id, name: KEYS[id as usize].into(), ..Default::default() });
    }
    for event in tpu.lines.iter().flat_map(|line| &line.events) {
        let metadata = tpu.event_metadata.get_mut(&event.metadata_id).unwrap();
        if metadata.stats.is_empty() {
            metadata.stats = [&event.stats[..], &ids].concat();
        }
    }
}

impl Sketch<'_> {
    fn byte(&mut self) -> u8 {
        self.unread.split_off_first().copied().unwrap_or_default()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    /// A multiple of `unit`, or an extreme.
    fn number(&mut self, unit: i64, below: u8) -> i64 {
        let byte = self.byte();
        // The highest bytes stand for the extremes.
        match EXTREMES.get(usize::from(u8::MAX - byte)) {
            Some(&extreme) => extreme,
            None => i64::from(byte % below) * unit,
        }
    }

    fn space(&mut self, host: &str) -> XSpace {
        let mut planes = vec![XPlane { name: PLANES[0].into(), ..XPlane::default() }];
        self.tick_ps = TICK_PS;
        if self.byte() % 4 == 3 {
            self.tick_ps = LONG_TICK_NS * 1000;
            planes[0].stats.push(stat("_thread_states", XStatValue::BytesValue(self.readings())));
            planes[0].stats.push(stat("_thread_ids", XStatValue::StrValue("0=0,1=1,2=2,3=0".into())));
        }
        while !self.unread.is_empty() {
            let plane = planes.last_mut().unwrap();
            // The width of an arm's range is its weight.
            match self.byte() % 32 {
                edit @ 0..=24 => {
                    if plane.lines.is_empty() {
                        plane.lines.push(XLine::default());
                    }
                    let line = plane.lines.last_mut().unwrap();
                    self.edit_events(&mut line.events, edit);
                }
                25..=28 => plane.lines.push(self.line()),
                29 => plane.stats.push(self.stat()),
                30 => planes.push(self.plane()),
                _ => break,
            }
        }
        for plane in &mut planes {
            describe(plane);
        }
        for tpu in planes.iter_mut().filter(|plane| plane.name.contains("TPU")) {
            share_stats(tpu);
        }
        XSpace { planes, hostnames: vec![host.into()], ..XSpace::default() }
    }

    /// The `Readings` message of `src/trace/model/readings.proto`. Thread 3 has no line.
    fn readings(&mut self) -> Vec<u8> {
        let mut readings = Vec::new();
        for _ in 0..self.byte() % 16 {
            let mut change = Vec::new();
            uint64::encode(1, &u64::from(self.byte() % 4), &mut change);
            sint64::encode(2, &self.number(LONG_TICK_NS, 128), &mut change);
            // The length, and the times in it.
            for tag in 3..=7 {
                uint64::encode(tag, &(self.number(LONG_TICK_NS, 64) as u64), &mut change);
            }
            // Faults, turns, and what was seen at each end.
            for tag in 8..=11 {
                uint64::encode(tag, &(self.number(1, 12) as u64), &mut change);
            }
            bytes::encode(1, &change, &mut readings);
        }
        for _ in 0..self.byte() % 4 {
            let mut resident = Vec::new();
            sint64::encode(1, &self.number(LONG_TICK_NS, 128), &mut resident);
            uint64::encode(2, &(self.number(1, 4) as u64), &mut resident);
            bytes::encode(2, &resident, &mut readings);
        }
        readings
    }

    fn plane(&mut self) -> XPlane {
        let id = self.number(1, 4);
        let name = self.pick(PLANES).into();
        XPlane { id, name, ..XPlane::default() }
    }

    fn line(&mut self) -> XLine {
        let id = self.number(1, 8);
        let name = self.pick(LINES).into();
        let timestamp_ns = self.number(1, 2);
        XLine { id, name, timestamp_ns, ..XLine::default() }
    }

    /// Adds events, or adds to the last one.
    fn edit_events(&mut self, events: &mut Vec<XEvent>, edit: u8) {
        let Some(last) = events.last_mut() else {
            events.push(self.event());
            return;
        };
        match edit {
            0..=8 => events.push(self.event()),
            9 => {
                let copies = self.copies_of(last);
                events.extend(copies);
            }
            10..=12 => last.stats.extend(self.link("_pt", "_p")),
            13..=15 => last.stats.extend(self.link("_ct", "_c")),
            16 => last.stats.extend([int_stat("_r", 1), int_stat("step_num", self.number(1, 16))]),
            17 => last.stats.push(int_stat(self.pick(&["_wait", "_a"]), 1)),
            18 => last.data = Some(XEventData::NumOccurrences(self.number(1, 4))),
            _ => last.stats.push(self.stat()),
        }
    }

    fn event(&mut self) -> XEvent {
        XEvent {
            metadata_id: i64::from(self.byte()) % NAMES.len() as i64,
            data: Some(XEventData::OffsetPs(self.number(self.tick_ps, 128))),
            duration_ps: self.number(self.tick_ps, 64),
            stats: Vec::new(),
        }
    }

    /// A run of like events, since only many steps have a slow one among them.
    fn copies_of(&mut self, event: &XEvent) -> Vec<XEvent> {
        let gap = self.number(self.tick_ps, 64);
        let count = self.byte() % 8;
        let mut next = event.clone();
        let mut copies = Vec::new();
        for _ in 0..count {
            if let Some(XEventData::OffsetPs(offset)) = &mut next.data {
                *offset = offset.saturating_add(gap);
            }
            copies.push(next.clone());
        }
        copies
    }

    /// One end of a link.
    fn link(&mut self, type_key: &str, id_key: &str) -> [XStat; 2] {
        [int_stat(type_key, self.pick(LINK_TYPES)), int_stat(id_key, self.number(1, 4))]
    }

    fn stat(&mut self) -> XStat {
        let key = self.pick(KEYS);
        let value = match self.byte() % 8 {
            0..=2 => XStatValue::Int64Value(self.number(1, 4)),
            3 => XStatValue::Uint64Value(self.number(1, 16) as u64),
            4 => XStatValue::DoubleValue(self.pick(FLOATS)),
            5 => XStatValue::BytesValue((0..self.byte() % 16).map(|_| self.byte()).collect()),
            _ => XStatValue::StrValue(self.pick(TEXTS).into()),
        };
        stat(key, value)
    }
}
