//! A TPU kernel's own scopes. They have a line of their own, but their time is a part of their op's.
//!
//! ```text
//! XLA Ops               |------ attention ------|
//! XLA TraceMe  |barrier|   |load|  |-softmax-|
//! self time    |barrier||--|load|--|-softmax-|--|
//! ```

use std::collections::BTreeMap;

use super::tpu;
use super::tpu_clock::TpuClock;
use crate::stats::ops::self_time;
use crate::trace::model::{Event, Interval, Line, Plane, Trace, Window};

const SCOPE_LINE: &str = "XLA TraceMe";
/// Each line's times are rounded by themselves, so a scope may stick out of its op by a cycle of the core.
const ROUNDING_PS: i64 = 2000;
/// A core has a few dozen lines. They are searched for each event, and a damaged file may have millions.
const MOST_LINES: usize = 256;

/// The two lines of a core that has scopes.
#[derive(Clone, Copy)]
pub struct KernelScopes<'a> {
    trace: &'a Trace,
    pub ops: &'a Line,
    pub scopes: &'a Line,
}

impl<'a> KernelScopes<'a> {
    pub fn of(trace: &'a Trace, core: &Plane) -> Option<Self> {
        if !core.is_tpu() {
            return None;
        }
        let lines = || trace.lines_of(core).iter().take(MOST_LINES).filter(|line| !line.events.is_empty());
        let scopes = lines().find(|line| &trace.strings[line.name] == SCOPE_LINE)?;
        let ops = lines().find(|line| tpu::is_op_line(trace, line))?;
        Some(Self { trace, ops, scopes })
    }

    /// Those of the core that the line is on.
    pub fn beside(trace: &'a Trace, line: &Line) -> Option<Self> {
        Self::of(trace, trace.plane_of(trace.events[line.events.clone()].first()?))
    }

    pub fn is_scope_line(trace: &Trace, line: &Line) -> bool {
        KernelScopes::beside(trace, line).is_some_and(|core| core.scopes.events == line.events)
    }

    /// The op that an event lies directly in, if the event is a scope. `enclosing` is the scope round it on its line.
    pub fn parent(trace: &Trace, event: usize, enclosing: Option<usize>) -> Option<usize> {
        let core = KernelScopes::of(trace, trace.plane_of(&trace.events[event]))?;
        let op_round =
            |scope: usize| core.op_round(&trace.events[scope]).filter(|_| core.scopes.events.contains(&scope));
        op_round(event).filter(|op| enclosing.and_then(op_round) != Some(*op))
    }

    /// The kernel that a scope lies in. A kernel has no ops inside it, so it is the last op to have started.
    pub fn op_round(self, scope: &Event) -> Option<usize> {
        let ops = &self.trace.events[self.ops.events.clone()];
        let clock = TpuClock::of(self.trace);
        let stated = clock.stated_span(scope);
        // A scope that states no time by the core's clock can only be placed on the timeline.
        let span_of = |op: &Event| if stated.is_some() { clock.span(op) } else { op.interval() };
        let scope = stated.unwrap_or(scope.interval());
        let middle = scope.start.midpoint(scope.end);
        let position = ops.partition_point(|op| span_of(op).start <= middle).checked_sub(1)?;
        let op = span_of(&ops[position]);
        let overhang = op.start.saturating_sub(scope.start).max(scope.end.saturating_sub(op.end));
        (middle < op.end && overhang <= ROUNDING_PS).then_some(self.ops.events.start + position)
    }

    pub fn has(self, line: &Line) -> bool {
        line.events == self.ops.events || line.events == self.scopes.events
    }

    /// Visits each event of one of the two lines by its index, with its self time.
    pub fn visit(self, line: &Line, mut visit: impl FnMut(usize, i64)) {
        let (of_ops, of_scopes) = self.self_times();
        let times = if line.events == self.ops.events { of_ops } else { of_scopes };
        for (event, self_time) in line.events.clone().zip(times) {
            visit(event, self_time);
        }
    }

    /// Those of the ops and those of the scopes. Whatever a scope has, its op has less.
    fn self_times(self) -> (Vec<i64>, Vec<i64>) {
        let mut of_ops = self.self_times_within(self.ops);
        let stated = self.self_times_within(self.scopes);
        let mut of_scopes = self.self_times_between_ops();
        let mut by_op = BTreeMap::<usize, Vec<usize>>::new();
        for (position, scope) in self.trace.events[self.scopes.events.clone()].iter().enumerate() {
            if let Some(op) = self.op_round(scope) {
                by_op.entry(op - self.ops.events.start).or_default().push(position);
            }
        }
        for (op, scopes) in by_op {
            // Scopes that only the timeline times are stretched with it, and may claim more than their op took.
            let claimed: i128 = scopes.iter().map(|scope| i128::from(stated[*scope])).sum();
            let granted = claimed.min(of_ops[op].into());
            for scope in scopes {
                of_scopes[scope] = (i128::from(stated[scope]) * granted / claimed.max(1)) as i64;
                of_ops[op] -= of_scopes[scope];
            }
        }
        (of_ops, of_scopes)
    }

    /// As if there were no other line.
    fn self_times_within(self, line: &Line) -> Vec<i64> {
        let mut times = vec![0; line.events.len()];
        TpuClock::of(self.trace)
            .visit_self_times(line, |event, self_time| times[event - line.events.start] = self_time);
        times
    }

    /// The scopes' self times by a clock that stands still while any op runs.
    fn self_times_between_ops(self) -> Vec<i64> {
        let clock = IdleClock::of(&self.trace.events[self.ops.events.clone()]);
        let window = self.trace.window();
        let reading = |time: i64| clock.at(time.max(window.start).min(window.end));
        let mut scopes = self.trace.events[self.scopes.events.clone()].to_vec();
        for scope in &mut scopes {
            let end = reading(scope.end());
            scope.start = reading(scope.start);
            scope.duration = end.saturating_sub(scope.start);
        }
        let mut times = vec![0; scopes.len()];
        self_time::visit(&scopes, Window::ALWAYS, |_| true, |position, self_time| times[position] = self_time);
        times
    }
}

/// The stretches in which ops ran, in order, each with the length of all before it.
struct IdleClock(Vec<(Interval, i64)>);

impl IdleClock {
    fn of(ops: &[Event]) -> Self {
        let mut stretches = Vec::<(Interval, i64)>::new();
        let mut busy: i64 = 0;
        for op in ops {
            match stretches.last_mut() {
                Some((last, _)) if op.start <= last.end => last.end = last.end.max(op.end()),
                last => {
                    busy = busy.saturating_add(last.map_or(0, |(last, _)| last.end.saturating_sub(last.start)));
                    stretches.push((op.interval(), busy));
                }
            }
        }
        Self(stretches)
    }

    fn at(&self, time: i64) -> i64 {
        let begun = &self.0[..self.0.partition_point(|(stretch, _)| stretch.start <= time)];
        let Some((last, busy_before)) = begun.last() else { return time };
        let busy_in_last = time.min(last.end).saturating_sub(last.start);
        time.saturating_sub(*busy_before).saturating_sub(busy_in_last)
    }
}
