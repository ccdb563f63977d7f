//! Op metrics of the host's threads.

use foldhash::HashMap;

use super::lines::host_sections;
use super::numbers::{Extent, add, unsigned};
use super::proto::{OpMetrics, OpMetricsDb, SourceInfo};
use super::table::{self, OpTable, Tally};
use crate::Profile;
use crate::base::parallel;
use crate::stats::device::stat_keys as keys;
use crate::stats::ops::self_time;
use crate::trace::model::op_name::OpName;
use crate::trace::model::{Event, Flags, Section, Stat, Str, Trace, names};

/// XProf's line number for a line that is not known.
const UNKNOWN_LINE: i32 = -1;

/// What makes an event an op.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    /// Its name has the form of an op's.
    Name,
    /// A `tf_op` stat with this text.
    Stat(Str),
    /// It is a stage of an input pipeline.
    Stage { id: u64, category: Str },
}

impl Origin {
    /// Why the event is an op, or `None` if it is not one. `has_op_name` is indexed by event type.
    #[inline(always)]
    fn of(trace: &Trace, has_op_name: &[bool], event: &Event) -> Option<Self> {
        if event.flags.has(Flags::COUNTER) {
            return None;
        }
        let is_named = event.flags.has(Flags::IMPLIED_OP) || has_op_name[event.ty as usize];
        let is_telling = |stat: &Stat| matches!(stat.key, names::STAGE_ID | names::TF_OP);
        if trace.stats_of(event).iter().any(is_telling) {
            return Self::from_stats(trace, is_named, event);
        }
        is_named.then_some(Self::Name)
    }

    fn from_stats(trace: &Trace, is_named: bool, event: &Event) -> Option<Self> {
        let text = |key| trace.stat(event, key)?.as_text();
        if let Some(id) = trace.int(event, names::STAGE_ID)
            && let Some(category) = text(names::STAGE_CATEGORY)
        {
            return Some(Self::Stage { id: id as u64, category });
        }
        if is_named {
            return Some(Self::Name);
        }
        text(names::TF_OP).filter(|op| *op != names::EMPTY).map(Self::Stat)
    }
}

/// The events of one op that have one event type. An op with several call sites has several of these.
struct OpSite {
    ty: u32,
    origin: Origin,
    is_infeed: bool,
    tally: Tally,
}

impl OpSite {
    fn new(trace: &Trace, ty: u32, origin: Origin) -> Self {
        let mut site = Self { ty, origin, is_infeed: false, tally: Tally::default() };
        site.is_infeed = is_infeed(site.name_and_category(trace).1);
        site
    }

    fn name_and_category<'a>(&self, trace: &'a Trace) -> (&'a str, &'a str) {
        let event_name = &trace.strings[trace.types[self.ty as usize].name];
        let op = match self.origin {
            Origin::Name => OpName::parse(event_name),
            Origin::Stat(text) => OpName::parse(&trace.strings[text]),
            Origin::Stage { category, .. } => return (event_name, &trace.strings[category]),
        };
        (op.name, op.category)
    }

    fn row(&self, trace: &Trace) -> OpMetrics {
        // A stage's id takes the place of a module's, which keeps stages of one name apart.
        let module = if let Origin::Stage { id, .. } = self.origin { id } else { 0 };
        let (name, category) = self.name_and_category(trace);
        OpMetrics { source_info: self.source_info(trace).map(Box::new), ..self.tally.row(module, name, category) }
    }

    fn source_info(&self, trace: &Trace) -> Option<SourceInfo> {
        let site = trace.types[self.ty as usize].site.filter(|site| site.file != names::EMPTY)?;
        let line = i32::try_from(site.line).ok().filter(|line| *line != 0);
        Some(SourceInfo {
            file_name: trace.strings[site.file].into(),
            line_number: line.unwrap_or(UNKNOWN_LINE),
            stack_frame: String::new(),
        })
    }
}

pub fn is_infeed(category: &str) -> bool {
    category.starts_with("InfeedEnqueue")
}

