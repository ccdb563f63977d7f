//! Finds the events of a step's time without going through the whole trace for each step.

use std::ops::Range;

use foldhash::HashMap;

use crate::Profile;
use crate::base::parallel;
use crate::stats::{analysed_sections, is_work};
use crate::trace::model::{Interval, Trace};

const BLOCK: usize = 256;
/// Where steps overlap by the thousand, as in a queue for a lock, each one's time holds most of the trace. So all
/// timelines together may go through the trace only this many times, or through this many events if that is more.
const MOST_PASSES: usize = 4;
const LEAST_EVENTS: usize = 8_000_000;

/// What a timeline shows.
#[derive(Clone, Copy)]
pub struct StepWindow {
    /// An index into the trace's groups, or `None` for the events that are in no step.
    pub group: Option<usize>,
    /// From the step's start until the last of its work ends.
    pub time: Interval,
}

/// Neighbouring events of one line, and the time that they cover.
struct Block {
    events: Range<usize>,
    time: Interval,
}

pub struct Windows<'a> {
    trace: &'a Trace,
    blocks: Vec<Block>,
    /// By the position of a step, or `None`: the time that its events cover.
    own_times: HashMap<Option<usize>, Interval>,
    events_found: usize,
}

impl<'a> Windows<'a> {
    /// For these positions among the trace's groups, and for the events that are in no step.
    pub fn new(profile: &'a Profile, groups: impl Iterator<Item = usize>) -> Self {
        let trace = &profile.trace;
        let mut own_times = HashMap::default();
        // By `Event::group`.
        let mut is_wanted = vec![false; trace.groups.len() + 1];
        is_wanted[0] = true;
        for group in groups {
            own_times.insert(Some(group), Interval { start: trace.groups[group].start, end: trace.groups[group].end });
            is_wanted[group + 1] = true;
        }
        let mut blocks = Vec::new();
        for (times, of_share) in
            profile.shares().map(|share| (times_in(trace, &share, &is_wanted), blocks_in(trace, share)))
        {
            for (group, time) in times {
                let own = own_times.entry(group).or_insert(time);
                *own = own.with(time);
            }
            blocks.extend(of_share);
        }
        own_times.entry(None).or_insert(Interval { start: 0, end: 0 });
        Self { trace, blocks, own_times, events_found: 0 }
    }

    pub fn of(&self, group: Option<usize>) -> StepWindow {
        let own = self.own_times[&group];
        let start = group.map_or(own.start, |index| self.trace.groups[index].start);
        StepWindow { group, time: Interval { start, ..own } }
    }

    /// Whether the windows so far have had as many events as there is time for.
    pub fn is_spent(&self) -> bool {
        self.events_found > LEAST_EVENTS.max(MOST_PASSES * self.trace.events.len())
    }

    /// The step's own work, and any other that ran meanwhile, in the order of the trace.
    pub fn events_in(&mut self, window: StepWindow) -> Vec<usize> {
        let own_time = self.own_times[&window.group];
        let mut indices = Vec::new();
        for block in &self.blocks {
            if block.time.start > own_time.end || block.time.end < own_time.start {
                continue;
            }
            for (index, event) in self.trace.indexed_events(block.events.clone()) {
                let is_meanwhile = event.start < window.time.end && event.end() > window.time.start;
                if (event.group_index() == window.group || is_meanwhile) && is_work(self.trace, event) {
                    indices.push(index);
                }
            }
        }
        self.events_found += indices.len();
        indices
    }
}

fn times_in(trace: &Trace, share: &Range<usize>, is_wanted: &[bool]) -> HashMap<Option<usize>, Interval> {
    let mut times = HashMap::default();
    for event in trace.events[share.clone()].iter().filter(|event| is_wanted[event.group as usize]) {
        let time = times.entry(event.group_index()).or_insert(Interval::NONE);
        *time = time.with(event.interval());
    }
    times
}

fn blocks_in(trace: &Trace, share: Range<usize>) -> Vec<Block> {
    let mut blocks = Vec::new();
    for events in analysed_sections(trace, share).flat_map(|section| parallel::blocks(section.events, BLOCK)) {
        let time =
            trace.events[events.clone()].iter().map(|event| event.interval()).fold(Interval::NONE, Interval::with);
        blocks.push(Block { events, time });
    }
    blocks
}
