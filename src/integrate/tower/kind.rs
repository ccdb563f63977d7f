//! What a request is named. None of it is the client's text, so there are only so many kinds, and none holds a secret.

use std::fmt;

use axum::extract::MatchedPath;
use http::{Method, Request};

/// Displays as `GET /users/{id}`, or as the method alone.
#[derive(Clone)]
pub struct RequestKind {
    method: &'static str,
    route: Option<MatchedPath>,
}

impl RequestKind {
    pub fn of<Body>(request: &Request<Body>) -> Self {
        Self { method: method_name(request.method()), route: request.extensions().get::<MatchedPath>().cloned() }
    }
}

fn method_name(method: &Method) -> &'static str {
    match *method {
        Method::GET => "GET",
        Method::HEAD => "HEAD",
        Method::POST => "POST",
        Method::PUT => "PUT",
        Method::PATCH => "PATCH",
        Method::DELETE => "DELETE",
        Method::OPTIONS => "OPTIONS",
        Method::CONNECT => "CONNECT",
        Method::TRACE => "TRACE",
        _ => "OTHER",
    }
}

impl fmt::Display for RequestKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.method)?;
        if let Some(route) = &self.route {
            f.write_str(" ")?;
            f.write_str(route.as_str())?;
        }
        Ok(())
    }
}
