//! What gRPC adds to HTTP/2, for calls with one message each way.
//!
//! | Bytes | A message's prefix |
//! |---|---|
//! | 0 | 1 if the message is compressed |
//! | 1 to 4 | Its length, big-endian |

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response};

pub const PREFIX_LENGTH: usize = 5;
pub const MEDIA_TYPE: HeaderValue = HeaderValue::from_static("application/grpc");
pub const STATUS_HEADER: &str = "grpc-status";
pub const MESSAGE_HEADER: &str = "grpc-message";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    Ok = 0,
    Cancelled = 1,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    ResourceExhausted = 8,
    Unimplemented = 12,
    Internal = 13,
}

/// How a call ends.
#[derive(Debug, PartialEq)]
pub struct Status {
    code: Code,
    /// Printable ASCII with no `%`, which needs no escaping. It never repeats what a caller sent.
    message: &'static str,
}

impl Status {
    pub const OK: Self = Self::new(Code::Ok, "");
    pub const CANCELLED: Self = Self::new(Code::Cancelled, "the call was cancelled");

    pub const fn new(code: Code, message: &'static str) -> Self {
        Self { code, message }
    }

    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(STATUS_HEADER, HeaderValue::from(self.code as u32));
        if self.code != Code::Ok {
            headers.insert(MESSAGE_HEADER, HeaderValue::from_static(self.message));
        }
        headers
    }
}

/// The headers of any reply.
pub fn response() -> Response<()> {
    let mut response = Response::new(());
    response.headers_mut().insert(CONTENT_TYPE, MEDIA_TYPE);
    response
}

/// The prefix of an uncompressed message of `length` bytes, which must be less than 4 GiB.
pub fn prefix(length: usize) -> [u8; PREFIX_LENGTH] {
    let mut prefix = [0; PREFIX_LENGTH];
    prefix[1..].copy_from_slice(&(length as u32).to_be_bytes());
    prefix
}

/// The one message that a body holds.
pub fn message(body: &[u8]) -> Result<&[u8], Status> {
    match body.split_first_chunk::<PREFIX_LENGTH>() {
        Some((start, message)) if *start == prefix(message.len()) => Ok(message),
        Some(([1, ..], _)) => Err(Status::new(Code::Unimplemented, "compressed messages are not supported")),
        _ => Err(Status::new(Code::InvalidArgument, "the request is not one whole gRPC message")),
    }
}
