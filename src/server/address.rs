//! Where the server may listen.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Loopback,
    Anywhere,
}

/// Binds the first candidate that can be bound, but fails at once on an address that is in use.
pub fn bind(candidates: &[SocketAddr]) -> io::Result<TcpListener> {
    let mut failure = io::Error::new(ErrorKind::InvalidInput, "the name has no address");
    for address in candidates {
        match TcpListener::bind(address) {
            Ok(listener) => return Ok(listener),
            // Going on to `::1` would leave two programs that both answer to `localhost`.
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Resolves `given` and checks it against `reach`. IPv4 comes first, so `localhost` also answers at `127.0.0.1`.
pub fn candidates(given: &impl ToSocketAddrs, reach: Reach) -> io::Result<Vec<SocketAddr>> {
    let mut addresses: Vec<_> = given.to_socket_addrs()?.collect();
    let is_loopback = addresses.iter().all(|address| address.ip().to_canonical().is_loopback());
    if reach == Reach::Loopback && !is_loopback {
        let problem = "it is not a loopback address. Use 127.0.0.1, or call `serve_unauthenticated` to let anyone \
                       who can reach the address read this program's traces";
        return Err(io::Error::new(ErrorKind::InvalidInput, problem));
    }
    addresses.sort_by_key(SocketAddr::is_ipv6);
    Ok(addresses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_pass_unless_any_is_allowed() {
        for address in ["127.0.0.1:1", "127.8.9.10:1", "[::1]:1", "[::ffff:127.0.0.1]:1", "localhost:1"] {
            assert!(candidates(&address, Reach::Loopback).is_ok(), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:192.0.2.1]:1"] {
            let refusal = candidates(&address, Reach::Loopback).unwrap_err().to_string();
            assert!(refusal.contains("serve_unauthenticated"), "{refusal}");
            assert_eq!(candidates(&address, Reach::Anywhere).unwrap(), [address.parse().unwrap()]);
        }
    }

    #[test]
    fn one_outside_address_among_several_is_refused() {
        let addresses: [SocketAddr; 2] = ["127.0.0.1:1".parse().unwrap(), "192.0.2.1:1".parse().unwrap()];
        assert!(candidates(&addresses.as_slice(), Reach::Loopback).is_err());
    }
}
