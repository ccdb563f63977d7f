//! What a capture takes from its process, by Linux's own figures. Each test has a process of its own.
#![cfg(all(target_os = "linux", not(feature = "off")))]

#[path = "../recording/child.rs"]
mod child;
mod dumps;
mod limits;
mod peaks;
#[path = "../recording/runner.rs"]
mod runner;
#[allow(dead_code, reason = "shared with another test binary")]
#[path = "../recording/support.rs"]
mod support;

use traceme::{EventKind, Profile};

const MIB: usize = 1 << 20;

/// A field of `/proc/self/status`, in bytes.
fn status(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once(field).unwrap();
    let kib: usize = rest.split_whitespace().next().unwrap().parse().unwrap();
    kib * 1024
}

/// How far `work` raises resident memory at its peak.
fn peak_of<T>(work: impl FnOnce() -> T) -> (T, usize) {
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = status("VmRSS:");
    let result = work();
    (result, status("VmHWM:") - before)
}

/// The events that were recorded, without those that collecting and grouping add.
fn kept(profile: &Profile) -> usize {
    let is_added = |name, kind| match name {
        "ThreadpoolListener::Record" | "ThreadpoolListener::StartRegion" | "traceme::Wake" => false,
        _ => kind == EventKind::Marker || name == "ThreadpoolListener::Region",
    };
    profile.events().filter(|event| !is_added(event.name(), event.kind())).count()
}

fn accounted(profile: &Profile) -> usize {
    kept(profile) + (profile.dropped() + profile.overwritten()) as usize
}
