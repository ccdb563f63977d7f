//! Generates the trees of async programs.

use std::time::Duration;

use super::parts::Parts;
use crate::program::{
    Background, Buffering, Channel, End, Family, Fork, Form, Kind, Lock, Node, Rival, Role, Stage, Work,
};

/// Deeper trees are no harder to explain, and run out of ops.
const MOST_DEPTH: usize = 6;

#[derive(Clone, Copy)]
struct Limits {
    /// About how many leaves the tree should have.
    size: usize,
    depth: usize,
    /// Locks are taken in the order of their numbers, so that no program deadlocks.
    first_lock: usize,
    may_ask: bool,
}

#[derive(Clone, Copy)]
enum Shape {
    Leaf,
    Sequence,
    Repeat,
    Call,
    Group,
    Ask,
    Yield,
    Select,
    Timeout,
    Spawn,
    Stream,
    Pipe,
    Hold,
}

/// Returns the tree of a step, and leaves its locks and background tasks in `parts`.
pub fn body(parts: &mut Parts, size: usize, may_share: bool) -> Node {
    if may_share {
        for _ in 0..parts.random.pick(&[0, 1, 1, 2]) {
            let permits = parts.random.number(1..=3);
            parts.locks.push(parts.random.pick(&[Lock::Mutex, Lock::ReadWrite, Lock::Semaphore(permits)]));
        }
    }
    let body = node(parts, Limits { size, depth: 0, first_lock: 0, may_ask: may_share });
    for lock in 0..parts.locks.len() {
        if !body.has(&|kind| matches!(kind, Kind::Hold { lock: held, .. } if *held == lock)) {
            continue;
        }
        for _ in 0..parts.random.pick(&[0, 1, 1, 2, 2]) {
            let held = vec![background_tree(parts)];
            let holder = Node::new(hold(parts, lock), held);
            add_periodic(parts, holder);
        }
    }
    for _ in 0..parts.random.pick(&[0, 0, 1, 2]) {
        let noise = background_tree(parts);
        add_periodic(parts, noise);
    }
    body
}

fn background_tree(parts: &mut Parts) -> Node {
    let size = parts.random.pick(&[1, 1, 2]);
    node(parts, Limits { size, depth: MOST_DEPTH - size + 1, first_lock: usize::MAX, may_ask: false })
}

fn add_periodic(parts: &mut Parts, body: Node) {
    let role = Role::Periodic { pause: parts.random.micros(3000..=12_000), op_is_loop: parts.random.percent(50) };
    let op = parts.async_op();
    parts.background.push(Background { op, role, body });
}

fn node(parts: &mut Parts, limits: Limits) -> Node {
    if limits.depth >= MOST_DEPTH {
        return leaf(parts);
    }
    let inner = Limits { depth: limits.depth + 1, ..limits };
    let is_single = usize::from(limits.size == 1);
    let is_several = 1 - is_single;
    let has_lock = usize::from(limits.first_lock < parts.locks.len());
    let shape = parts.random.weighted(&[
        (40 * is_single, Shape::Leaf),
        (4 * is_single * usize::from(limits.may_ask), Shape::Ask),
        (14 * is_several, Shape::Sequence),
        (1 + 11 * is_several, Shape::Group),
        (6 * is_several, Shape::Stream),
        (7 * is_several, Shape::Pipe),
        (12 * has_lock, Shape::Hold),
        (8, Shape::Call),
        (1, Shape::Repeat),
        (2, Shape::Yield),
        (3, Shape::Select),
        (2, Shape::Timeout),
        (3, Shape::Spawn),
    ]);
    let kind = match shape {
        Shape::Leaf => return leaf(parts),
        Shape::Ask => return ask(parts),
        Shape::Sequence => return Node::new(Kind::Sequence, children(parts, inner)),
        Shape::Group => return group(parts, inner),
        Shape::Stream => return stream(parts, inner),
        Shape::Pipe => return pipe(parts, inner),
        Shape::Yield => {
            let mut children = vec![node(parts, inner)];
            children.insert(parts.random.number(0..=1), Node::new(Kind::Yield, Vec::new()));
            return Node::new(Kind::Sequence, children);
        }
        Shape::Hold => {
            let lock = parts.random.number(limits.first_lock..=parts.locks.len() - 1);
            let held = node(parts, Limits { first_lock: lock + 1, ..inner });
            return Node::new(hold(parts, lock), vec![held]);
        }
        Shape::Call => Kind::Call(parts.async_op()),
        Shape::Repeat => Kind::Repeat(parts.random.number(2..=3)),
        Shape::Timeout => Kind::Timeout,
        Shape::Spawn => match parts.maybe_async_op(60) {
            None if parts.random.percent(50) => return plain_spawn(parts, inner),
            op => Kind::Spawn(op),
        },
        Shape::Select => {
            let ticker = Rival::Ticker(parts.random.micros(2000..=6000));
            let rival = parts.random.pick(&[Rival::Shutdown, Rival::Shutdown, Rival::FarSlower, ticker]);
            Kind::Select { rival, op: parts.maybe_async_op(75), rival_is_first: parts.random.percent(50) }
        }
    };
    Node::new(kind, vec![node(parts, inner)])
}

