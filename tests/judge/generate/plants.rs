//! Puts one kind of trouble into a healthy program.

use std::time::Duration;

use super::parts::Parts;
use super::tasks;
use crate::program::{
    Arrivals, Change, Family, Fork, Form, Kind, Leaf, Lock, Node, Place, Plant, PlantKind, Program, Role, Work,
};

/// Well above what a scheduler adds to a step on an idle machine.
const LEAST_EXCESS: Duration = Duration::from_millis(20);
/// Enough to show what a usual step is like, before an incident.
const HEALTHY_STEPS: usize = 12;

/// Returns `None` if the program has no place for such a plant.
pub fn plant(parts: &mut Parts, program: &mut Program, kind: PlantKind) -> Option<()> {
    let least = LEAST_EXCESS.max(program.serial_work().mul_f64(1.5));
    let excess = least * parts.random.number(100..=140) as u32 / 100;
    program.plant = Plant { kind, steps: few_steps(parts, program), excess, ..Plant::nothing() };
    match kind {
        PlantKind::Longer => longer(parts, program)?,
        PlantKind::LongerMost => {
            program.steps = 14;
            program.plant.steps = (5..program.steps).collect();
            longer(parts, program)?;
        }
        PlantKind::LongerAll => {
            program.steps = 8;
            program.plant.steps = (0..program.steps).collect();
            longer(parts, program)?;
        }
        PlantKind::MoreCalls => more_calls(parts, program)?,
        PlantKind::Skew => skew(parts, program),
        PlantKind::FewerWorkers => fewer_workers(parts, program),
        PlantKind::Stuck => stuck(parts, program)?,
        PlantKind::Overloaded => overloaded(parts, program),
        PlantKind::Nothing => program.plant = Plant::nothing(),
    }
    Some(())
}

/// Each may delay the steps of other clients too, and most steps have to stay as they were.
fn few_steps(parts: &mut Parts, program: &Program) -> Vec<usize> {
    let is_alone = matches!(program.arrivals, Arrivals::Clients { clients: 1, .. });
    let count = parts.random.number(1..=if is_alone { 3 } else { 2 });
    let mut steps: Vec<_> = (0..count).map(|_| parts.random.number(0..=11)).collect();
    steps.sort_unstable();
    steps.dedup();
    steps
}

fn choose_leaf(parts: &mut Parts, program: &mut Program, suits: impl Fn(&Place) -> bool) -> Option<Place> {
    let places: Vec<_> = program.places().into_iter().filter(suits).collect();
    if places.is_empty() {
        return None;
    }
    let place = parts.random.pick(&places);
    program.plant.leaf = Some(place.leaf.id);
    Some(place)
}

fn longer(parts: &mut Parts, program: &mut Program) -> Option<()> {
    let place = choose_leaf(parts, program, |place| place.op().is_some())?;
    let is_periodic = matches!(place.around.role, Some(Role::Periodic { .. }));
    let excess = program.plant.excess;
    program.plant.change = match is_periodic || parts.random.percent(35) {
        true => Change::FirstCallLonger(excess),
        false => Change::EachCallLonger(excess / place.around.serial_calls as u32),
    };
    Some(())
}

fn more_calls(parts: &mut Parts, program: &mut Program) -> Option<()> {
    let place = choose_leaf(parts, program, |place| place.leaf.op.is_some() && place.around.role.is_none())?;
    let usual = place.leaf.length * place.around.serial_calls as u32;
    program.plant.change = Change::Calls(1 + program.plant.excess.div_duration_f64(usual).ceil() as usize);
    Some(())
}

/// Adds work before or after the rest of the step, perhaps in a function of its own.
fn graft(parts: &mut Parts, program: &mut Program, mut node: Node) {
    if parts.random.percent(50) {
        let op = if program.family == Family::Threads { parts.sync_op() } else { parts.async_op() };
        node = Node::new(Kind::Call(op), vec![node]);
    }
    let mut children = vec![program.body.clone()];
    children.insert(parts.random.number(0..=1), node);
    program.body = Node::new(Kind::Sequence, children);
}

