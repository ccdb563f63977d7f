//! Prints all about one seed, for whoever has to mend the explanation.

use std::fs;
use std::path::Path;

use traceme::stats::CriticalPaths;

use crate::args::{Case, word};
use crate::score::{self, Verdict};
use crate::trial::Trial;
use crate::{generate, shrink};

/// Shrinks a failing program unless it is wanted `whole`, and saves its trace in the directory.
pub fn show(case: Case, whole: bool, directory: &Path) {
    println!("== show {case}");
    let mut program = generate::program(case.family, case.time, case.kind, case.seed);
    let Some(mut trial) = Trial::of(&program, case.time) else {
        return println!("{program}\nunused: the plant had no effect, or the steps are uneven without one\n");
    };
    if !whole && matches!(trial.verdict, Verdict::Unknown | Verdict::Wrong) {
        (program, trial) = shrink::shrink(program, trial, case.time);
    }
    println!("{program}");
    println!("{}: {}", word(trial.verdict), trial.summary());
    if let Some(cause) = score::first_cause(&trial.analysis) {
        println!("first cause: {cause}");
    }
    let lengths = (0..program.steps).map(|step| match trial.timings.length(step) {
        Some(length) => format!("{:.1}", length.as_secs_f64() * 1000.0),
        None => "never".into(),
    });
    println!("steps, in ms by the judge's clock: {}", lengths.collect::<Vec<_>>().join(" "));
    print_path(&trial);

    fs::create_dir_all(directory).unwrap();
    let file = directory.join(format!("{}-{}-{}.xplane.pb", word(case.family), word(case.kind), case.seed));
    trial.profile.save(&file).unwrap();
    println!("trace: {}\n", file.display());
}

/// That of the step which the first cause is about, or else of the longest.
fn print_path(trial: &Trial) {
    let example = trial.analysis.slow_groups().first().map(|group| group.example.step.clone());
    let paths = CriticalPaths::of(&trial.profile);
    let path =
        paths.steps().max_by_key(|path| (Some(path.step().name()) == example.as_deref(), path.step().duration()));
    if let Some(path) = path {
        println!("{path}");
    }
}
