//! The parts of `tensorflow.ProfilerService` that are used.
//!
//! A request also has fields that name directories and files. They are left out, so nothing can act on them.

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

pub const PROFILE: &str = "/tensorflow.ProfilerService/Profile";
pub const TERMINATE: &str = "/tensorflow.ProfilerService/Terminate";

/// A field of `ProfileResponse`.
pub const TOOL_DATA: u32 = 6;
/// The fields of `ProfileToolData`.
pub const TOOL_NAME: u32 = 1;
pub const TOOL_BYTES: u32 = 2;
/// The tool name in a reply. It is a constant, as XProf's client puts it into a path unchecked.
pub const XSPACE_TOOL: &str = "xplane.pb";

#[derive(Clone, Message)]
pub struct ProfileRequest {
    #[prost(uint64, tag = "1")]
    pub duration_ms: u64,
    #[prost(message, optional, tag = "4")]
    pub opts: Option<ProfileOptions>,
    #[prost(string, tag = "6")]
    pub session_id: String,
    /// Tells TensorFlow's server to write no file. Ours never does.
    #[prost(bool, tag = "9")]
    pub emit_xspace: bool,
}

#[derive(Clone, Copy, Message)]
pub struct ProfileOptions {
    #[prost(uint32, tag = "2")]
    pub host_tracer_level: u32,
    /// 0 asks for the default level.
    #[prost(uint32, tag = "5")]
    pub version: u32,
    /// When to start, as Unix time on the caller's clock.
    #[prost(uint64, tag = "8")]
    pub start_timestamp_ns: u64,
    #[prost(uint64, tag = "9")]
    pub duration_ms: u64,
}

#[derive(Message)]
pub struct TerminateRequest {
    #[prost(string, tag = "1")]
    pub session_id: String,
}

/// All of a `ProfileResponse` that comes before the bytes of its XSpace.
///
/// It never has `empty_trace`, as XProf would take an idle program for one that cannot be reached.
pub fn response_head(xspace_length: usize) -> Vec<u8> {
    let mut tool = field_head(TOOL_NAME, XSPACE_TOOL.len());
    tool.extend(XSPACE_TOOL.as_bytes());
    tool.extend(field_head(TOOL_BYTES, xspace_length));

    let mut head = field_head(TOOL_DATA, tool.len() + xspace_length);
    head.extend(tool);
    head
}

fn field_head(field: u32, length: usize) -> Vec<u8> {
    let mut head = Vec::new();
    encode_key(field, WireType::LengthDelimited, &mut head);
    encode_varint(length as u64, &mut head);
    head
}
