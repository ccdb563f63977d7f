//! Starts the programs that Cargo has built as Cargo would: through its runner, such as an emulator, if it has one.
#![allow(dead_code, reason = "each test crate uses some of it")]

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

/// The words of `CARGO_TARGET_<TRIPLE>_RUNNER` for this processor, which Cargo splits at spaces.
pub fn runner() -> Vec<OsString> {
    let prefix = format!("CARGO_TARGET_{}_", env::consts::ARCH.to_uppercase());
    let is_ours =
        |name: &OsStr| name.to_str().is_some_and(|name| name.starts_with(&prefix) && name.ends_with("_RUNNER"));
    let Some((_, line)) = env::vars_os().find(|(name, _)| is_ours(name)) else { return Vec::new() };
    line.to_str().unwrap().split_whitespace().map(OsString::from).collect()
}

/// The command line that starts the program.
pub fn words(program: impl AsRef<OsStr>) -> Vec<OsString> {
    let mut words = runner();
    words.push(program.as_ref().into());
    words
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let words = words(program);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Starts this test binary again.
pub fn this_program() -> Command {
    command(env::current_exe().unwrap())
}
