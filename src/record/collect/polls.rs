//! A poll is recorded with nothing but its task's site and id. This gives it the task's run-time name.

use foldhash::HashMap;

use super::decode::Span;
use crate::trace::model::names::link_type;
use crate::trace::model::{Event, Flags, Trace, names};

pub fn name_after_tasks(trace: &mut Trace, spans: &[Span]) {
    let mut tasks: HashMap<i64, &Event> = HashMap::default();
    for Span { event, .. } in spans {
        if trace.int(event, names::PRODUCER_TYPE) == Some(link_type::POLL)
            && let Some(id) = trace.int(event, names::PRODUCER_ID)
        {
            tasks.insert(id, event);
        }
    }
    for index in 0..trace.events.len() {
        let event = &trace.events[index];
        if !trace.is_poll(event) {
            continue;
        }
        let Some(task) = trace.int(event, names::CONSUMER_ID).and_then(|id| tasks.get(&id)) else { continue };
        let poll = &mut trace.events[index];
        poll.ty = task.ty;
        poll.flags = poll.flags.without(Flags::IMPLIED_OP);
        if task.flags.has(Flags::IMPLIED_OP) {
            poll.flags |= Flags::IMPLIED_OP;
        }
    }
}
