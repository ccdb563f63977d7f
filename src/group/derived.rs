//! Groups the lines that an earlier analysis derived from a GPU's kernels, which have no links of their own.

use crate::xspace::{Flags, Line, Stat, Trace, names};

/// Each derived event takes the step of the first grouped kernel that starts in it.
pub fn follow_kernels(trace: &mut Trace) {
    let mut followers = Vec::new();
    for plane in trace.planes.iter().filter(|plane| plane.is_gpu()) {
        let (derived, streams): (Vec<&Line>, Vec<&Line>) =
            trace.lines_of(plane).iter().partition(|line| line.is_derived());
        if derived.is_empty() {
            continue;
        }
        let kernels = streams.iter().flat_map(|line| &trace.events[line.events.clone()]);
        let mut kernels: Vec<_> = kernels.filter_map(|kernel| Some((kernel.start, kernel.group_index()?))).collect();
        kernels.sort_unstable();
        for line in derived {
            let is_step = &trace.strings[line.name] == "Steps";
            for (index, event) in line.events.clone().zip(&trace.events[line.events.clone()]) {
                let first = kernels.get(kernels.partition_point(|(start, _)| *start < event.start));
                let inside = first.filter(|(start, _)| *start < event.end() && event.group == 0);
                followers.extend(inside.map(|(_, group)| (index, *group, is_step)));
            }
        }
    }
    for (index, group, is_step) in followers {
        let event = &mut trace.events[index];
        (event.group, event.flags) = (group as u32 + 1, event.flags | Flags::IMPLIED_GROUP);
        if is_step {
            trace.set_stat(index, Stat::text(names::STEP_NAME, trace.groups[group].name));
        }
    }
}
