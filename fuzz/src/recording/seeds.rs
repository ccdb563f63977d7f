//! Real recordings that between them hold every kind of record.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{env, fs, future, process, thread};

use traceme::stats::Hosts;
use traceme::{
    HostTracer, Link, Options, Profile, threadpool, trace_counter, trace_guard, trace_instant, trace_me, trace_span,
    trace_step, trace_task, trace_wait, watch,
};

use crate::compact::{Compact, IN_PIECES};

/// By then, the drainer has saved all that there is.
const FIRST_FULL_ROUND: Duration = Duration::from_millis(400);

pub fn write(corpus: &Path) {
    let scenes: [(&str, fn()); 5] =
        [("steps", steps), ("tasks", tasks), ("values", values), ("spans", spans), ("long_values", long_values)];
    for (name, scene) in scenes {
        let logs = env::temp_dir().join(format!("traceme-fuzz-{}-{name}", process::id()));
        let tracer = HostTracer::start(Options::default().persist(&logs)).unwrap();
        scene();
        let mut scope = trace_guard!(step: 9, "open scope");
        scope.arg("late", 1);
        let mut span = trace_span!("open span");
        span.arg("late", "text");
        let _activity = watch!("open activity");
        thread::sleep(FIRST_FULL_ROUND);

        let path: PathBuf = Hosts::find([&logs]).unwrap().list()[0].path.clone();
        write_seeds(&path, &corpus.join(format!("{name}-unfinished")));
        tracer.stop();
        write_seeds(&path, &corpus.join(format!("{name}-finished")));
        fs::remove_dir_all(logs).unwrap();
    }
}

/// One that is read whole, and one of which a period is read.
fn write_seeds(recording: &Path, seed: &Path) {
    let file = fs::read(recording).unwrap();
    let mut compact = Compact::from_file(&file);
    let events = |file: &[u8]| Profile::from_bytes(file).unwrap().events().len();
    assert!(events(&file) > 3);
    assert_eq!(events(&compact.to_file()), events(&file), "the layout has changed");
    fs::write(seed, compact.encode()).unwrap();
    compact.reading = [4 | IN_PIECES, 300_000, 50_000_000, 0];
    assert_eq!(events(&compact.to_file()), events(&file), "the layout of pieces has changed");
    fs::write(seed.with_extension("period"), compact.encode()).unwrap();
}

fn steps() {
    for step in 0..3 {
        trace_step!("train", step);
        let link = Link::new();
        trace_instant!(produces: link, "send");
        let job = threadpool::record();
        trace_wait!("join");
        let worker = thread::spawn(move || {
            job.run(|| trace_counter!("depth", 1.5));
            trace_me!(consumes: link, "receive");
        });
        worker.join().unwrap();
    }
}

fn tasks() {
    for id in 0..2 {
        let mut polls = 0;
        let body = future::poll_fn(|_| {
            polls += 1;
            trace_span!("inside").end();
            if polls < 2 { Poll::Pending } else { Poll::Ready(()) }
        });
        let mut task = pin!(trace_task!(step: id, format!("request {id}")).wrap(body));
        // The first is cancelled.
        for _ in 0..=id {
            let _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        }
    }
}

fn values() {
    #[traceme::trace]
    fn run() {}
    mod other {
        #[traceme::trace]
        pub fn run() {}
    }
    run();
    other::run();
    let bytes = &b"bytes"[..];
    let mut scope =
        trace_guard!("a", id = -1, value = 2_u64, c = 0.5, d = true, e = "text", bytes, g = None::<u8>, h = ?[1]);
    scope.arg("id", 3).arg("float", 0.25).arg("flag", false).arg("bytes", bytes).arg("id", "replaced");
}

fn spans() {
    let span = trace_span!(step: 1, "download", bytes = 4096);
    let activity = watch!("upload", id = 7);
    thread::spawn(move || drop((span, activity))).join().unwrap();
    let outer = trace_guard!("outer");
    let outliving = trace_guard!("outliving");
    outer.end();
    outliving.end();
}

fn long_values() {
    let long = "é".repeat(700);
    trace_me!("long", text = long);
}
