//! Tokio's locks.

use std::sync::Arc;

use tokio::sync::{Mutex, RwLock, Semaphore};

use super::Context;
use crate::program::{Lock, Node, Op};

#[derive(Clone)]
pub enum SharedLock {
    Mutex(Arc<Mutex<()>>),
    ReadWrite(Arc<RwLock<()>>),
    Semaphore(Arc<Semaphore>),
}

impl SharedLock {
    pub fn new(lock: &Lock) -> Self {
        match *lock {
            Lock::Mutex => Self::Mutex(Arc::default()),
            Lock::ReadWrite => Self::ReadWrite(Arc::default()),
            Lock::Semaphore(permits) => Self::Semaphore(Arc::new(Semaphore::new(permits))),
        }
    }

    async fn acquire(self, writes: bool) -> Box<dyn Send> {
        match self {
            Self::Mutex(mutex) => Box::new(mutex.lock_owned().await),
            Self::ReadWrite(lock) if writes => Box::new(lock.write_owned().await),
            Self::ReadWrite(lock) => Box::new(lock.read_owned().await),
            Self::Semaphore(semaphore) => Box::new(semaphore.acquire_owned().await.unwrap()),
        }
    }
}

impl Context {
    pub async fn hold(self, lock: usize, writes: bool, op: Option<Op>, children: &'static [Node]) {
        let lock = self.world.locks[lock].clone();
        // An op returns nothing, so the guard comes back through a channel that wakes nobody.
        let (give, guard) = std::sync::mpsc::channel();
        let acquire = async move { give.send(lock.acquire(writes).await).unwrap() };
        self.family.call_async(op, None, Box::pin(acquire)).await;
        let guard = guard.recv().unwrap();
        self.sequence(children, 1).await;
        drop(guard);
    }
}
