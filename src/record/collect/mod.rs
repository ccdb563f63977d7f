//! Turns a recording into a trace. It reads nothing but the recording, so it works the same on any process's.
//!
//! ```text
//! chunks ─split─► segments ─decode─► events and spans ─late values─► ─ranges─► ─timeline─► lines
//! ```

mod cost;
mod decode;
mod describe;
mod entries;
mod fit;
mod functions;
mod isolate;
mod late;
mod plans;
mod polls;
mod ranges;
mod readings;
mod request;
mod segments;
mod site_cache;
mod stand_ins;
mod sums;
mod targets;
mod texts;
mod thread_names;
mod threads;
mod timebase;
mod timeline;
mod types;
mod undecided;

use traceme_core::__runtime::Anchor;

use self::decode::Decoded;
use self::describe::Lacks;
use self::plans::Plans;
use self::segments::Survey;
use self::stand_ins::PendingTasks;
use self::timebase::Timebase;
use self::timeline::{Gaps, Timeline};
use self::types::Types;
use crate::record::recording::Recording;
use crate::trace::model::{Readings, Trace};

pub use self::cost::Cost;
pub use self::fit::{Keep, OPEN_SPAN_BYTES, OPEN_SPANS_ALWAYS_KEPT, fit, narrow, worst_cost};
pub use self::isolate::{isolate, isolation_bytes};
pub use self::request::Request;
pub use self::thread_names::{as_the_kernel_has_it, unnamed_thread};
pub use self::timebase::origin_ns;

/// The `readings` are of the threads' states, by the steady clock.
pub fn collect(recording: &Recording, request: &Request, readings: Readings) -> Trace {
    let survey = Survey::of(recording);
    let anchors: Vec<Anchor> = survey.segments.iter().map(|segment| segment.begun).collect();
    let timebase = Timebase::new(recording, anchors, &request.period);
    let counts_allocations = survey.segments.iter().any(|segment| segment.batch.has_counts);
    let mut threads = threads::arrange(survey.segments, recording, &timebase);
    thread_names::name(&mut threads, recording.process_id, request, &readings);

    let mut trace = Trace::default();
    let mut types = Types::new(&mut trace);
    let plans = Plans::new(&recording.sites, &survey.sites, &mut types);
    let input = decode::Input { threads: &threads, open_spans: &survey.open_spans, plans: &plans, timebase: &timebase };
    let mut decoded: Decoded = decode::decode(&input, &mut types);
    let lost_args = late::attach(&input, &mut decoded, &mut types);
    if plans.may_have_undecided() {
        undecided::settle(types.trace, &mut decoded, &threads);
    }
    let unattached = sums::attach(&input, &mut decoded, &mut types, recording.started.ticks);
    if decoded.counts.has_unnamed_polls {
        polls::name_after_tasks(types.trace, &decoded.spans);
    }

    let tracks = ranges::place(types.trace, &mut decoded, &threads);

    let horizon = recording.losses.horizon.map_or(0, |horizon| timebase.ps_of_steady(horizon));
    let pending = PendingTasks::find(types.trace, &decoded.spans, horizon.max(*timebase.period.start()));
    let gaps = Gaps::new(&recording.losses, &timebase);
    let unfinished = Timeline::new(&mut types, gaps).make_lines(&threads, &decoded.notes, decoded.spans, tracks);
    pending.add_polls(&mut types);
    let mut lacks = Lacks::new(&recording.losses, lost_args + unattached.lost, unfinished);
    lacks.additions_without_scope = unattached.without_scope;
    lacks.reversed_ranges = decoded.counts.reversed_ranges;
    lacks.outside_ranges = decoded.counts.outside_ranges;
    let outside_period = recording.losses.outside_period + decoded.counts.outside_period;
    if request.counts_outside_period {
        lacks.outside_period = outside_period;
    } else {
        trace.unread_events = outside_period;
    }
    if recording.losses.left_out > 0 {
        lacks.left_out += decoded.counts.before_window;
    } else {
        lacks.overwritten += decoded.counts.before_window;
    }
    describe::describe(&mut trace, recording, &timebase, &lacks, request);
    if counts_allocations {
        describe::mark_as_counted(&mut trace);
    }
    trace.tell_threads_apart();
    readings::add(&mut trace, readings, &timebase, !request.is_isolated);
    trace
}

#[cfg(test)]
mod tests;
