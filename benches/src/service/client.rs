//! Sends requests at a fixed rate, over connections that stay open.

use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

pub const REQUESTS_PER_SECOND: usize = 1500;
/// They take turns, so each has 10 ms for a request that takes 2.
const CONNECTIONS: usize = 15;

/// Sends `requests` from `start` on, and returns once all are answered. A connection that falls behind catches up.
pub fn send(server: SocketAddr, start: Instant, requests: usize) {
    // Each comes at a random moment of its turn. At exact intervals they would keep step with the kernel's tick and
    // with the other server's requests, and one of the two would pay more for that.
    let random = RandomState::new();
    let delay_of = |number| time_for(1).mul_f64(random.hash_one(number) as f64 / u64::MAX as f64);
    send_with(server, requests, |number| start + time_for(number) + delay_of(number));
}

/// The same, with no pause between a response and the next request.
pub fn send_at_once(server: SocketAddr, requests: usize) {
    send_with(server, requests, |_| Instant::now());
}

fn send_with(server: SocketAddr, requests: usize, due: impl Fn(usize) -> Instant + Sync) {
    let due = &due;
    thread::scope(|scope| {
        for first in 0..CONNECTIONS {
            scope.spawn(move || {
                let mut connection = BufReader::new(TcpStream::connect(server).expect("a connection"));
                for number in (first..requests).step_by(CONNECTIONS) {
                    thread::sleep(due(number).saturating_duration_since(Instant::now()));
                    exchange(&mut connection, number + 1);
                }
            });
        }
    });
}

fn time_for(requests: usize) -> Duration {
    Duration::from_secs(requests as u64) / REQUESTS_PER_SECOND as u32
}

fn exchange(connection: &mut BufReader<TcpStream>, id: usize) {
    let request = format!(
        "GET /users/{id} HTTP/1.1\r\nhost: localhost\r\nx-request-id: 7f3c9a1e-52b4-4d08-9c6e-{id:012x}\r\n\
         traceparent: 00-{id:032x}-{id:016x}-01\r\n\r\n"
    );
    connection.get_mut().write_all(request.as_bytes()).expect("a sent request");
    let mut lines = connection.lines().map(|line| line.expect("a response"));
    assert_eq!(lines.next().as_deref(), Some("HTTP/1.1 200 OK"));
    let body = lines.skip_while(|line| !line.is_empty()).nth(1);
    assert_eq!(body, Some(format!("user {id}")));
}
