//! An async service: concurrent requests on Tokio that share a lock, and each hand a job to the blocking pool.

use std::sync::Arc;

use tokio::sync::Mutex;
use traceme::{trace, trace_me};

const WORKERS: usize = 4;
const CONNECTIONS: usize = 32;

pub fn run(steps: usize) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(WORKERS).build().expect("a runtime");
    let sessions = Arc::new(Mutex::new(0));
    let mut connections = Vec::new();
    for first in 0..CONNECTIONS {
        let sessions = Arc::clone(&sessions);
        connections.push(runtime.spawn(async move {
            for number in (first..steps).step_by(CONNECTIONS) {
                handle(number, &sessions).await;
            }
        }));
    }
    for connection in connections {
        runtime.block_on(connection).expect("a connection that was served");
    }
}

#[trace(step: number, "request")]
async fn handle(number: usize, sessions: &Mutex<usize>) {
    authenticate(sessions).await;
    let rows = query("users").await + query("orders").await;
    let render = traceme::tokio::spawn_blocking(move || {
        trace_me!("render", rows);
    });
    render.await.expect("a rendered page");
}

#[trace]
async fn authenticate(sessions: &Mutex<usize>) {
    let mut count = sessions.lock().await;
    tokio::task::yield_now().await;
    *count += 1;
}

#[trace(table)]
async fn query(table: &str) -> usize {
    tokio::task::yield_now().await;
    trace_me!("decode");
    table.len()
}
