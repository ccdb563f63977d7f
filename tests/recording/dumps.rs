//! Snapshots that are saved on a panic, a stall or a slow step.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, panic, thread};

use traceme::{
    Dumps, HostTracer, Options, Profile, Watchdog, trace_guard, trace_instant, trace_me, trace_span, trace_step, watch,
};

use crate::child::alone;
use crate::runner;
use crate::support::*;

const SLOW: Duration = Duration::from_millis(10);

pub fn recorder() -> HostTracer {
    HostTracer::start(Options::default().keep_latest(true).memory_limit(16 * CHUNK)).unwrap()
}

pub fn with_dumps(test: fn(Dumps, &Path)) {
    alone(move || {
        let directory = tempfile::tempdir().unwrap();
        test(Dumps::new(directory.path()).unwrap(), directory.path());
    });
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The oldest first.
pub fn runs(logdir: &Path, suffix: &str) -> Vec<PathBuf> {
    let all = entries(&logdir.join("plugins").join("profile"));
    all.into_iter().filter(|run| run.to_str().unwrap().ends_with(suffix)).collect()
}

pub fn load(run: &Path) -> Profile {
    // A process that dies while it saves a fuller dump leaves a temporary file too.
    let trace = entries(run).into_iter().find(|file| file.extension().is_some_and(|ending| ending == "pb"));
    Profile::load(trace.unwrap()).unwrap()
}

#[track_caller]
pub fn assert_warns(profile: &Profile, part: &str) {
    assert!(profile.warnings().iter().any(|warning| warning.contains(part)), "{:?}", profile.warnings());
}

#[test]
fn a_stall_saves_the_trace_or_says_why_not() {
    with_dumps(|dumps, logdir| {
        let _recorder = recorder();
        let (send, stalls) = mpsc::channel();
        let options = Watchdog::options(SLOW).dump_to(&dumps).on_stall(move |stall| _ = send.send(stall.clone()));
        let _watchdog = options.start().unwrap();
        trace_step!("request", 1);
        let fetch = watch!("fetch");
        let path = stalls.recv().unwrap().dump.unwrap().unwrap();
        assert_eq!(runs(logdir, "_stall_dump"), [path.parent().unwrap()]);
        let profile = Profile::load(path).unwrap();
        assert_eq!(step_name(only(&profile, "fetch")), Some("request 1"));
        assert_warns(&profile, "fetch had been open for");

        fs::remove_dir_all(logdir.join("plugins")).unwrap();
        fs::write(logdir.join("plugins"), "in the way").unwrap();
        drop(fetch);
        let _next = watch!("next");
        assert!(stalls.recv().unwrap().to_string().contains("The trace was not saved: "));
    });
}

#[test]
fn a_slow_step_of_any_form_is_saved_whole() {
    with_dumps(|dumps, logdir| {
        let pause = || thread::sleep(2 * SLOW);
        let forms: [&dyn Fn(); 4] = [
            &|| {
                trace_step!("slow", 0);
                pause();
            },
            &|| drop((trace_guard!(step: 1, "slow"), pause())),
            &|| drop((trace_span!(step: 2, "slow"), pause())),
            &|| drop((watch!(step: 3, "slow"), pause())),
        ];
        for (index, form) in forms.into_iter().enumerate() {
            let _recorder = recorder();
            let slow_steps = dumps.on_slow_step(SLOW).unwrap();
            form();
            while runs(logdir, "_slow_step_dump").len() == index {
                thread::sleep(SLOW);
            }
            drop(slow_steps);
            let [run] = &runs(logdir, "")[index..] else { panic!("{:?}", runs(logdir, "")) };
            let profile = load(run);
            let slow = only(&profile, "slow");
            assert!(!slow.is_unfinished() && step_name(slow) == Some(&format!("slow {index}")), "{slow:?}");
            assert_warns(&profile, "saved because a step took");
        }
    });
}

#[test]
fn fast_steps_slow_scopes_and_steps_after_the_watch_save_nothing() {
    with_dumps(|dumps, logdir| {
        let _recorder = recorder();
        let patient = dumps.on_slow_step(Duration::from_secs(3600)).unwrap();
        assert!(dumps.on_slow_step(SLOW).unwrap_err().to_string().contains("watched already"));
        trace_guard!(step: 0, "fast").end();
        drop(patient);
        let strict = dumps.on_slow_step(SLOW).unwrap();
        let step = trace_guard!(step: 1, "ends later");
        let scope = trace_guard!("not a step");
        thread::sleep(2 * SLOW);
        drop((scope, strict, step));
        drop(dumps.on_slow_step(SLOW).unwrap());
        assert_eq!(runs(logdir, ""), Vec::<PathBuf>::new());
    });
}

#[test]
fn their_number_is_bounded_and_rare_kinds_and_other_runs_are_spared() {
    with_dumps(|dumps, logdir| {
        let recorder = recorder();
        let by_hand = recorder.snapshot().save_to_logdir(logdir).unwrap();
        let lookalike = logdir.join("plugins/profile/my_own_run_of_the_same_length_dump");
        fs::create_dir(&lookalike).unwrap();
        dumps.on_panic();
        panic::catch_unwind(|| panic!("once")).unwrap_err();
        // The end of the capture waits until the panic has its dump.
        drop(recorder);
        let _recorder = self::recorder();
        // As a later process would.
        let save = || Dumps::new(logdir).unwrap().keep(3).save().unwrap().unwrap();
        let saved: Vec<_> = (0..8).map(|_| save()).collect();
        assert!(saved.iter().map(|path| path.exists()).eq((0..8).map(|index| index >= 6)));
        assert_eq!((runs(logdir, "_panic_dump").len(), runs(logdir, "").len()), (1, 5));
        assert!(by_hand.exists() && lookalike.exists());
        for _ in 0..20 {
            dumps.save().unwrap();
        }
        assert_eq!(runs(logdir, "").len(), 2 + 10);
    });
}

#[test]
fn an_old_dump_that_cannot_be_removed_neither_fails_a_save_nor_lets_dumps_pile_up() {
    with_dumps(|dumps, logdir| {
        let _recorder = recorder();
        // A file cannot be removed as a run is, even by root. It stands for another user's dump.
        let stuck = logdir.join("plugins/profile/2020_01_01_00_00_00_000000000_dump");
        fs::write(&stuck, "").unwrap();
        let dumps = dumps.keep(2);
        let saved: Vec<_> = (0..5).map(|_| dumps.save().unwrap().unwrap()).collect();
        assert_eq!(runs(logdir, ""), [&stuck, saved[3].parent().unwrap(), saved[4].parent().unwrap()]);
    });
}

#[test]
fn with_no_capture_nothing_is_saved_and_a_bad_directory_is_an_error_at_once() {
    with_dumps(|dumps, logdir| {
        drop(recorder());
        dumps.on_panic();
        panic::catch_unwind(|| panic!("unrecorded")).unwrap_err();
        assert_eq!((dumps.save().unwrap(), runs(logdir, "").len()), (None, 0));
        fs::write(logdir.join("a file"), "").unwrap();
        assert!(Dumps::new(logdir.join("a file")).unwrap_err().to_string().contains("a file"));
    });
}

fn pause() {
    thread::sleep(2 * SLOW);
}

#[test]
fn each_kind_of_step_has_its_own_threshold_whether_or_not_its_name_is_a_literal() {
    with_dumps(|dumps, logdir| {
        let _recorder = recorder();
        let hour = Duration::from_secs(3600);
        let dumps_after = |default, of_upload, work: fn()| {
            let before = runs(logdir, "").len();
            let slow_steps = dumps.slow_step_options(default).threshold_of("upload", of_upload).start().unwrap();
            work();
            drop(slow_steps);
            runs(logdir, "").len() - before
        };
        let uploads: [fn(); 2] = [
            || drop((trace_guard!(step: 1, "upload"), pause())),
            || drop((trace_guard!(step: 1, String::from("upload")), pause())),
        ];
        let others: [fn(); 2] = [
            || drop((trace_guard!(step: 1, "get"), pause())),
            || drop((trace_guard!(step: 1, String::from("get")), pause())),
        ];
        for (upload, other) in uploads.into_iter().zip(others) {
            assert_eq!([dumps_after(SLOW, hour, upload), dumps_after(SLOW, hour, other)], [0, 1]);
            assert_eq!([dumps_after(hour, SLOW, other), dumps_after(hour, SLOW, upload)], [0, 1]);
        }
    });
}

#[test]
fn a_dump_of_only_the_slow_step_has_what_ran_beside_it_and_counts_the_rest() {
    with_dumps(|dumps, logdir| {
        let _recorder = recorder();
        trace_me!("serve");
        trace_instant!("before");
        thread::sleep(10 * SLOW);
        let slow_steps = dumps.slow_step_options(SLOW).only_the_step(true).start().unwrap();
        {
            trace_step!("request", 1);
            on_thread("other", || trace_instant!("beside"));
            pause();
        }
        drop(slow_steps);
        let profile = load(&runs(logdir, "_slow_step_dump")[0]);
        assert_eq!(tree(&profile), "test:\n  serve (unfinished)\n    request step_num=1\nother:\n  beside\n");
        assert!(profile.overwritten() == 1 && profile.steps().all(|step| !step.is_partial()), "{profile:?}");
        assert_warns(&profile, "1 event was left out as outside the time that was asked for");
    });
}

#[test]
fn a_dump_of_the_last_moments_has_the_events_that_reach_into_them() {
    with_dumps(|dumps, _| {
        let _recorder = recorder();
        let step = trace_guard!(step: 1, "request");
        for _ in 0..10_000 {
            trace_instant!("old");
        }
        thread::sleep(Duration::from_millis(1100));
        trace_instant!("new");
        step.end();
        let profile = Profile::load(dumps.last(Duration::from_secs(1)).save().unwrap().unwrap()).unwrap();
        assert_eq!(tree(&profile), "test:\n  request step_num=1\n    new\n");
        assert!(profile.overwritten() == 10_000 && profile.steps().all(|step| step.is_partial()), "{profile:?}");
    });
}

#[test]
fn dumps_are_of_the_flight_recorder_whatever_runs_beside_it() {
    with_dumps(|dumps, _| {
        let _earlier = HostTracer::start(Options::default()).unwrap();
        trace_instant!("before the recorder");
        let _recorder = recorder();
        trace_instant!("in the recorder");
        let _later = HostTracer::start(Options::default().level(3)).unwrap();
        trace_instant!(level: 3, "detail");
        assert_eq!(tree(&Profile::load(dumps.save().unwrap().unwrap()).unwrap()), "test:\n  in the recorder\n");
    });
}

#[cfg(posix)]
#[test]
fn only_its_owner_can_read_a_dump() {
    use std::os::unix::fs::PermissionsExt;

    with_dumps(|dumps, _| {
        let _recorder = recorder();
        let file = dumps.save().unwrap().unwrap();
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(&file), mode(file.parent().unwrap())], [0o600, 0o700]);
    });
}

