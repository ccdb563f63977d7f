//! Recording files that are released, newer or damaged.

use std::fs;

use traceme::{HostTracer, Options, Profile, trace_me};

use crate::support::{Program, assert_warns, numbers, ready};

const COUNT: i64 = 20_000;

fn finished_recording() -> Vec<u8> {
    let program = Program::new(|_| {
        let _tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        for n in 0..COUNT {
            trace_me!("work", n);
        }
        ready();
    });
    program.start("", &[]).finish();
    fs::read(program.file("logs")).unwrap()
}

#[test]
fn a_newer_version_is_refused_with_what_to_do() {
    let mut bytes = finished_recording();
    bytes[8] += 1;
    let error = Profile::from_bytes(&bytes).unwrap_err().to_string();
    assert!(error.contains("version 4, and this traceme reads up to 3; upgrade traceme"), "{error}");
}

#[test]
fn damage_costs_only_its_own_block_and_is_counted() {
    let mut bytes = finished_recording();
    let value = u64::try_from(COUNT / 2).unwrap().to_le_bytes();
    let middle = bytes.windows(8).position(|window| window == value).unwrap();
    bytes[middle] ^= 1;
    let profile = Profile::from_bytes(&bytes).unwrap();
    assert_warns(&profile, "as the file is damaged");
    let found = numbers(&profile, "work").len() as u64;
    assert!(found > 17_000 && found + profile.dropped() == COUNT as u64, "{found}");
}

#[test]
fn a_copy_that_is_cut_short_says_so() {
    let bytes = finished_recording();
    assert_warns(&Profile::from_bytes(&bytes[..bytes.len() / 2]).unwrap(), "cut short");
    let error = Profile::from_bytes(&bytes[..100]).unwrap_err().to_string();
    assert!(error.contains("damaged recording: it is cut short"), "{error}");
}
