//! Capturing, and looking at what was captured.

use std::thread;

use traceme::{Event, HostTracer, Options, Profile};

pub const CHUNK: usize = 64 << 10;

pub fn capture(work: impl FnOnce()) -> Profile {
    capture_with(Options::default(), work)
}

/// Has only this thread's events and the work linked from them, so the test needs no process of its own.
pub fn isolated(work: impl FnOnce()) -> Profile {
    capture_with(Options::default().isolated(true), work)
}

pub fn capture_with(options: Options, work: impl FnOnce()) -> Profile {
    let tracer = HostTracer::start(options).unwrap();
    work();
    tracer.stop()
}

/// Returns once the thread has ended, its thread-locals' destructors included.
pub fn on_thread(name: &str, work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(work).unwrap().join().unwrap();
}

/// Runs `work` on `count` threads at once, and waits for them.
pub fn on_threads(count: usize, work: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 0..count {
            scope.spawn(&work);
        }
    });
}

pub fn named<'a>(profile: &'a Profile, name: &'a str) -> impl Iterator<Item = Event<'a>> {
    profile.events().filter(move |event| event.name() == name)
}

#[track_caller]
pub fn only<'a>(profile: &'a Profile, name: &'a str) -> Event<'a> {
    let found: Vec<_> = named(profile, name).collect();
    assert_eq!(found.len(), 1, "events named {name:?}: {found:?}");
    found[0]
}

pub fn number(event: Event, key: &str) -> i64 {
    event.arg(key).and_then(|value| value.as_i64()).unwrap_or_else(|| panic!("no number {key} in {event:?}"))
}

pub fn step_name(event: Event<'_>) -> Option<&str> {
    event.step().map(|step| step.name())
}

pub fn contains(outer: Event, inner: Event) -> bool {
    outer.start_ps() < inner.start_ps() && inner.end_ps() < outer.end_ps()
}

/// Each line's events, indented by how their times nest.
pub fn tree(profile: &Profile) -> String {
    let mut text = String::new();
    let mut thread_id = None;
    let mut enclosing = Vec::new();
    for event in profile.events() {
        if thread_id != Some(event.thread_id()) {
            thread_id = Some(event.thread_id());
            text += &format!("{}:\n", event.thread());
            enclosing.clear();
        }
        enclosing.retain(|outer| contains(*outer, event));
        enclosing.push(event);
        text += &"  ".repeat(enclosing.len());
        text += event.name();
        for (key, value) in event.args() {
            text += &format!(" {key}={value}");
        }
        if event.is_wait() {
            text += " (wait)";
        }
        if event.is_unfinished() {
            text += " (unfinished)";
        }
        text.push('\n');
    }
    text
}

/// The expected tree starts on a new line, and is indented as a whole.
#[track_caller]
pub fn assert_tree(profile: &Profile, expected: &str) {
    let margin = expected.len() - expected.trim_start().len() - 1;
    let expected: String = expected.lines().skip(1).map(|line| format!("{}\n", &line[margin..])).collect();
    let actual = tree(profile);
    assert!(actual == expected, "expected\n{expected}\nbut got\n{actual}");
}

/// Runs `work`, and on Linux checks how much more memory is resident afterwards.
#[track_caller]
pub fn assert_grows_less_than(bytes: usize, work: impl FnOnce()) {
    if !cfg!(linux) {
        work();
        return;
    }
    let before = resident_bytes();
    work();
    let growth = resident_bytes().saturating_sub(before);
    assert!(growth < bytes, "grew by {growth} bytes");
}

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, field) = status.split_once("VmRSS:").unwrap();
    let kib: usize = field.split_whitespace().next().unwrap().parse().unwrap();
    kib * 1024
}
