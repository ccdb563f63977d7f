//! `completions`.

use clap::{Args, Command};
use clap_complete::Shell;

use super::failure::Outcome;
use super::output;

#[derive(Args)]
pub struct CompletionsArgs {
    /// For bash, put `source <(traceme completions bash)` in ~/.bashrc
    shell: Shell,
}

pub fn run(args: &CompletionsArgs, mut program: Command) -> Outcome {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "traceme", &mut script);
    output::print_text(&String::from_utf8_lossy(&script))
}
