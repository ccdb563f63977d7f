//! The calls that are in no step, of the ops that steps waited for.
//!
//! A task from a runtime's own `spawn` is in no step, and may well work for one. Its calls are then known only by when
//! they were made, so those of steps that overlap are counted together.

use foldhash::{HashMap, HashSet};

use super::names::NameNumbers;
use super::work::Work;
use crate::base::time::Time;
use crate::stats::steps::host::StepFacts;
use crate::trace::model::Flags;

/// Bounds the time that each slow step takes to explain.
const MOST_CALLS: usize = 4096;

#[derive(Clone, Copy, Debug)]
struct Call {
    start: i64,
    duration: i64,
    /// The line of a scope. A task is on none.
    line: Option<usize>,
}

/// By op, and each op's by start.
#[derive(Clone, Debug, Default)]
pub struct OutsideCalls(HashMap<String, Vec<Call>>);

impl OutsideCalls {
    /// `ops` are numbers of names.
    pub fn of(names: &NameNumbers, ops: &HashSet<u32>) -> Self {
        let trace = names.trace;
        let mut by_number = HashMap::<u32, Vec<Call>>::default();
        for (index, line) in trace.lines.iter().enumerate().filter(|_| !ops.is_empty()) {
            let outside = trace.events[line.events.clone()].iter().filter(|event| event.group == 0);
            for event in outside.filter(|event| ops.contains(&names.of(event)) && !trace.is_poll(event)) {
                let line = (!event.flags.has(Flags::ASYNC)).then_some(index);
                let call = Call { start: event.start, duration: event.duration, line };
                by_number.entry(names.of(event)).or_default().push(call);
            }
        }
        let mut by_op = HashMap::default();
        for (op, mut calls) in by_number {
            calls.sort_by_key(|call| call.start);
            by_op.insert(names.names[op as usize].clone(), calls);
        }
        Self(by_op)
    }

    /// The op's calls that began during the step, and the lines that they were on.
    pub fn during(&self, op: &str, step: &StepFacts) -> (Work, Vec<usize>) {
        let calls = self.0.get(op).map_or(&[][..], Vec::as_slice);
        let later = calls[calls.partition_point(|call| call.start < step.start)..].iter().take(MOST_CALLS);
        let mut work = Work::default();
        let mut lines = Vec::new();
        for call in later.take_while(|call| call.start < step.start + step.duration) {
            let duration = Time::from_ps(call.duration);
            work.add(Work { self_time: duration, ..Work::of_call(duration, duration) });
            lines.extend(call.line.filter(|line| !lines.contains(line)));
        }
        (work, lines)
    }
}
