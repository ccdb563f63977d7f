//! Times the sending of a streamed body. It is a span, and neither a step nor an activity, so a download is no stall.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes};
use http_body::{Body as _, Frame, SizeHint};
use traceme_core::__private::{Key, Kind, Name, Role, Site, admit, begin_span};

use super::kind::RequestKind;
use super::request::{LEVEL, PLACE};
use crate::trace::model::names::BODY_PREFIX;
use crate::{ArgValue, Span};

static BODY: Site = Site::new(Kind::Span, Name::Chosen(""), &[Key::Role(Role::Name)], PLACE);

/// Only axum's body can be wrapped without a change of type, which a layer round a whole router must not make.
pub fn time_if_streamed(body: &mut dyn Any, kind: &RequestKind) {
    let Some(body) = body.downcast_mut::<Body>().filter(|body| body.size_hint().exact().is_none()) else { return };
    let Some(site) = admit(&BODY, LEVEL) else { return };
    let name = format_args!("{BODY_PREFIX}{kind}");
    let span = Span::__new(begin_span(site, (&ArgValue::Display(&name), ())));
    *body = Body::new(Timed { inner: std::mem::take(body), sending: Some(Sending { span, bytes: 0 }) });
}

struct Timed {
    inner: Body,
    /// `None` once the body has ended.
    sending: Option<Sending>,
}

struct Sending {
    span: Span,
    bytes: u64,
}

/// A server drops a body without asking for its end if the client has left, or has all that `content-length` promised.
impl Drop for Sending {
    fn drop(&mut self) {
        self.span.arg("bytes", self.bytes);
    }
}

impl http_body::Body for Timed {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.inner).poll_frame(context));
        match (&frame, &mut self.sending) {
            (Some(Ok(frame)), Some(sending)) => sending.bytes += frame.data_ref().map_or(0, Bytes::len) as u64,
            (Some(Err(_)), Some(sending)) => _ = sending.span.arg("error", true),
            _ => self.sending = None,
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
