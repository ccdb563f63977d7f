//! Makes steps of the markers on TPUs' `Steps` lines, where no step of the host's reaches a TPU.

use foldhash::HashMap;

use crate::base::short_text::shortened;
use crate::trace::model::{Stat, Str, Trace, names};

pub fn start(trace: &mut Trace) {
    for markers in markers_by_step(trace) {
        let index = trace.groups.len();
        let place = |marker: &usize| (-trace.events[*marker].duration, trace.tie_breaker(*marker));
        let Some(longest) = markers.iter().copied().min_by_key(place) else { continue };
        let text = shortened(&trace.strings[trace.name_of(&trace.events[longest])]);
        // A marker is named for its step's number, if the program gave one.
        let name = if text.parse::<i64>().is_ok() { format!("step {text}") } else { format!("step {index}") };
        let name = trace.strings.intern(&name);
        trace.push_stored_group(index as i64, name, longest);
        for marker in markers {
            trace.events[marker].join_group(index);
        }
        // A reader of the saved file finds the root by this stat.
        trace.set_stat(longest, Stat::text(names::STEP_NAME, name));
    }
}

/// The markers of each step, in order of start. Each core's nth marker of a name is in one step; a core may run more.
fn markers_by_step(trace: &Trace) -> Vec<Vec<usize>> {
    let mut steps = HashMap::<(Str, u32), Vec<usize>>::default();
    for core in trace.planes.iter().filter(|plane| plane.is_tensor_core()) {
        if trace.events[trace.events_of(core)].iter().any(|event| event.group_index().is_some()) {
            return Vec::new();
        }
        let mut counts = HashMap::<Str, u32>::default();
        for line in trace.lines_of(core).iter().filter(|line| trace.is_step_line(line)) {
            for (index, marker) in trace.indexed_events(line.events.clone()) {
                let name = trace.name_of(marker);
                let count = counts.entry(name).or_default();
                *count += 1;
                steps.entry((name, *count)).or_default().push(index);
            }
        }
    }
    let mut steps: Vec<_> = steps.into_values().collect();
    let place = |marker: &usize| (trace.events[*marker].order(), trace.tie_breaker(*marker));
    steps.sort_by_cached_key(|markers| markers.iter().map(place).min());
    steps
}
