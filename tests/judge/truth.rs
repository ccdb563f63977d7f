//! Decides whether a run is a fair test, by the judge's own clock and before any explanation is read.

use std::time::Duration;

use crate::clock::Time;
use crate::program::{Family, PlantKind, Program};
use crate::run::{self, Timings};

/// So much is jitter in any step, and no incident.
const JITTER: Duration = Duration::from_millis(2);
/// Where runs are slow, a healthy one is cut to so many steps.
const HEALTHY_STEPS: usize = 6;

/// Whether the steps of a program with no plant are alike. By chance some may queue behind others, and are truly slow.
///
/// It is asked in virtual time, so that a disturbance of the real run cannot be mistaken for the program's nature.
pub fn is_even(program: &Program) -> bool {
    if program.family == Family::Threads && !cfg!(linux) {
        return true;
    }
    let timings = run::untraced(program, Time::Ruled);
    timings.longest() - timings.median() <= JITTER.max(timings.median() / 10)
}

/// Whether the plant did what it was meant to, as against a run without it.
pub fn took_effect(program: &Program, time: Time, timings: &Timings) -> bool {
    let mut healthy = program.healthy();
    if time == Time::Real || program.family == Family::Threads {
        healthy.steps = HEALTHY_STEPS;
    }
    let healthy = run::untraced(&healthy, if time == Time::Real { time } else { Time::Ruled });
    let plant = &program.plant;
    let long = healthy.longest() + plant.excess / 2;
    let is_long = |step: &usize| timings.length(*step).is_some_and(|length| length >= long);
    let long_steps = (0..program.steps).filter(is_long).count();
    match plant.kind {
        PlantKind::Nothing => true,
        // To lead the ranking, the plant has to be most of a step.
        PlantKind::LongerAll => timings.median() >= long.max(2 * healthy.median()),
        PlantKind::LongerMost => 2 * long_steps > program.steps && !(0..3).any(|step| is_long(&step)),
        PlantKind::Stuck => plant.steps.iter().rev().take(3).all(|step| timings.length(*step).is_none()),
        PlantKind::Overloaded => 3 * long_steps > plant.steps.len(),
        PlantKind::Longer | PlantKind::MoreCalls | PlantKind::Skew | PlantKind::FewerWorkers => {
            // Background work delays whichever step meets it.
            let is_in_step = program.planted_place().is_some_and(|place| place.around.role.is_none());
            let has_hit = if is_in_step { plant.steps.iter().all(is_long) } else { long_steps > 0 };
            has_hit && 2 * long_steps < program.steps
        }
    }
}

/// Whether the machine took as much from some step as half of the plant, so that the plant may not be the first cause.
pub fn is_drowned(program: &Program, timings: &Timings) -> bool {
    let compares_steps = !matches!(program.plant.kind, PlantKind::Stuck | PlantKind::Overloaded);
    compares_steps && timings.steps.iter().flatten().any(|step| timings.stalls.during(step) >= program.plant.excess / 2)
}

/// Whether the machine stalled for at least half of what the longest step took over the median.
pub fn longest_step_stalled(timings: &Timings) -> bool {
    let longest = timings.steps.iter().flatten().max_by_key(|step| step.end - step.start).unwrap();
    let stalled = timings.stalls.during(longest);
    !stalled.is_zero() && 2 * stalled >= timings.longest() - timings.median()
}
