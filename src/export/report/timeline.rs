//! One step's events in rows, with its critical path, thread states, counters and whatever else ran meanwhile.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::budget::{self, Budget, TextId};
use super::counters::{Counters, Curve};
use super::drawing::{Candidates, Drawing, ROWS_PER_THREAD, ThreadRows};
use super::states::{drawn_states, known_runs};
use super::windows::Windows;
use crate::Profile;
use crate::base::least::least;
use crate::base::text::counted;
use crate::base::time::Time;
use crate::explain::path::{CriticalPaths, Relation, Segment, SegmentKind, SegmentPlace, StepPath};
use crate::stats::Describer;
use crate::trace::model::states::WatchedThread;
use crate::trace::model::{Interval, Trace};

/// The most that each of these takes of a timeline's bytes. Events get the rest, and the path what they leave.
const PATH_PERCENT: usize = 20;
const STATES_PERCENT: usize = 10;
const COUNTERS_PERCENT: usize = 5;
const HOLDERS_NAMED: usize = 3;
/// No segment takes fewer bytes, as the names of its fields alone take more.
const LEAST_SEGMENT_BYTES: usize = 40;

#[derive(Clone, Serialize)]
pub struct StepTimeline {
    /// Until the last of the step's work ends.
    extent: Time,
    tracks: Vec<ThreadRows>,
    path: Vec<DrawnSegment>,
    counters: Vec<Curve>,
    /// Such as `3 threads`.
    pub left_out: Vec<String>,
    /// Whether more bytes would have drawn more.
    is_cut: bool,
    /// Whether there were bytes for all of the step's own events.
    #[serde(skip)]
    pub has_all_own_events: bool,
}

#[derive(Clone, Serialize)]
struct DrawnSegment {
    name: TextId,
    kind: SegmentKind,
    start: Time,
    duration: Time,
    track: Option<usize>,
    #[serde(skip_serializing_if = "String::is_empty")]
    held_by: String,
    /// The work outside the step that this time is owed to.
    #[serde(skip_serializing_if = "Option::is_none")]
    culprit: Option<String>,
    /// That work's op, if it had the worker or the batch. Otherwise the time is owed to the segment's own op.
    #[serde(skip_serializing_if = "Option::is_none")]
    behind: Option<TextId>,
}

/// What all timelines of one host are drawn from.
pub struct HostTrace<'a> {
    profile: &'a Profile,
    describer: Describer<'a>,
    windows: Windows<'a>,
    counters: Counters,
    /// By the step's id.
    paths: HashMap<i64, StepPath<'a>>,
}

impl<'a> HostTrace<'a> {
    pub fn new(profile: &'a Profile, paths: &'a CriticalPaths) -> Self {
        let groups = paths.steps().filter_map(|path| profile.trace.find_group(path.step().id()));
        Self {
            profile,
            describer: Describer::new(&profile.trace),
            windows: Windows::new(profile, groups),
            counters: Counters::of(profile),
            paths: paths.steps().map(|path| (path.step().id(), path)).collect(),
        }
    }

    /// Whether only the timelines that the page cannot do without should still be drawn.
    pub fn is_spent(&self) -> bool {
        self.windows.is_spent()
    }

    /// Of the step with this id, or with none, of the whole trace. Work that is not the step's takes up to
    /// `other_bytes`.
    pub fn draw(&mut self, id: Option<i64>, other_bytes: usize, budget: &mut Budget) -> Option<StepTimeline> {
        let step = match id {
            Some(id) => Some((self.profile.trace.find_group(id)?, *self.paths.get(&id)?)),
            None => None,
        };
        let window = self.windows.of(step.map(|(group, _)| group));
        let mut path = DrawnPath::new(step.map(|(_, path)| path), budget);
        let percent = budget.left() / 100;

        budget.part(percent * PATH_PERCENT, |budget| path.add_segments(budget));
        let curves: Vec<_> = self.counters.during(window.time).collect();
        let curve_count = curves.len();
        let counters = budget.part(percent * COUNTERS_PERCENT, |budget| {
            curves.into_iter().map_while(|curve| budget.buy(curve)).collect::<Vec<_>>()
        });

        let culprits = step.map(|(group, path)| self.culprits(group, path)).unwrap_or_default();
        let candidates = Candidates { all: self.windows.events_in(window), culprits };
        let state_bytes = if self.profile.states().is_empty() { 0 } else { percent * STATES_PERCENT };
        let mut drawing = budget.part(budget.left() - state_bytes, |budget| {
            Drawing::new(self.profile, &mut self.describer, window, candidates, other_bytes, budget)
        });
        let stateless = budget.part(state_bytes, |budget| self.add_states(&mut drawing.threads, window.time, budget));
        path.add_segments(budget);
        let tracks = tracks_by_thread(&self.profile.trace, &drawing.threads);
        for (drawn, thread) in path.segments.iter_mut().zip(&path.threads) {
            drawn.track = tracks.get(thread).copied();
        }

        let below = format!(" below a thread's {ROWS_PER_THREAD} rows");
        let missing = [
            (drawing.own_left_out, "event", ", the shortest"),
            (drawing.others_left_out, "event", " not of this step, the shortest"),
            (drawing.too_deep, "event", below.as_str()),
            (drawing.threads_left_out, "whole thread", ""),
            (stateless, "row", " of thread states"),
            (path.left_out(), "critical-path segment", ", the shortest"),
            (curve_count - counters.len(), "counter", ""),
        ];
        let mut left_out = Vec::new();
        for (count, noun, which) in missing {
            if count > 0 {
                left_out.push(format!("{}{which}", counted(count, noun)));
            }
        }
        Some(StepTimeline {
            extent: Time::from_ps(window.time.end) - Time::from_ps(window.time.start),
            tracks: drawing.threads,
            path: path.segments,
            counters,
            is_cut: left_out.len() > usize::from(drawing.too_deep > 0),
            left_out,
            has_all_own_events: drawing.own_left_out == 0,
        })
    }

