//! Prints a program as an indented tree.

use std::fmt::{self, Display, Formatter};

use super::{Change, End, Family, Fork, Form, Kind, Node, Op, Program, ROOT};

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let form = match self.form {
            Form::AsyncFn => "async fn",
            Form::Wrapped => "wrapped",
            Form::Function => "fn",
            Form::Scope => "scope",
        };
        write!(f, "{form} `{}`", self.name())
    }
}

impl Display for End {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.is_spawned { "spawned" } else { "joined" }, in_op(self.op))
    }
}

fn in_op(op: Option<Op>) -> String {
    op.map(|op| format!(" in {op}")).unwrap_or_default()
}

impl Program {
    fn heading(&self, kind: &Kind) -> String {
        match kind {
            Kind::Leaf(leaf) => {
                let mark = match self.plant.change {
                    _ if Some(leaf.id) != self.plant.leaf => "",
                    Change::Hog(..) => "   <== short of a worker",
                    _ => "   <== planted",
                };
                format!("{:?} {:?}{}{mark}", leaf.work, leaf.length, in_op(leaf.op))
            }
            Kind::Sequence => "sequence".into(),
            Kind::Repeat(times) => format!("repeat {times} times"),
            Kind::Call(op) => op.to_string(),
            Kind::Group { how: Fork::JoinSet(op), copies } => format!("JoinSet, {copies} of each, each in {op}"),
            Kind::Group { how, copies } => format!("{how:?}, {copies} of each"),
            Kind::Ask(op) => format!("ask `{}`", op.name()),
            Kind::Yield => "yield".into(),
            Kind::Select { rival, op, rival_is_first } => {
                let order = if *rival_is_first { "first" } else { "last" };
                format!("select against {rival:?}{}, which is polled {order}", in_op(*op))
            }
            Kind::Timeout => "timeout".into(),
            Kind::PlainSpawn => "tokio::spawn of an untraced block".into(),
            Kind::Spawn(Some(op)) => format!("tokio::spawn of {op}"),
            Kind::Spawn(None) if self.family == Family::Native => "traceme::tokio::spawn".into(),
            Kind::Spawn(None) => "tokio::spawn, in_current_span".into(),
            Kind::Stream { items, .. } => format!("stream of {items}"),
            Kind::Pipe { channel, items, .. } => format!("channel {channel:?}, {items} items"),
            Kind::Hold { lock, writes, op } => {
                let verb = if *writes { "hold" } else { "read" };
                let acquired = op.map(|op| format!(", acquired in {op}")).unwrap_or_default();
                format!("{verb} lock {lock} ({:?}){acquired}", self.locks[*lock])
            }
        }
    }

    fn write_node(&self, f: &mut Formatter, node: &Node, label: &str, depth: usize) -> fmt::Result {
        let heading = if node.is_empty() { "nothing".into() } else { self.heading(&node.kind) };
        writeln!(f, "{}{label}{heading}", "  ".repeat(depth))?;
        for (index, child) in node.children.iter().enumerate() {
            self.write_node(f, child, &child_label(&node.kind, index), depth + 1)?;
        }
        Ok(())
    }
}

fn child_label(parent: &Kind, index: usize) -> String {
    match parent {
        Kind::Stream { stages, .. } => match stages.get(index) {
            Some(stage) => format!("[stage {:?}{}] ", stage.buffering, in_op(stage.op)),
            None => "[reader] ".into(),
        },
        Kind::Pipe { producer, .. } if index == 0 => format!("[producer, {producer}] "),
        Kind::Pipe { consumer, .. } => format!("[consumer, {consumer}] "),
        _ => String::new(),
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let workers = if self.workers == 0 { "current thread".into() } else { format!("{} workers", self.workers) };
        writeln!(f, "{:?}, {workers}, {} steps, {:?}", self.family, self.steps, self.arrivals)?;
        match (self.family, self.spawns_steps) {
            (Family::Threads, _) => writeln!(f, "step `{ROOT}`")?,
            (_, true) => writeln!(f, "step `{ROOT}` ({:?}, spawned)", self.root)?,
            (_, false) => writeln!(f, "step `{ROOT}` ({:?}, awaited in block_on)", self.root)?,
        }
        self.write_node(f, &self.body, "", 1)?;
        for task in &self.background {
            writeln!(f, "background {}, {:?}", task.op, task.role)?;
            self.write_node(f, &task.body, "", 1)?;
        }
        let change = match self.plant.change {
            Change::Hog(op, length) => format!("{op} holds a worker for {length:?}"),
            change => format!("{change:?}"),
        };
        let steps = match self.plant.steps[..] {
            [first, _, _, .., last] => format!("{first} to {last}"),
            _ => format!("{:?}", self.plant.steps),
        };
        write!(f, "plant: {:?}, {change}, in steps {steps}", self.plant.kind)
    }
}
