//! One HTTP/2 connection.

use std::sync::Arc;

use tokio::io::DuplexStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::call;
use super::limits::{IDLE_TIME, LARGEST_HEADERS, MOST_CALLS_PER_CONNECTION, time_to_read};
use super::sessions::Sessions;

/// Serves a connection until it fails, is closed or has been idle. That drops its calls, and so their captures.
pub async fn serve(pipe: DuplexStream, sessions: Arc<Sessions>) {
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(MOST_CALLS_PER_CONNECTION)
        .max_header_list_size(LARGEST_HEADERS)
        .handshake(pipe);
    let Ok(Ok(mut connection)) = timeout(IDLE_TIME, handshake).await else { return };

    let mut calls = JoinSet::new();
    // Replies may still be on their way when their calls have ended.
    let mut sent = 0;
    loop {
        tokio::select! {
            // This also moves the bytes of the calls that are under way.
            accepted = connection.accept() => {
                let Some(Ok((request, respond))) = accepted else { break };
                calls.spawn(call::answer(request, respond, Arc::clone(&sessions)));
            }
            Some(ended) = calls.join_next() => sent += ended.unwrap_or(0),
            () = sleep(time_to_read(sent)), if calls.is_empty() => break,
        }
    }
    calls.shutdown().await;
}
