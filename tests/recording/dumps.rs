//! Snapshots that are saved on a panic, a stall or a slow step.

use std::path::{Path, PathBuf};
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use std::{env, fs, panic, process, thread};

use traceme::{Dumps, HostTracer, Options, Profile, Watchdog, trace_guard, trace_me, trace_span, trace_step, watch};

use crate::child::{alone, observe};
use crate::support::*;

const SLOW: Duration = Duration::from_millis(10);

fn recorder() -> HostTracer {
    HostTracer::start(Options::default().keep_latest(true).memory_limit(16 * CHUNK)).unwrap()
}

fn with_dumps(test: fn(Dumps, &Path)) {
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
fn runs(logdir: &Path, suffix: &str) -> Vec<PathBuf> {
    let all = entries(&logdir.join("plugins").join("profile"));
    all.into_iter().filter(|run| run.to_str().unwrap().ends_with(suffix)).collect()
}

fn load(run: &Path) -> Profile {
    Profile::load(&entries(run)[0]).unwrap()
}

#[track_caller]
fn assert_warns(profile: &Profile, part: &str) {
    assert!(profile.warnings().iter().any(|warning| warning.contains(part)), "{:?}", profile.warnings());
}

fn panic_three_scopes_deep(logdir: &Path) {
    let _recorder = recorder();
    Dumps::new(logdir).unwrap().on_panic();
    trace_guard!("warm up").end();
    trace_step!("request", 7);
    trace_me!("plan");
    trace_guard!("parse").end();
    trace_me!("scan", table = "users");
    panic!("no such row");
}

fn assert_h2(output: &str, logdir: &Path) {
    let run = &runs(logdir, "_panic_dump")[0];
    let profile = load(run);
    let expected = "
        test:
          warm up
          request step_num=7 (unfinished)
            plan (unfinished)
              parse
              scan table=users (unfinished)";
    assert_tree(&profile, expected);
    assert_eq!(step_name(only(&profile, "scan")), Some("request 7"));
    assert_warns(&profile, "no such row");
    assert!(output.contains(&format!("the trace is in {}", run.display())), "{output}");
}

#[test]
fn h2_a_panic_that_unwinds() {
    observe(panic_three_scopes_deep, |status, output, logdir| {
        assert!(status.code() == Some(101) && output.contains("no such row"), "{status}\n{output}");
        assert_h2(output, logdir);
    });
}

/// Cargo builds tests to unwind, so this one meets a frame that cannot. tests/interop has a build that aborts.
#[test]
fn h2_a_panic_that_aborts() {
    extern "C" fn cannot_unwind() {
        panic_three_scopes_deep(&env::current_dir().unwrap());
    }
    let abort = |logdir: &Path| {
        // A core file goes there too.
        env::set_current_dir(logdir).unwrap();
        cannot_unwind();
    };
    observe(abort, |status, output, logdir| {
        assert!(!status.success() && !output.contains("test result"), "{status}\n{output}");
        assert_h2(output, &if cfg!(unix) { logdir.canonicalize().unwrap() } else { logdir.into() });
    });
}

#[test]
fn h2_a_previous_hook_that_exits() {
    let exit = |logdir: &Path| {
        panic::set_hook(Box::new(|_| process::exit(42)));
        panic_three_scopes_deep(logdir);
    };
    observe(exit, |status, output, logdir| {
        assert_eq!(status.code(), Some(42), "{output}");
        assert_h2(output, logdir);
    });
}

#[test]
fn threads_that_panic_together_leave_one_whole_dump() {
    with_dumps(|dumps, logdir| {
        let (_recorder, barrier) = (recorder(), Barrier::new(4));
        dumps.keep(1).on_panic();
        let doomed = || {
            trace_me!("doomed");
            barrier.wait();
            panic!("together");
        };
        for _ in 0..10 {
            thread::scope(|scope| [(); 4].map(|()| scope.spawn(doomed)).map(|thread| thread.join().unwrap_err()));
            let [run] = &runs(logdir, "")[..] else { panic!("{:?}", runs(logdir, "")) };
            assert!(named(&load(run), "doomed").any(|event| event.is_unfinished()));
        }
    });
}

#[test]
fn a_stall_saves_the_trace_or_says_why_not() {
    with_dumps(|dumps, logdir| {
        let (_recorder, (send, stalls)) = (recorder(), mpsc::channel());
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
            let (_recorder, slow_steps) = (recorder(), dumps.on_slow_step(SLOW).unwrap());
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
        // As a later process would.
        let save = || Dumps::new(logdir).unwrap().keep(3).save().unwrap().unwrap();
        let saved: Vec<_> = (0..8).map(|_| save()).collect();
        assert!(saved.iter().map(|path| path.exists()).eq((0..8).map(|index| index >= 6)));
        assert_eq!((runs(logdir, "_panic_dump").len(), runs(logdir, "").len()), (1, 5));
        assert!(by_hand.exists() && lookalike.exists());
        (0..20).for_each(|_| _ = dumps.save().unwrap());
        assert_eq!(runs(logdir, "").len(), 2 + 10);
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
