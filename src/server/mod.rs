//! Remote capture: the server that XProf's Capture button calls, and the client of `traceme capture`.
//!
//! The protocol is gRPC's `tensorflow.ProfilerService`, over cleartext HTTP/2. `Profile` records, with the level as its
//! only filter, and replies with one `tool_data` entry, `xplane.pb`. It ignores the paths in a request. A call that is
//! cancelled, or whose connection closes, stops its capture. `Terminate` ends the captures of a session early, and they
//! reply with what they have. All other methods are `UNIMPLEMENTED`.

mod address;
mod call;
mod connection;
pub(crate) mod grpc;
pub(crate) mod limits;
mod listener;
pub(crate) mod messages;
mod plan;
mod quiet;
mod reply;
mod runtime;
mod sessions;
mod sockets;

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use self::address::Reach;
use self::listener::Listener;
use self::runtime::{Connections, ServerRuntime};
use self::sessions::Sessions;
use crate::host::thread::Descriptors;
use crate::host::{ProcessLocal, Worker};
use crate::{Error, Result};

/// Answers XProf's Capture button and `traceme capture` on a loopback address, until the guard is dropped.
///
/// The server has threads of its own, and needs no async runtime. It records only while a caller asks, replies with
/// the trace, and writes no file. Any user of this machine can call it.
///
/// ```
/// let server = traceme::serve("127.0.0.1:0")?;
/// println!("traceme capture {} -o logs", server.address());
/// # Ok::<(), traceme::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Serve`] if the address is not a loopback one, or cannot be bound.
pub fn serve(address: impl ToSocketAddrs + fmt::Display) -> Result<Server> {
    Server::start(&address, Reach::Loopback)
}

/// As [`serve`], on any address. Whoever can reach it can read the program's events and their arguments, and slow it
/// down by recording. Nothing is encrypted.
///
/// # Errors
///
/// [`Error::Serve`] if the address cannot be bound.
pub fn serve_unauthenticated(address: impl ToSocketAddrs + fmt::Display) -> Result<Server> {
    Server::start(&address, Reach::Anywhere)
}

/// A running server, from [`serve`]. Dropping it closes the port and its connections, and discards running captures.
#[must_use = "dropping the guard stops the server"]
pub struct Server {
    address: SocketAddr,
    sessions: Arc<Sessions>,
    /// The threads are per process, so the child of a `fork` leaves the port to its parent.
    _threads: ProcessLocal<Threads>,
}

/// The server's threads. They stop in the order of these fields.
struct Threads {
    _keep_running: oneshot::Sender<()>,
    _runtime: Worker<ServerRuntime>,
    _listener: Worker<Listener>,
}

impl Server {
    fn start(given: &(impl ToSocketAddrs + fmt::Display), reach: Reach) -> Result<Self> {
        let name = given.to_string();
        let failure = move |cause| Error::Serve { address: name.clone(), cause };
        let candidates = address::candidates(given, reach).map_err(&failure)?;
        let sessions = Arc::new(Sessions::new());
        let (new_pipes, pipes) = mpsc::unbounded_channel();
        let (keep_running, stopped) = oneshot::channel();
        let connections = Connections { pipes, sessions: Arc::clone(&sessions), stopped };
        let runtime_failure = failure.clone();
        let make_runtime = |_: &_| ServerRuntime::new(connections).map_err(runtime_failure);
        let (runtime, handle) = Worker::start("traceme-server", Descriptors::Shared, make_runtime)?;
        let listen = move |_: &_| Listener::start(&candidates, handle, new_pipes).map_err(failure);
        let (listener, address) = match Worker::start("traceme-socket", Descriptors::Own, listen) {
            Ok(started) => started,
            Err(error) => {
                // Stop the runtime first, as dropping its worker waits for the thread.
                drop(keep_running);
                return Err(error);
            }
        };
        let threads = ProcessLocal::new();
        threads.get_or_make(|_| Threads { _keep_running: keep_running, _runtime: runtime, _listener: listener });
        Ok(Self { address, sessions, _threads: threads })
    }

    /// Where it listens, with the port that the system chose if 0 was given.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Sets the [memory limit](crate::Options::memory_limit) of each capture from now on. The default is 32 MiB.
    pub fn memory_limit(self, bytes: usize) -> Self {
        self.sessions.set_memory_limit(bytes);
        self
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
