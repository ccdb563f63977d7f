//! Draws seeds until enough programs have been scored.

use std::path::Path;
use std::sync::Mutex;
use std::thread;

use clap::ValueEnum;

use crate::args::{Case, Score, TRACES};
use crate::child::{self, Outcome};
use crate::program::{Family, PlantKind};
use crate::score::Verdict;
use crate::tally::{self, Tally};
use crate::{generate, report};

/// If fewer seeds than one in so many can be scored, the machine is too busy to judge on.
const MOST_SEEDS_PER_PROGRAM: usize = 20;

/// Prints the scores, and returns whether they meet the targets.
pub fn score(options: &Score) -> bool {
    let mut meets_targets = true;
    for family in &options.family {
        let wanted = if options.plant.is_empty() { PlantKind::value_variants() } else { &options.plant };
        let possible = wanted.iter().filter(|kind| generate::is_possible(*family, options.clock, **kind));
        let (nothing, plants): (Vec<_>, Vec<_>) = possible.partition(|kind| **kind == PlantKind::Nothing);
        let mut outcomes = Vec::new();
        for kinds in [plants, nothing].iter().filter(|kinds| !kinds.is_empty()) {
            let drawn = draw(options, *family, kinds);
            let tally = Tally::of(&drawn);
            meets_targets &= tally.scored() == options.count && tally.meets_targets();
            outcomes.extend(drawn);
        }
        print!("{}", tally::table(*family, options.clock, &outcomes));
        for failure in tally::failures(&outcomes).take(options.show) {
            report::show(failure.case, false, Path::new(TRACES));
        }
    }
    meets_targets
}

/// The outcomes of consecutive seeds, which do not depend on the number of jobs.
fn draw(options: &Score, family: Family, kinds: &[PlantKind]) -> Vec<Outcome> {
    let last_seed = options.seed + (options.count * MOST_SEEDS_PER_PROGRAM) as u64;
    let seeds = Mutex::new(options.seed..last_seed);
    let outcomes = Mutex::new(Vec::new());
    let work = || {
        while Tally::of(outcomes.lock().unwrap().iter()).scored() < options.count {
            let Some(seed) = seeds.lock().unwrap().next() else {
                return;
            };
            let outcome =
                child::judge(Case { family, time: options.clock, kind: generate::plant_kind(seed, kinds), seed });
            outcomes.lock().unwrap().push(outcome);
        }
    };
    thread::scope(|scope| {
        for _ in 0..options.jobs {
            scope.spawn(work);
        }
    });

    let mut outcomes = outcomes.into_inner().unwrap();
    outcomes.sort_by_key(|outcome| outcome.case.seed);
    let mut scored = 0;
    outcomes.retain(|outcome| {
        let is_needed = scored < options.count;
        scored += usize::from(!matches!(outcome.verdict, Verdict::Excused | Verdict::Unused));
        is_needed
    });
    outcomes
}
