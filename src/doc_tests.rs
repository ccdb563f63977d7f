//! Runs the Rust samples of the manual as doctests.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/allocations.md")]
struct Allocations;

#[doc = include_str!("../docs/recording.md")]
struct Recording;

#[cfg(feature = "rayon")]
#[doc = include_str!("../docs/rayon.md")]
struct Rayon;

#[cfg(feature = "tokio")]
#[doc = include_str!("../docs/async.md")]
struct Async;

#[cfg(feature = "server")]
#[doc = include_str!("../docs/remote-capture.md")]
struct RemoteCapture;

#[doc = include_str!("../docs/command-line.md")]
struct CommandLine;

#[doc = include_str!("../docs/hangs.md")]
struct Hangs;

#[doc = include_str!("../docs/stacks.md")]
struct Stacks;

#[doc = include_str!("../docs/diff.md")]
struct Diff;

#[doc = include_str!("../docs/persist.md")]
struct Persist;

#[cfg(feature = "tracing")]
#[doc = include_str!("../docs/tracing.md")]
struct Tracing;

#[cfg(all(feature = "tower", feature = "tracing"))]
#[doc = include_str!("../docs/service.md")]
struct Service;

#[cfg(feature = "export")]
#[doc = include_str!("../docs/report.md")]
struct Report;
#[doc = include_str!("../docs/slow-steps.md")]
struct SlowSteps;
