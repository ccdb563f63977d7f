//! What traceme does to the process that it is in, and to its neighbours. Each case starts this binary again as a small
//! program, which has the main thread to itself.
#![allow(unsafe_code, reason = "the programs have the habits of C ones")]

#[path = "../recording/runner.rs"]
mod runner;

#[cfg(all(target_os = "linux", posix, not(feature = "off")))]
#[path = "."]
mod on_linux {
    pub mod clocks;
    pub mod descriptors;
    pub mod forks;
    pub mod habits;
    pub mod lives;
    pub mod names;
    pub mod neighbours;
    pub mod odd_stacks;
    pub mod sampled;
    pub mod sandboxes;
    pub mod signals;
    pub mod stacks;
    pub mod support;
    pub mod unix;
    pub mod waits;
}

#[cfg(all(target_os = "linux", posix, not(feature = "off")))]
fn main() -> std::process::ExitCode {
    use on_linux::*;
    let cases = [
        clocks::CASES,
        descriptors::CASES,
        forks::CASES,
        habits::CASES,
        lives::CASES,
        names::CASES,
        neighbours::CASES,
        odd_stacks::CASES,
        sandboxes::CASES,
        signals::CASES,
        stacks::CASES,
        waits::CASES,
    ];
    support::run(&cases.concat())
}

#[cfg(not(all(target_os = "linux", posix, not(feature = "off"))))]
fn main() {}
