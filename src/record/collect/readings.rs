//! Gives a trace the readings of its threads' states.

use foldhash::HashSet;

use super::timebase::Timebase;
use crate::trace::model::{Readings, Trace};

const PS_PER_NS: i64 = 1000;

/// `readings` are by the steady clock. Only those of the time that the trace has events of are kept.
pub fn add(trace: &mut Trace, mut readings: Readings, timebase: &Timebase, has_other_threads: bool) {
    let firsts = trace.lines.iter().map(|line| trace.events[line.events.start].start);
    let Some(first_start) = firsts.min() else { return };
    if !has_other_threads {
        let own: HashSet<u64> = trace.lines.iter().filter_map(|line| line.system_id).collect();
        readings.heap.clear();
        readings.changes.retain(|change| own.contains(&change.thread.into()));
        readings.stacks.samples.retain(|sample| own.contains(&sample.thread.into()));
    }
    readings.move_times(|steady_ns| timebase.ns_of_steady(steady_ns.max(0) as u64));
    let since = first_start.max(*timebase.period.start());
    let until = timebase.end.min(*timebase.period.end());
    readings.keep_within(since / PS_PER_NS..=until / PS_PER_NS);
    trace.set_readings(readings);
}
