//! The tree of a program.

use std::time::Duration;

use crate::ops::{CallSites, POOL};

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    /// They run in sequence, unless the kind says otherwise.
    pub children: Vec<Node>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Leaf(Leaf),
    Sequence,
    Repeat(usize),
    Call(Op),
    /// Runs this many copies of each child at once, and waits for all.
    Group {
        how: Fork,
        copies: usize,
    },
    /// Sends a request to the background task with this op.
    Ask(Op),
    Yield,
    /// The children always win.
    Select {
        rival: Rival,
        op: Option<Op>,
        rival_is_first: bool,
    },
    /// It never expires.
    Timeout,
    /// Spawns and awaits. With no op, the task keeps its step by traceme's `spawn` or by `in_current_span`.
    Spawn(Option<Op>),
    /// Spawns an untraced block with Tokio's own `spawn`, which loses the step, and awaits it.
    PlainSpawn,
    /// A child for each stage, and a last one that the reader runs on each item.
    Stream {
        items: usize,
        stages: Vec<Stage>,
    },
    /// The first child makes each item, and the second uses it.
    Pipe {
        channel: Channel,
        items: usize,
        producer: End,
        consumer: End,
    },
    /// Holds one of the program's locks. The op is a function that only acquires it.
    Hold {
        lock: usize,
        writes: bool,
        op: Option<Op>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub id: usize,
    pub work: Work,
    pub length: Duration,
    /// Without one, the leaf is a part of the op around it.
    pub op: Option<Op>,
    /// Whether it works on a share of its group's rows, and has their number as an argument.
    pub has_rows: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    /// Keeps its thread on a CPU.
    Compute,
    /// Keeps its thread in a blocking call.
    Block,
    /// Awaits a timer.
    Sleep,
    /// Awaits a timer under a timeout. Where it is made longer, it hangs until that expires.
    TimeOut,
    /// Awaits a job of `spawn_blocking`.
    BlockingJob,
}

/// A name of the pool, and how it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Op {
    pub index: usize,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// An `async fn` under `#[trace]` or `#[instrument]`.
    AsyncFn,
    /// `trace_task!(..).wrap(..)` or `.instrument(..)`.
    Wrapped,
    /// A plain function under `#[trace]` or `#[instrument]`.
    Function,
    /// `trace_guard!` or `Span::in_scope`.
    Scope,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fork {
    Join,
    FuturesUnordered,
    /// Each task is a call of this op.
    JoinSet(Op),
    /// Spawns all, and then awaits the handles in order.
    Spawn,
    /// The outer `ThreadPool`, whose jobs may wait for any other.
    Pool,
    /// The inner `ThreadPool`, whose jobs wait for nothing.
    InnerPool,
    /// Jobs of the inner pool, of which each submits the next.
    Chain,
    RayonJoin,
    RayonScope,
    RayonIter,
}

#[derive(Clone, Copy, Debug)]
pub enum Rival {
    Shutdown,
    FarSlower,
    /// A timer that wins many times, in a loop that goes on until the children are done.
    Ticker(Duration),
}

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub buffering: Buffering,
    /// A task that wraps the stream up to here.
    pub op: Option<Op>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buffering {
    Then,
    Buffered(usize),
    Unordered(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Bounded(usize),
    Unbounded,
    Oneshot,
    Watch,
    /// To this many consumers.
    Broadcast(usize),
    Notify,
}

/// One end of a pipe.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub is_spawned: bool,
    pub op: Option<Op>,
}

impl Node {
    pub fn new(kind: Kind, children: Vec<Node>) -> Self {
        Self { kind, children }
    }

    pub fn leaf(leaf: Leaf) -> Self {
        Self::new(Kind::Leaf(leaf), Vec::new())
    }

    pub fn empty() -> Self {
        Self::new(Kind::Sequence, Vec::new())
    }

    /// Whether it or any node below it is of such a kind.
    pub fn has(&self, is_wanted: &impl Fn(&Kind) -> bool) -> bool {
        is_wanted(&self.kind) || self.children.iter().any(|child| child.has(is_wanted))
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.kind, Kind::Sequence) && self.children.is_empty()
    }
}

impl Op {
    pub fn sites(self) -> &'static CallSites {
        &POOL[self.index]
    }

    pub fn name(self) -> &'static str {
        self.sites().name
    }

    pub fn is_async(self) -> bool {
        matches!(self.form, Form::AsyncFn | Form::Wrapped)
    }
}

impl Channel {
    pub fn consumers(self) -> usize {
        if let Self::Broadcast(consumers) = self { consumers } else { 1 }
    }
}
