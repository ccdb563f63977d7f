//! Op metrics of the TPUs, in all and for each core's steps.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::numbers::{Extent, add, unsigned};
use super::proto::{OpMetrics, OpMetricsDb};
use super::table::{OpTable, Tally};
use super::tpu_cores::{self, Core};
use super::tpu_op_types::{self, OpType};
use crate::stats::device::stat_keys::{self as keys, Keys};
use crate::stats::device::{TimedOp, TpuClock, tpu};
use crate::trace::model::Trace;

#[derive(Default)]
pub struct TpuOps {
    pub total: OpMetricsDb,
    /// Each core's steps, by core id and then by group index. A core that has none is absent.
    pub steps: BTreeMap<u32, BTreeMap<usize, CoreStep>>,
}

/// A step that a core has a marker and an op for.
pub struct CoreStep {
    pub marker: Extent,
    pub ops: OpMetricsDb,
}

/// The events of one op.
#[derive(Clone, Copy, Default)]
struct OpTimes {
    tally: Tally,
    normalized: u64,
    normalized_self: u64,
}

/// The times of each op, keyed by event type.
type TimesByOp = HashMap<u32, OpTimes>;

struct Measurer<'a> {
    trace: &'a Trace,
    clock: TpuClock<'a>,
    types: HashMap<u32, OpType>,
    scale_key: keys::Key,
}

pub fn measure(trace: &Trace, keys: &Keys, cores: &[Core]) -> TpuOps {
    let mut ops = TpuOps::default();
    if cores.is_empty() {
        return ops;
    }
    let scale_key = trace.strings.find("Time Scale Multiplier");
    let measurer = Measurer { trace, clock: TpuClock::of(trace), types: tpu_op_types::all(trace, keys), scale_key };
    let mut total = OpTable::default();
    for core in cores.iter().filter(|core| core.plane.is_tensor_core()) {
        let (db, steps) = measurer.measure_core(core);
        total.add(db);
        if !steps.is_empty() {
            ops.steps.insert(core.id, steps);
        }
    }
    let is_waiting = |ty| measurer.types.get(&ty).is_some_and(|op| tpu::is_waiting(&trace.strings[op.category]));
    total.add(tpu_cores::duty(trace, cores, is_waiting));
    ops.total = total.finish();
    ops
}

impl Measurer<'_> {
    fn measure_core(&self, core: &Core) -> (OpMetricsDb, BTreeMap<usize, CoreStep>) {
        let trace = self.trace;
        let mut extent = Extent::EMPTY;
        let mut markers = BTreeMap::<usize, Extent>::new();
        for line in trace.lines_of(core.plane).iter().filter(|line| trace.is_step_line(line)) {
            for marker in &trace.events[line.events.clone()] {
                let span = self.clock.span(marker);
                extent.cover(span);
                if let Some(group) = marker.group_index() {
                    markers.entry(group).or_insert(Extent::EMPTY).cover(span);
                }
            }
        }

        let mut all = TimesByOp::default();
        let mut by_step = BTreeMap::<usize, TimesByOp>::new();
        for line in trace.lines_of(core.plane).iter().filter(|line| tpu::is_op_line(trace, line)) {
            self.clock.visit(line, |op| {
                extent.cover(op.span);
                self.count(&mut all, &op);
                if let Some(group) = trace.events[op.event].group_index().filter(|group| markers.contains_key(group)) {
                    self.count(by_step.entry(group).or_default(), &op);
                }
            });
        }

        let mut steps = BTreeMap::new();
        for (group, times) in by_step {
            let ops = self.table(times, |_, _| {}).finish_one_core();
            steps.insert(group, CoreStep { marker: markers[&group], ops });
        }
        let mut table = self.table(all, |op, row| op.add_long_texts(trace, row));
        table.close(extent.length());
        (table.finish_one_core(), steps)
    }

    fn count(&self, times: &mut TimesByOp, op: &TimedOp) {
        let time = op.span.end.abs_diff(op.span.start);
        let self_time = unsigned(op.self_time);
        let event = &self.trace.events[op.event];
        let stated_scale = self.scale_key.and_then(|key| self.trace.value(self.trace.stat(event, key)?)?.as_f64());
        let scaled = |time: u64| stated_scale.map_or(time, |scale| (time as f64 * scale) as u64);
        let times = times.entry(event.ty).or_default();
        // As in XProf, the least time is by the host's clock.
        let own_time = unsigned(event.duration);
        let least = if times.tally.count == 0 { own_time } else { times.tally.least.min(own_time) };
        times.tally.count(time, self_time, false);
        times.tally.least = least;
        add(&mut times.normalized, scaled(time));
        add(&mut times.normalized_self, scaled(self_time));
    }

    fn table(&self, times: TimesByOp, complete: impl Fn(&OpType, &mut OpMetrics)) -> OpTable {
        let mut table = OpTable::default();
        for (ty, times) in times {
            let Some(op) = self.types.get(&ty).filter(|op| op.has_row()) else { continue };
            let mut row = OpMetrics { normalized_time_ps: times.normalized, ..op.brief_row(self.trace, times.tally) };
            complete(op, &mut row);
            table.add(OpMetricsDb {
                total_op_time_ps: row.self_time_ps,
                normalized_total_op_time_ps: times.normalized_self,
                metrics_db: vec![row],
                ..OpMetricsDb::default()
            });
        }
        table
    }
}
