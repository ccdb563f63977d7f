//! Thread states: whether each thread of the process ran, was ready to, or was blocked.
//!
//! ```text
//! /proc and CPU clocks ─► Reader ─changes─► a Log for each capture ─► its trace, and its file
//!                           ▲
//!                        Sampler: one thread for all captures, which keeps to a Pace
//! ```
//!
//! A scope takes no part in it, but for the first after an idle time, which wakes that thread.

mod cgroup;
mod heap;
mod log;
mod pace;
mod proc_files;
mod reader;
mod sampler;
mod syscalls;
mod watched;

pub use log::{Unsaved, log_bytes};
pub use proc_files::thread_name;
pub use sampler::{LogSettings, StateRecorder, StateView, States, read_ending_thread, wake_sampler};
