//! Plants work or a wait in a function that has no scope, and scores whether the finding names it.
//!
//! A seed draws what is planted, where, for how long and in how many steps. Every step also calls decoys that take about
//! as long as a plant, and in half of the programs another thread is busy throughout.

mod program;
mod work;

use std::collections::BTreeMap;
use std::process::Stdio;

use clap::Parser;
use traceme::stats::{Analysis, Finding, HostAnalysis, SlowFunction};

use self::program::Program;

use crate::runner;

const LEAST_RIGHT_PERCENT: u64 = 95;
const MOST_WRONG_PERCENT: u64 = 1;

#[derive(Parser)]
pub struct Options {
    /// The first seed. Those from 1,000,000 up are for the published score, so never tune on them.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs to run, each in a process of its own.
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// Runs the first seed in this process, and prints its verdict and findings.
    #[arg(long)]
    one: bool,
}

/// Returns whether the score reaches the targets.
pub fn score(options: &Options) -> bool {
    if options.one {
        print_verdict(options.seed);
        return true;
    }
    let mut counts = BTreeMap::<String, u64>::new();
    for seed in options.seed..options.seed + options.count {
        let mut command = runner::this_program();
        command.args(["functions", "--one", "--seed", &seed.to_string()]).stderr(Stdio::inherit());
        let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
        // A program that panics prints nothing.
        let verdict = output.split_whitespace().next().unwrap_or("wrong");
        if verdict != "right" {
            println!("seed {seed}: {output}");
        }
        *counts.entry(verdict.into()).or_default() += 1;
    }
    let [right, silent, wrong] = ["right", "silent", "wrong"].map(|verdict| counts.get(verdict).copied().unwrap_or(0));
    println!("Of {} programs, {right} are right, {silent} silent and {wrong} wrong.", options.count);
    println!("The targets are {LEAST_RIGHT_PERCENT}% right, and at most {MOST_WRONG_PERCENT}% wrong.");
    100 * right >= LEAST_RIGHT_PERCENT * options.count && 100 * wrong <= MOST_WRONG_PERCENT * options.count
}

fn print_verdict(seed: u64) {
    let program = Program::new(seed);
    let findings = Analysis::new(vec![HostAnalysis::of("judge", &program.run())]).typed_findings();
    println!("{} {program:?}", verdict(&program, &findings));
    for finding in findings {
        println!("  {finding}");
    }
}

/// It is wrong if a finding names a decoy, or the wrong sort of wait. It is right if a sentence names the plant.
fn verdict(program: &Program, findings: &[Finding]) -> &'static str {
    let planted = program.plant.function();
    let is_plant = |name: &str| name.ends_with(planted);
    let mut is_named = false;
    for finding in findings {
        for function in functions_of(finding) {
            let names = || [Some(&function.function), function.caller.as_ref()].into_iter().flatten();
            if names().any(|name| is_plant(name)) {
                if function.blocked_on.is_some_and(|wait| Some(wait) != program.plant.blocked_on()) {
                    return "wrong";
                }
                is_named |= finding.to_string().contains(planted);
            } else if names().any(|name| name.contains("decoy")) {
                return "wrong";
            }
        }
    }
    if is_named { "right" } else { "silent" }
}

fn functions_of(finding: &Finding) -> Vec<&SlowFunction> {
    match finding {
        Finding::Cause { group, .. } => group.example.causes.iter().flat_map(|cause| &cause.functions).collect(),
        // Each poll of a request really is long, and in its decoys. A poll is not set beside usual ones.
        Finding::LongPoll(poll) if poll.name != "request" => poll.functions.iter().collect(),
        _ => Vec::new(),
    }
}
