//! Runs a tree on threads and pools.

use std::sync::mpsc;

use rayon::prelude::*;
use traceme::rayon::ParallelIteratorExt;
use traceme::{ThreadPool, trace_wait};

use super::Context;
use crate::program::{Family, Fork, Kind, Leaf, Node};
use crate::run::script::Turn;

#[derive(Clone)]
struct Job {
    context: Context,
    node: &'static Node,
}

impl Job {
    fn run(&self) {
        self.context.run(self.node);
    }
}

impl Context {
    pub fn run(&self, node: &'static Node) {
        let mut sequence = || node.children.iter().for_each(|child| self.run(child));
        match node.kind {
            Kind::Leaf(ref leaf) => self.leaf(leaf),
            Kind::Sequence => sequence(),
            Kind::Repeat(times) => (0..times).for_each(|_| sequence()),
            Kind::Call(op) => Family::Threads.call(Some(op), None, &mut sequence),
            Kind::Group { how, copies } => self.group(how, copies, &node.children),
            Kind::Ask(op) => self.ask(op),
            ref kind => unreachable!("{kind:?} is for async programs"),
        }
    }

    fn leaf(&self, leaf: &Leaf) {
        let cue = self.script().cue(leaf, self.turn);
        for _ in 0..cue.calls {
            Family::Threads.call(leaf.op, cue.rows, &mut || match cue.length {
                Some(length) => self.script().clock.hold_thread(leaf.work, length),
                None => *self.world.ended.wait(),
            });
        }
    }

    fn group(&self, how: Fork, copies: usize, children: &'static [Node]) {
        let mut jobs = Vec::new();
        for node in children {
            for copy in 0..copies {
                jobs.push(Job { context: self.with_turn(Turn { copy, copies, ..self.turn }), node });
            }
        }
        match how {
            Fork::Pool => run_in_pool(&self.world.pool, jobs),
            Fork::InnerPool => run_in_pool(&self.world.inner_pool, jobs),
            Fork::Chain => {
                let (done, all_done) = mpsc::channel();
                submit_chain(jobs, done);
                trace_wait!("wait for chain");
                all_done.recv().unwrap();
            }
            Fork::RayonJoin => self.in_rayon(|| join_halves(&jobs)),
            Fork::RayonScope => self.in_rayon(|| spawn_in_scope(&jobs)),
            Fork::RayonIter => self.in_rayon(|| jobs.par_iter().in_current_step().for_each(Job::run)),
            _ => unreachable!("{how:?} is for async programs"),
        }
    }

    fn in_rayon(&self, body: impl FnOnce() + Send) {
        match rayon::current_thread_index() {
            Some(_) => body(),
            None => traceme::rayon::install(&self.world.rayon, body),
        }
    }
}

fn run_in_pool(pool: &ThreadPool, jobs: Vec<Job>) {
    let count = jobs.len();
    let (done, results) = mpsc::channel();
    for job in jobs {
        let done = done.clone();
        pool.spawn(move || {
            job.run();
            done.send(()).unwrap();
        });
    }
    trace_wait!("wait for jobs");
    for _ in 0..count {
        results.recv().unwrap();
    }
}

fn submit_chain(mut jobs: Vec<Job>, done: mpsc::Sender<()>) {
    if jobs.is_empty() {
        return done.send(()).unwrap();
    }
    let job = jobs.remove(0);
    let world = job.context.world.clone();
    world.inner_pool.spawn(move || {
        job.run();
        submit_chain(jobs, done);
    });
}

fn join_halves(jobs: &[Job]) {
    if jobs.len() < 2 {
        return jobs.iter().for_each(Job::run);
    }
    let (first, second) = jobs.split_at(jobs.len() / 2);
    traceme::rayon::join(|| join_halves(first), || join_halves(second));
}

fn spawn_in_scope(jobs: &[Job]) {
    traceme::rayon::scope(|scope| {
        for job in jobs {
            scope.spawn(|_| job.run());
        }
    });
}