/// Adds equal jobs, each with its number of rows, to steps that run one at a time.
fn graft_jobs(parts: &mut Parts, program: &mut Program, how: Fork, copies: usize, work: Work, length: Duration) {
    let op = parts.op(if work == Work::Sleep { Form::Wrapped } else { Form::Scope });
    let leaf = Leaf { has_rows: true, ..parts.leaf(work, length, Some(op)) };
    graft(parts, program, Node::new(Kind::Group { how, copies }, vec![Node::leaf(leaf)]));
    program.plant.leaf = Some(leaf.id);
    program.arrivals = Arrivals::Clients { clients: 1, pause: Duration::from_millis(1) };
    program.steps = 12;
}

fn pool_or_rayon(parts: &mut Parts) -> Fork {
    parts.random.pick(&[Fork::Pool, Fork::Pool, Fork::Pool, Fork::RayonJoin, Fork::RayonScope, Fork::RayonIter])
}

fn skew(parts: &mut Parts, program: &mut Program) {
    let copies = parts.random.number(2..=4);
    let (how, work) = match program.family {
        Family::Threads => (pool_or_rayon(parts), Work::Block),
        _ => (tasks::fork(parts), parts.random.pick(&[Work::Sleep, Work::BlockingJob])),
    };
    if program.family == Family::Threads {
        program.workers = copies;
    }
    graft_jobs(parts, program, how, copies, work, program.plant.excess / (copies as u32 - 1));
    program.plant.change = Change::Skew(parts.random.number(0..=copies - 1));
}

fn fewer_workers(parts: &mut Parts, program: &mut Program) {
    let how = match program.family {
        Family::Threads => pool_or_rayon(parts),
        _ if parts.random.percent(50) => Fork::JoinSet(parts.async_op()),
        _ => Fork::Spawn,
    };
    let copies = parts.random.pick(&[4, 6, 8]);
    let all_jobs = 2 * program.plant.excess;
    let hog_length = all_jobs + program.serial_work();
    program.workers = 2;
    graft_jobs(parts, program, how, copies, Work::Block, all_jobs / copies as u32);
    program.plant.change = Change::Hog(parts.sync_op(), hog_length);
}

/// Even one worker then has time to spare, so that nothing queues before an incident.
fn healthy_gap(program: &Program) -> Duration {
    program.serial_work().mul_f64(1.5)
}

/// From some step on, steps arrive this far apart and are planted.
fn begin_incident(program: &mut Program, steps: usize, planted_gap: Duration) {
    program.arrivals = Arrivals::Timed { gap: healthy_gap(program), planted_gap };
    program.steps = HEALTHY_STEPS + steps;
    program.plant.steps = (HEALTHY_STEPS..program.steps).collect();
    program.spawns_steps = true;
}

fn stuck(parts: &mut Parts, program: &mut Program) -> Option<()> {
    // A leaf that held a worker of Tokio for ever would stop the arrivals too.
    let is_threads = program.family == Family::Threads;
    choose_leaf(parts, program, |place| is_threads || place.leaf.work == Work::Sleep)?;
    begin_incident(program, parts.random.number(5..=12), healthy_gap(program));
    program.plant.change = Change::Hang(8 * program.plant.excess);
    Some(())
}

fn overloaded(parts: &mut Parts, program: &mut Program) {
    program.workers = program.workers.min(2);
    let workers = program.workers.max(1);
    let length = parts.random.micros(3000..=5000);
    let work = parts.random.pick(&[Work::Compute, Work::Block, Work::Block]);
    let op = parts.sync_op();
    let leaf = parts.leaf(work, length, Some(op));
    let kind = if program.family == Family::Threads {
        Kind::Group { how: pool_or_rayon(parts), copies: 1 }
    } else if parts.random.percent(60) {
        program.locks.push(Lock::Semaphore(2 * workers));
        Kind::Hold { lock: 0, writes: true, op: parts.maybe_async_op(50) }
    } else {
        Kind::Spawn(None)
    };
    graft(parts, program, Node::new(kind, vec![Node::leaf(leaf)]));
    program.plant.leaf = Some(leaf.id);
    // Twice as much work arrives as the workers can do.
    let steps = parts.random.number(40..=60);
    begin_incident(program, steps, length / (2 * workers as u32));
    program.plant.change = Change::Flood(HEALTHY_STEPS + parts.random.pick(&[steps / 2, steps]));
}
