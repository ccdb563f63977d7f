//! Thread states in a recording, and from there in the exports.

use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;
use traceme::stats::ThreadState;
use traceme::{HostTracer, Options, trace_me};

use crate::support::{Program, pause};

#[test]
#[cfg_attr(not(linux), ignore = "only Linux has thread states")]
fn a_killed_process_leaves_its_threads_states_for_tables_and_exports() {
    let program = Program::new(|_| {
        let _tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        {
            trace_me!("nap");
            thread::sleep(Duration::from_millis(300));
        }
        // They are saved once a second.
        thread::sleep(Duration::from_millis(2500));
        pause();
    });
    program.start("", &[]).kill();
    let profile = program.load("logs");
    assert_eq!(profile.events().next().unwrap().thread_times().unwrap().blocked_as, Some(ThreadState::Sleep));

    let ops: Value = serde_json::from_str(
        &program.traceme("ops logs --json").lines().take_while(|line| *line != "]").chain(["]"]).collect::<String>(),
    )
    .unwrap();
    assert!(ops[0]["blocked_ns"].as_u64().unwrap() > 250_000_000, "{ops}");
    program.traceme("export logs -o run.json");
    let exported: Value = serde_json::from_slice(&fs::read(program.path("run.json")).unwrap()).unwrap();
    let named = |name: &str| {
        exported["traceEvents"].as_array().unwrap().iter().filter(move |record| record["name"] == name).count()
    };
    assert!(named("asleep") > 0 && named("resident memory (bytes)") > 0);
}
