//! The command line.

use std::fmt;
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};

use crate::clock::Time;
use crate::program::{Family, PlantKind};

#[derive(Parser)]
#[command(name = "judge")]
pub enum Command {
    /// Scores many seeds, and fails below the targets.
    Score(Score),
    /// Plants work and waits in functions with no scope, and fails unless 95% are named.
    Functions(crate::functions::Options),
    /// Prints one seed's program, shrunk if it fails, with the answers and a path, and saves its trace.
    Show {
        #[command(flatten)]
        case: Case,
        /// Does not shrink.
        #[arg(long)]
        whole: bool,
        #[arg(long, default_value = TRACES)]
        save: PathBuf,
    },
    /// Prints one seed's verdict on one line.
    Verdict(Case),
}

pub const TRACES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/judge");

#[derive(Parser)]
pub struct Score {
    #[arg(long, value_delimiter = ',', default_value = "native,tracing,threads")]
    pub family: Vec<Family>,
    #[arg(long, default_value = "virtual")]
    pub clock: Time,
    /// The kinds to draw from. The default is all.
    #[arg(long, value_delimiter = ',')]
    pub plant: Vec<PlantKind>,
    /// The first seed. Those from 1,000,000 up are for the published score, so never tune on them.
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// How many programs of each family to score with a plant, and how many with nothing.
    #[arg(long, default_value_t = 100)]
    pub count: usize,
    /// How many programs run at once, each in a process of its own.
    #[arg(long, default_value_t = 2)]
    pub jobs: usize,
    /// Shrinks and prints so many of each family's failures.
    #[arg(long, default_value_t = 0)]
    pub show: usize,
}

/// All that it takes to make a program and run it.
#[derive(Args, Clone, Copy)]
pub struct Case {
    pub family: Family,
    #[arg(value_name = "CLOCK")]
    pub time: Time,
    #[arg(value_name = "PLANT")]
    pub kind: PlantKind,
    pub seed: u64,
}

/// As it is written on the command line.
pub fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().unwrap().get_name().into()
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {} {}", word(self.family), word(self.time), word(self.kind), self.seed)
    }
}
