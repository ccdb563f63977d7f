//! What `traceme capture` does.

mod fetch;
mod output;
mod unpack;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process;
use std::time::{Duration, SystemTime};

use tokio::task::JoinHandle;

use self::fetch::{Attempt, Connection};
use self::output::Output;
use crate::server::messages::{ProfileOptions, ProfileRequest};
use crate::{Error, Result};

/// The time that several hosts have to get the request before they all start.
const LEAD: Duration = Duration::from_millis(500);

/// A host's trace, on disk.
pub struct Saved {
    /// The file.
    pub path: PathBuf,
    /// How many it has.
    pub events: usize,
    /// What it lacks.
    pub warnings: Vec<String>,
}

/// Captures from all the addresses at once, and gives a result for each, in order.
///
/// # Errors
///
/// Before any capture, if the addresses or the output cannot be used.
pub fn capture(addresses: &[String], duration: Duration, level: u8, output: &Path) -> Result<Vec<Attempt<Saved>>> {
    let mut output = Output::prepare(output, addresses)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build();
    let runtime = runtime.map_err(|cause| Error::Spawn { name: "runtime".into(), cause })?;
    let replies = runtime.block_on(fetch_all(addresses, duration, level, output.scratch_directory()));
    // A lookup of a name may still be waiting.
    runtime.shutdown_background();

    // One trace is in memory at a time.
    let mut results = Vec::new();
    for (address, reply) in addresses.iter().zip(replies) {
        results.push(reply.and_then(|reply| save(reply, address, &mut output)));
    }
    Ok(results)
}

fn save(reply: File, address: &str, output: &mut Output) -> Attempt<Saved> {
    let profile = unpack::profile(reply)?;
    let path = output.save(address, &profile).map_err(|error| error.to_string())?;
    Ok(Saved { path, events: profile.events().len(), warnings: profile.warnings().to_vec() })
}

async fn fetch_all(addresses: &[String], duration: Duration, level: u8, scratch: PathBuf) -> Vec<Attempt<File>> {
    // The start time is chosen once all have answered, so that a slow one does not miss it.
    let connecting = addresses.iter().map(|address| tokio::spawn(Connection::open(address.clone())));
    let connections = join_all(connecting.collect()).await;
    let request = request(duration, level, addresses.len());

    let mut calls = Vec::new();
    for connection in connections {
        let request = request.clone();
        let scratch = scratch.clone();
        calls.push(tokio::spawn(async move { connection?.profile(&request, &scratch).await }));
    }
    join_all(calls).await
}

fn request(duration: Duration, level: u8, host_count: usize) -> ProfileRequest {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    // A single host starts at once, whatever its clock says.
    let start = if host_count > 1 { now + LEAD } else { Duration::ZERO };
    let duration_ms = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    let start_timestamp_ns = start.as_nanos() as u64;
    ProfileRequest {
        duration_ms,
        opts: Some(ProfileOptions { host_tracer_level: level.into(), version: 1, start_timestamp_ns, duration_ms }),
        session_id: format!("traceme_{}_{}", process::id(), now.as_nanos()),
        emit_xspace: true,
    }
}

async fn join_all<T>(tasks: Vec<JoinHandle<Attempt<T>>>) -> Vec<Attempt<T>> {
    let mut results = Vec::new();
    for task in tasks {
        results.push(task.await.unwrap_or_else(|panic| Err(panic.to_string())));
    }
    results
}
