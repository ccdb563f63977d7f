//! A child process that runs programs one at a time, since a capture records all of a process.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Child, ChildStdout, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use clap::ValueEnum;

use crate::args::{Case, word};
use crate::generate;
use crate::score::Verdict;
use crate::trial::Trial;

/// Hundreds of times what a program takes. It only keeps an endless analysis from hanging the run.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Outcome {
    pub case: Case,
    pub verdict: Verdict,
    pub summary: String,
}

pub struct Worker {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    pub fn start() -> Self {
        let mut command = process::Command::new(env::current_exe().unwrap());
        let mut child = command.arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self { child, answers }
    }

    /// A panic or a hang is a wrong answer.
    pub fn judge(&mut self, case: Case) -> Outcome {
        writeln!(self.child.stdin.as_ref().unwrap(), "{case}").unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let Some((verdict, summary)) = line.split_once(' ') else {
            *self = Self::start();
            return Outcome { case, verdict: Verdict::Wrong, summary: "it panicked or hung".into() };
        };
        Outcome { case, verdict: Verdict::from_str(verdict, false).unwrap(), summary: summary.trim().into() }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        _ = self.child.wait();
    }
}

/// The child's side.
pub fn serve() {
    let (progress, progressed) = mpsc::channel();
    thread::spawn(move || {
        while progressed.recv().is_ok() {
            if progressed.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                process::exit(1);
            }
        }
    });
    for line in io::stdin().lines() {
        let case = Case::parse(&line.unwrap()).unwrap();
        progress.send(()).unwrap();
        let trial = Trial::of(&generate::program(case.family, case.time, case.kind, case.seed), case.time);
        progress.send(()).unwrap();
        match trial {
            Some(trial) => println!("{} {}", word(trial.verdict), trial.summary()),
            None => println!("{} ", word(Verdict::Unused)),
        }
    }
}
