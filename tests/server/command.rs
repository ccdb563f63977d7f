//! `traceme capture`.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use http::{HeaderMap, HeaderValue, Response};
use prost::Message;
use serde_json::Value;
use tempfile::tempdir;
use traceme::Profile;

use crate::caller::{ProfileRequest, ProfileResponse, ToolData, framed};
use crate::runner;
use crate::{child, count, keep_busy, server};

const TRACE: &[u8] = include_bytes!("../released/0.1.0.xplane.pb");

/// The exit status, standard output and standard error.
fn run(directory: &Path, line: &str) -> (i32, String, String) {
    let mut command = runner::command(env!("CARGO_BIN_EXE_traceme"));
    let output = command.args(line.split(' ')).current_dir(directory).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

/// Answers one call with this body and status, and hands over its request.
fn mock(body: Vec<u8>, status: &'static str) -> (SocketAddr, mpsc::Receiver<ProfileRequest>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let (sender, requests) = mpsc::channel();
    let answer = async move {
        let (stream, _) = tokio::net::TcpListener::from_std(listener).unwrap().accept().await.unwrap();
        let mut connection = h2::server::handshake(stream).await.unwrap();
        let (request, mut respond) = connection.accept().await.unwrap().unwrap();
        let connection = tokio::spawn(async move { connection.accept().await.is_some() });
        let request = request.into_body().data().await.unwrap().unwrap();
        let _ = sender.send(ProfileRequest::decode(&request[5..]).unwrap());

        let mut stream = respond.send_response(Response::new(()), false).unwrap();
        stream.send_data(body.into(), false).unwrap();
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", HeaderValue::from_static(status));
        trailers.insert("grpc-message", HeaderValue::from_static("its own words"));
        stream.send_trailers(trailers).unwrap();
        connection.await.unwrap();
    };
    thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(answer));
    (address, requests)
}

fn reply(name: &str, data: &[u8]) -> Vec<u8> {
    framed(&ProfileResponse { tool_data: vec![ToolData { name: name.into(), data: data.into() }], empty_trace: false })
}

#[test]
fn several_hosts_make_one_run_that_the_other_commands_read() {
    child::alone(|| {
        let directory = tempdir().unwrap();
        let servers = [server(), server()];
        let _busy = keep_busy();
        let [a, b] = servers.each_ref().map(|server| server.address());
        let (code, _, err) = run(directory.path(), &format!("capture {a} {b} -o logs --duration 300ms --level 1"));
        assert_eq!(code, 0, "{err}");

        let (_, summary, _) = run(directory.path(), "summary logs");
        assert!(summary.contains("2 hosts"), "{summary}");
        assert!(summary.contains("level 1") && !summary.contains("level 2"), "{summary}");
    });
}

#[test]
fn one_host_can_go_to_a_file() {
    child::alone(|| {
        let directory = tempdir().unwrap();
        let server = server();
        let _busy = keep_busy();
        let (code, _, err) = run(directory.path(), &format!("capture {} -o t.xplane.pb", server.address()));
        assert_eq!(code, 0, "{err}");
        let profile = Profile::load(directory.path().join("t.xplane.pb")).unwrap();
        assert!(count(&profile, "level 2") > 0 && count(&profile, "level 3") == 0);
    });
}

#[test]
fn all_hosts_get_one_start_time_and_no_path() {
    let directory = tempdir().unwrap();
    let [(a, to_a), (b, to_b)] = [(); 2].map(|()| mock(reply("xplane.pb", TRACE), "0"));
    let (code, _, err) = run(directory.path(), &format!("capture {a},{b} -o logs --duration 2s"));
    assert_eq!(code, 0, "{err}");
    let [first, second] = [to_a, to_b].map(|requests| requests.recv().unwrap());
    assert_eq!(first.encode_to_vec(), second.encode_to_vec());
    let options = first.opts.unwrap();
    assert!(options.start_timestamp_ns > 0);
    assert_eq!((options.duration_ms, &*options.repository_path, &*first.repository_root), (2000, "", ""));
}

#[test]
fn a_host_that_fails_is_named_and_the_others_are_saved() {
    let directory = tempdir().unwrap();
    let server = server();
    // It holds its port, but does not listen.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let [up, down] = [server.address(), deaf.local_addr().unwrap()];
    let (code, out, err) = run(directory.path(), &format!("capture {down} {up} -o logs --duration 1ms --json"));
    assert_eq!(code, 1);
    assert!(err.contains(&format!("{down}: cannot connect")) && err.contains("1 of 2 hosts failed"), "{err}");
    let rows: Value = serde_json::from_str(&out).unwrap();
    assert!(rows[0]["error"].is_string());
    assert!(Profile::load(directory.path().join(rows[1]["output"].as_str().unwrap())).is_ok());
}

#[test]
fn a_bad_reply_is_an_error_and_leaves_no_file() {
    let directory = tempdir().unwrap();
    let mut part = Profile::from_bytes(TRACE).unwrap().to_xspace();
    part.warnings.insert(0, "This file is part 1 of 2 of trace 7".into());
    let cases = [
        (reply("../../../../escaped.xplane.pb", TRACE), "0", "holds no trace"),
        (framed(&()), "0", "holds no trace"),
        (reply("xplane.pb", &TRACE[..TRACE.len() / 2]), "0", "cannot read the trace"),
        (reply("xplane.pb", &part.encode_to_vec()), "0", "only a part"),
        (vec![0, 255, 255, 255, 255], "0", "not one whole"),
        (reply("xplane.pb", TRACE), "13", "its own words (gRPC status 13)"),
        (reply("xplane.pb", TRACE), "fine", "no gRPC status"),
    ];
    for (body, status, cause) in cases {
        let (address, _) = mock(body, status);
        let (code, _, err) = run(directory.path(), &format!("capture {address} -o logs"));
        assert_eq!(code, 1);
        assert!(err.contains(&address.to_string()) && err.contains(cause), "{cause:?} is not in {err:?}");
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    assert_eq!(directory.path().join("logs/plugins/profile").read_dir().unwrap().count(), 0);
}

#[test]
fn a_web_server_is_not_taken_for_a_profiler() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.read_exact(&mut [0; 8]).unwrap();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
    });
    let (code, _, err) = run(tempdir().unwrap().path(), &format!("capture {address} -o logs"));
    assert_eq!(code, 1);
    assert!(err.contains(&format!("{address}: it is not a profiler server")), "{err}");
}

#[test]
fn bad_arguments_are_refused_before_any_call() {
    let directory = tempdir().unwrap();
    std::fs::write(directory.path().join("file"), "").unwrap();
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [a, b] = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
    let cases = [
        ("9012 -o logs".into(), 2, "HOST:PORT"),
        (format!("{a} -o logs --duration 0s"), 2, "1ms to 5min"),
        (format!("{a} -o logs --duration 1h"), 2, "1ms to 5min"),
        (format!("{a} {a} -o logs"), 1, "given twice"),
        (format!("{a} {b} -o t.xplane.pb"), 1, "one host"),
        (format!("{a} -o t.json"), 1, "`export`"),
        (format!("{a} -o file"), 1, "cannot write file"),
        (format!("{a} -o missing/t.xplane.pb"), 1, "cannot write missing"),
    ];
    for (line, expected, cause) in cases {
        let (code, _, err) = run(directory.path(), &format!("capture {line}"));
        assert!(code == expected && err.contains(cause), "{line}: {code} {err}");
    }
    listeners[0].set_nonblocking(true).unwrap();
    assert!(listeners[0].accept().is_err());
}
