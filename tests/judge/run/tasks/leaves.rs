//! The work of an async program's leaves.

use std::future::pending;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Context;
use super::nodes::joined;
use crate::clock::Clock;
use crate::program::{Leaf, Op, Work};

impl Context {
    pub async fn leaf(self, leaf: &'static Leaf) {
        let cue = self.script().cue(leaf, self.turn);
        for _ in 0..cue.calls {
            match cue.length {
                Some(length) => self.call_leaf(leaf, length, cue.rows).await,
                None => self.family.call_async(leaf.op, cue.rows, Box::pin(pending())).await,
            }
        }
    }

    async fn call_leaf(&self, leaf: &'static Leaf, length: Duration, rows: Option<u64>) {
        let family = self.family;
        match leaf.work {
            Work::Sleep => family.call_async(leaf.op, rows, Box::pin(async move { sleep(length).await })).await,
            Work::TimeOut => {
                let hangs = length > 2 * leaf.length;
                let call = async move { if hangs { pending().await } else { sleep(length).await } };
                let limit = if hangs { length } else { 100 * length };
                _ = timeout(limit, family.call_async(leaf.op, rows, Box::pin(call))).await;
            }
            Work::BlockingJob => self.blocking_job(leaf.op, length, rows).await,
            Work::Compute | Work::Block => {
                let script = self.world.script.clone();
                let mut work = move || script.clock.hold_thread(leaf.work, length);
                match leaf.op.is_some_and(Op::is_async) {
                    true => family.call_async(leaf.op, rows, Box::pin(async move { work() })).await,
                    false => family.call(leaf.op, rows, &mut work),
                }
            }
        }
    }

    async fn blocking_job(&self, op: Option<Op>, length: Duration, rows: Option<u64>) {
        let family = self.family;
        let spawn = |mut work: Box<dyn FnMut() + Send>| family.spawn_blocking(move || family.call(op, rows, &mut work));
        let job = match &self.script().clock {
            Clock::Paused(clock) => clock.blocking_job(length, spawn),
            _ => spawn(Box::new(move || std::thread::sleep(length))),
        };
        joined(job.await);
    }
}
