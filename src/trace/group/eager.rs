//! Marks TensorFlow's ops and kernels as run eagerly or not.

use super::forest::Forest;
use super::order::TopDown;
use crate::trace::model::op_name::{OpClass, OpName};
use crate::trace::model::{Flags, Stat, Trace, names};

pub fn mark(trace: &mut Trace, forest: &Forest, top_down: &TopDown) {
    let is_op = trace.by_type(|ty| {
        ty.name == names::KERNEL_EXECUTE || OpName::parse(&trace.strings[ty.name]).class == OpClass::TensorFlow
    });
    let is_on_device = trace.by_type(|ty| trace.planes[ty.plane as usize].is_device());
    if !is_op.contains(&true) && !is_on_device.contains(&true) {
        return;
    }
    // A file from before `is_func` has marks of its own that could not be made again.
    let mut stat_types = trace.planes.iter().flat_map(|plane| &plane.stat_types);
    let keeps_marks = stat_types.all(|ty| ty.name != names::IS_FUNC);
    // For each event, whether the nearest `EagerExecute` above it ran eagerly, if there is one.
    let mut is_eager = vec![None; trace.events.len()];
    for index in top_down.events() {
        let event = trace.events[index];
        is_eager[index] = match trace.name_of(&event) {
            names::EAGER_EXECUTE => Some(trace.int(&event, names::IS_FUNC) == Some(0)),
            _ => forest.parents(trace, index).find_map(|parent| is_eager[parent]),
        };
        let is_kernel = is_on_device[event.ty as usize] && trace.stat(&event, names::CORRELATION_ID).is_some();
        if is_op[event.ty as usize] || is_kernel {
            let old_mark = trace.stat(&event, names::IS_EAGER).filter(|_| keeps_marks);
            let new_mark = Stat::int(names::IS_EAGER, is_eager[index].unwrap_or(false).into());
            write_mark(trace, index, old_mark.unwrap_or(new_mark));
        }
    }
}

/// Sets the event's `is_eager` stat. TensorFlow writes `group_id` before that, so the group becomes a stored stat.
fn write_mark(trace: &mut Trace, index: usize, mark: Stat) {
    trace.remove_stats(index, |stat| stat.key == names::IS_EAGER);
    if let Some(group) = trace.events[index].group_index() {
        trace.set_stat(index, Stat::int(names::GROUP_ID, trace.groups[group].id));
        let event = &mut trace.events[index];
        event.flags = event.flags.without(Flags::IMPLIED_GROUP);
    }
    trace.set_stat(index, mark);
}
