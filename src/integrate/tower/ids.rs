//! The two headers that identify a request. They are a client's text, so only what looks like an id is taken.

use http::HeaderMap;

/// Over twice as long as the ids of Envoy, nginx and the load balancers of the large clouds.
const LONGEST_REQUEST_ID: usize = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ids<'a> {
    pub request_id: Option<&'a str>,
    pub trace_id: Option<&'a str>,
}

impl<'a> Ids<'a> {
    pub fn of(headers: &'a HeaderMap) -> Self {
        static REQUEST_ID: http::HeaderName = http::HeaderName::from_static("x-request-id");
        static TRACE_PARENT: http::HeaderName = http::HeaderName::from_static("traceparent");
        Self {
            request_id: headers.get(&REQUEST_ID).and_then(|value| request_id(value.as_bytes())),
            trace_id: headers.get(&TRACE_PARENT).and_then(|value| trace_id(value.as_bytes())),
        }
    }
}

fn request_id(value: &[u8]) -> Option<&str> {
    let is_id = (1..=LONGEST_REQUEST_ID).contains(&value.len()) && value.iter().all(u8::is_ascii_graphic);
    if is_id { str::from_utf8(value).ok() } else { None }
}

/// By W3C Trace Context, the header is `VERSION-TRACE-PARENT-FLAGS`, and versions after 00 may add fields.
fn trace_id(value: &[u8]) -> Option<&str> {
    let mut fields = value.split(|byte| *byte == b'-');
    let mut hex = |digits: usize| {
        fields
            .next()
            .filter(|field| field.len() == digits && field.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
    };
    let (version, trace, parent, _flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    let is_zero = |id: &[u8]| id.iter().all(|digit| *digit == b'0');
    if version == b"ff" || is_zero(trace) || is_zero(parent) || (version == b"00" && fields.next().is_some()) {
        return None;
    }
    str::from_utf8(trace).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

    #[test]
    fn only_a_valid_traceparent_gives_a_trace_id() {
        let id_in = |header: &str| trace_id(header.replace('T', TRACE).as_bytes()).map(String::from);
        for valid in ["00-T-00f067aa0ba902b7-01", "01-T-00f067aa0ba902b7-00-more"] {
            assert_eq!(id_in(valid).as_deref(), Some(TRACE), "{valid}");
        }
        for invalid in [
            "",
            "T",
            "ff-T-00f067aa0ba902b7-01",
            "00-T-0000000000000000-01",
            "00-T-00f067aa0ba902b7-01-more",
            "00-T0-00f067aa0ba902b7-01",
            "00-00000000000000000000000000000000-00f067aa0ba902b7-01",
            "00-4BF92F3577B34DA6A3CE929D0E0E4736-00f067aa0ba902b7-01",
        ] {
            assert_eq!(id_in(invalid), None, "{invalid}");
        }
    }

    #[test]
    fn a_request_id_is_short_and_printable() {
        assert_eq!(request_id(b"Root=1-67891233-abc"), Some("Root=1-67891233-abc"));
        for invalid in ["", "Bearer secret", "a\tb", "é", &"a".repeat(129)] {
            assert_eq!(request_id(invalid.as_bytes()), None, "{invalid}");
        }
    }
}
