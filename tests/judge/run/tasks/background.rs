//! The tasks that are in no step, and the requests that steps send them.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;
use traceme::Link;
use tracing::{Instrument, Span};

use super::Context;
use crate::ops::Body;
use crate::program::{Background, Family, Op, Program, Role};
use crate::run::script::Turn;

/// More than any program has under way.
const ROOMY: usize = 1024;

pub struct Request {
    step: usize,
    link: Link,
    span: Option<tracing::Id>,
    reply: oneshot::Sender<()>,
}

pub type Mailboxes = Vec<mpsc::Sender<Request>>;
type Inbox = mpsc::Receiver<Request>;

/// One for each of the program's background tasks.
pub fn mailboxes(program: &Program) -> (Mailboxes, Vec<Inbox>) {
    let capacity = |task: &Background| if let Role::Sink { capacity } = task.role { capacity } else { ROOMY };
    program.background.iter().map(|task| mpsc::channel(capacity(task))).unzip()
}

impl Context {
    pub async fn ask(self, op: Op) {
        let background = &self.script().program.background;
        let server = background.iter().position(|task| task.op == op).unwrap();
        let role = background[server].role;
        let link = Link::new();
        if self.family == Family::Native && matches!(role, Role::Batcher { .. }) {
            traceme::trace_instant!(produces: link, "submit");
        }
        let (reply, replied) = oneshot::channel();
        let request = Request { step: self.turn.step, link, span: Span::current().id(), reply };
        _ = self.world.mailboxes[server].send(request).await;
        if !matches!(role, Role::Sink { .. }) {
            _ = replied.await;
        }
    }

    pub fn start_background(&self, task: &'static Background, inbox: Inbox) {
        let context = self.clone();
        let (op_of_loop, turns): (_, Body) = match task.role {
            Role::Periodic { pause, op_is_loop: true } => {
                (Some(task.op), Box::pin(context.periodic(task, pause, None)))
            }
            Role::Periodic { pause, .. } => (None, Box::pin(context.periodic(task, pause, Some(task.op)))),
            Role::Batcher { linger } => (None, Box::pin(context.batcher(task, linger, inbox))),
            Role::Actor | Role::Sink { .. } => (Some(task.op), Box::pin(context.server(task, inbox))),
        };
        tokio::spawn(self.family.call_async(op_of_loop, None, turns));
    }

    fn background_body(&self, task: &'static Background, turn: Turn) -> Body {
        self.with_turn(turn).sequence(std::slice::from_ref(&task.body), 1)
    }

    async fn periodic(self, task: &'static Background, pause: Duration, op_of_turn: Option<Op>) {
        loop {
            sleep(pause).await;
            let body = self.background_body(task, self.script().background_turn());
            self.family.call_async(op_of_turn, None, body).await;
        }
    }

    async fn server(self, task: &'static Background, mut inbox: Inbox) {
        while let Some(request) = inbox.recv().await {
            self.background_body(task, Turn::of(request.step)).await;
            _ = request.reply.send(());
        }
    }

    async fn batcher(self, task: &'static Background, linger: Duration, mut inbox: Inbox) {
        while let Some(first) = inbox.recv().await {
            if !linger.is_zero() {
                sleep(linger).await;
            }
            let body = self.background_body(task, Turn::of(first.step));
            let mut requests = vec![first];
            while let Ok(request) = inbox.try_recv() {
                requests.push(request);
            }
            self.batch(task.op, &requests, body).await;
            for request in requests {
                _ = request.reply.send(());
            }
        }
    }

    fn batch(&self, op: Op, requests: &[Request], body: Body) -> Body {
        if self.family == Family::Native {
            let links = requests.iter().map(|request| request.link);
            return Box::pin(traceme::trace_task!(consumes: links, op.name()).wrap(body));
        }
        let span = (op.sites().span)(None);
        for request in requests {
            span.follows_from(request.span.clone());
        }
        Box::pin(body.instrument(span))
    }
}
