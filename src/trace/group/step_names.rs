//! Gives each group its kind, its number and its name.

use std::fmt::Write;

use super::forest::Forest;
use super::inherited::Inherited;
use crate::base::short_text::{SHORT_TEXT, shortened};
use crate::trace::model::{Stat, StepId, Str, Trace, Value, names};

pub fn assign(trace: &mut Trace, forest: &Forest) {
    let mut graph_types = Inherited::new(names::GRAPH_TYPE);
    let mut iteration_numbers = Inherited::new(names::ITER_NUM);
    let mut step_numbers = Inherited::new(names::STEP_NUM);
    let mut text = String::new();
    for index in 0..trace.groups.len() {
        let root = trace.groups[index].root;
        let event = &trace.events[root];
        let inherit = |stat: &mut Inherited| stat.get(trace, root, |child| forest.parents(trace, child).next());
        let kind = match inherit(&mut graph_types) {
            Some(graph_type) => trace.value(graph_type),
            None => kind_from_name(trace, trace.name_of(event)),
        };
        let own_label = trace.own_step_label(event);
        let label = own_label.or_else(|| inherit(&mut iteration_numbers)).or_else(|| inherit(&mut step_numbers));
        let number = label.and_then(|label| trace.integer(label));
        let last_word = label.and_then(|label| trace.value(label)).unwrap_or(Value::Int(trace.groups[index].id));

        let kind_length = write_name(&mut text, kind, last_word);
        let name = shortened(&text);
        // The kind must be what a reader of the saved file finds in the name.
        let kind = if name == text { &text[..kind_length] } else { StepId::parse(&name).kind };
        // Grouping again and again must not add the names each time.
        let name = if trace.is_grouped { trace.strings.intern(&name) } else { trace.strings.add_step_name(&name) };
        let group = &mut trace.groups[index];
        group.name = name;
        group.kind = trace.strings.intern(kind);
        group.number = number;
        trace.set_stat(root, Stat::text(names::STEP_NAME, name));
    }
    // A reader of the saved file knows a step's other roots by this.
    for index in 0..trace.peers.len() {
        let root = trace.peers[index].root;
        if let Some(group) = trace.events[root].group_index() {
            trace.set_stat(root, Stat::text(names::STEP_NAME, trace.groups[group].name));
        }
    }
}

/// The step kind that a root's name gives. `None` for TensorFlow's own roots, whose names say nothing about the step.
fn kind_from_name(trace: &Trace, root_name: Str) -> Option<Value<'_>> {
    match root_name {
        names::TRACE_CONTEXT
        | names::FUNCTION_RUN
        | names::SESSION_RUN
        | names::RUN_GRAPH
        | names::EXECUTOR_PROCESS
        | names::EAGER_EXECUTE
        | names::EAGER_KERNEL_EXECUTE => None,
        _ => Some(Value::Str(&trace.strings[root_name])),
    }
}

/// Replaces `text` with a name such as `train 3`, and returns the length of the kind in it.
fn write_name(text: &mut String, kind: Option<Value>, label: Value) -> usize {
    text.clear();
    let mut kind_length = 0;
    if let Some(kind) = kind {
        append_short(text, kind);
        kind_length = text.len();
        text.push(' ');
    }
    append_short(text, label);
    kind_length
}

/// Appends `value`, shortened first, as any number of steps may inherit the same long value.
fn append_short(text: &mut String, value: Value) {
    let written = match value {
        Value::Str(long) => text.write_str(&shortened(long)),
        Value::Bytes(bytes) => write!(text, "{}", Value::Bytes(&bytes[..bytes.len().min(SHORT_TEXT)])),
        number => write!(text, "{number}"),
    };
    written.expect("a string takes any text");
}
