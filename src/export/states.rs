//! Thread states and resident memory as the events of a trace of their own, which is exported beside the real one.

use std::ops::RangeInclusive;

use crate::Profile;
use crate::trace::model::states::{Amounts, History, ThreadState};
use crate::trace::model::{Event, EventType, Flags, Line, Plane, Stat, Trace, names};

const PLANE: &str = "thread states";
pub const RESIDENT_MEMORY: &str = "resident memory (bytes)";
/// A stretch is named for a state that has this share of it.
const CLEAR_SHARE: f64 = 0.8;
pub const MIXED: &str = "mixed";
const PS_PER_NS: f64 = 1000.0;

/// Neighbouring stretches of one name.
pub struct Run {
    /// `None` if no state has a clear share.
    pub state: Option<ThreadState>,
    pub start: i64,
    pub end: i64,
    pub amounts: Amounts,
}

/// Those that have some of this time, cut to it.
pub fn runs(history: &History, time: &RangeInclusive<i64>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for stretch in &history.stretches[history.touching(*time.start(), *time.end())] {
        let (start, end) = (stretch.start.max(*time.start()), stretch.end.min(*time.end()));
        let mut amounts = Amounts::default();
        amounts.add_part(stretch, end - start);
        let state = ThreadState::ALL.into_iter().find(|state| amounts[*state] >= CLEAR_SHARE * amounts.total());
        match runs.last_mut().filter(|last| last.end == start && last.state == state) {
            Some(last) => {
                last.end = end;
                last.amounts.add(&amounts, 1.0);
            }
            None => runs.push(Run { state, start, end, amounts }),
        }
    }
    runs
}

/// The position of each type is that of its state, and these two follow.
const MIXED_TYPE: u32 = ThreadState::ALL.len() as u32;
const MEMORY_TYPE: u32 = MIXED_TYPE + 1;

/// `None` if nothing is known of this time.
pub fn as_profile(profile: &Profile, time: RangeInclusive<i64>) -> Option<Profile> {
    let states = profile.states();
    if time.start() >= time.end() {
        return None;
    }
    let mut trace = Trace::default();
    let type_names = ThreadState::ALL.iter().map(ThreadState::to_string).chain([MIXED.into(), RESIDENT_MEMORY.into()]);
    for (name, id) in type_names.zip(1..) {
        let name = trace.strings.intern(&name);
        trace.types.push(EventType { id, name, plane: 0, site: None, details: None });
    }
    for thread in &states.threads {
        let runs = runs(&thread.history, &time);
        // A process may have thousands of threads that slept throughout.
        if thread.has_scopes || runs.iter().any(|run| run.amounts.cpu() > 0.0) {
            for run in &runs {
                add_run(&mut trace, run);
            }
            end_line(&mut trace, &format!("{} (tid {}) state", thread.name, thread.id));
        }
    }
    if trace.events.is_empty() {
        return None;
    }
    let earlier = states.resident.partition_point(|memory| memory.at <= *time.start());
    for memory in states.resident[earlier.saturating_sub(1)..].iter().take_while(|memory| memory.at <= *time.end()) {
        let mut event =
            Event { start: memory.at.max(*time.start()), ty: MEMORY_TYPE, flags: Flags::COUNTER, ..Event::default() };
        trace.set_stat_of(&mut event, Stat::uint(names::VALUE, memory.bytes));
        trace.events.push(event);
    }
    end_line(&mut trace, names::COUNTER_LINE);
    trace.planes.push(Plane { name: PLANE.into(), lines: 0..trace.lines.len(), ..Plane::default() });
    Some(Profile::new(trace))
}

fn add_run(trace: &mut Trace, run: &Run) {
    let ty = run.state.map_or(MIXED_TYPE, |state| state as u32);
    let mut event = Event { start: run.start, duration: run.end - run.start, ty, ..Event::default() };
    let amounts = &run.amounts;
    for (key, value) in [
        ("cpu_ns", amounts.cpu() / PS_PER_NS),
        ("ready_ns", amounts.ready() / PS_PER_NS),
        ("blocked_ns", amounts.blocked() / PS_PER_NS),
        ("page_faults", amounts.faults),
    ] {
        let key = trace.strings.intern(key);
        trace.set_stat_of(&mut event, Stat::uint(key, value.round() as u64));
    }
    trace.events.push(event);
}

fn end_line(trace: &mut Trace, name: &str) {
    let events = trace.lines.last().map_or(0, |line| line.events.end)..trace.events.len();
    let name = trace.strings.intern(name);
    trace.lines.push(Line { id: trace.lines.len() as i64 + 1, name, events, ..Line::default() });
}
