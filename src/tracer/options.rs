//! The settings of a capture.

/// How to capture.
///
/// ```
/// let detailed = traceme::Options::default().level(3).memory_limit(256 << 20);
/// let tracer = traceme::HostTracer::start(detailed)?;
/// assert!(traceme::enabled(3) && !traceme::enabled(4));
/// # Ok::<(), traceme::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(super) level: u8,
    pub(super) memory_limit: usize,
    pub(super) keep_latest: bool,
    pub(super) group: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { level: 2, memory_limit: 1 << 30, keep_latest: false, group: true }
    }
}

impl Options {
    /// Records events of this level and below. The default is 2; 0 records nothing.
    pub fn level(self, level: u8) -> Self {
        Self { level, ..self }
    }

    /// The most bytes that all threads' buffers may hold, run-time names and arguments included. The default is
    /// 1 GiB, and only what is used is taken. Events that do not fit are [counted](crate::Profile::dropped).
    ///
    /// Memory is handed out in chunks of 64 KiB, and each thread that records needs one. The limit is rounded down
    /// to whole chunks, and is at least one and at most 32 GiB.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// At the memory limit, overwrites the oldest events instead of dropping new ones: a flight recorder, to be read
    /// with [`snapshot`](crate::HostTracer::snapshot). Off by default.
    pub fn keep_latest(self, keep_latest: bool) -> Self {
        Self { keep_latest, ..self }
    }

    /// Groups events into steps when they are collected. On by default; without it, XProf does its own grouping.
    pub fn group(self, group: bool) -> Self {
        Self { group, ..self }
    }
}
