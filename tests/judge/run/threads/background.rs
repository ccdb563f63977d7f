//! The threads that are in no step, and the requests that steps send them.

use std::sync::mpsc::{self, Receiver, Sender};

use traceme::{Link, trace_instant, trace_me, trace_wait};

use super::Context;
use crate::program::{Background, Family, Op, Role};
use crate::run::script::Turn;

pub struct Request {
    step: usize,
    link: Link,
    reply: Sender<()>,
}

impl Context {
    pub fn ask(&self, op: Op) {
        let server = self.script().program.background.iter().position(|task| task.op == op).unwrap();
        let link = Link::new();
        let (reply, replied) = mpsc::channel();
        trace_instant!(produces: link, "submit");
        self.world.mailboxes[server].send(Some(Request { step: self.turn.step, link, reply })).unwrap();
        trace_wait!("wait for reply");
        replied.recv().unwrap();
    }

    pub fn background(&self, task: &'static Background, inbox: &Receiver<Option<Request>>) {
        let Role::Periodic { pause, .. } = task.role else {
            return self.serve_batches(task, inbox);
        };
        while self.world.ended.get().is_none() {
            self.sleep(pause);
            let context = self.with_turn(self.script().background_turn());
            Family::Threads.call(Some(task.op), None, &mut || context.run(&task.body));
        }
    }

    fn serve_batches(&self, task: &'static Background, inbox: &Receiver<Option<Request>>) {
        while let Ok(Some(first)) = inbox.recv() {
            let context = self.with_turn(Turn::of(first.step));
            let mut requests = vec![first];
            requests.extend(inbox.try_iter().flatten());
            {
                trace_me!(consumes: requests.iter().map(|request| request.link), task.op.name());
                context.run(&task.body);
            }
            for request in requests {
                request.reply.send(()).unwrap();
            }
        }
    }
}
