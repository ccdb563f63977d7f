//! Statistics of `tf.function` calls.

use foldhash::HashMap;

use super::lines::host_lines;
use super::numbers::{add, unsigned};
use super::proto::{Compiler, ExecutionMode, TfFunction, TfFunctionDb, TfFunctionMetrics};
use crate::stats::device::stat_keys::Keys;
use crate::stats::ops::self_time;
use crate::trace::model::{Event, Str, Trace};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallKind {
    function: Str,
    /// The text of the `tf_function_call` stat.
    how: Str,
}

#[derive(Default)]
struct Calls {
    metrics: TfFunctionMetrics,
    /// The highest tracing count seen. Each call says how often the function has been traced so far.
    tracing_count: i64,
}

pub fn measure(trace: &Trace, keys: &Keys) -> TfFunctionDb {
    let mut db = TfFunctionDb::default();
    let Some(call_key) = keys.tf_function_call else { return db };
    let kind_of = |event: &Event| {
        let how = trace.stat(event, call_key)?.as_text()?;
        Some(CallKind { function: trace.name_of(event), how })
    };
    let mut by_kind = HashMap::<CallKind, Calls>::default();
    for events in host_lines(trace) {
        let count = |position: usize, self_time: i64| {
            let event = &events[position];
            let Some(kind) = kind_of(event) else { return };
            let calls = by_kind.entry(kind).or_default();
            calls.metrics.count += 1;
            add(&mut calls.metrics.self_time_ps, unsigned(self_time));
            if let Some(so_far) = keys.tracing_count.and_then(|key| trace.int(event, key)) {
                calls.tracing_count = calls.tracing_count.max(so_far);
            }
        };
        self_time::visit(events, trace.window(), |event| kind_of(event).is_some(), count);
    }
    for (kind, calls) in by_kind {
        let (mode, compiler) = parse_call(&trace.strings[kind.how]);
        let function = TfFunction {
            metrics: [(mode.into(), calls.metrics)].into(),
            total_tracing_count: calls.tracing_count,
            compiler: compiler.into(),
            expensive_call_percent: 0.0,
        };
        merge(db.tf_functions.entry(trace.strings[kind.function].into()).or_default(), function);
    }
    db
}

fn parse_call(call: &str) -> (ExecutionMode, Compiler) {
    match call {
        "eager" => (ExecutionMode::Eager, Compiler::Invalid),
        "concrete" => (ExecutionMode::Concrete, Compiler::Invalid),
        "traced-xla" => (ExecutionMode::Traced, Compiler::Xla),
        "traced-nonXla" => (ExecutionMode::Traced, Compiler::Other),
        "notTraced-xla" => (ExecutionMode::NotTraced, Compiler::Xla),
        "notTraced-nonXla" => (ExecutionMode::NotTraced, Compiler::Other),
        _ => (ExecutionMode::Invalid, Compiler::Invalid),
    }
}

pub fn merge(sum: &mut TfFunction, function: TfFunction) {
    sum.total_tracing_count = sum.total_tracing_count.max(function.total_tracing_count);
    sum.set_compiler(match (sum.compiler(), function.compiler()) {
        (Compiler::Invalid, known) | (known, Compiler::Invalid) => known,
        (first, second) if first == second => first,
        _ => Compiler::Mixed,
    });
    for (mode, metrics) in function.metrics {
        let of_mode = sum.metrics.entry(mode).or_default();
        add(&mut of_mode.count, metrics.count);
        add(&mut of_mode.self_time_ps, metrics.self_time_ps);
    }
    let time = |mode: ExecutionMode| sum.metrics.get(&mode.into()).map_or(0.0, |metrics| metrics.self_time_ps as f64);
    let all: f64 = sum.metrics.values().map(|metrics| metrics.self_time_ps as f64).sum();
    let expensive = time(ExecutionMode::Traced) + time(ExecutionMode::Eager);
    sum.expensive_call_percent = 100.0 * expensive / all.max(1.0);
}
