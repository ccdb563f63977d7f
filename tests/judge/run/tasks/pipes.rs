//! A producer and its consumers, over each of Tokio's channels.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::join_all;
use tokio::sync::{Notify, broadcast, mpsc, oneshot, watch};

use super::Context;
use super::nodes::joined;
use crate::ops::Body;
use crate::program::{Channel, End, Node};

#[derive(Default)]
struct Counter {
    sent: AtomicUsize,
    changed: Notify,
}

enum Sender {
    Bounded(mpsc::Sender<()>),
    Unbounded(mpsc::UnboundedSender<()>),
    Oneshot(Option<oneshot::Sender<()>>),
    Watch(watch::Sender<usize>),
    Broadcast(broadcast::Sender<()>),
    Notify(Arc<Counter>),
}

enum Receiver {
    Bounded(mpsc::Receiver<()>),
    Unbounded(mpsc::UnboundedReceiver<()>),
    Oneshot(oneshot::Receiver<()>),
    Watch(watch::Receiver<usize>),
    Broadcast(broadcast::Receiver<()>),
    Notify(Arc<Counter>),
}

fn open(channel: Channel, items: usize) -> (Sender, Vec<Receiver>) {
    match channel {
        Channel::Bounded(capacity) => {
            let (sender, receiver) = mpsc::channel(capacity);
            (Sender::Bounded(sender), vec![Receiver::Bounded(receiver)])
        }
        Channel::Unbounded => {
            let (sender, receiver) = mpsc::unbounded_channel();
            (Sender::Unbounded(sender), vec![Receiver::Unbounded(receiver)])
        }
        Channel::Oneshot => {
            let (sender, receiver) = oneshot::channel();
            (Sender::Oneshot(Some(sender)), vec![Receiver::Oneshot(receiver)])
        }
        Channel::Watch => {
            let (sender, receiver) = watch::channel(0);
            (Sender::Watch(sender), vec![Receiver::Watch(receiver)])
        }
        Channel::Broadcast(consumers) => {
            let sender = broadcast::Sender::new(items);
            let receivers = (0..consumers).map(|_| Receiver::Broadcast(sender.subscribe())).collect();
            (Sender::Broadcast(sender), receivers)
        }
        Channel::Notify => {
            let counter = Arc::new(Counter::default());
            (Sender::Notify(counter.clone()), vec![Receiver::Notify(counter)])
        }
    }
}

// Sending and receiving fail only while the runtime shuts down.
impl Sender {
    async fn send(&mut self) {
        match self {
            Self::Bounded(sender) => _ = sender.send(()).await,
            Self::Unbounded(sender) => _ = sender.send(()),
            Self::Oneshot(sender) => _ = sender.take().unwrap().send(()),
            Self::Watch(sender) => sender.send_modify(|sent| *sent += 1),
            Self::Broadcast(sender) => _ = sender.send(()),
            Self::Notify(counter) => {
                counter.sent.fetch_add(1, SeqCst);
                counter.changed.notify_one();
            }
        }
    }
}

impl Receiver {
    async fn receive(&mut self, item: usize) {
        match self {
            Self::Bounded(receiver) => _ = receiver.recv().await,
            Self::Unbounded(receiver) => _ = receiver.recv().await,
            Self::Oneshot(receiver) => _ = receiver.await,
            Self::Watch(receiver) => _ = receiver.wait_for(|sent| *sent > item).await,
            Self::Broadcast(receiver) => _ = receiver.recv().await,
            Self::Notify(counter) => {
                while counter.sent.load(SeqCst) <= item {
                    counter.changed.notified().await;
                }
            }
        }
    }
}

impl Context {
    /// Waits for the consumers. Nobody awaits a producer that is spawned.
    pub async fn pipe(self, channel: Channel, items: usize, [producer, consumer]: [End; 2], children: &'static [Node]) {
        let (mut sender, receivers) = open(channel, items);
        let mut awaited: Vec<Body> = Vec::new();

        let context = self.clone();
        let produce = Box::pin(async move {
            for _ in 0..items {
                context.run(&children[0]).await;
                sender.send().await;
            }
        });
        match producer.is_spawned {
            true => drop(self.family.spawn(producer.op, produce)),
            false => awaited.push(self.family.call_async(producer.op, None, produce)),
        }

        for mut receiver in receivers {
            let context = self.clone();
            let consume = Box::pin(async move {
                for item in 0..items {
                    receiver.receive(item).await;
                    context.run(&children[1]).await;
                }
            });
            if consumer.is_spawned {
                let task = self.family.spawn(consumer.op, consume);
                awaited.push(Box::pin(async move { joined(task.await) }));
            } else {
                awaited.push(self.family.call_async(consumer.op, None, consume));
            }
        }
        join_all(awaited).await;
    }
}
