//! Each event's time on the critical paths.

use parking_lot::Mutex;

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
    let by_event = Mutex::new(vec![0_i64; trace.events.len()]);
    PathFinder::new(profile).walk(blocks, |steps, walker, path: &mut Vec<_>| {
        for step in steps.filter(|step| picked.map_or(trace.owns(&trace.groups[*step]), |picked| picked[*step])) {
            path.clear();
            walker.walk(step, path);
            let mut by_event = by_event.lock();
            let mut start = trace.groups[step].start;
            for piece in path.iter() {
                let time = &mut by_event[piece.event as usize];
                *time = time.saturating_add(window.share(start, start + piece.duration));
                start += piece.duration;
            }
        }
    });
    by_event.into_inner()
}
