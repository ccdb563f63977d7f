//! Gets one server's reply, within limits of time and size.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{Ping, RecvStream};
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, Request};
use prost::Message;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::server::grpc::{self, MESSAGE_HEADER, PREFIX_LENGTH, STATUS_HEADER};
use crate::server::limits::{LARGEST_HEADERS, LARGEST_REPLY, LONGEST_DELAY};
use crate::server::messages::{PROFILE, ProfileRequest};

/// A host's result, or the cause of its failure in words.
pub type Attempt<T> = Result<T, String>;

/// Less than a server's idle time, as those that have answered wait for the rest.
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);
const TIME_TO_COLLECT: Duration = Duration::from_secs(60);
const TIME_TO_DOWNLOAD: Duration = Duration::from_secs(600);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const WINDOW_BYTES: u32 = 4 << 20;
const LONGEST_SERVER_MESSAGE: usize = 300;

pub struct Connection {
    address: String,
    sender: SendRequest<Bytes>,
}

impl Connection {
    pub async fn open(address: String) -> Attempt<Self> {
        let sender = within(TIME_TO_CONNECT, "no answer", connect(&address)).await??;
        Ok(Self { address, sender })
    }

    /// Gives the body of the reply in an unnamed file, as those of many hosts may not fit in memory.
    pub async fn profile(self, request: &ProfileRequest, scratch: &Path) -> Attempt<File> {
        let mut file = tempfile::tempfile_in(scratch)
            .map_err(|cause| format!("cannot make a temporary file in {}: {cause}", scratch.display()))?;
        let patience = Duration::from_millis(request.duration_ms) + LONGEST_DELAY + TIME_TO_COLLECT;
        let call = async { self.send(request).await?.await.map_err(broken) };
        let (head, mut body) = within(patience, "no reply", call).await??.into_parts();
        if !head.status.is_success() {
            return Err(format!("it is not a profiler server: it answered with HTTP status {}", head.status));
        }
        // A call that fails at once has its status here.
        if head.headers.contains_key(STATUS_HEADER) {
            check_status(&head.headers)?;
            return Ok(file);
        }
        let trailers = within(TIME_TO_DOWNLOAD, "the reply did not end", download(&mut body, &mut file)).await??;
        check_status(&trailers)?;
        Ok(file)
    }

    async fn send(self, request: &ProfileRequest) -> Attempt<ResponseFuture> {
        let head = Request::post(format!("http://{}{PROFILE}", self.address))
            .header(CONTENT_TYPE, grpc::MEDIA_TYPE)
            .header(TE, "trailers")
            .body(())
            .map_err(|cause| format!("the address cannot be used: {cause}"))?;
        let mut body = grpc::prefix(request.encoded_len()).to_vec();
        body.extend(request.encode_to_vec());

        let mut sender = self.sender.ready().await.map_err(broken)?;
        let (response, mut stream) = sender.send_request(head, false).map_err(broken)?;
        stream.send_data(body.into(), true).map_err(broken)?;
        Ok(response)
    }
}

async fn connect(address: &str) -> Attempt<SendRequest<Bytes>> {
    let stream = TcpStream::connect(address).await.map_err(|cause| format!("cannot connect: {cause}"))?;
    // Without it, the request only arrives later.
    let _ = stream.set_nodelay(true);
    let not_a_server = |cause| format!("it is not a profiler server, or has too many connections: {cause}");
    let handshake = h2::client::Builder::new()
        .enable_push(false)
        .initial_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_header_list_size(LARGEST_HEADERS)
        .handshake(stream);
    let (sender, mut connection) = handshake.await.map_err(not_a_server)?;
    // The handshake waits for nothing from the server. A ping shows that it speaks HTTP/2.
    let mut pings = connection.ping_pong().expect("it is taken only here");
    tokio::spawn(connection);
    pings.ping(Ping::opaque()).await.map_err(not_a_server)?;
    Ok(sender)
}

/// Returns the trailers.
async fn download(body: &mut RecvStream, file: &mut File) -> Attempt<HeaderMap> {
    let mut length = 0;
    while let Some(piece) = within(LONGEST_SILENCE, "no more of the reply", body.data()).await? {
        let piece = piece.map_err(broken)?;
        length += piece.len();
        if length > PREFIX_LENGTH + LARGEST_REPLY {
            return Err(format!("the reply is larger than {} MiB", LARGEST_REPLY >> 20));
        }
        file.write_all(&piece).map_err(|cause| format!("cannot store the reply: {cause}"))?;
        body.flow_control().release_capacity(piece.len()).map_err(broken)?;
    }
    let trailers = body.trailers().await.map_err(broken)?;
    Ok(trailers.unwrap_or_default())
}

fn check_status(headers: &HeaderMap) -> Attempt<()> {
    // `to_str` lets only printable ASCII through.
    let text = |name| headers.get(name)?.to_str().ok();
    match text(STATUS_HEADER).and_then(|code| code.parse::<u32>().ok()) {
        Some(0) => Ok(()),
        Some(code) => {
            let message = text(MESSAGE_HEADER).unwrap_or("no reason given");
            Err(format!("the server says: {message:.LONGEST_SERVER_MESSAGE$} (gRPC status {code})"))
        }
        None => Err("it is not a profiler server: its reply has no gRPC status".into()),
    }
}

async fn within<T>(time: Duration, problem: &str, work: impl Future<Output = T>) -> Attempt<T> {
    timeout(time, work).await.map_err(|_| format!("{problem} within {} s", time.as_secs()))
}

fn broken(cause: h2::Error) -> String {
    format!("the server stopped, or the connection broke: {:.LONGEST_SERVER_MESSAGE$}", cause.to_string())
}
