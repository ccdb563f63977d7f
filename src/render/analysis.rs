//! An analysis as its findings, a table of ops and a table of its slowest steps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::table::TextTable;
use crate::base::text::{counted, printable};
use crate::base::time::Time;
use crate::base::time_of_day::TimeOfDay;
use crate::explain::compare::{Analysis, PathOp};
use crate::stats::steps::comparable::RankedStep;
use crate::stats::steps::run::RunStep;

const OPS_SHOWN: usize = 15;
/// The ops with the most self time are shown even if they delay nothing.
const LARGEST_OPS_SHOWN: usize = 5;
const STEPS_SHOWN: usize = 10;

impl fmt::Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for finding in self.findings() {
            writeln!(f, "{}", printable(&finding))?;
        }
        write_ops(f, self.path_ops())?;
        write_steps(f, self)
    }
}

fn write_ops(f: &mut fmt::Formatter, ops: &[PathOp]) -> fmt::Result {
    if ops.is_empty() {
        return Ok(());
    }
    let whole_path: Time = ops.iter().map(PathOp::on_path).sum();
    let shown = shown_ops(ops);
    writeln!(f)?;
    let mut table = TextTable::new(&shown);
    table.text("op", |op| &op.name);
    table.number("of path", |op| format!("{:.1}%", op.owed().percent_of(whole_path)));
    table.optional("run", |op| op.run.nonzero());
    table.optional("queued", |op| op.queued.nonzero());
    table.optional("wait", |op| op.wait.nonzero());
    table.optional("holding", |op| op.holding.nonzero());
    table.optional("self time", |op| op.self_time.nonzero());
    table.write(f)?;
    if ops.len() > shown.len() {
        writeln!(f, "and {}", counted(ops.len() - shown.len(), "more op"))?;
    }
    Ok(())
}

fn shown_ops(ranked: &[PathOp]) -> Vec<&PathOp> {
    let mut self_times: Vec<_> = ranked.iter().map(|op| op.self_time).collect();
    self_times.sort_unstable_by_key(|time| Reverse(*time));
    let next_largest = self_times.get(LARGEST_OPS_SHOWN).copied().unwrap_or_default();
    let mut shown = Vec::new();
    for (rank, op) in ranked.iter().enumerate() {
        if rank < OPS_SHOWN || op.self_time > next_largest {
            shown.push(op);
        }
    }
    shown
}

/// The slowest steps, in order of their start.
fn write_steps(f: &mut fmt::Formatter, analysis: &Analysis) -> fmt::Result {
    let mut slowest = Vec::new();
    for kind in analysis.kinds() {
        // Of equally slow steps, the earliest are shown.
        let least = kind.steps[kind.steps.len().saturating_sub(STEPS_SHOWN)].duration();
        slowest.extend(&kind.steps[kind.steps.partition_point(|step| step.duration() < least)..]);
    }
    if slowest.is_empty() {
        return Ok(());
    }
    let faster_steps = analysis.kinds().iter().map(|kind| kind.steps.len()).sum::<usize>().saturating_sub(STEPS_SHOWN);
    slowest.sort_by_key(|step: &RankedStep| Reverse(step.duration()));
    let mut rows: Vec<_> = slowest.iter().take(STEPS_SHOWN).map(|step| analysis.run.get(step.position)).collect();
    rows.sort_by_key(|row| row.slowest().start());

    writeln!(f)?;
    let mut table = TextTable::new(&rows);
    table.text("step", |row| row.name());
    if analysis.has_several_hosts() {
        table.text("host", |row| row.slowest().host());
    }
    table.optional("time (UTC)", |row| row.slowest().start_time().map(TimeOfDay));
    table.number("duration", |row| row.duration());
    table.number("parallelism", |row| format!("{:.2}", analysis.load_of(*row).parallelism));
    table.optional("cpu", |row| analysis.load_of(*row).cpu);
    table.optional("of workers", |row| {
        let share = analysis.load_of(*row).worker_utilisation?;
        Some(format!("{:.0}%", 100.0 * share))
    });
    table.text("most of its path", |row| largest_part(analysis, *row));
    table.write(f)?;
    if faster_steps > 0 {
        writeln!(f, "and {}", counted(faster_steps, "faster step"))?;
    }
    Ok(())
}

fn largest_part(analysis: &Analysis, row: RunStep) -> String {
    let mut by_op = BTreeMap::<_, Time>::new();
    let (host, position) = analysis.whole().locate(row.position);
    for part in host.path_times(position).parts {
        *by_op.entry((part.part.name, part.part.kind)).or_default() += part.time;
    }
    match by_op.into_iter().max_by_key(|(_, time)| *time) {
        Some(((name, kind), time)) => format!("{kind} {name} {time}"),
        None => String::new(),
    }
}
