//! Runs a program of threads: starts its pools, and begins its steps.

mod background;
mod nodes;

use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use traceme::ThreadPool;

use self::background::Request;
use super::script::{Script, Turn};
use crate::clock::{Clock, Lockstep, Time};
use crate::program::{Arrivals, Change, Family, Fork, Kind, Node, Op, Program, Work};

/// What all threads of one run share.
struct World {
    script: Script,
    pool: ThreadPool,
    inner_pool: ThreadPool,
    rayon: rayon::ThreadPool,
    /// One for each background thread, which `None` stops.
    mailboxes: Vec<mpsc::Sender<Option<Request>>>,
    /// Set after the capture. A leaf that never returns waits for it.
    ended: OnceLock<()>,
    /// Those that may outlast the capture.
    threads: Mutex<Vec<JoinHandle<()>>>,
}

#[derive(Clone)]
struct Context {
    world: Arc<World>,
    turn: Turn,
}

pub fn run<R>(program: &'static Program, time: Time, observe: impl FnOnce(&Script, &mut dyn FnMut()) -> R) -> R {
    let clock = if time == Time::Real { Clock::Real(Instant::now()) } else { Clock::Lockstep(Lockstep::default()) };
    let (mailboxes, mut inboxes): (_, Vec<_>) = program.background.iter().map(|_| mpsc::channel()).unzip();
    let rayon_workers = workers_for(program, &[Fork::RayonJoin, Fork::RayonScope, Fork::RayonIter]);
    let rayon = rayon::ThreadPoolBuilder::new().num_threads(rayon_workers);
    let world = Arc::new(World {
        script: Script::new(program, clock),
        pool: ThreadPool::new("pool", workers_for(program, &[Fork::Pool])).unwrap(),
        inner_pool: ThreadPool::new("inner", workers_for(program, &[Fork::InnerPool, Fork::Chain])).unwrap(),
        rayon: rayon.thread_name(|index| format!("rayon-{index}")).build().unwrap(),
        mailboxes,
        ended: OnceLock::new(),
        threads: Mutex::default(),
    });
    let context = Context { world: world.clone(), turn: Turn::of(0) };
    let observed = observe(&world.script, &mut || {
        for (task, inbox) in program.background.iter().zip(inboxes.drain(..)) {
            let thread = context.spawn(move |context| context.background(task, &inbox));
            world.threads.lock().unwrap().push(thread);
        }
        let main = context.spawn(Context::main);
        if let Clock::Lockstep(clock) = &world.script.clock {
            clock.drive(|| main.is_finished());
        }
        main.join().unwrap();
    });
    world.end();
    observed
}

/// A pool that is never used gets one, as the virtual clock has to look at every thread.
fn workers_for(program: &Program, forks: &[Fork]) -> usize {
    let is_use = |kind: &Kind| matches!(kind, Kind::Group { how, .. } if forks.contains(how));
    let is_used = program.body.has(&is_use) || program.background.iter().any(|task| task.body.has(&is_use));
    if is_used { program.workers } else { 1 }
}

impl World {
    fn end(&self) {
        self.ended.set(()).unwrap();
        if let Clock::Lockstep(clock) = &self.script.clock {
            clock.end();
        }
        let mut threads = self.threads.lock().unwrap();
        // Steps that were stuck may still ask the background threads, which are the first in the list.
        for step in threads.drain(self.mailboxes.len()..) {
            step.join().unwrap();
        }
        for (thread, mailbox) in threads.drain(..).zip(&self.mailboxes) {
            _ = mailbox.send(None);
            thread.join().unwrap();
        }
    }
}

impl Context {
    fn script(&self) -> &Script {
        &self.world.script
    }

    fn with_turn(&self, turn: Turn) -> Self {
        Self { turn, ..self.clone() }
    }

    fn spawn(&self, body: impl FnOnce(&Self) + Send + 'static) -> JoinHandle<()> {
        let context = self.clone();
        thread::spawn(move || body(&context))
    }

    fn sleep(&self, length: Duration) {
        self.script().clock.hold_thread(Work::Block, length);
    }

    fn main(&self) {
        let program = self.script().program;
        let mut threads = Vec::new();
        if let Arrivals::Clients { clients, pause } = program.arrivals {
            for client in 0..clients {
                threads.push(self.spawn(move |context| context.client(client, clients, pause)));
            }
        } else {
            let start = self.script().clock.now();
            for step in 0..program.steps {
                self.sleep((start + program.due(step)).saturating_sub(self.script().clock.now()));
                threads.push(self.spawn(move |context| context.step(step)));
            }
            self.world.threads.lock().unwrap().extend(threads.drain(program.awaited_steps()..));
        }
        if let Change::Hang(length) = program.plant.change {
            self.sleep(length);
        }
        for thread in threads {
            thread.join().unwrap();
        }
    }

    fn client(&self, client: usize, clients: usize, pause: Duration) {
        let program = self.script().program;
        self.sleep(pause * client as u32);
        for step in (client..program.steps).step_by(clients) {
            let hog = program.plant.hog(step).map(|(op, length)| self.start_hog(op, length));
            self.step(step);
            if let Some(hog) = hog {
                hog.recv().unwrap();
            }
            self.sleep(pause);
        }
    }

    fn step(&self, step: usize) {
        traceme::trace_step!("request", step);
        let start = self.script().begin_step(step);
        self.with_turn(Turn::of(step)).run(&self.script().program.body);
        self.script().end_step(step, start);
    }

    /// Returns once the hog has a worker of the pool that the planted jobs use. The channel tells when it ends.
    fn start_hog(&self, op: Op, length: Duration) -> mpsc::Receiver<()> {
        let (tell, told) = mpsc::channel();
        let context = self.clone();
        let hog = move || {
            Family::Threads.call(Some(op), None, &mut || {
                tell.send(()).unwrap();
                context.sleep(length);
            });
            tell.send(()).unwrap();
        };
        if fork_with_rows(&self.script().program.body) == Some(Fork::Pool) {
            self.world.pool.spawn(hog);
        } else {
            let ticket = traceme::threadpool::record();
            self.world.rayon.spawn(move || ticket.run(hog));
        }
        told.recv().unwrap();
        told
    }
}

fn fork_with_rows(node: &Node) -> Option<Fork> {
    let has_rows = |child: &Node| matches!(child.kind, Kind::Leaf(leaf) if leaf.has_rows);
    match node.kind {
        Kind::Group { how, .. } if node.children.iter().any(has_rows) => Some(how),
        _ => node.children.iter().find_map(fork_with_rows),
    }
}
