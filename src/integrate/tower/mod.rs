//! A tower layer that makes each HTTP request a step and an activity.
//!
//! ```
//! use axum::{Router, routing::get};
//!
//! let app: Router = Router::new()
//!     .route("/users/{id}", get(|| async { "ann" }))
//!     .layer(traceme::tower::layer()); // after the routes, so that steps are named `GET /users/{id}`
//! ```
//!
//! A request is a [task](crate::Task) from the service's `call` until the head of its response is ready. Sending the
//! body is not part of it, so a stream of events is neither a slow step nor a stall. An axum body of unknown length is
//! timed by a span of its own, such as `body of GET /events`, with the argument `bytes`.
//!
//! | Argument | Meaning |
//! |---|---|
//! | `step_num` | Counts the process's requests from 0. The activity has it as `request`. |
//! | `request_id` | The header `x-request-id`, if it has up to 128 visible ASCII characters. |
//! | `trace_id` | The trace id in a valid `traceparent` header. |
//! | `status` | The response's status code. |
//! | `error` | `true` if that is 500 to 599, or if the service gave an error. |
//!
//! A request that is dropped or panics before it has a response is [cancelled](crate::Event::is_cancelled).
//!
//! - Requests are steps of their own, whichever steps or spans lie round them, so tower-http's `TraceLayer` may go on
//!   either side. One that passes this layer twice is two steps, and one that began before a capture is none in it.
//! - A fallback or a `nest_service` has no route, and a method that is not one of the nine standard ones is `OTHER`.
//! - To time a body that is not axum's, make its stream a task.
//! - With no capture, the layer allocates nothing. The feature depends on axum without its default features.

mod body;
mod ids;
mod kind;
mod request;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use http::{Request, Response};
use traceme_core::__private::Call;

use self::ids::Ids;
use self::kind::RequestKind;
use crate::Traced;
use crate::activity::Activity;

/// A layer that names each request for its method and, inside an axum `Router`, its route.
///
/// Add it with `Router::layer`. Round a whole router it runs before a route is matched, and knows only the method.
pub fn layer() -> Layer {
    Layer { records_ids: true }
}

/// From [`layer`].
#[derive(Clone, Copy, Debug)]
#[must_use = "add it to a router or a service"]
pub struct Layer {
    records_ids: bool,
}

impl Layer {
    /// Whether to record `request_id` and `trace_id`, which is the default. No other header is ever recorded.
    pub fn record_ids(self, records_ids: bool) -> Self {
        Self { records_ids }
    }
}

impl<S> tower_layer::Layer<S> for Layer {
    type Service = Service<S>;

    fn layer(&self, inner: S) -> Service<S> {
        Service { inner, records_ids: self.records_ids }
    }
}

/// A service inside the [`layer`].
#[derive(Clone, Debug)]
pub struct Service<S> {
    inner: S,
    records_ids: bool,
}

impl<S, RequestBody, ResponseBody> tower_service::Service<Request<RequestBody>> for Service<S>
where
    S: tower_service::Service<Request<RequestBody>, Response = Response<ResponseBody>>,
    ResponseBody: 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<RequestBody>) -> Self::Future {
        let kind = RequestKind::of(&request);
        let number = request::next_number();
        let ids = if self.records_ids { Ids::of(request.headers()) } else { Ids::default() };
        let mut call = Call::new(request::begin_task(&kind, number, ids));
        // Begun inside the task, which is how the watchdog finds the one from the other.
        let activity = request::begin_activity(&kind, number, ids);
        let response = call.wrap(self.inner.call(request));
        ResponseFuture { response, activity: Some(activity), kind }
    }
}

pin_project_lite::pin_project! {
    /// The response of a [`Service`].
    #[must_use = "futures do nothing unless polled"]
    pub struct ResponseFuture<F> {
        #[pin]
        response: Traced<F>,
        activity: Option<Activity>,
        kind: RequestKind,
    }
}

impl<F, Body, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<Body>, E>>,
    Body: 'static,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<F::Output> {
        let this = self.project();
        this.response.__poll_and_describe(context, |outcome, task| {
            *this.activity = None;
            request::add_outcome(task, outcome.as_ref().ok().map(Response::status));
            if let Ok(response) = outcome {
                body::time_if_streamed(response.body_mut(), this.kind);
            }
        })
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
