//! Judges each program in a process of its own.
//!
//! A capture records all of a process, and a call site's first use differs from later ones. So only in a new process
//! does a verdict not depend on which programs ran before.

use std::process::{self, Stdio};
use std::thread;
use std::time::Duration;

use clap::ValueEnum;

use crate::args::{Case, word};
use crate::generate;
use crate::runner;
use crate::score::Verdict;
use crate::trial::Trial;

/// Hundreds of times what a program takes. It only keeps an endless analysis from hanging the run.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Outcome {
    pub case: Case,
    pub verdict: Verdict,
    pub summary: String,
}

/// A panic or a hang is a wrong answer.
pub fn judge(case: Case) -> Outcome {
    let mut command = runner::this_program();
    command.arg("verdict").args(case.to_string().split(' ')).stderr(Stdio::inherit());
    let line = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let Some((verdict, summary)) = line.split_once(' ') else {
        return Outcome { case, verdict: Verdict::Wrong, summary: "it panicked or hung".into() };
    };
    Outcome { case, verdict: Verdict::from_str(verdict, false).unwrap(), summary: summary.trim().into() }
}

/// The child's side.
pub fn print_verdict(case: Case) {
    thread::spawn(|| {
        thread::sleep(PATIENCE);
        process::exit(1);
    });
    match Trial::of(&generate::program(case.family, case.time, case.kind, case.seed), case.time) {
        Some(trial) => println!("{} {}", word(trial.verdict), trial.summary()),
        None => println!("{} as it is no fair test", word(Verdict::Unused)),
    }
}