/// It runs in a child that has mounts of its own.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs mount namespaces"]
fn with_mounts_old_dumps_make_room_on_a_full_disk_unless_that_would_not_help() {
    const SMALL_DISK: &str = "TRACEME_TEST_SMALL_DISK";
    let Some(disk) = std::env::var_os(SMALL_DISK).map(PathBuf::from) else {
        let disk = tempfile::tempdir().unwrap();
        let script = format!(r#"mount -t tmpfs -o size=1m none "${SMALL_DISK}" && exec "$@""#);
        let mut child = std::process::Command::new("unshare");
        child.args(["-rm", "sh", "-c", &script, "sh"]).args(runner::words(std::env::current_exe().unwrap()));
        child.args([thread::current().name().unwrap(), "--exact", "--ignored"]).env(SMALL_DISK, disk.path());
        let output = String::from_utf8(child.output().unwrap().stdout).unwrap();
        assert!(output.contains(" 1 passed"), "{output}");
        return;
    };
    let record = |count| {
        for i in 0..count {
            trace_instant!("instant", i);
        }
    };
    let _recorder = HostTracer::start(Options::default()).unwrap();
    let dumps = Dumps::new(&disk).unwrap().keep(100);
    record(10_000);
    let saved: Vec<_> = (0..10).map(|_| dumps.save().unwrap().unwrap()).collect();
    let kept = runs(&disk, "_dump");
    assert!((2..10).contains(&kept.len()) && saved[10 - kept.len()..].iter().all(|file| file.exists()), "{kept:?}");

    record(100_000);
    assert!(dumps.save().unwrap_err().to_string().contains("No space left"));
    assert_eq!(runs(&disk, "_dump"), kept);
}