    /// The events outside the step that its path goes through or blames, in the order of the trace.
    fn culprits(&self, group: usize, path: StepPath) -> Vec<usize> {
        let events = &self.profile.trace.events;
        let mut culprits: Vec<_> = path.events().filter(|index| events[*index].group_index() != Some(group)).collect();
        culprits.sort_unstable();
        culprits.dedup();
        culprits
    }

    /// Gives the tracks their states, and adds one for each thread without scopes that ran. Returns how many threads'
    /// states did not fit.
    fn add_states(&self, tracks: &mut Vec<ThreadRows>, time: Interval, budget: &mut Budget) -> usize {
        let states = self.profile.states();
        let mut left_out = 0;
        for track in tracks.iter_mut() {
            let Some(history) = track.line.and_then(|line| states.of_line(line)) else { continue };
            match drawn_states(&known_runs(history, time), time, budget) {
                Some(drawn) => track.states = drawn,
                None => left_out += 1,
            }
        }
        for thread in states.threads.iter().filter(|thread| !thread.has_scopes) {
            let runs = known_runs(&thread.history, time);
            if runs.iter().all(|run| run.amounts.cpu() == 0.0) {
                continue;
            }
            match track_without_scopes(thread, budget).zip(drawn_states(&runs, time, budget)) {
                Some((track, states)) => tracks.push(ThreadRows { states, ..track }),
                None => left_out += 1,
            }
        }
        left_out
    }
}

fn track_without_scopes(thread: &WatchedThread, budget: &mut Budget) -> Option<ThreadRows> {
    let name = budget.text(budget::name(&thread.name))?;
    let system_id = Some(thread.id.to_string());
    budget.buy(ThreadRows {
        line: None,
        name,
        system_id,
        device: None,
        plane: None,
        rows: Vec::new(),
        states: Vec::new(),
    })
}

/// How a segment names its thread.
#[derive(PartialEq, Eq, Hash)]
struct ThreadKey<'a> {
    id: i64,
    name: &'a str,
}

fn tracks_by_thread<'a>(trace: &'a Trace, tracks: &[ThreadRows]) -> HashMap<ThreadKey<'a>, usize> {
    let mut positions = HashMap::default();
    for (position, track) in tracks.iter().enumerate() {
        if let Some(line) = track.line.map(|line| &trace.lines[line]) {
            positions.entry(ThreadKey { id: line.id, name: &trace.strings[line.label()] }).or_insert(position);
        }
    }
    positions
}

/// The longest segments of a step's path. It may have millions, so only those that are drawn are made.
struct DrawnPath<'a> {
    whole: Option<StepPath<'a>>,
    /// Those that could fit, the longest first.
    places: Vec<SegmentPlace>,
    segments: Vec<DrawnSegment>,
    /// That of each segment.
    threads: Vec<ThreadKey<'a>>,
}

impl<'a> DrawnPath<'a> {
    fn new(whole: Option<StepPath<'a>>, budget: &Budget) -> Self {
        let ranked = whole.into_iter().flat_map(StepPath::places).map(|place| (Reverse(place.duration), place));
        let places = least(ranked, budget.left() / LEAST_SEGMENT_BYTES).into_iter().map(|(_, place)| place).collect();
        Self { whole, places, segments: Vec::new(), threads: Vec::new() }
    }

    /// Adds as many more as fit.
    fn add_segments(&mut self, budget: &mut Budget) {
        let Some(whole) = self.whole else { return };
        for place in &self.places[self.segments.len()..] {
            let segment = whole.segment(*place);
            let Some(drawn) = DrawnSegment::new(&segment, budget) else { break };
            self.segments.push(drawn);
            self.threads.push(ThreadKey { id: segment.thread_id, name: segment.thread });
        }
    }

    fn left_out(&self) -> usize {
        self.whole.map_or(0, |whole| whole.places().len()) - self.segments.len()
    }
}

impl DrawnSegment {
    /// With no track yet. `None` if it does not fit.
    fn new(segment: &Segment, budget: &mut Budget) -> Option<Self> {
        let mut holders = Vec::new();
        for holder in segment.held_by.iter().take(HOLDERS_NAMED) {
            holders.push(format!("{} ({})", budget::brief_op_name(holder.name), holder.duration));
        }
        let culprit = segment.culprit.as_ref().map(|culprit| match culprit.step {
            Some(step) => format!("{} in step {}", budget::brief_op_name(culprit.name), budget::name(step)),
            None => budget::brief_op_name(culprit.name),
        });
        let behind = match &segment.culprit {
            Some(culprit) if matches!(culprit.relation, Relation::HeldBy | Relation::QueuedBehind) => {
                Some(budget.text(budget::op_name(culprit.name))?)
            }
            _ => None,
        };
        let drawn = Self {
            name: budget.text(budget::op_name(segment.name))?,
            kind: segment.kind,
            start: segment.start,
            duration: segment.duration,
            track: None,
            held_by: holders.join(", "),
            culprit,
            behind,
        };
        budget.buy(drawn)
    }
}
