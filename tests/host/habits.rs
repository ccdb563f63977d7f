//! One host with many Unix habits at once, which must behave the same whatever of traceme's runs inside it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::process::{self, Command};
use std::{env, panic, thread};

use rustix::process::{Resource, WaitOptions};
use traceme::{ThreadPool, trace_me, trace_step, watch};

use super::support::*;
use super::unix::{self, KILL, OPENS, Threads};

cases! {
    a_host_with_many_habits_behaves_the_same_with_every_feature: has_many_habits needs Linux,
}

/// Notes what the host can see of itself.
fn note(diary: &str, what: impl std::fmt::Debug) {
    writeln!(File::options().create(true).append(true).open(diary).unwrap(), "{what:?}").unwrap();
}

/// A slow step that stalls and panics, which sets off every trigger.
fn work() {
    trace_step!("request");
    let _activity = watch!("request");
    record("work", 20_000);
    thread::sleep(2 * DEADLINE);
    panic::catch_unwind(|| panic!("caught")).unwrap_err();
}

fn signal_settings() -> Vec<String> {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    // glibc installs a handler of its own, for a signal above these, with its first thread.
    let of_standard_signals = |line: &str| format!("{}{}", &line[..7], &line[line.len() - 8..]);
    let is_setting =
        |line: &&str| ["SigBlk", "SigIgn", "SigCgt", "SigPnd", "ShdPnd"].iter().any(|key| line.starts_with(key));
    status.lines().filter(is_setting).map(of_standard_signals).collect()
}

fn has_many_habits(feature: &str) {
    let diary = &env::current_dir().unwrap().join(format!("{feature}.diary")).display().to_string();
    panic::set_hook(Box::new(|_| ()));
    unix::restore_default(libc::SIGPIPE);
    unix::set_limit(Resource::Nofile, 64);
    let (mut reader, writer) = io::pipe().unwrap();
    let _guards = start_features(feature);
    trace_me!("main");

    // Its logger's reader has gone, and it tells another by closing a pipe.
    unix::break_pipe(libc::STDERR_FILENO);
    drop(writer);
    note(diary, reader.read(&mut [0]).unwrap());
    drop(reader);
    work();

    // It closes what it did not open, and counts on the lowest numbers.
    unix::close_all_above_standard_error();
    let mut own = File::create(format!("{feature}.own")).unwrap();
    note(diary, own.as_raw_fd());
    work();

    note(diary, [libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1].map(unix::send_and_take));
    note(diary, Command::new("ls").arg("/proc/self/fd").output().unwrap().stdout);

    // It runs out of descriptors for a while.
    let all: Vec<File> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
    work();
    let count = all.len();
    drop(all);
    note(diary, count);

    // Its workers end in every way, and it reaps whichever child there is.
    for ending in 0..3 {
        if unix::fork().is_none() {
            env::set_current_dir("/").unwrap();
            let pool = ThreadPool::new("worker", 1).unwrap();
            pool.spawn(work);
            drop(pool);
            match ending {
                0 => return,
                1 => process::exit(7),
                _ => unix::die(),
            }
        }
        note(diary, rustix::process::wait(WaitOptions::empty()).map(|ended| ended.unwrap().1.as_raw()));
    }
    note(diary, rustix::process::wait(WaitOptions::NOHANG).map(drop));

    let sandboxed = || {
        unix::filter(OPENS, KILL, Threads::This);
        work();
    };
    note(diary, thread::spawn(sandboxed).join().is_ok());

    own.write_all(b"own").unwrap();
    note(diary, fs::read(format!("{feature}.own")).unwrap());
    note(diary, (unix::descriptors(), signal_settings()));
}

fn a_host_with_many_habits_behaves_the_same_with_every_feature(scene: &Scene) {
    let diary_with = |feature: &str| {
        scene.run(feature, &[]);
        fs::read_to_string(scene.path(&format!("{feature}.diary"))).unwrap()
    };
    let untraced = diary_with("none");
    assert_eq!(untraced.lines().count(), 12, "{untraced}");
    for feature in FEATURES.into_iter().chain(["all"]) {
        assert_eq!(diary_with(feature), untraced, "{feature}");
    }
    // Four times in the parent, and once in each worker.
    assert_eq!(count(&scene.load("logs"), "work"), 7 * 20_000);
}
