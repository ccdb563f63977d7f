//! What can be read from a program without running it: where its leaves are, and whose work each is.

use std::time::Duration;

use super::{Buffering, Change, Fork, Kind, Leaf, Node, Op, Program, Role, Work};

/// Tokio's timers round up to this.
const TIMER_TICK: Duration = Duration::from_millis(1);

/// A leaf, and what is around it.
#[derive(Clone, Copy)]
pub struct Place {
    pub leaf: Leaf,
    pub around: Around,
}

#[derive(Clone, Copy)]
pub struct Around {
    /// The innermost op, unless a spawn comes first.
    pub op: Option<Op>,
    /// In one step, or one turn of a background task.
    pub calls: usize,
    /// How many of those must follow each other.
    pub serial_calls: usize,
    /// That of the background task that it is in.
    pub role: Option<Role>,
}

impl Place {
    /// The op whose own time the leaf is.
    pub fn op(&self) -> Option<Op> {
        self.leaf.op.or(self.around.op)
    }
}

impl Around {
    fn within(self, op: Option<Op>) -> Self {
        Self { op: op.or(self.op), ..self }
    }

    fn spawned(self, op: Option<Op>) -> Self {
        Self { op, ..self }
    }

    fn times(self, calls: usize, at_once: usize) -> Self {
        Self { calls: self.calls * calls, serial_calls: self.serial_calls * calls.div_ceil(at_once), ..self }
    }

    fn of_child(self, kind: &Kind, child: usize) -> Self {
        match *kind {
            Kind::Repeat(times) => self.times(times, 1),
            Kind::Call(op) => self.within(Some(op)),
            Kind::Spawn(op) => self.spawned(op),
            Kind::PlainSpawn => self.spawned(None),
            Kind::Group { how: Fork::Join | Fork::FuturesUnordered, copies } => self.times(copies, copies),
            Kind::Group { how: Fork::JoinSet(op), copies } => self.spawned(Some(op)).times(copies, copies),
            Kind::Group { how: Fork::Chain, copies } => self.spawned(None).times(copies, 1),
            Kind::Group { copies, .. } => self.spawned(None).times(copies, copies),
            Kind::Stream { items, ref stages } => {
                let at_once = match stages.get(child).map(|stage| stage.buffering) {
                    Some(Buffering::Buffered(width) | Buffering::Unordered(width)) => width,
                    _ => 1,
                };
                self.within(stages[child..].iter().find_map(|stage| stage.op)).times(items, at_once)
            }
            Kind::Pipe { channel, items, producer, consumer } => {
                let (end, copies) = if child == 0 { (producer, 1) } else { (consumer, channel.consumers()) };
                let around = if end.is_spawned { self.spawned(end.op) } else { self.within(end.op) };
                around.times(items * copies, copies)
            }
            _ => self,
        }
    }
}

fn visit(node: &Node, around: Around, see: &mut impl FnMut(&Kind, Around)) {
    see(&node.kind, around);
    for (index, child) in node.children.iter().enumerate() {
        visit(child, around.of_child(&node.kind, index), see);
    }
}

impl Program {
    fn visit(&self, mut see: impl FnMut(&Kind, Around)) {
        let top = Around { op: None, calls: 1, serial_calls: 1, role: None };
        visit(&self.body, top, &mut see);
        for task in &self.background {
            visit(&task.body, Around { op: Some(task.op), role: Some(task.role), ..top }, &mut see);
        }
    }

    pub fn places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        self.visit(|kind, around| {
            if let Kind::Leaf(leaf) = *kind {
                places.push(Place { leaf, around });
            }
        });
        places
    }

    /// About how long a step would take if nothing in it overlapped.
    pub fn serial_work(&self) -> Duration {
        let mut total = Duration::ZERO;
        self.visit(|kind, around| {
            let each = match kind {
                Kind::Leaf(leaf) if matches!(leaf.work, Work::Sleep | Work::TimeOut) => leaf.length + TIMER_TICK,
                Kind::Leaf(leaf) => leaf.length,
                Kind::Ask(_) => 2 * TIMER_TICK,
                _ => Duration::ZERO,
            };
            total += each * around.calls as u32;
        });
        total
    }

    pub fn planted_place(&self) -> Option<Place> {
        self.places().into_iter().find(|place| Some(place.leaf.id) == self.plant.leaf)
    }

    /// The op that an explanation has to name.
    pub fn planted_op(&self) -> Option<Op> {
        match self.plant.change {
            Change::Hog(op, _) => Some(op),
            _ => self.planted_place()?.op(),
        }
    }
}
