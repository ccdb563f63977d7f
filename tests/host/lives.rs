//! Who keeps, rescues and deletes a recording.

use std::fs;
use std::path::Path;
use std::process;
use std::time::{Duration, SystemTime};

use traceme::trace_from_env;

use super::support::*;
use super::unix::{self, Threads};
use crate::runner;

cases! {
    a_guard_that_was_dropped_at_once_says_so: drops_its_guard,
    runs_that_exit_or_crash_leave_little_in_shared_memory: ends_as_told needs Namespaces,
    what_cannot_be_rescued_stays_within_an_eighth_of_shared_memory: ends_as_told needs Namespaces,
    a_full_shared_memory_costs_the_last_second_and_says_so: ends_as_told needs Namespaces,
    a_crash_that_was_moved_keeps_its_last_second: ends_as_told needs Namespaces,
    a_live_run_keeps_all_of_its_children: has_thirty_children,
    killed_ranks_are_kept_and_deleted_together: ends_as_told,
    a_run_with_a_saved_trace_keeps_its_recordings: has_thirty_children,
    large_old_runs_go_before_there_are_ten: ends_as_told needs Namespaces,
    machines_that_share_no_locks_share_one_run: ends_as_told needs Namespaces,
    machines_with_one_file_name_each_leave_a_trace: ends_as_told needs Namespaces,
    another_machines_run_is_deleted_only_after_an_hour_of_silence: ends_as_told needs Namespaces,
}

const EVENTS: usize = 2002;

fn ends_as_told(role: &str) {
    if role == "without locks" {
        unix::filter(&[libc::SYS_flock], unix::answer(0), Threads::This);
    }
    let _trace = trace_from_env().unwrap();
    record("work", std::env::var("EVENTS").map_or(EVENTS, |count| count.parse().unwrap()));
    match role {
        "exit" => process::exit(0),
        "crash" => unix::die(),
        "return" => {}
        _ => {
            println!("ready");
            assert!(eventually(|| Path::new("go").exists()));
        }
    }
}

/// For a script: the KiB that are in use in `/dev/shm`, and how many files.
const SHOW_SHARED_MEMORY: &str = "echo shared $(du -sk /dev/shm | cut -f1) $(ls /dev/shm | wc -l)";

fn shared_memory_in(printed: &str) -> Vec<[u64; 2]> {
    let numbers =
        |line: &str| line.split(' ').map(|number| number.parse().unwrap()).collect::<Vec<_>>().try_into().unwrap();
    printed.lines().filter_map(|line| line.strip_prefix("shared ")).map(numbers).collect()
}

fn runs_that_exit_or_crash_leave_little_in_shared_memory(scene: &Scene) {
    for (role, most_files) in [("exit", 0), ("crash", 1)] {
        let script = format!("ulimit -f 4000000; for run in $(seq 50); do \"$@\" || true; done; {SHOW_SHARED_MEMORY}");
        let printed = scene.script_on_own_machine("64m", &script, role, &[("TRACEME", role)]).finish();
        let [kib, files] = shared_memory_in(&printed)[0];
        assert!(kib < 5000 && files == most_files, "{role}: {printed}");
        // That `/dev/shm` has gone, so these are whole by themselves.
        let runs = scene.runs(role);
        assert_eq!(runs.len(), 11);
        for run in &runs[..11 - most_files as usize] {
            assert_eq!(count(&load(run), "work"), EVENTS, "{role}");
        }
    }
}

fn what_cannot_be_rescued_stays_within_an_eighth_of_shared_memory(scene: &Scene) {
    let script = format!("for run in $(seq 30); do \"$@\" || true; rm -r logs; {SHOW_SHARED_MEMORY}; done");
    let printed =
        scene.script_on_own_machine("8m", &script, "crash", &[("TRACEME", "logs"), ("EVENTS", "1000")]).finish();
    let counts = shared_memory_in(&printed);
    assert_eq!(counts[4][1], 5, "none goes only because its file cannot be found");
    assert!(counts.iter().all(|[kib, _]| *kib < 1024 + 200), "{counts:?}");
}

fn a_full_shared_memory_costs_the_last_second_and_says_so(scene: &Scene) {
    for free_kib in [0, 32] {
        let script = format!(
            "head -c {}k /dev/zero >/dev/shm/full; \"$@\" & until $RUNNER \"$COMMAND\" ops $TRACEME 2>&1 | grep -q 'work *2,002'; do :; done
            kill -9 $!; wait; $RUNNER \"$COMMAND\" ops $TRACEME --json",
            1024 - free_kib
        );
        let output = format!("{free_kib}.pb");
        let printed = scene.script_on_own_machine("1m", &script, "wait", &[("TRACEME", &output)]).finish();
        assert!(printed.contains("/dev/shm had too little room"), "{printed}");
        assert_eq!(count(&scene.load(&output), "work"), EVENTS);
    }
}

fn a_crash_that_was_moved_keeps_its_last_second(scene: &Scene) {
    let script = format!(
        "\"$@\" || true; mv logs moved
        TRACEME=elsewhere TRACEME_TEST_ROLE=return \"$@\"; {SHOW_SHARED_MEMORY}
        $RUNNER \"$COMMAND\" group moved -o read.xplane.pb
        TRACEME=moved TRACEME_TEST_ROLE=return \"$@\"; {SHOW_SHARED_MEMORY}"
    );
    let printed = scene.script_on_own_machine("64m", &script, "crash", &[("TRACEME", "logs")]).finish();
    assert!(shared_memory_in(&printed).iter().map(|[_, files]| *files).eq([1, 0]), "{printed}");
    assert_eq!(
        [count(&scene.load("read.xplane.pb"), "work"), count(&load(&scene.runs("moved")[0]), "work")],
        [EVENTS; 2]
    );
}

