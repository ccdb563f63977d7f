//! Calls ops, begins steps and spawns tasks as a program of each family would write it.

use tokio::task::JoinHandle;
use tracing::{Instrument, Span};

use crate::ops::Body;
use crate::program::{Family, Form, Op};

#[traceme::trace(step: step, "request")]
async fn traced_request(step: usize, body: Body) {
    body.await;
}

#[tracing::instrument(name = "request", skip(body))]
async fn instrumented_request(step_num: usize, body: Body) {
    body.await;
}

impl Family {
    pub fn step(self, form: Form, step: usize, body: Body) -> Body {
        match (self, form) {
            (Self::Tracing, Form::AsyncFn) => Box::pin(instrumented_request(step, body)),
            (Self::Tracing, _) => Box::pin(body.instrument(tracing::info_span!("request", step_num = step))),
            (_, Form::AsyncFn) => Box::pin(traced_request(step, body)),
            (_, _) => Box::pin(traceme::trace_task!(step: step, "request").wrap(body)),
        }
    }

    pub fn call_async(self, op: Option<Op>, rows: Option<u64>, body: Body) -> Body {
        let Some(op) = op else {
            return body;
        };
        let sites = op.sites();
        match (self, op.form) {
            (Self::Tracing, Form::AsyncFn) => (sites.instrumented_async_fn)(body),
            (Self::Tracing, _) => Box::pin(body.instrument((sites.span)(rows))),
            (_, Form::AsyncFn) => (sites.traced_async_fn)(body),
            (_, _) => Box::pin((sites.task)(rows).wrap(body)),
        }
    }

    pub fn call(self, op: Option<Op>, rows: Option<u64>, body: &mut dyn FnMut()) {
        let Some(op) = op else {
            return body();
        };
        let sites = op.sites();
        match (self, op.form) {
            (Self::Tracing, Form::Function) => (sites.instrumented_fn)(body),
            (Self::Tracing, _) => (sites.span)(rows).in_scope(body),
            (_, Form::Function) => (sites.traced_fn)(body),
            (_, _) => {
                let _scope = (sites.scope)(rows);
                body();
            }
        }
    }

    pub fn spawn(self, op: Option<Op>, body: Body) -> JoinHandle<()> {
        match (self, op) {
            (_, Some(_)) => tokio::spawn(self.call_async(op, None, body)),
            (Self::Tracing, None) => tokio::spawn(body.in_current_span()),
            (_, None) => traceme::tokio::spawn(body),
        }
    }

    pub fn spawn_blocking(self, job: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
        if self != Self::Tracing {
            return traceme::tokio::spawn_blocking(job);
        }
        let span = Span::current();
        tokio::task::spawn_blocking(move || span.in_scope(job))
    }
}
