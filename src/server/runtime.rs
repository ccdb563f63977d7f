//! The server's thread, which runs connections on a runtime of its own. That has no descriptors.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::DuplexStream;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::connection;
use super::quiet::Quiet;
use super::sessions::Sessions;
use crate::host::Work;

pub struct Connections {
    pub pipes: UnboundedReceiver<DuplexStream>,
    pub sessions: Arc<Sessions>,
    /// Resolves when its sender is dropped, which ends all connections.
    pub stopped: oneshot::Receiver<()>,
}

/// The server's Tokio runtime. It is made and dropped on its own thread, as the caller's may be inside another runtime.
pub struct ServerRuntime(Option<(Runtime, Connections)>);

impl ServerRuntime {
    pub fn new(connections: Connections) -> io::Result<(Self, Handle)> {
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let handle = runtime.handle().clone();
        Ok((Self(Some((runtime, connections))), handle))
    }
}

/// Its first round lasts until it is stopped.
impl Work for ServerRuntime {
    fn round(&mut self) -> Duration {
        if let Some((runtime, connections)) = self.0.take() {
            let mut quiet = Quiet::default();
            runtime.block_on(connections.serve(&mut quiet));
            // This drops the connections, which must still be quiet.
            drop(runtime);
        }
        Duration::MAX
    }
}

impl Connections {
    async fn serve(mut self, quiet: &mut Quiet) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                _ = &mut self.stopped => return,
                Some(_) = connections.join_next() => {
                    if connections.is_empty() {
                        quiet.end();
                    }
                }
                Some(pipe) = self.pipes.recv() => {
                    quiet.begin();
                    connections.spawn(connection::serve(pipe, Arc::clone(&self.sessions)));
                }
            }
        }
    }
}
