//! What one stack says: which function to name, the library that it was in, and what it waited on.

use std::sync::Arc;

use super::owners::{Function, Owner};
use super::symbol::without_arguments;

/// Stands in for the missing outer frames of a stack.
#[cfg(feature = "export")]
pub const CUT: &str = "[stack cut]";

/// What a blocked thread's stack shows it waiting on. To the kernel, these are all one thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum BlockedOn {
    /// A mutex.
    Mutex,
    /// A read-write lock.
    RwLock,
    /// A channel, to send or to receive.
    Channel,
    /// The end of another thread.
    Join,
    /// A condition variable.
    Condvar,
    /// A barrier.
    Barrier,
}

/// Parts of functions' names. Each sort of wait comes before those that it may be built of.
const WAITS: [(BlockedOn, &[&str]); 7] = [
    (BlockedOn::Barrier, &["::barrier::", "pthread_barrier_"]),
    (BlockedOn::Channel, &["::mpsc::", "::mpmc::", "::oneshot::", "crossbeam_channel::", "flume::"]),
    (BlockedOn::Condvar, &["::condvar::", "pthread_cond_"]),
    (BlockedOn::Join, &["JoinHandle::join", "JoinInner::join", "Thread::join", "Thread>::join", "pthread_join"]),
    (BlockedOn::RwLock, &["rwlock::", "pthread_rwlock_"]),
    (BlockedOn::Mutex, &["mutex::", "pthread_mutex_"]),
    (BlockedOn::Join, &["thread::scoped::scope"]),
];

#[derive(Debug)]
pub struct Stack {
    /// The innermost first.
    pub functions: Vec<Arc<Function>>,
    pub is_blocked: bool,
    pub is_cut: bool,
    /// The position of the function that its time is charged to: the program's innermost, or else a library's.
    charged: Option<usize>,
}

impl Stack {
    pub fn new(functions: Vec<Arc<Function>>, is_blocked: bool, is_cut: bool) -> Self {
        let innermost = |owner| functions.iter().position(|function| function.owner == owner);
        let charged = innermost(Owner::Program).or_else(|| innermost(Owner::Library));
        Self { functions, is_blocked, is_cut, charged }
    }

    pub fn charged(&self) -> Option<&Function> {
        Some(&self.functions[self.charged?])
    }

    /// The charged function, and those of its callers that have the same owner.
    pub fn chain(&self) -> impl Iterator<Item = &str> {
        let owner = self.charged().map(|function| function.owner);
        let alike = self.functions.iter().filter(move |function| Some(function.owner) == owner);
        alike.map(|function| function.name.as_str())
    }

    /// The functions below the charged one, the innermost first.
    pub fn callees(&self) -> &[Arc<Function>] {
        &self.functions[..self.charged.unwrap_or(self.functions.len())]
    }

    /// The innermost library, or else the part of the runtime that the program called.
    pub fn library(&self) -> Option<&str> {
        let charged = self.charged()?;
        if charged.owner == Owner::Library {
            return Some(&charged.library);
        }
        let library = self.callees().iter().find(|function| function.owner == Owner::Library);
        // Every wait ends up in the runtime, so that would say nothing.
        let runtime = self.callees().last().filter(|_| !self.is_blocked);
        Some(&library.or(runtime)?.library)
    }

    pub fn blocked_on(&self) -> Option<BlockedOn> {
        if !self.is_blocked {
            return None;
        }
        let inner = self.functions.iter().take_while(|function| function.owner != Owner::Program);
        let names: Vec<_> = inner.map(|function| without_arguments(&function.name)).collect();
        let is_shown = |part: &&str| names.iter().any(|name| name.contains(part));
        WAITS.iter().find(|(_, parts)| parts.iter().any(is_shown)).map(|(wait, _)| *wait)
    }
}
