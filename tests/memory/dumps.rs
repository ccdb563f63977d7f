//! What dumps of a full ring take.

use std::path::Path;
use std::process::ExitStatus;
use std::sync::Barrier;
use std::{fs, panic, thread};

use traceme::{Dumps, HostTracer, Options, Profile, trace_guard, trace_me};

use crate::child::observe;
use crate::limits::allow_only;
use crate::support::{named, number, on_thread, only};
use crate::{MIB, accounted, kept, peak_of};

const RING: usize = 16 * MIB;
const SCOPES: usize = RING / 32 * 5 / 4;

fn ring() -> HostTracer {
    HostTracer::start(Options::default().keep_latest(true).memory_limit(RING)).unwrap()
}

fn fill() {
    for i in 0..SCOPES {
        trace_guard!("scope", i).end();
    }
}

fn succeeds(status: ExitStatus, output: &str, _: &Path) {
    assert!(status.success() && output.contains(" 1 passed"), "{status}\n{output}");
}

#[test]
fn a_dump_adds_at_most_the_ring_and_16_mib_and_counts_what_it_leaves_out() {
    let test = |logdir: &Path| {
        let _recorder = ring();
        trace_me!("serve", port = %80);
        on_thread("quiet", || trace_guard!("long ago").end());
        fill();
        let dumps = Dumps::new(logdir).unwrap();
        let (path, peak) = peak_of(|| dumps.save().unwrap().unwrap());
        assert!(peak <= RING + 16 * MIB, "{peak}");
        let profile = Profile::load(path).unwrap();
        assert_eq!(accounted(&profile), 2 + SCOPES);
        assert!(kept(&profile) > RING / 32 / 2, "{profile:?}");
        assert_eq!(number(named(&profile, "scope").last().unwrap(), "i"), SCOPES as i64 - 1);
        assert_eq!(only(&profile, "serve").arg("port").unwrap().as_str(), Some("80"));
        assert_eq!(only(&profile, "long ago").thread(), "quiet");
    };
    observe(test, succeeds);
}

#[test]
fn a_dump_of_an_isolated_capture_adds_no_more() {
    let test = |logdir: &Path| {
        let options = Options::default().keep_latest(true).isolated(true).memory_limit(RING);
        let _recorder = HostTracer::start(options).unwrap();
        fill();
        on_thread("other", || trace_guard!("another's").end());
        trace_me!("last");
        let dumps = Dumps::new(logdir).unwrap();
        let (path, peak) = peak_of(|| dumps.save().unwrap().unwrap());
        assert!(peak <= RING + 16 * MIB, "{peak}");
        let profile = Profile::load(path).unwrap();
        assert_eq!(accounted(&profile), 1 + SCOPES);
        assert_eq!(named(&profile, "another's").count(), 0);
        only(&profile, "last");
    };
    observe(test, succeeds);
}

#[test]
fn forty_panics_share_a_dump_and_its_memory_and_the_exit_waits_for_it() {
    let test = |logdir: &Path| {
        let recorder = ring();
        fill();
        panic::set_hook(Box::new(|_| ()));
        Dumps::new(logdir).unwrap().on_panic();
        let barrier = Barrier::new(40);
        let (_, peak) = peak_of(|| {
            thread::scope(|scope| {
                for _ in 0..40 {
                    scope.spawn(|| {
                        trace_me!("doomed");
                        barrier.wait();
                        panic::catch_unwind(|| panic!("together")).unwrap_err();
                    });
                }
            });
            drop(recorder);
        });
        // With the threads' stacks.
        assert!(peak <= RING + 24 * MIB, "{peak}");
    };
    observe(test, |status, output, logdir| {
        succeeds(status, output, logdir);
        let mut runs: Vec<_> =
            fs::read_dir(logdir.join("plugins/profile")).unwrap().map(|run| run.unwrap().path()).collect();
        runs.sort();
        assert!(matches!(runs.len(), 1 | 2), "{runs:?}");
        let files: Vec<_> = fs::read_dir(&runs[0]).unwrap().collect();
        let [Ok(file)] = &files[..] else { panic!("{files:?}") };
        let profile = Profile::load(file.path()).unwrap();
        assert!(kept(&profile) > RING / 32 / 4, "the dump is not the full one: {profile:?}");
        assert_eq!(named(&profile, "doomed").count(), 40);
    });
}

#[test]
#[cfg_attr(not(posix), ignore = "only Unix has a limit on address space")]
fn no_memory_for_a_whole_dump_is_no_abort() {
    let test = |logdir: &Path| {
        let _recorder = ring();
        fill();
        let dumps = Dumps::new(logdir).unwrap();
        // The usual hook may load debug information, which takes more than a dump does.
        panic::set_hook(Box::new(|_| ()));
        dumps.on_panic();
        allow_only(12 * MIB);
        let profile = Profile::load(dumps.save().unwrap().unwrap()).unwrap();
        assert_eq!(accounted(&profile), SCOPES);
        assert!(kept(&profile) > 0);
        drop(profile);
        panic::catch_unwind(|| panic!("with little memory")).unwrap_err();
    };
    observe(test, succeeds);
}