fn has_thirty_children(role: &str) {
    let _trace = trace_from_env().unwrap();
    record("work", 1);
    for _ in 0..if role == "parent" { 30 } else { 0 } {
        let mut child = runner::this_program();
        assert!(child.env("TRACEME_TEST_ROLE", "exit").status().unwrap().success());
    }
    if role == "exit" {
        process::exit(0);
    }
}

fn a_live_run_keeps_all_of_its_children(scene: &Scene) {
    fs::create_dir(scene.path("files")).unwrap();
    for (output, directory) in [("logs", "logs"), ("files/run.xplane.pb", "files")] {
        scene.run("parent", &[("TRACEME", output)]);
        assert_eq!(count(&scene.load(directory), "work"), 31, "{output}");
    }
    // They are one old run now, and not thirty.
    scene.run("return", &[("TRACEME", "files/run.xplane.pb")]);
    assert_eq!(count(&scene.load("files"), "work"), 31);
}

fn a_run_with_a_saved_trace_keeps_its_recordings(scene: &Scene) {
    scene.run("parent", &[("TRACEME", "logs")]);
    for _ in 0..13 {
        scene.run("exit", &[("TRACEME", "logs")]);
    }
    let sizes: Vec<_> = scene.runs("logs").iter().map(|run| entries(run).len()).collect();
    assert_eq!(sizes, [&[31][..], &[1; 11]].concat());
}

fn killed_ranks_are_kept_and_deleted_together(scene: &Scene) {
    fs::create_dir(scene.path("files")).unwrap();
    for output in ["logs", "files/run.xplane.pb"] {
        let recordings = || match output {
            "logs" => scene.runs("logs").iter().map(|run| entries(run).len()).sum(),
            _ => entries(&scene.path("files")).len(),
        };
        let ranks: Vec<_> = (0..16).map(|_| scene.start("wait", &[("TRACEME", output)])).collect();
        for rank in &ranks {
            rank.wait_until_printed("ready", 1);
        }
        drop(ranks);
        for restarts in 1..=11 {
            scene.start("crash", &[("TRACEME", output)]).wait();
            assert_eq!(recordings(), if restarts <= 10 { 16 + restarts } else { 11 }, "{output}");
        }
    }
}

fn large_old_runs_go_before_there_are_ten(scene: &Scene) {
    let script = "mkdir disk; mount -t tmpfs -o size=20m none disk; for run in $(seq 10); do \"$@\"; done
        echo runs $(ls disk/plugins/profile | wc -l), $(du -sm disk | cut -f1) MiB";
    let variables = [("TRACEME", "disk"), ("TRACEME_DISK_LIMIT", "3MiB"), ("EVENTS", "40000")];
    let printed = scene.script_on_own_machine("64m", script, "exit", &variables).finish();
    let numbers: Vec<u32> = printed.split([' ', ',']).filter_map(|word| word.parse().ok()).collect();
    assert!(matches!(numbers[..], [3..=5, ..=10]), "{printed}");
}

/// It has a name, a boot and a `/dev/shm` of its own, and its locks are seen nowhere else.
fn start_machine(scene: &Scene, number: usize, name: &str, output: &str) -> Running {
    let script = format!(
        "hostname {name}; echo {number:08}-0000-4000-8000-000000000001 >/dev/shm/boot
        mount --bind /dev/shm/boot /proc/sys/kernel/random/boot_id; exec \"$@\""
    );
    scene.script_on_own_machine("8m", &script, "without locks", &[("TRACEME", output)])
}

fn run_together(scene: &Scene, machines: Vec<Running>) {
    for machine in &machines {
        machine.wait_until_printed("ready", 1);
    }
    fs::write(scene.path("go"), "").unwrap();
    for machine in machines {
        machine.finish();
    }
}

fn machines_that_share_no_locks_share_one_run(scene: &Scene) {
    run_together(
        scene,
        (1..=14).map(|number| start_machine(scene, number, &format!("node{number}"), "logs")).collect(),
    );
    assert_eq!(scene.runs("logs").len(), 1);
    assert_eq!(count(&scene.load("logs"), "work"), 14 * EVENTS);
}

fn machines_with_one_file_name_each_leave_a_trace(scene: &Scene) {
    run_together(scene, (1..=2).map(|number| start_machine(scene, number, "twin", "run.xplane.pb")).collect());
    assert_eq!(count(&scene.load("."), "work"), 2 * EVENTS);
}

fn another_machines_run_is_deleted_only_after_an_hour_of_silence(scene: &Scene) {
    let machine = start_machine(scene, 1, "other", "logs");
    machine.wait_until_printed("ready", 1);
    drop(machine);
    let recording = &entries(&scene.runs("logs")[0])[0];
    for (minutes, is_kept) in [(50, true), (70, false)] {
        let written = SystemTime::now() - Duration::from_secs(60 * minutes);
        fs::File::options().write(true).open(recording).unwrap().set_modified(written).unwrap();
        for _ in 0..12 {
            scene.run("exit", &[("TRACEME", "logs")]);
        }
        assert_eq!(recording.exists(), is_kept, "after {minutes} minutes");
    }
}

fn drops_its_guard(_: &str) {
    let _ = trace_from_env().unwrap();
    record("work", 1);
}

fn a_guard_that_was_dropped_at_once_says_so(scene: &Scene) {
    assert!(scene.run("", &[("TRACEME", "logs")]).contains("write `let _trace = ...`"));
    assert!(scene.traceme("summary logs").contains("write `let _trace = ...`"));
}
