//! HTTP services: the tower layer, the watchdog's view of tasks, and `examples/service`. Each test has a process of its
//! own.
#![cfg(not(feature = "off"))]

#[path = "../recording/child.rs"]
mod child;
mod command;
mod example;
mod on_call;
mod processes;
mod requests;
#[path = "../recording/runner.rs"]
mod runner;
mod stuck_tasks;
#[expect(dead_code, reason = "shared with another test binary")]
#[path = "../recording/support.rs"]
mod support;

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use axum::body::Body;
use axum::http::Request;

fn request(method: &str, uri: &str) -> Request<Body> {
    Request::builder().method(method).uri(uri).body(Body::empty()).unwrap()
}

/// The tests are their own executor, so they fix the order of polls.
fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

#[track_caller]
fn finish<F: Future>(future: F) -> F::Output {
    match poll_once(&mut Box::pin(future)) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("it is still pending"),
    }
}
