//! Stacks in the watchdog's report.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use traceme::{HostTracer, Options, Watchdog, watch};

use crate::storage::hang;
use crate::stored::Samples;
use crate::support::{Program, ready};

#[inline(never)]
fn lock_twice() {
    let mutex = Mutex::new(());
    let _held = (mutex.lock(), mutex.lock());
}

#[test]
fn the_report_has_the_stack_of_a_stuck_thread_without_its_start_up() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        thread::Builder::new().name("bystander".into()).spawn(hang).unwrap();
        let stuck = || {
            let _activity = watch!("transfer");
            lock_twice();
        };
        thread::Builder::new().name("a teller with a long name".into()).spawn(stuck).unwrap();
        Samples::once(&tracer, |samples| samples.has("lock_twice") && samples.has("hang"));
        let (sender, stalls) = mpsc::channel();
        let options = Watchdog::options(Duration::from_millis(50));
        let _watchdog = options.on_stall(move |stall| _ = sender.send(stall.clone())).start().unwrap();
        let stall = stalls.recv().unwrap();
        let report = stall.to_string();
        assert!(report.contains("\nStack of a teller with a, blocked for at least "), "{report}");
        assert!(report.contains("Mutex") && report.contains("  stacks::watchdog::lock_twice\n"), "{report}");
        assert!(!report.contains("bystander") && !report.contains("backtrace") && !report.contains("catch_unwind"));
        assert!(stall.stacks.iter().any(|stack| stack.thread == "bystander"));
        ready();
    });
    program.start("", &[]);
}
