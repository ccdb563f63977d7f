//! Finds the trace in a reply, which is untrusted.

use std::fs::File;
use std::io::{self, Read, Seek};

use super::fetch::Attempt;
use crate::Profile;
use crate::server::grpc;
use crate::server::messages::{TOOL_BYTES, TOOL_DATA, TOOL_NAME, XSPACE_TOOL};
use crate::trace::files::wire::{Field, FieldReader};

/// The field of `ProfileResponse` in which TensorFlow's server answers `emit_xspace`.
const XSPACE: u32 = 8;
/// How each file of a trace that is saved in several says so.
const PART_NOTE: &str = "This file is part ";

pub fn profile(mut reply: File) -> Attempt<Profile> {
    let body = read_from_start(&mut reply).map_err(|cause| format!("cannot read the stored reply: {cause}"))?;
    let response = grpc::message(&body).map_err(|_| "the reply is not one whole, uncompressed gRPC message")?;
    let xspace = xspace(response).ok_or("the reply holds no trace")?;
    let profile = Profile::from_bytes(xspace).map_err(|error| error.to_string())?;
    // Whoever read it would go looking for other files.
    if profile.warnings().iter().any(|warning| warning.starts_with(PART_NOTE)) {
        return Err("the reply holds only a part of a trace".into());
    }
    Ok(profile)
}

fn read_from_start(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A tool's name is only ever compared.
fn xspace(response: &[u8]) -> Option<&[u8]> {
    for tool in fields(response, TOOL_DATA) {
        if fields(tool, TOOL_NAME).last() == Some(XSPACE_TOOL.as_bytes()) {
            return fields(tool, TOOL_BYTES).last();
        }
    }
    fields(response, XSPACE).last()
}

/// The bytes of each field with this number, as far as the message can be read.
fn fields(message: &[u8], wanted: u32) -> impl Iterator<Item = &[u8]> {
    let mut reader = FieldReader(message);
    std::iter::from_fn(move || {
        loop {
            if let (number, Field::Bytes(bytes)) = reader.read().ok()??
                && number == u64::from(wanted)
            {
                return Some(bytes);
            }
        }
    })
}
