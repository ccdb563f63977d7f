//! The library's own buffer files, compiled against loom, under the interleavings and stale reads that it explores.
#![allow(dead_code, unused_imports, reason = "what uses the rest of these files is not compiled here")]

#[path = "../../src/args.rs"]
mod args;
#[path = "../../src/buffer/mod.rs"]
mod buffer;
#[path = "../../src/format/mod.rs"]
mod format;
mod live_heap;
mod parts;
mod platform;
mod process;
mod scopes;
mod spans;
