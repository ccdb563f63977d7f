//! Clients that each send one request after another, and time them.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fmt, thread};

const CLIENTS: usize = 6;
/// An id follows each.
const ROUTES: [&str; 3] = ["GET /users", "POST /scores", "GET /thumbnails"];

/// By route, ascending. It displays as a table.
#[derive(Default)]
pub struct Latencies(BTreeMap<&'static str, Vec<Sample>>);

struct Sample {
    route: &'static str,
    latency: Duration,
    request_id: String,
}

impl Latencies {
    #[cfg_attr(test, allow(dead_code, reason = "only the example's `main` asks"))]
    pub fn slowest_id(&self) -> &str {
        self.0.values().flatten().max_by_key(|sample| sample.latency).map_or("", |sample| &sample.request_id)
    }
}

pub fn run(address: SocketAddr, requests: u64) -> io::Result<Latencies> {
    let next = AtomicU64::new(0);
    let mut latencies = Latencies::default();
    thread::scope(|scope| -> io::Result<()> {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(|| client(address, &next, requests))).collect();
        for client in clients {
            for sample in client.join().expect("a client panicked")? {
                latencies.0.entry(sample.route).or_default().push(sample);
            }
        }
        Ok(())
    })?;
    for of_route in latencies.0.values_mut() {
        of_route.sort_by_key(|sample| sample.latency);
    }
    Ok(latencies)
}

fn client(address: SocketAddr, next: &AtomicU64, requests: u64) -> io::Result<Vec<Sample>> {
    let mut connection = BufReader::new(TcpStream::connect(address)?);
    let mut samples = Vec::new();
    loop {
        let number = next.fetch_add(1, Relaxed);
        if number >= requests {
            return Ok(samples);
        }
        let route = ROUTES[number as usize % ROUTES.len()];
        let id = number / ROUTES.len() as u64;
        let request_id = format!("{}-{number}", std::process::id());
        let request = format!("{route}/{id} HTTP/1.1\r\nhost: {address}\r\nx-request-id: {request_id}\r\n\r\n");
        let sent = Instant::now();
        connection.get_mut().write_all(request.as_bytes())?;
        read_response(&mut connection)?;
        samples.push(Sample { route, latency: sent.elapsed(), request_id });
    }
}

/// Enough of HTTP for this service, whose responses all give their length.
fn read_response(connection: &mut BufReader<TcpStream>) -> io::Result<()> {
    let mut lines = connection.lines();
    let status = lines.next().transpose()?.unwrap_or_default();
    if !status.starts_with("HTTP/1.1 200") {
        return Err(io::Error::other(format!("the service answered {status:?}")));
    }
    let mut length = 0;
    for header in lines {
        let header = header?;
        if header.is_empty() {
            break;
        }
        if let Some(value) = header.strip_prefix("content-length: ") {
            length = value.parse().map_err(io::Error::other)?;
        }
    }
    connection.read_exact(&mut vec![0; length])
}

impl fmt::Display for Latencies {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{:<16} {:>8} {:>8}", "route", "p50", "p99")?;
        for (route, latencies) in &self.0 {
            let percentile = |percent: usize| latencies[(latencies.len() * percent).div_ceil(100) - 1].latency;
            writeln!(f, "{route:<16} {:>8.1?} {:>8.1?}", percentile(50), percentile(99))?;
        }
        Ok(())
    }
}
