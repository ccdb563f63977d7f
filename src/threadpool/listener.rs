//! The two calls that a pool makes for each job.

use crate::record::unique_id;
use crate::{TraceMe, enabled};

/// Stands for one queued job. Send it to the worker along with the job.
#[derive(Clone, Copy, Debug)]
#[must_use = "call `start_region` on the worker, or the job will look as if it never started"]
pub struct Ticket(pub(crate) u64);

/// Notes that a job is being queued, as `ThreadpoolListener::Record`.
#[inline]
pub fn record() -> Ticket {
    if enabled(1) { record_now() } else { Ticket(0) }
}

fn record_now() -> Ticket {
    let id = unique_id();
    crate::trace_instant!("ThreadpoolListener::Record", "\0_p:15" = id);
    Ticket(id)
}

impl Ticket {
    /// Notes that the job runs from now until the guard is dropped, as `ThreadpoolListener::StartRegion` and
    /// `StopRegion`. A job queued before the capture began gets a region too, and is in no step.
    #[inline]
    pub fn start_region(self) -> TraceMe {
        // One record stands for both markers.
        TraceMe::__new(
            crate::__event!(@options plain (open Region) 1, [] "ThreadpoolListener::StartRegion", "\0_c:15" = self.0),
        )
    }

    /// Runs the job in its [region](Self::start_region).
    #[inline]
    pub fn run<R>(self, job: impl FnOnce() -> R) -> R {
        let _region = self.start_region();
        job()
    }
}
