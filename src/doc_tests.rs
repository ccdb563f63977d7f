//! Runs the Rust samples of the manual as doctests.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/reference/allocations.md")]
struct Allocations;

#[cfg(feature = "tokio")]
#[doc = include_str!("../docs/reference/async.md")]
struct Async;

#[doc = include_str!("../docs/guide.md")]
struct Guide;

#[doc = include_str!("../docs/hangs.md")]
struct Hangs;

#[cfg(feature = "tracing")]
#[doc = include_str!("../docs/reference/tracing.md")]
struct Tracing;

#[cfg(all(feature = "tower", feature = "tracing"))]
#[doc = include_str!("../docs/service.md")]
struct Service;
