//! One call: reads its request, does what it asks, and replies.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::Request;
use prost::Message;
use tokio::time::timeout;

use super::grpc::{self, Code, Status};
use super::limits::{IDLE_TIME, LARGEST_REQUEST};
use super::messages::{PROFILE, ProfileRequest, TERMINATE, TerminateRequest};
use super::plan::Plan;
use super::reply::Reply;
use super::sessions::Sessions;
use crate::HostTracer;

/// Answers one call. Returns the length of the reply, or 0 if sending it failed.
pub async fn answer(request: Request<RecvStream>, mut respond: SendResponse<Bytes>, sessions: Arc<Sessions>) -> usize {
    let outcome = tokio::select! {
        outcome = perform(request, &sessions) => outcome,
        // The caller has cancelled. Dropping the other future stops its capture.
        _ = poll_fn(|context| respond.poll_reset(context)) => return 0,
    };
    // Sending fails only if the caller has gone.
    match outcome {
        Ok(reply) => reply.send(respond).await.unwrap_or(0),
        Err(status) => {
            let mut response = grpc::response();
            response.headers_mut().extend(status.headers());
            let _ = respond.send_response(response, true);
            0
        }
    }
}

async fn perform(request: Request<RecvStream>, sessions: &Sessions) -> Result<Reply, Status> {
    let (head, body) = request.into_parts();
    match head.uri.path() {
        PROFILE => profile(receive(body).await?, sessions).await,
        TERMINATE => {
            let request: TerminateRequest = receive(body).await?;
            sessions.terminate(&request.session_id);
            Ok(Reply::empty())
        }
        _ => Err(Status::new(Code::Unimplemented, "traceme answers only Profile and Terminate")),
    }
}

async fn profile(request: ProfileRequest, sessions: &Sessions) -> Result<Reply, Status> {
    let plan = Plan::new(&request, SystemTime::now())?;
    let session = sessions.open(request.session_id)?;
    session.wait(plan.delay).await;
    let Ok(tracer) = HostTracer::start(sessions.options(plan.level)) else {
        return Err(Status::new(Code::ResourceExhausted, "the program has too many captures of its own running"));
    };
    session.wait(plan.duration).await;
    Reply::trace(tracer, plan.warnings, session).await
}

async fn receive<M: Message + Default>(body: RecvStream) -> Result<M, Status> {
    let Ok(body) = timeout(IDLE_TIME, read_all(body)).await else {
        return Err(Status::new(Code::DeadlineExceeded, "the request did not arrive in time"));
    };
    let body = body?;
    M::decode(grpc::message(&body)?).map_err(|_| Status::new(Code::InvalidArgument, "the request does not decode"))
}

/// Reads a request's body. The largest one fits HTTP/2's initial flow-control window, so that is never widened.
async fn read_all(mut body: RecvStream) -> Result<Vec<u8>, Status> {
    let mut bytes = Vec::new();
    while let Some(piece) = body.data().await {
        let piece = piece.map_err(|_| Status::CANCELLED)?;
        if bytes.len() + piece.len() > LARGEST_REQUEST {
            return Err(Status::new(Code::ResourceExhausted, "the request is too large"));
        }
        bytes.extend(piece);
    }
    Ok(bytes)
}
