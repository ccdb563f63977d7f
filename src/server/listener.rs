//! The server's sockets, which live in a descriptor table of their own where the system allows it.
//!
//! The program then cannot close them, and the child of a `fork` does not keep the port. The HTTP/2 library may call the
//! program's logger, so it runs among the program's descriptors instead, and gets each socket's bytes through a pipe
//! in memory.
//!
//! ```text
//! caller ◄─ socket ─► a thread for each direction ◄─ pipe ─► the server's runtime
//! ```

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf};
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;

use super::address;
use super::limits::{MOST_CONNECTIONS, time_to_read};
use super::sockets::{Port, Socket};
use crate::host::thread::{Descriptors, Thread};
use crate::host::{Kept, Work};

const THREAD_NAME: &str = "traceme-socket";
const PIPE_BYTES: usize = 64 << 10;
/// How long to wait after `accept` fails, as an error such as "too many open files" would come again at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Owns the sockets' descriptor table. Dropping it closes the port and its connections.
pub struct Listener {
    port: Arc<Kept<Port>>,
    is_stopped: Arc<AtomicBool>,
    /// The thread that accepts connections. `None` only during `drop`.
    acceptor: Option<Thread>,
}

impl Listener {
    /// Binds one of `addresses`, which it returns, and starts accepting. Each connection's pipe is sent to `pipes`.
    pub fn start(
        addresses: &[SocketAddr],
        runtime: Handle,
        pipes: UnboundedSender<DuplexStream>,
    ) -> io::Result<(Self, SocketAddr)> {
        let listener = address::bind(addresses)?;
        let address = listener.local_addr()?;
        let port = Arc::new(Kept::new(Port::new(listener)?));
        let is_stopped = Arc::new(AtomicBool::new(false));
        let acceptor = Acceptor { port: Arc::clone(&port), runtime, pipes, is_stopped: Arc::clone(&is_stopped) };
        let acceptor = Thread::start(THREAD_NAME, Descriptors::Shared, move || acceptor.run())?;
        Ok((Self { port, is_stopped, acceptor: Some(acceptor) }, address))
    }
}

/// Its thread only waits to be stopped, as no thread outside the table could wake the one that accepts.
impl Work for Listener {
    fn round(&mut self) -> Duration {
        Duration::MAX
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_stopped.store(true, Relaxed);
        if self.port.get().and_then(Port::wake).is_ok()
            && let Some(acceptor) = self.acceptor.take()
        {
            acceptor.join();
        }
    }
}

struct Acceptor {
    port: Arc<Kept<Port>>,
    runtime: Handle,
    pipes: UnboundedSender<DuplexStream>,
    is_stopped: Arc<AtomicBool>,
}

impl Acceptor {
    fn run(self) {
        let mut connections: Vec<Connection> = Vec::new();
        while !self.is_stopped.load(Relaxed)
            && let Ok(port) = self.port.get()
        {
            match port.accept() {
                Ok(socket) => {
                    connections.retain(Connection::is_open);
                    if connections.len() < MOST_CONNECTIONS {
                        connections.extend(self.connect(socket));
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => port.wait(None),
                Err(_) => port.wait(Some(PAUSE_AFTER_ERROR)),
            }
        }
    }

    fn connect(&self, socket: Socket) -> io::Result<Connection> {
        let socket = Arc::new(socket);
        let mut connection = Connection { socket: Arc::downgrade(&socket), threads: Vec::new() };
        let (ours, servers) = tokio::io::duplex(PIPE_BYTES);
        let (from_server, to_server) = tokio::io::split(ours);
        let sending = Direction { socket, runtime: self.runtime.clone() };
        let receiving = sending.clone();
        connection.threads.push(Thread::start(THREAD_NAME, Descriptors::Shared, move || sending.send(from_server))?);
        connection.threads.push(Thread::start(THREAD_NAME, Descriptors::Shared, move || receiving.receive(to_server))?);
        self.pipes.send(servers).map_err(|_| ErrorKind::BrokenPipe)?;
        Ok(connection)
    }
}

/// A socket and its two threads. Dropping it ends them, once the server has dropped its end of the pipe.
struct Connection {
    socket: std::sync::Weak<Socket>,
    threads: Vec<Thread>,
}

impl Connection {
    fn is_open(&self) -> bool {
        self.socket.strong_count() > 0
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.socket.upgrade().is_some_and(|socket| !socket.shut_down()) {
            return;
        }
        for thread in self.threads.drain(..) {
            thread.join();
        }
    }
}

#[derive(Clone)]
struct Direction {
    socket: Arc<Socket>,
    runtime: Handle,
}

impl Direction {
    fn receive(self, mut to_server: WriteHalf<DuplexStream>) {
        let mut buffer = vec![0; PIPE_BYTES];
        loop {
            match (&*self.socket).read(&mut buffer) {
                Ok(count @ 1..) => _ = self.runtime.block_on(to_server.write_all(&buffer[..count])),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => break,
            }
        }
        let _ = self.runtime.block_on(to_server.shutdown());
    }

    fn send(self, mut from_server: ReadHalf<DuplexStream>) {
        let mut buffer = vec![0; PIPE_BYTES];
        let mut sent = 0;
        while let Ok(count @ 1..) = self.runtime.block_on(from_server.read(&mut buffer)) {
            let _ = self.socket.set_write_timeout(time_to_read(sent));
            if (&*self.socket).write_all(&buffer[..count]).is_err() {
                break;
            }
            sent += count;
        }
        self.socket.shut_down();
    }
}
