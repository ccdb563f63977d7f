//! Sockets that are left alone once the program has closed their descriptors, as it can outside Linux.
//!
//! They are known by their local address, since not every system gives a socket an inode.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Mutex;
use std::time::Duration;

use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token, Waker};

use crate::host::{Identify, Kept, lock};

/// A listening socket, with the means to wait for it. The poll and the waker have no identity of their own, and a
/// program that closes descriptors which it did not open closes all three.
pub struct Port {
    listener: TcpListener,
    poll: Mutex<Poll>,
    waker: Waker,
}

impl Port {
    pub fn new(listener: std::net::TcpListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let mut listener = TcpListener::from_std(listener);
        let poll = Poll::new()?;
        poll.registry().register(&mut listener, Token(0), Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), Token(1))?;
        Ok(Self { listener, poll: Mutex::new(poll), waker })
    }

    /// It does not wait.
    pub fn accept(&self) -> io::Result<Socket> {
        let (stream, _) = self.listener.accept()?;
        let stream = TcpStream::from(stream);
        stream.set_nonblocking(false)?;
        // A failure is harmless: replies only come later.
        let _ = stream.set_nodelay(true);
        Ok(Socket(Kept::new(stream)))
    }

    /// Waits for a caller or for [`wake`](Self::wake).
    pub fn wait(&self, longest: Option<Duration>) {
        // It is interrupted if the process is stopped.
        let _ = lock(&self.poll).poll(&mut Events::with_capacity(2), longest);
    }

    pub fn wake(&self) -> io::Result<()> {
        self.waker.wake()
    }
}

impl Identify for Port {
    type Identity = SocketAddr;

    fn identity(&self) -> Option<SocketAddr> {
        self.listener.local_addr().ok()
    }
}

/// A connection to one caller.
pub struct Socket(Kept<TcpStream>);

impl Identify for TcpStream {
    type Identity = SocketAddr;

    fn identity(&self) -> Option<SocketAddr> {
        self.local_addr().ok()
    }
}

impl Socket {
    pub fn set_write_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.0.get()?.set_write_timeout(Some(timeout))
    }

    /// Ends any read or write that is under way. False if the socket is out of reach, so that one may go on for ever.
    pub fn shut_down(&self) -> bool {
        let Ok(stream) = self.0.get() else { return false };
        let _ = stream.shutdown(Shutdown::Both);
        true
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.get()?.read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
