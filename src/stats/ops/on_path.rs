//! Each event's time on the critical paths.

use crate::Profile;
use crate::explain::path::PathFinder;
use crate::stats::steps::packed::StepBlocks;

/// By event, in picoseconds, over the steps that are picked. Empty if the trace has no steps.
pub fn by_event(profile: &Profile, picked: Option<&[bool]>) -> Vec<i64> {
    let trace = &profile.trace;
    if trace.groups.is_empty() {
        return Vec::new();
    }
    let window = trace.window();
    let blocks = StepBlocks::of(trace.groups.len()).ranges();
    let walked = PathFinder::new(profile).walk(blocks, |steps, walker, path: &mut Vec<_>| {
        let mut times = Vec::new();
        for step in steps.filter(|step| picked.map_or(trace.owns(&trace.groups[*step]), |picked| picked[*step])) {
            path.clear();
            walker.walk(step, path);
            let mut start = trace.groups[step].start;
            for piece in path.iter() {
                times.push((piece.event, window.share(start, start + piece.duration)));
                start += piece.duration;
            }
        }
        times
    });
    let mut by_event = vec![0_i64; trace.events.len()];
    for (event, time) in walked.blocks.into_iter().flatten() {
        by_event[event as usize] = by_event[event as usize].saturating_add(time);
    }
    by_event
}
