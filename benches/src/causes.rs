//! How often the findings name the cause that `examples/causes` planted.

use std::process::Command;

const RUNS: usize = 20;

/// Each switch, and what the first finding about step 25 must say.
const PLANTS: [(&str, &str); 8] = [
    ("preemption", "ready but not running"),
    ("lock", "blocked on a lock"),
    ("read", "blocked in a read"),
    ("page-faults", "in page faults"),
    ("input", "A larger \"tokens\" (128"),
    ("async-lock", "Waiting for \"refresh\""),
    ("long-poll", "worker held by \"thumbnail\""),
    ("batch", "waiting in \"batch\""),
];

pub fn print() {
    println!("| planted | runs | named first |\n|---|--:|--:|");
    for (plant, cause) in PLANTS {
        let named = (0..RUNS).filter(|_| names_first(&findings(plant), cause)).count();
        println!("| {plant} | {RUNS} | {named} |");
    }
    println!("\n| planted | runs | with any of those causes |\n|---|--:|--:|");
    for plant in ["nothing", "nothing-async"] {
        let mut invented = 0;
        for _ in 0..RUNS {
            let findings = findings(plant);
            if let Some(finding) = findings.lines().find(|line| PLANTS.iter().any(|(_, cause)| line.contains(cause))) {
                eprintln!("{finding}");
                invented += 1;
            }
        }
        println!("| {plant} | {RUNS} | {invented} |");
    }
    println!();
}

fn findings(plant: &str) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    command.args(["run", "--quiet", "--release", "--example", "causes", "--", "--plant", plant]);
    let output = command.output().expect("Cargo");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// In the service, step 24 is as slow as step 25, and either may be the example of both.
fn names_first(findings: &str, cause: &str) -> bool {
    let first = findings.lines().find(|line| line.contains(" 25\"") || line.contains("\"request 24\""));
    let lead = first.and_then(|finding| finding.split_once(" slowed ")).map(|(lead, _)| lead);
    let is_named = lead.is_some_and(|lead| lead.contains(cause));
    if !is_named {
        eprintln!("{findings}");
    }
    is_named
}
