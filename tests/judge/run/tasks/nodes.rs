//! Turns a tree into a future.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{self, BoxStream, FuturesUnordered, StreamExt};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Context;
use crate::ops::Body;
use crate::program::{Buffering, Fork, Kind, Node, Op, Rival, Stage};
use crate::run::script::Turn;

/// Longer than any program runs.
const NEVER: Duration = Duration::from_secs(600);

impl Context {
    pub fn run(&self, node: &'static Node) -> Body {
        let context = self.clone();
        let children = &node.children[..];
        match node.kind {
            Kind::Leaf(ref leaf) => Box::pin(context.leaf(leaf)),
            Kind::Sequence => self.sequence(children, 1),
            Kind::Repeat(times) => self.sequence(children, times),
            Kind::Call(op) => self.family.call_async(Some(op), None, self.sequence(children, 1)),
            Kind::Group { how, copies } => Box::pin(context.group(how, copies, children)),
            Kind::Ask(op) => Box::pin(context.ask(op)),
            Kind::Yield => Box::pin(tokio::task::yield_now()),
            Kind::Select { rival, op, rival_is_first } => Box::pin(context.select(rival, op, rival_is_first, children)),
            Kind::Timeout => Box::pin(async move { timeout(NEVER, context.sequence(children, 1)).await.unwrap() }),
            Kind::Spawn(op) => Box::pin(async move {
                joined(context.family.spawn(op, context.sequence(children, 1)).await);
            }),
            Kind::PlainSpawn => Box::pin(async move { joined(tokio::spawn(context.sequence(children, 1)).await) }),
            Kind::Stream { items, ref stages } => Box::pin(context.stream(items, stages, children)),
            Kind::Pipe { channel, items, producer, consumer } => {
                Box::pin(context.pipe(channel, items, [producer, consumer], children))
            }
            Kind::Hold { lock, writes, op } => Box::pin(context.hold(lock, writes, op, children)),
        }
    }

    pub fn sequence(&self, nodes: &'static [Node], times: usize) -> Body {
        let context = self.clone();
        Box::pin(async move {
            for _ in 0..times {
                for node in nodes {
                    context.run(node).await;
                }
            }
        })
    }

    async fn group(self, how: Fork, copies: usize, children: &'static [Node]) {
        let mut parts = Vec::new();
        for child in children {
            for copy in 0..copies {
                let context = self.with_turn(Turn { copy, copies, ..self.turn });
                // What is spawned begins in its own task.
                parts.push(match how {
                    Fork::Join | Fork::FuturesUnordered => context.run(child),
                    _ => context.sequence(std::slice::from_ref(child), 1),
                });
            }
        }
        match how {
            Fork::Join => match <[Body; 2]>::try_from(parts) {
                Ok([first, second]) => _ = tokio::join!(first, second),
                Err(parts) => _ = join_all(parts).await,
            },
            Fork::FuturesUnordered => {
                let mut pending = FuturesUnordered::from_iter(parts);
                while pending.next().await.is_some() {}
            }
            Fork::JoinSet(op) => {
                let mut tasks = JoinSet::new();
                for part in parts {
                    tasks.spawn(self.family.call_async(Some(op), None, part));
                }
                while let Some(result) = tasks.join_next().await {
                    joined(result);
                }
            }
            Fork::Spawn => {
                let tasks: Vec<_> = parts.into_iter().map(|part| self.family.spawn(None, part)).collect();
                for task in tasks {
                    joined(task.await);
                }
            }
            _ => unreachable!("{how:?} is for threads"),
        }
    }

    /// It is biased, since Tokio's own choice would differ from run to run.
    async fn select(self, rival: Rival, op: Option<Op>, rival_is_first: bool, children: &'static [Node]) {
        let mut winner = self.sequence(children, 1);
        loop {
            let mut shutdown = self.world.shutdown.subscribe();
            let rival: Body = match rival {
                Rival::Shutdown => Box::pin(async move { _ = shutdown.changed().await }),
                Rival::FarSlower => Box::pin(sleep(NEVER)),
                Rival::Ticker(period) => Box::pin(sleep(period)),
            };
            let rival = self.family.call_async(op, None, rival);
            let has_won = match rival_is_first {
                true => tokio::select! { biased; () = rival => false, () = &mut winner => true },
                false => tokio::select! { biased; () = &mut winner => true, () = rival => false },
            };
            if has_won {
                return;
            }
        }
    }

    async fn stream(self, items: usize, stages: &'static [Stage], children: &'static [Node]) {
        let mut stream: BoxStream<()> = stream::repeat(()).take(items).boxed();
        for (stage, child) in stages.iter().zip(children) {
            let context = self.clone();
            let work = move |()| context.run(child);
            stream = match stage.buffering {
                Buffering::Then => stream.then(work).boxed(),
                Buffering::Buffered(width) => stream.map(work).buffered(width).boxed(),
                Buffering::Unordered(width) => stream.map(work).buffer_unordered(width).boxed(),
            };
            if let Some(op) = stage.op {
                stream = (op.sites().task)(None).wrap(stream).boxed();
            }
        }
        while stream.next().await.is_some() {
            self.run(&children[stages.len()]).await;
        }
    }
}

/// A task is cancelled only when its runtime shuts down, after the capture.
pub fn joined(result: Result<(), tokio::task::JoinError>) {
    assert!(!result.is_err_and(|error| error.is_panic()));
}
