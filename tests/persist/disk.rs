//! Runs that are longer than memory, and disks and files that fail.

use std::fs::{self, File};
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::process::Resource;
use traceme::{HostTracer, Options, Profile, trace_from_env, trace_me};

use crate::support::{Program, assert_warns, numbers, only_file, pause, ready, set_limit};

const MIB: u64 = 1 << 20;
/// Each takes a little over 1 KiB.
const EVENTS_IN_A_MIB: i64 = 1000;

/// At a pace that leaves the drainer time. Tests still allow for drops, as it may get none.
fn record(events: std::ops::Range<i64>) {
    let padding = "x".repeat(1000);
    for n in events {
        trace_me!("work", n, padding = padding.as_str());
        if n % 256 == 0 {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Each of `count` events is there once, or is counted as lost. Returns those that are there.
#[track_caller]
fn accounted_for(profile: &Profile, count: i64) -> Vec<i64> {
    let found = numbers(profile, "work");
    assert!(found.is_sorted_by(|earlier, later| earlier < later));
    let lost = profile.dropped() + profile.overwritten();
    assert_eq!(found.len() as u64 + lost, count as u64, "{:?}", profile.warnings());
    found
}

/// Without the program's own code. No buffer is freed during a capture, so its end is its peak.
fn resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kib = |field| status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap();
    (kib("RssAnon:") + kib("RssShmem:")) << 10
}

#[test]
fn a_run_grows_on_the_disk_while_memory_stays_under_its_limit() {
    const COUNT: i64 = 100 * EVENTS_IN_A_MIB;
    let program = Program::new(|_| {
        let before = resident_bytes();
        let options = Options::default().persist("logs").memory_limit(16 << 20).disk_limit(1 << 30);
        let tracer = HostTracer::start(options).unwrap();
        record(0..COUNT);
        assert!(resident_bytes() - before < 18 * MIB, "{}", resident_bytes() - before);
        let latest = tracer.stop();
        assert!(accounted_for(&latest, COUNT)[0] > 0);
        assert_warns(&latest, "left out to bound memory; they are in ");
        ready();
    });
    program.start("", &[]).finish();
    let found = accounted_for(&program.load("logs"), COUNT);
    assert!(found[0] == 0 && found.len() as i64 > 32 * EVENTS_IN_A_MIB, "{}", found.len());
}

#[test]
fn at_the_disk_limit_it_drops_new_events_or_wraps() {
    const COUNT: i64 = 20 * EVENTS_IN_A_MIB;
    let program = Program::new(|role| {
        let options = Options::default().persist(role).keep_latest(role == "wraps").disk_limit(4 * MIB);
        let _tracer = HostTracer::start(options).unwrap();
        record(0..COUNT);
        ready();
    });
    for role in ["drops", "wraps"] {
        program.start(role, &[]).finish();
        assert!((3 * MIB..=4 * MIB).contains(&fs::metadata(program.file(role)).unwrap().len()));
        let profile = program.load(role);
        let found = accounted_for(&profile, COUNT);
        assert!(found.len() as i64 > 3 * EVENTS_IN_A_MIB, "{role}: {} {:?}", found.len(), profile.warnings());
        if role == "wraps" {
            assert_eq!((found.last(), profile.dropped()), (Some(&(COUNT - 1)), 0));
        } else {
            assert_eq!((found[0], profile.overwritten()), (0, 0));
            assert_warns(&profile, "Options::disk_limit");
        }
    }
}

#[test]
fn the_environment_makes_a_ring_on_the_disk() {
    const COUNT: i64 = 8 * EVENTS_IN_A_MIB;
    let program = Program::new(|_| {
        let _trace = trace_from_env().unwrap();
        record(0..COUNT);
        pause();
    });
    let variables = [("TRACEME", "run.pb"), ("TRACEME_KEEP_LATEST", "1"), ("TRACEME_DISK_LIMIT", "2MiB")];
    let running = program.start("", &variables);
    assert!(fs::metadata(program.file("run.pb")).unwrap().len() <= 2 * MIB);
    running.finish();
    let found = accounted_for(&program.load("run.pb"), COUNT);
    assert!(found[0] > 0 && found.last() == Some(&(COUNT - 1)));
    assert_eq!(program.names_in("."), ["run.pb"]);
}

#[test]
fn a_file_that_is_cut_or_deleted_does_no_harm_and_its_losses_are_counted() {
    const HALF: i64 = 4 * EVENTS_IN_A_MIB;
    let program = Program::new(|role| {
        let tracer = HostTracer::start(Options::default().persist(role)).unwrap();
        record(0..HALF);
        thread::sleep(Duration::from_millis(200));
        let file = only_file(role.as_ref());
        match role.parse() {
            Ok(size) => File::options().write(true).open(file).unwrap().set_len(size).unwrap(),
            Err(_) => fs::remove_dir_all(role).unwrap(),
        }
        record(HALF..2 * HALF);
        let profile = tracer.stop();
        let found = accounted_for(&profile, 2 * HALF);
        assert!(found.ends_with(&Vec::from_iter(HALF + 100..2 * HALF)));
        assert_eq!(found.len() as i64 == 2 * HALF, role == "deleted");
        ready();
    });
    program.start("deleted", &[]).finish();
    for size in ["0", "1000000"] {
        program.start(size, &[]).finish();
        accounted_for(&program.load(size), 2 * HALF);
    }
}

#[test]
#[cfg_attr(not(posix), ignore = "Windows has no such limit")]
fn a_limit_on_the_size_of_files_does_not_kill_the_program() {
    const COUNT: i64 = 8 * EVENTS_IN_A_MIB;
    let program = Program::new(|_| {
        set_limit(Resource::Fsize, 2 * MIB);
        let tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
        record(0..COUNT);
        assert_eq!(accounted_for(&tracer.stop(), COUNT).len() as i64, COUNT);
        ready();
    });
    program.start("", &[]).finish();
    assert!(accounted_for(&program.load("logs"), COUNT).len() as i64 > EVENTS_IN_A_MIB);
}

#[test]
#[ignore = "mounts a file system, which `.ci/long disk` allows"]
fn a_full_disk_drops_events_and_says_so() {
    const COUNT: i64 = 20 * EVENTS_IN_A_MIB;
    let program = Program::new(|role| {
        let options = Options::default().persist("disk").keep_latest(role == "wraps");
        let tracer = HostTracer::start(options.memory_limit(4 << 20).disk_limit(1 << 30)).unwrap();
        record(0..COUNT);
        let profile = tracer.stop();
        let found = accounted_for(&profile, COUNT);
        if role == "wraps" {
            assert_eq!(found.last(), Some(&(COUNT - 1)));
        } else {
            assert_warns(&profile, "No space left on device");
        }
        ready();
    });
    let disk = program.path("disk");
    fs::create_dir(&disk).unwrap();
    for role in ["drops", "wraps"] {
        assert!(
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=3m", "none"]).arg(&disk).status().unwrap().success()
        );
        program.start(role, &[]).finish();
        assert!(accounted_for(&program.load("disk"), COUNT).len() as i64 > EVENTS_IN_A_MIB);
        assert!(Command::new("umount").arg(&disk).status().unwrap().success());
    }
}

#[test]
fn short_lived_threads_share_a_slot() {
    let program = Program::new(|_| {
        // With one chunk, the second thread is sure to get the first's.
        let _tracer = HostTracer::start(Options::default().persist("logs").memory_limit(64 << 10)).unwrap();
        // The drainer saves everything between the two.
        for n in 0..2 {
            thread::spawn(move || record(n..n + 1)).join().unwrap();
            thread::sleep(Duration::from_millis(300));
        }
        ready();
    });
    program.start("", &[]).finish();
    assert_eq!(accounted_for(&program.load("logs"), 2), [0, 1]);
    // Its one chunk is small, so it is in a piece of the one slot that is divided.
    let file = fs::read(program.file("logs")).unwrap();
    let is_divided = |entry: &[u8]| entry[0] % 4 == 2 && entry[15] >= 0x80;
    let slot = file[4096..][..1 << 16].chunks(64).position(is_divided).unwrap();
    let pieces = file[4096 + (1 + slot) * (1 << 16)..][..1024].chunks(64);
    assert_eq!(pieces.filter(|entry| entry[0] % 4 == 1).count(), 1);
}
