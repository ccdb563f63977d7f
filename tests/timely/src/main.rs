//! Plants a slow operator on one worker of an unmodified timely dataflow, and checks that the first finding names it.
//!
//! With a file's name as its argument, it runs once and saves the trace there.

mod dataflow;
mod glue;

use std::process::ExitCode;

use traceme::stats::{Analysis, CriticalPaths, Finding, HostAnalysis};
use traceme::{HostTracer, Options, Profile};

use crate::dataflow::{EPOCHS, OPERATORS, Plant};

const RUNS: usize = 20;
const LEAST_RIGHT: usize = 19;

fn main() -> traceme::Result<ExitCode> {
    if let Some(file) = std::env::args_os().nth(1) {
        trace(2, Plant { operator: "join", worker: 1, epochs: [11, 23] })?.save(file)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut right = 0;
    for run in 0..RUNS {
        let workers = 2 + run % 3;
        let epochs = [1 + run as u64 % 13, 15 + run as u64 * 7 % 15];
        let plant = Plant { operator: OPERATORS[run % OPERATORS.len()], worker: run / 3 % workers, epochs };
        let profile = trace(workers, plant)?;
        let counted = profile.steps().map(|step| (step.number(), step.roots().count()));
        assert!(counted.eq((0..EPOCHS as i64).map(|epoch| (Some(epoch), workers))), "each epoch counts once");

        let analysis = Analysis::new(vec![HostAnalysis::of("timely", &profile)]);
        let is_right = names_plant(&profile, &analysis, plant);
        println!("{}: {workers} workers, {plant:?}", if is_right { "right" } else { "WRONG" });
        if !is_right {
            println!("{}", analysis.findings().join("\n"));
        }
        right += usize::from(is_right);
    }
    println!("The first finding was right in {right} of {RUNS} runs.");
    Ok(if right >= LEAST_RIGHT { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn trace(workers: usize, plant: Plant) -> traceme::Result<Profile> {
    let tracer = HostTracer::start(Options::default())?;
    dataflow::run(workers, plant);
    Ok(tracer.stop())
}

/// Whether the first cause is the planted operator in a planted epoch, whose path is longest on the planted worker.
fn names_plant(profile: &Profile, analysis: &Analysis, plant: Plant) -> bool {
    let findings = analysis.typed_findings();
    let [Finding::SlowSteps { .. }, Finding::Cause { group, .. }, ..] = &findings[..] else { return false };
    let step = &group.example;
    let paths = CriticalPaths::of(profile);
    let path = paths.steps().find(|path| path.step().id() == step.id);
    let longest = path.and_then(|path| path.segments().max_by_key(|segment| segment.duration));
    step.causes.first().is_some_and(|cause| cause.name == plant.operator)
        // A peer that is ahead may send an epoch's records to a worker that has yet to leave the epoch before.
        && plant.epochs.iter().flat_map(|epoch| [*epoch, epoch - 1]).any(|epoch| step.step == format!("epoch {epoch}"))
        && longest.is_some_and(|segment| segment.thread == format!("timely:work-{}", plant.worker))
}
