//! The most that callers can make the server do. `docs/reference/remote-capture.md` lists these for users.

use std::time::Duration;

/// A request for a longer capture is cut to this.
pub const LONGEST_CAPTURE: Duration = Duration::from_secs(300);
/// XProf waits for 60 s or twice the duration, whatever the delay. Up to this delay, any capture ends by then.
pub const LONGEST_DELAY: Duration = Duration::from_secs(30);
/// The timeout for a connection with no call, and for a request that has not fully arrived.
pub const IDLE_TIME: Duration = Duration::from_secs(10);

/// How long a caller that has been sent this much may give no sign of reading it. All of it may be in buffers on the
/// way, which a slow caller takes that long to work through.
pub fn time_to_read(bytes: usize) -> Duration {
    const SLOWEST_BYTES_PER_SECOND: u32 = 32_000;
    (IDLE_TIME + Duration::from_secs(bytes as u64) / SLOWEST_BYTES_PER_SECOND).min(LONGEST_CAPTURE)
}

pub const MOST_CAPTURES: usize = 2;
pub const MOST_CONNECTIONS: usize = 16;
pub const MOST_CALLS_PER_CONNECTION: u32 = 4;

/// The most bytes in a request. XProf's requests take about 300.
pub const LARGEST_REQUEST: usize = 16 << 10;
pub const LARGEST_HEADERS: u32 = 16 << 10;
pub const LARGEST_REPLY: usize = 1 << 30;
pub const DEFAULT_MEMORY_LIMIT: usize = 32 << 20;
