//! What a request asks for, within the limits.

use std::time::{Duration, SystemTime};

use super::grpc::{Code, Status};
use super::limits::{LONGEST_CAPTURE, LONGEST_DELAY};
use super::messages::ProfileRequest;

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub delay: Duration,
    pub duration: Duration,
    /// The level to record at, or `None` for the default.
    pub level: Option<u8>,
    /// How the plan differs from the request. These go into the trace, as XProf shows no errors from a server.
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn new(request: &ProfileRequest, now: SystemTime) -> Result<Self, Status> {
        let options = request.opts.unwrap_or_default();
        let mut warnings = Vec::new();

        let duration_ms = if options.duration_ms == 0 { request.duration_ms } else { options.duration_ms };
        if duration_ms == 0 {
            return Err(Status::new(Code::InvalidArgument, "the duration must be at least 1 ms"));
        }
        let mut duration = Duration::from_millis(duration_ms);
        if duration > LONGEST_CAPTURE {
            warnings.push(format!(
                "A capture of {} s was asked for, but a remote one lasts at most {} s",
                duration.as_secs_f64(),
                LONGEST_CAPTURE.as_secs()
            ));
            duration = LONGEST_CAPTURE;
        }

        let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let mut delay = Duration::from_nanos(options.start_timestamp_ns).saturating_sub(now);
        if delay > LONGEST_DELAY {
            warnings.push(format!(
                "The capture started at once: its start time was {} s ahead of this host's clock, and the longest \
                 delay is {} s",
                delay.as_secs(),
                LONGEST_DELAY.as_secs()
            ));
            delay = Duration::ZERO;
        }

        let level = u8::try_from(options.host_tracer_level).unwrap_or(u8::MAX);
        Ok(Self { delay, duration, level: (options.version != 0).then_some(level), warnings })
    }
}

#[cfg(test)]
mod tests {
    use super::super::messages::ProfileOptions;
    use super::*;

    const SECOND_NS: u64 = 1_000_000_000;

    /// Plans a request that arrives at 100 s of Unix time.
    fn plan(start_timestamp_ns: u64, duration_ms: u64) -> Plan {
        let opts = Some(ProfileOptions { start_timestamp_ns, duration_ms, ..Default::default() });
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(100);
        Plan::new(&ProfileRequest { opts, ..Default::default() }, now).unwrap()
    }

    #[test]
    fn a_start_in_the_past_is_now_and_shortens_nothing() {
        let expected = Plan { delay: Duration::ZERO, duration: Duration::from_secs(2), level: None, warnings: vec![] };
        assert_eq!(plan(99 * SECOND_NS, 2000), expected);
    }

    #[test]
    fn the_longest_delay_and_duration_are_allowed() {
        let expected = Plan { delay: LONGEST_DELAY, duration: LONGEST_CAPTURE, level: None, warnings: vec![] };
        assert_eq!(plan(130 * SECOND_NS, 300_000), expected);
    }

    #[test]
    fn longer_ones_are_capped_with_a_warning_each() {
        for plan in [plan(130 * SECOND_NS + 1, 300_001), plan(u64::MAX, u64::MAX)] {
            assert_eq!((plan.delay, plan.duration, plan.warnings.len()), (Duration::ZERO, LONGEST_CAPTURE, 2));
        }
    }
}
