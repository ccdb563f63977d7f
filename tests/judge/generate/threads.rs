//! Generates the trees of programs of threads and pools.

use std::time::Duration;

use super::parts::Parts;
use crate::program::{Background, Fork, Form, Kind, Node, Role, Work};

const MOST_DEPTH: usize = 5;

/// Where a tree runs. Each waits only for those after it, or rayon for itself, so that no program deadlocks.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Thread {
    Client,
    Pool,
    Rayon,
    Innermost,
}

#[derive(Clone, Copy)]
struct Limits {
    /// About how many leaves the tree should have.
    size: usize,
    depth: usize,
    thread: Thread,
    may_ask: bool,
}

#[derive(Clone, Copy)]
enum Shape {
    Leaf,
    Ask,
    Sequence,
    Repeat,
    Call,
    Group,
}

/// Returns the tree of a step, and leaves its background threads in `parts`.
pub fn body(parts: &mut Parts, size: usize, may_share: bool) -> Node {
    let body = node(parts, Limits { size, depth: 0, thread: Thread::Client, may_ask: may_share });
    for _ in 0..parts.random.pick(&[0, 0, 1, 2]) {
        let how = parts.random.pick(&[Fork::Pool, Fork::InnerPool, Fork::RayonScope]);
        let body = Node::new(Kind::Group { how, copies: 1 }, vec![leaf(parts)]);
        let role = Role::Periodic { pause: parts.random.micros(3000..=12_000), op_is_loop: false };
        let op = parts.sync_op();
        parts.background.push(Background { op, role, body });
    }
    body
}

fn node(parts: &mut Parts, limits: Limits) -> Node {
    if limits.depth >= MOST_DEPTH {
        return leaf(parts);
    }
    let inner = Limits { depth: limits.depth + 1, ..limits };
    let is_single = usize::from(limits.size == 1);
    let is_several = 1 - is_single;
    let may_wait = usize::from(limits.thread < Thread::Innermost);
    let shape = parts.random.weighted(&[
        (20 * is_single, Shape::Leaf),
        (2 * is_single * may_wait * usize::from(limits.may_ask), Shape::Ask),
        (8 * is_several, Shape::Sequence),
        ((4 + 12 * is_several) * may_wait, Shape::Group),
        (4, Shape::Call),
        (1, Shape::Repeat),
    ]);
    match shape {
        Shape::Leaf => leaf(parts),
        Shape::Ask => ask(parts),
        Shape::Sequence => Node::new(Kind::Sequence, children(parts, inner)),
        Shape::Group => group(parts, inner),
        Shape::Repeat => Node::new(Kind::Repeat(parts.random.number(2..=3)), vec![node(parts, inner)]),
        Shape::Call => {
            let mut children = vec![node(parts, inner)];
            if parts.random.percent(40) {
                let length = parts.random.micros(200..=1000);
                let own_work = Node::leaf(parts.leaf(Work::Block, length, None));
                children.insert(parts.random.number(0..=1), own_work);
            }
            Node::new(Kind::Call(parts.sync_op()), children)
        }
    }
}

fn children(parts: &mut Parts, limits: Limits) -> Vec<Node> {
    let count = parts.random.number(2..=4).min(limits.size);
    let sizes = parts.split(limits.size, count);
    sizes.into_iter().map(|size| node(parts, Limits { size, ..limits })).collect()
}

fn leaf(parts: &mut Parts) -> Node {
    if let Some(leaf) = parts.repeated_leaf().filter(|leaf| leaf.op.is_some()) {
        return Node::leaf(leaf);
    }
    let (work, length) = match parts.random.percent(15) {
        true => (Work::Compute, parts.random.micros(100..=600)),
        false => (Work::Block, parts.random.micros(300..=2000)),
    };
    let op = parts.sync_op();
    Node::leaf(parts.leaf(work, length, Some(op)))
}

fn group(parts: &mut Parts, limits: Limits) -> Node {
    let (how, thread) = parts.random.weighted(&[
        (8 * usize::from(limits.thread < Thread::Pool), (Fork::Pool, Thread::Pool)),
        (2, (Fork::InnerPool, Thread::Innermost)),
        (1, (Fork::Chain, Thread::Innermost)),
        (3, (Fork::RayonJoin, Thread::Rayon)),
        (2, (Fork::RayonScope, Thread::Rayon)),
        (3, (Fork::RayonIter, Thread::Rayon)),
    ]);
    let limits = Limits { thread, ..limits };
    if limits.size == 1 || parts.random.percent(15) {
        let copies = parts.random.number(1..=5);
        return Node::new(Kind::Group { how, copies }, vec![node(parts, limits)]);
    }
    Node::new(Kind::Group { how, copies: 1 }, children(parts, limits))
}

/// Adds a thread that serves batches to the background, and returns a request to it.
fn ask(parts: &mut Parts) -> Node {
    let op = parts.op(Form::Scope);
    let body = leaf(parts);
    parts.background.push(Background { op, role: Role::Batcher { linger: Duration::ZERO }, body });
    Node::new(Kind::Ask(op), Vec::new())
}