pub fn measure(profile: &Profile) -> OpMetricsDb {
    let trace = &profile.trace;
    let has_op_name = trace.by_type(|ty| OpName::parse(&trace.strings[ty.name]).is_op());
    let shares = profile.shares();
    let new_counter = || OpCounter::new(trace, &has_op_name);
    let counters = parallel::fold(shares.threads(), shares.ranges().iter(), new_counter, |counter, share| {
        for section in host_sections(trace, share.clone()) {
            counter.add_section(section);
        }
    });

    let mut table = OpTable::default();
    // Even a host without lines has an idle row.
    table.add(table::totals(0, 0));
    let mut by_line = HashMap::<usize, LineTotals>::default();
    for counter in counters {
        for (line, totals) in counter.sections {
            by_line.entry(line).or_default().add(totals);
        }
        for site in counter.sites {
            table.add_row(site.row(trace));
        }
    }
    for totals in by_line.into_values() {
        table.add(totals.finish(trace));
    }
    table.finish()
}

/// The totals of the ops on a line, or on a section of it.
struct LineTotals {
    extent: Extent,
    op_time: u64,
    /// The infeed ops, as indices into the trace's events.
    infeeds: Vec<usize>,
}

impl Default for LineTotals {
    fn default() -> Self {
        Self { extent: Extent::EMPTY, op_time: 0, infeeds: Vec::new() }
    }
}

impl LineTotals {
    fn add(&mut self, other: Self) {
        self.extent.cover(other.extent.interval());
        add(&mut self.op_time, other.op_time);
        self.infeeds.extend(other.infeeds);
    }

    fn finish(mut self, trace: &Trace) -> OpMetricsDb {
        let mut totals = table::totals(self.extent.length(), self.op_time);
        self.infeeds.sort_unstable();
        for pair in self.infeeds.windows(2) {
            let earlier = &trace.events[pair[0]];
            let later = &trace.events[pair[1]];
            add(&mut totals.total_host_infeed_enq_duration_ps, unsigned(earlier.duration));
            add(&mut totals.total_host_infeed_enq_start_timestamp_ps_diff, later.start.abs_diff(earlier.start));
        }
        totals
    }
}

/// Counts the sections that one core is given.
struct OpCounter<'a> {
    trace: &'a Trace,
    has_op_name: &'a [bool],
    sites: Vec<OpSite>,
    /// Indices into `sites`, by event type. Most events are ops by their name, and need no hashing.
    named: Vec<Option<u32>>,
    /// Indices into `sites`, by event type and origin.
    others: HashMap<(u32, Origin), Option<u32>>,
    /// The totals of each section, with the index of its line.
    sections: Vec<(usize, LineTotals)>,
}

impl<'a> OpCounter<'a> {
    fn new(trace: &'a Trace, has_op_name: &'a [bool]) -> Self {
        let named = vec![None; trace.types.len()];
        Self { trace, has_op_name, sites: Vec::new(), named, others: HashMap::default(), sections: Vec::new() }
    }

    #[inline(always)]
    fn site(&mut self, ty: u32, origin: Origin) -> &mut OpSite {
        let known = match origin {
            Origin::Name => &mut self.named[ty as usize],
            _ => self.others.entry((ty, origin)).or_default(),
        };
        let index = *known.get_or_insert_with(|| {
            self.sites.push(OpSite::new(self.trace, ty, origin));
            self.sites.len() as u32 - 1
        });
        &mut self.sites[index as usize]
    }

    fn add_section(&mut self, section: Section) {
        let trace = self.trace;
        let has_op_name = self.has_op_name;
        let events = &trace.events[section.events.clone()];
        let origin_of = |event: &Event| Origin::of(trace, has_op_name, event);
        let mut totals = LineTotals::default();
        let count = |position: usize, self_time: i64| {
            let event = &events[position];
            let Some(origin) = origin_of(event) else { return };
            let site = self.site(event.ty, origin);
            site.tally.count(unsigned(event.duration), unsigned(self_time), keys::is_eager(trace, event));
            add(&mut totals.op_time, unsigned(self_time));
            totals.extent.include(event);
            if site.is_infeed {
                totals.infeeds.push(section.events.start + position);
            }
        };
        self_time::visit(events, trace.window(), |event| origin_of(event).is_some(), count);
        self.sections.push((section.line_index, totals));
    }
}
