//! What a caller cannot make the server do.

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use traceme::{enabled, trace_instant};

use crate::caller::{
    Call, DEADLINE_EXCEEDED, FOR_EVER_MS, INVALID_ARGUMENT, ProfileOptions, ProfileRequest, RESOURCE_EXHAUSTED,
    UNIMPLEMENTED, framed, options, terminate,
};
use crate::{alone, count, server, until};

#[test]
fn bad_requests_are_refused() {
    alone(async || {
        let server = server();
        let large = ProfileRequest { opts: Some(options(2, 1)), host_name: "h".repeat(17_000), ..Default::default() };
        let cases = [
            ("no body", vec![], INVALID_ARGUMENT),
            ("no duration", framed(&()), INVALID_ARGUMENT),
            ("cut short", vec![0, 255, 255, 255, 255, 8], INVALID_ARGUMENT),
            ("not protobuf", vec![0, 0, 0, 0, 1, 255], INVALID_ARGUMENT),
            ("compressed", vec![1, 0, 0, 0, 0], UNIMPLEMENTED),
            ("too large", framed(&large), RESOURCE_EXHAUSTED),
        ];
        for (case, body, code) in cases {
            assert_eq!(Call::send(server.address(), "Profile", body).await.finish().await, Err(code), "{case}");
        }
    });
}

#[test]
fn a_capped_delay_and_duration_are_told_in_the_trace() {
    alone(async || {
        let server = server();
        let options = ProfileOptions { start_timestamp_ns: u64::MAX, ..options(2, u64::MAX) };
        let call = Call::profile(server.address(), "long", options).await;
        until(|| enabled(2)).await;
        terminate(server.address(), "long").await;
        let warnings = call.trace().await.warnings().join("\n");
        assert!(warnings.contains("at most 300 s") && warnings.contains("delay is 30 s"), "{warnings}");
    });
}

#[test]
fn a_third_capture_is_refused_until_one_ends() {
    alone(async || {
        let server = server();
        let first = Call::profile(server.address(), "first", options(1, FOR_EVER_MS)).await;
        until(|| enabled(1)).await;
        let _second = Call::profile(server.address(), "second", options(2, FOR_EVER_MS)).await;
        until(|| enabled(2)).await;
        assert_eq!(Call::profile(server.address(), "", options(2, 1)).await.finish().await, Err(RESOURCE_EXHAUSTED));
        terminate(server.address(), "first").await;
        first.trace().await;
        assert!(Call::profile(server.address(), "", options(2, 1)).await.finish().await.is_ok());
    });
}

#[test]
fn events_beyond_the_memory_limit_are_counted() {
    alone(async || {
        let server = server().memory_limit(64 << 10);
        let call = Call::profile(server.address(), "full", options(2, FOR_EVER_MS)).await;
        until(|| enabled(2)).await;
        for _ in 0..50_000 {
            trace_instant!("tick");
        }
        terminate(server.address(), "full").await;
        let profile = call.trace().await;
        assert_eq!(count(&profile, "tick") as u64 + profile.dropped(), 50_000);
        assert!(profile.warnings()[0].contains("Server::memory_limit"), "{profile:?}");
    });
}

#[test]
fn a_17th_connection_is_closed_and_so_are_idle_ones() {
    alone(async || {
        let server = server();
        let mut connections: Vec<_> = (0..17).map(|_| TcpStream::connect(server.address()).unwrap()).collect();
        // Those that were let in got the server's settings.
        let is_let_in = |connection: &mut TcpStream| connection.read_to_end(&mut Vec::new()).unwrap() > 0;
        let let_in: Vec<_> = connections.iter_mut().map(is_let_in).collect();
        assert_eq!(let_in, [[true; 16].as_slice(), &[false]].concat());
        assert!(Call::profile(server.address(), "", options(2, 1)).await.finish().await.is_ok());
    });
}

#[test]
fn a_connection_with_no_call_and_a_request_that_never_ends_time_out() {
    alone(async || {
        let server = server();
        let stream = tokio::net::TcpStream::connect(server.address()).await.unwrap();
        let (_sender, idle) = h2::client::handshake(stream).await.unwrap();
        let idle = tokio::spawn(idle);
        assert_eq!(Call::open(server.address(), "Profile").await.finish().await, Err(DEADLINE_EXCEEDED));
        until(|| idle.is_finished()).await;
    });
}

#[test]
fn a_reply_that_is_not_read_is_given_up() {
    alone(async || {
        let server = server();
        let mut call = Call::profile(server.address(), "slow", options(2, FOR_EVER_MS)).await;
        until(|| enabled(2)).await;
        for _ in 0..100_000 {
            trace_instant!("tick");
        }
        terminate(server.address(), "slow").await;
        let reset = std::future::poll_fn(|context| call.stream.poll_reset(context)).await;
        assert_eq!(reset.unwrap(), h2::Reason::CANCEL);
    });
}

#[test]
fn a_reply_that_is_read_slowly_and_steadily_arrives_whole() {
    const BYTES_A_SECOND: f64 = 100_000.0;
    alone(async || {
        let server = server();
        let call = Call::profile(server.address(), "slow", options(2, FOR_EVER_MS)).await;
        until(|| enabled(2)).await;
        for n in 0..3000 {
            trace_instant!("tick", n, padding = format!("{n:500}"));
        }
        terminate(server.address(), "slow").await;
        let mut body = call.response.await.unwrap().into_body();
        let mut bytes = 0;
        while let Some(piece) = body.data().await {
            let length = piece.unwrap().len();
            tokio::time::sleep(Duration::from_secs_f64(length as f64 / BYTES_A_SECOND)).await;
            body.flow_control().release_capacity(length).unwrap();
            bytes += length;
        }
        assert!(bytes > 1_400_000, "{bytes} bytes are read before any time-out");
        assert_eq!(body.trailers().await.unwrap().unwrap()["grpc-status"], "0");
    });
}