fn children(parts: &mut Parts, limits: Limits) -> Vec<Node> {
    let count = parts.random.number(2..=3).min(limits.size);
    let sizes = parts.split(limits.size, count);
    sizes.into_iter().map(|size| node(parts, Limits { size, ..limits })).collect()
}

/// A block of two traced calls. An await beside them that is not traced would leave a gap that nothing in the trace spans.
fn plain_spawn(parts: &mut Parts, limits: Limits) -> Node {
    let first = Node::new(Kind::Call(parts.async_op()), vec![node(parts, limits)]);
    let second = Node::new(Kind::Call(parts.async_op()), vec![leaf(parts)]);
    Node::new(Kind::PlainSpawn, vec![first, second])
}

fn leaf(parts: &mut Parts) -> Node {
    if let Some(leaf) = parts.repeated_leaf() {
        return Node::leaf(leaf);
    }
    let work = parts.random.weighted(&[
        (10, Work::Sleep),
        (2, Work::Compute),
        (5, Work::Block),
        (1, Work::TimeOut),
        (2, Work::BlockingJob),
    ]);
    let length = match work {
        Work::Compute | Work::Block => parts.random.micros(100..=800),
        _ => parts.random.micros(500..=2000),
    };
    let op = match work {
        Work::BlockingJob => Some(parts.sync_op()),
        Work::TimeOut => Some(parts.async_op()),
        Work::Compute | Work::Block if parts.random.percent(55) => Some(parts.sync_op()),
        Work::Compute | Work::Block => parts.maybe_async_op(55),
        Work::Sleep => parts.maybe_async_op(85),
    };
    Node::leaf(parts.leaf(work, length, op))
}

fn hold(parts: &mut Parts, lock: usize) -> Kind {
    let writes = !matches!(parts.locks[lock], Lock::ReadWrite) || parts.random.percent(45);
    Kind::Hold { lock, writes, op: parts.maybe_async_op(35) }
}

pub fn fork(parts: &mut Parts) -> Fork {
    match parts.random.number(1..=10) {
        1..=4 => Fork::Join,
        5..=6 => Fork::FuturesUnordered,
        7..=8 => Fork::JoinSet(parts.async_op()),
        _ => Fork::Spawn,
    }
}

fn group(parts: &mut Parts, limits: Limits) -> Node {
    let how = fork(parts);
    if limits.size == 1 || parts.random.percent(15) {
        let copies = parts.random.number(2..=4);
        return Node::new(Kind::Group { how, copies }, vec![node(parts, limits)]);
    }
    Node::new(Kind::Group { how, copies: 1 }, children(parts, limits))
}

fn stream(parts: &mut Parts, mut limits: Limits) -> Node {
    let stage_count = parts.random.number(1..=2).min(limits.size - 1);
    let mut stages = Vec::new();
    let mut children = Vec::new();
    for size in parts.split(limits.size, stage_count + 1) {
        children.push(node(parts, Limits { size, ..limits }));
        if stages.len() == stage_count {
            break;
        }
        let width = parts.random.number(2..=3);
        let buffering = parts.random.pick(&[Buffering::Then, Buffering::Buffered(width), Buffering::Unordered(width)]);
        if buffering != Buffering::Then {
            // A buffered future is not polled while later stages run. If it had a lock, they could never get it.
            limits.first_lock = usize::MAX;
        }
        // `tracing` itself cannot instrument a stream.
        let is_wrapped = parts.family == Family::Native && parts.random.percent(65);
        stages.push(Stage { buffering, op: is_wrapped.then(|| parts.op(Form::Wrapped)) });
    }
    Node::new(Kind::Stream { items: parts.random.number(2..=4), stages }, children)
}

fn pipe(parts: &mut Parts, limits: Limits) -> Node {
    let capacity = parts.random.number(1..=2);
    let channel = parts.random.pick(&[
        Channel::Bounded(capacity),
        Channel::Bounded(capacity),
        Channel::Unbounded,
        Channel::Oneshot,
        Channel::Watch,
        Channel::Broadcast(2),
        Channel::Notify,
    ]);
    let items = if channel == Channel::Oneshot { 1 } else { parts.random.number(1..=4) };
    let producer = End { is_spawned: parts.random.percent(55), op: parts.maybe_async_op(75) };
    let consumer = End { is_spawned: parts.random.percent(40), op: parts.maybe_async_op(75) };
    let sizes = parts.split(limits.size, 2);
    let children = sizes.into_iter().map(|size| node(parts, Limits { size, ..limits })).collect();
    Node::new(Kind::Pipe { channel, items, producer, consumer }, children)
}

/// Adds a server to the background, and returns a request to it.
fn ask(parts: &mut Parts) -> Node {
    let linger = Duration::from_millis(parts.random.pick(&[0, 1]));
    let role = parts.random.pick(&[Role::Batcher { linger }, Role::Actor, Role::Sink { capacity: 1 }]);
    let op = if matches!(role, Role::Batcher { .. }) { parts.op(Form::Wrapped) } else { parts.async_op() };
    let body = background_tree(parts);
    parts.background.push(Background { op, role, body });
    let ask = Node::new(Kind::Ask(op), Vec::new());
    match role {
        // It takes three items to fill the sink and wait for it.
        Role::Sink { .. } => Node::new(Kind::Repeat(3), vec![ask]),
        _ if parts.random.percent(50) => Node::new(Kind::Call(parts.async_op()), vec![ask]),
        _ => ask,
    }
}
