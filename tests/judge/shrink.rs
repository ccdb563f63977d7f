//! Makes a failing program smaller, for as long as it fails in the same way.

use crate::clock::Time;
use crate::program::{Arrivals, Buffering, Change, Fork, Kind, Node, PlantKind, Program};
use crate::score;
use crate::trial::Trial;

pub fn shrink(mut program: Program, mut trial: Trial, time: Time) -> (Program, Trial) {
    // After a success the search goes on from the same place, as the candidates before it have just failed.
    let mut next = 0;
    let mut has_shrunk = false;
    loop {
        let Some(candidate) = candidates(&program).into_iter().nth(next) else {
            if !has_shrunk {
                return (program, trial);
            }
            (next, has_shrunk) = (0, false);
            continue;
        };
        let has_plant = program.plant.leaf.is_none() || candidate.planted_place().is_some();
        let is_same_test = has_plant && score::expected(&candidate) == trial.expected;
        let smaller = if is_same_test { Trial::of(&candidate, time) } else { None };
        match smaller.filter(|smaller| smaller.verdict == trial.verdict) {
            Some(smaller) => (program, trial, has_shrunk) = (candidate, smaller, true),
            None => next += 1,
        }
    }
}

/// The programs that are simpler in one way.
fn candidates(program: &Program) -> Vec<Program> {
    let mut candidates = Vec::new();
    let mut add = |change: &dyn Fn(&mut Program)| {
        let mut candidate = program.clone();
        change(&mut candidate);
        candidates.push(candidate);
    };
    if let Arrivals::Clients { clients: clients @ 2.., pause } = program.arrivals {
        add(&|program| program.arrivals = Arrivals::Clients { clients: clients - 1, pause });
    }
    if program.plant.steps.len() > 1 && matches!(program.plant.kind, PlantKind::Longer | PlantKind::MoreCalls) {
        for index in 0..program.plant.steps.len() {
            add(&|program| _ = program.plant.steps.remove(index));
        }
    }
    for (index, task) in program.background.iter().enumerate() {
        if !program.body.has(&|kind| matches!(kind, Kind::Ask(op) if *op == task.op)) {
            add(&|program| _ = program.background.remove(index));
        }
    }
    for body in simpler_trees(&program.body) {
        add(&|program| program.body = body.clone());
    }
    for (index, task) in program.background.iter().enumerate() {
        for body in simpler_trees(&task.body) {
            add(&|program| program.background[index].body = body.clone());
        }
    }
    if program.workers > 1 && !matches!(program.plant.change, Change::Hog(..)) {
        add(&|program| program.workers -= 1);
    }
    candidates
}

fn simpler_trees(node: &Node) -> Vec<Node> {
    if node.is_empty() {
        return Vec::new();
    }
    let mut trees = vec![Node::empty()];
    trees.extend(node.children.iter().cloned());
    let has_fixed_children = matches!(node.kind, Kind::Stream { .. } | Kind::Pipe { .. });
    for (index, child) in node.children.iter().enumerate() {
        for simpler in simpler_trees(child) {
            let mut tree = node.clone();
            match simpler.is_empty() && !has_fixed_children {
                true => _ = tree.children.remove(index),
                false => tree.children[index] = simpler,
            }
            trees.push(tree);
        }
    }
    trees.extend(simpler_kinds(&node.kind).into_iter().map(|kind| Node::new(kind, node.children.clone())));
    trees
}

fn simpler_kinds(kind: &Kind) -> Vec<Kind> {
    let mut kinds = Vec::new();
    match *kind {
        Kind::Repeat(times @ 3..) => kinds.push(Kind::Repeat(times - 1)),
        Kind::Group { how, copies } => {
            if copies > 1 {
                kinds.push(Kind::Group { how, copies: copies - 1 });
            }
            if matches!(how, Fork::FuturesUnordered | Fork::JoinSet(_) | Fork::Spawn) {
                kinds.push(Kind::Group { how: Fork::Join, copies });
            }
        }
        Kind::Hold { lock, writes, op: Some(_) } => kinds.push(Kind::Hold { lock, writes, op: None }),
        Kind::Pipe { channel, items: items @ 2.., producer, consumer } => {
            kinds.push(Kind::Pipe { channel, items: items - 1, producer, consumer });
        }
        Kind::Stream { items, ref stages } => {
            if items > 1 {
                kinds.push(Kind::Stream { items: items - 1, stages: stages.clone() });
            }
            for index in (0..stages.len()).filter(|index| stages[*index].buffering != Buffering::Then) {
                let mut stages = stages.clone();
                stages[index].buffering = Buffering::Then;
                kinds.push(Kind::Stream { items, stages });
            }
        }
        _ => {}
    }
    kinds
}
