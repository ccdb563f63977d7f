//! How a TPU's plane is laid out.

use std::collections::BTreeSet;

use super::hlo::split_module_name;
use crate::trace::model::{Event, Line, Plane, Str, Trace};

const OPS: &str = "XLA Ops";
const MODULES: &str = "XLA Modules";

/// Ops in which a core only waits for the host or for another core.
const WAITING_CATEGORIES: [&str; 8] = [
    "infeed",
    "outfeed",
    "host send",
    "host send-done",
    "host recv",
    "host recv-done",
    "async-done",
    "megacore fusion",
];

pub fn is_op_line(trace: &Trace, line: &Line) -> bool {
    match &trace.strings[line.name] {
        OPS | "Sparse Core Ops" => true,
        "Framework Ops" => !line.is_derived(),
        _ => false,
    }
}

fn events_on<'a>(trace: &'a Trace, core: &Plane, name: &'static str) -> impl Iterator<Item = &'a Event> + use<'a> {
    let lines = trace.lines_of(core).iter().filter(move |line| &trace.strings[line.name] == name);
    lines.flat_map(|line| &trace.events[line.events.clone()])
}

pub fn xla_ops<'a>(trace: &'a Trace, core: &Plane) -> impl Iterator<Item = &'a Event> + use<'a> {
    events_on(trace, core, OPS)
}

/// The events of a core's `XLA Modules` line. Each is one run of the module that it is named for.
pub fn module_runs<'a>(trace: &'a Trace, core: &Plane) -> impl Iterator<Item = &'a Event> + use<'a> {
    events_on(trace, core, MODULES)
}

pub fn is_waiting(category: &str) -> bool {
    WAITING_CATEGORIES.contains(&category)
}

/// The file and line in an op's `source`.
pub fn split_source(source: &str) -> (&str, Option<u32>) {
    let Some((file, line)) = source.rsplit_once(':') else { return (source, None) };
    match line.parse::<i64>() {
        Ok(line) => (file, u32::try_from(line).ok()),
        Err(_) => (source, None),
    }
}

/// The program id and name of each module that a core ran. The core has the names even if the trace has no HLO.
pub fn module_names<'a>(trace: &'a Trace, core: &Plane) -> impl Iterator<Item = (u64, &'a str)> + use<'a> {
    let wholes: BTreeSet<Str> = module_runs(trace, core).map(|run| trace.name_of(run)).collect();
    wholes.into_iter().filter_map(|whole| {
        let (name, id) = split_module_name(&trace.strings[whole]);
        Some((id?, name))
    })
}
