//! Capturing, and looking at what was captured.

use std::thread;

use traceme::{Event, HostTracer, Options, Profile};

pub const CHUNK: usize = 64 << 10;

pub fn capture(work: impl FnOnce()) -> Profile {
    capture_with(Options::default(), work)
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
    let (mut text, mut line, mut open) = (String::new(), None, Vec::new());
    for event in profile.events() {
        if line.replace(event.thread_id()) != Some(event.thread_id()) {
            text += &format!("{}:\n", event.thread());
            open.clear();
        }
        open.retain(|outer| contains(*outer, event));
        open.push(event);
        text += &format!("{}{}", "  ".repeat(open.len()), event.name());
        text.extend(event.args().map(|(key, value)| format!(" {key}={value}")));
        text.extend(event.is_wait().then_some(" (wait)"));
        text.extend(event.is_unfinished().then_some(" (unfinished)"));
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
    let resident = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let field = status.split_once("VmRSS:").unwrap().1;
        field.split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
    };
    let before = cfg!(target_os = "linux").then(resident);
    work();
    if let Some(growth) = before.map(|before| resident().saturating_sub(before)) {
        assert!(growth < bytes, "grew by {growth} bytes");
    }
}
