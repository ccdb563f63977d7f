//! The tests that run with all others. They use only the paused clock, whose results do not depend on the load.

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use libtest_mimic::{Arguments, Failed, Trial};
use traceme::Profile;

use crate::args::Score;
use crate::clock::Time;
use crate::program::{Family, PlantKind};
use crate::{campaign, generate, run};

pub fn run() -> ExitCode {
    let mut arguments = Arguments::from_args();
    // A capture records all of the process.
    arguments.test_threads = Some(1);
    let tests = vec![
        Trial::test("a_program_in_virtual_time_gives_the_same_trace_each_time", traces_repeat),
        Trial::test("retimed_steps_last_as_long_as_by_the_virtual_clock", retimed_steps_match_the_clock),
        Trial::test("plants_in_native_tasks_are_named", || meets_targets("native")),
        Trial::test("plants_under_tracing_are_named", || meets_targets("tracing")),
    ];
    libtest_mimic::run(&arguments, tests).exit_code()
}

fn meets_targets(family: &str) -> Result<(), Failed> {
    let options = Score::parse_from(["score", "--family", family, "--clock", "ruled", "--count", "50"]);
    if campaign::score(&options) { Ok(()) } else { Err("the score is below the targets".into()) }
}

fn virtual_run(family: Family, seed: u64) -> (run::Timings, Profile) {
    run::traced(&generate::program(family, Time::Ruled, PlantKind::Longer, seed), Time::Ruled)
}

fn traces_repeat() -> Result<(), Failed> {
    let events = |family, seed| {
        let (_, profile) = virtual_run(family, seed);
        let events = profile.events().map(|event| (event.start_ps(), event.end_ps(), event.name().to_owned()));
        let mut events: Vec<_> = events.collect();
        events.sort_unstable();
        events
    };
    for (family, seed) in (0..8).flat_map(|seed| [(Family::Native, seed), (Family::Tracing, seed)]) {
        let (first, second) = (events(family, seed), events(family, seed));
        let difference = first.iter().zip(&second).find(|(first, second)| first != second);
        assert_eq!((difference, first.len()), (None, second.len()), "{family:?}, seed {seed}");
    }
    Ok(())
}

fn retimed_steps_match_the_clock() -> Result<(), Failed> {
    for seed in 0..10 {
        let (timings, profile) = virtual_run(Family::Native, seed);
        assert_eq!(profile.steps().len(), timings.steps.len());
        // Retiming adds a microsecond for each start and end of an event.
        let added = Duration::from_micros(2 * profile.events().len() as u64);
        for step in profile.steps() {
            let number = step.number().unwrap() as usize;
            let retimed = step.duration();
            let length = timings.length(number).unwrap();
            assert!((length..length + added).contains(&retimed), "seed {seed}, step {number}: {retimed:?}, {length:?}");
        }
    }
    Ok(())
}
