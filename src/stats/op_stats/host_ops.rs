//! Op metrics of the host's threads.

use foldhash::HashMap;

use super::table::{self, OpTable, Tally};
use super::{OpMetricsDb, add, host_lines, keys, unsigned};
use crate::stats::self_time;
use crate::xspace::op_name::OpName;
use crate::xspace::{Event, Flags, Str, Trace, names};

/// What makes an event an op.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// The name of this event type.
    Type(u32),
    /// A `tf_op` stat with this text.
    Stat(Str),
    /// It is a stage of an input pipeline.
    Stage { name: Str, id: u64, category: Str },
}

impl Source {
    #[inline]
    fn of(trace: &Trace, has_op_name: &[bool], event: &Event) -> Option<Self> {
        if event.flags.has(Flags::COUNTER) {
            return None;
        }
        let stage = || {
            let id = trace.int(event, names::STAGE_ID)? as u64;
            let category = trace.stat(event, names::STAGE_CATEGORY)?.as_text()?;
            Some(Self::Stage { name: trace.name_of(event), id, category })
        };
        let is_named = event.flags.has(Flags::IMPLIED_OP) || has_op_name[event.ty as usize];
        let stat = || trace.stat(event, names::TF_OP)?.as_text().filter(|op| *op != names::EMPTY).map(Self::Stat);
        stage().or(is_named.then_some(Self::Type(event.ty))).or_else(stat)
    }

    /// The module, name and category.
    fn describe(self, trace: &Trace) -> (u64, &str, &str) {
        let whole = match self {
            Self::Type(ty) => trace.types[ty as usize].name,
            Self::Stat(text) => text,
            Self::Stage { name, id, category } => return (id, &trace.strings[name], &trace.strings[category]),
        };
        let op = OpName::parse(&trace.strings[whole]);
        (0, op.name, op.category)
    }
}

pub fn is_infeed(category: &str) -> bool {
    category.starts_with("InfeedEnqueue")
}

pub fn measure(trace: &Trace) -> OpMetricsDb {
    let has_op_name = trace.by_type(|ty| OpName::parse(&trace.strings[ty.name]).is_op());
    let source = |event: &Event| Source::of(trace, &has_op_name, event);
    let mut tallies = HashMap::<Source, (Tally, bool)>::default();
    let mut table = OpTable::default();
    table.add(table::totals(0, 0));
    for events in host_lines(trace) {
        let (mut start, mut end, mut op_time, mut infeeds) = (i64::MAX, i64::MIN, 0, Vec::new());
        let count = |index: usize, self_time: i64| {
            let event = &events[index];
            let Some(source) = source(event) else { return };
            let (tally, is_infeed) =
                tallies.entry(source).or_insert_with(|| (Tally::default(), is_infeed(source.describe(trace).2)));
            tally.count(unsigned(event.duration), unsigned(self_time), keys::is_eager(trace, event));
            add(&mut op_time, unsigned(self_time));
            (start, end) = (start.min(event.start), end.max(event.end()));
            infeeds.extend(is_infeed.then_some(index));
        };
        self_time::visit(events, |event| source(event).is_some(), count);
        let mut totals = table::totals(unsigned(end.saturating_sub(start)), op_time);
        infeeds.sort_unstable();
        for pair in infeeds.windows(2) {
            let (earlier, later) = (&events[pair[0]], &events[pair[1]]);
            add(&mut totals.total_host_infeed_enq_duration_ps, unsigned(earlier.duration));
            add(&mut totals.total_host_infeed_enq_start_timestamp_ps_diff, later.start.abs_diff(earlier.start));
        }
        table.add(totals);
    }
    for (source, (tally, _)) in tallies {
        let (module, name, category) = source.describe(trace);
        table.add_row(tally.row(module, name, category));
    }
    table.finish()
}
