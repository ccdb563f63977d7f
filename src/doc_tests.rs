//! Runs the Rust samples of the manual as doctests.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/reference/allocations.md")]
struct Allocations;

#[doc = include_str!("../docs/reference/recording.md")]
struct Recording;

#[cfg(feature = "rayon")]
#[doc = include_str!("../docs/reference/rayon.md")]
struct Rayon;

#[cfg(feature = "tokio")]
#[doc = include_str!("../docs/reference/async.md")]
struct Async;

#[cfg(feature = "server")]
#[doc = include_str!("../docs/reference/remote-capture.md")]
struct RemoteCapture;

#[doc = include_str!("../docs/reference/command-line.md")]
struct CommandLine;

#[doc = include_str!("../docs/reference/flight-recorder.md")]
struct FlightRecorder;

#[doc = include_str!("../docs/guide.md")]
struct Guide;

#[doc = include_str!("../docs/hangs.md")]
struct Hangs;

#[doc = include_str!("../docs/reference/stacks.md")]
struct Stacks;

#[doc = include_str!("../docs/reference/persist.md")]
struct Persist;

#[cfg(feature = "tracing")]
#[doc = include_str!("../docs/reference/tracing.md")]
struct Tracing;

#[cfg(all(feature = "tower", feature = "tracing"))]
#[doc = include_str!("../docs/service.md")]
struct Service;
