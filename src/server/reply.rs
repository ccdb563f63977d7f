//! A successful reply. A trace is encoded as the caller reads it, so its bytes are never all in memory.

use std::future::poll_fn;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, SendStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::grpc::{self, Code, Status};
use super::limits::{LARGEST_REPLY, time_to_read};
use super::messages;
use super::sessions::Session;
use crate::host::thread::{Descriptors, Thread};
use crate::{HostTracer, Profile};

const LARGEST_PIECE: usize = 64 << 10;
const MOST_QUEUED_PIECES: usize = 4;
const FAILED: Status = Status::new(Code::Internal, "the trace could not be made");

pub struct Reply {
    /// The length of the message, in bytes.
    length: usize,
    pieces: mpsc::Receiver<Bytes>,
}

impl Reply {
    pub fn empty() -> Self {
        let (_, pieces) = mpsc::channel(1);
        Self { length: 0, pieces }
    }

    /// Stops the capture. That can take long, so another thread does it while this one goes on answering.
    pub async fn trace(tracer: HostTracer, warnings: Vec<String>, session: Arc<Session>) -> Result<Self, Status> {
        let (ready, reply) = oneshot::channel();
        let work = move || {
            let mut profile = tracer.stop();
            profile.trace.warnings.extend(warnings);
            let queue = encode(&profile, ready);
            // Free the memory before the session, and the session before the caller sees the end of the reply.
            drop(profile);
            drop(session);
            drop(queue);
        };
        if Thread::start("traceme-reply", Descriptors::Shared, work).is_err() {
            return Err(Status::new(Code::ResourceExhausted, "the program cannot start another thread"));
        }
        reply.await.unwrap_or(Err(FAILED))
    }

    /// Sends the reply and its trailers. Returns how many bytes of the message it sent.
    pub async fn send(mut self, mut respond: SendResponse<Bytes>) -> Result<usize, h2::Error> {
        let mut stream = respond.send_response(grpc::response(), false)?;
        send_piece(&mut stream, Bytes::copy_from_slice(&grpc::prefix(self.length)), time_to_read(0)).await?;
        let mut sent = 0;
        while let Some(piece) = self.pieces.recv().await {
            sent += piece.len();
            send_piece(&mut stream, piece, time_to_read(sent)).await?;
        }
        let status = if sent == self.length { Status::OK } else { FAILED };
        stream.send_trailers(status.headers())?;
        Ok(sent)
    }
}

/// Gives `ready` the reply, and then feeds it until it is whole or dropped. The reply ends when the queue is dropped.
fn encode(profile: &Profile, ready: oneshot::Sender<Result<Reply, Status>>) -> Queue {
    let (sender, pieces) = mpsc::channel(MOST_QUEUED_PIECES);
    let mut queue = Queue(sender);
    let xspace_length = profile.file_size() as usize;
    let head = messages::response_head(xspace_length);
    let length = head.len() + xspace_length;
    // Sending and writing fail only if the call is over.
    if length > LARGEST_REPLY {
        let problem = "the trace is too large to send; ask for a shorter time or a lower level";
        let _ = ready.send(Err(Status::new(Code::ResourceExhausted, problem)));
    } else if ready.send(Ok(Reply { length, pieces })).is_ok() {
        let _ = queue.write_all(&head).and_then(|()| profile.write_to(&mut queue));
    }
    queue
}

/// Sends `piece` as flow control allows, waiting up to `patience` each time. `h2` itself would buffer any amount.
async fn send_piece(stream: &mut SendStream<Bytes>, mut piece: Bytes, patience: Duration) -> Result<(), h2::Error> {
    while !piece.is_empty() {
        stream.reserve_capacity(piece.len());
        while stream.capacity() == 0 {
            match timeout(patience, poll_fn(|context| stream.poll_capacity(context))).await {
                Ok(Some(granted)) => granted?,
                Ok(None) | Err(_) => return Err(Reason::CANCEL.into()),
            };
        }
        let part = piece.split_to(stream.capacity().min(piece.len()));
        stream.send_data(part, false)?;
    }
    Ok(())
}

/// The writing end of a reply's queue of pieces. A write blocks while the caller is behind.
struct Queue(mpsc::Sender<Bytes>);

impl Write for Queue {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(LARGEST_PIECE)];
        self.0.blocking_send(Bytes::copy_from_slice(piece)).map_err(|_| ErrorKind::BrokenPipe)?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
