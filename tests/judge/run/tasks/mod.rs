//! Runs an async program: builds its runtime, and begins its steps.

mod background;
mod leaves;
mod locks;
mod nodes;
mod pipes;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::runtime::Builder;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tracing::Dispatch;
use tracing_subscriber::prelude::*;

use self::background::Mailboxes;
use self::locks::SharedLock;
use super::script::{Script, Turn};
use crate::clock::{Clock, Paused, Time};
use crate::ops::Body;
use crate::program::{Arrivals, Change, Family, Form, Op, Program, ROOT, Work};

/// What all tasks of one run share.
struct World {
    script: Arc<Script>,
    locks: Vec<SharedLock>,
    mailboxes: Mailboxes,
    /// It is never sent.
    shutdown: watch::Sender<()>,
}

#[derive(Clone)]
struct Context {
    world: Arc<World>,
    family: Family,
    turn: Turn,
}

pub fn run<R>(program: &'static Program, time: Time, observe: impl FnOnce(&Script, &mut dyn FnMut()) -> R) -> R {
    let dispatch = subscriber(program, time);
    let _subscribed = tracing::dispatcher::set_default(&dispatch);

    let (clock, _job_runtime) = match time {
        Time::Real => (Clock::Real(Instant::now()), None),
        Time::Virtual | Time::Ruled => {
            let lingers = (program.family, time) == (Family::Tracing, Time::Virtual);
            let (clock, job_runtime) = Paused::new(builder(0, &dispatch), lingers);
            (Clock::Paused(clock), Some(job_runtime))
        }
    };
    let script = Arc::new(Script::new(program, clock));
    let mut builder = builder(if time == Time::Real { program.workers } else { 0 }, &dispatch);
    if time != Time::Real {
        builder.start_paused(true);
        builder.on_thread_park(with_paused_clock(&script, Paused::before_park));
        builder.on_thread_unpark(with_paused_clock(&script, Paused::after_park));
    }
    let runtime = builder.enable_time().build().unwrap();
    let observed = observe(&script, &mut || runtime.block_on(main(script.clone())));
    with_paused_clock(&script, Paused::release_jobs)();
    observed
}

/// Each run gets a new layer, which has learnt nothing about the call sites.
fn subscriber(program: &Program, time: Time) -> Dispatch {
    if program.family != Family::Tracing {
        return Dispatch::none();
    }
    let mut layer = traceme::tracing::layer().step(ROOT);
    if time == Time::Ruled {
        layer = layer.futures(ROOT);
        for op in &program.ops {
            layer = if op.is_async() { layer.futures(op.name()) } else { layer.calls(op.name()) };
        }
    }
    Dispatch::new(tracing_subscriber::registry().with(layer))
}

fn builder(workers: usize, dispatch: &Dispatch) -> Builder {
    let mut builder = if workers == 0 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let dispatch = dispatch.clone();
    builder.worker_threads(workers.max(1));
    builder.on_thread_start(move || std::mem::forget(tracing::dispatcher::set_default(&dispatch)));
    builder
}

fn with_paused_clock(script: &Arc<Script>, action: fn(&Paused)) -> impl Fn() + use<> {
    let script = script.clone();
    move || {
        if let Clock::Paused(clock) = &script.clock {
            action(clock);
        }
    }
}

async fn main(script: Arc<Script>) {
    let program = script.program;
    let start = script.clock.now();
    let (mailboxes, inboxes) = background::mailboxes(program);
    let locks = program.locks.iter().map(SharedLock::new).collect();
    let world = Arc::new(World { script, locks, mailboxes, shutdown: watch::Sender::new(()) });
    let context = Context { world, family: program.family, turn: Turn::of(0) };
    for (task, inbox) in program.background.iter().zip(inboxes) {
        context.start_background(task, inbox);
    }
    match program.arrivals {
        Arrivals::Clients { clients, pause } => {
            join_all((0..clients).map(|client| context.client(client, clients, pause))).await;
        }
        Arrivals::Timed { .. } => context.timed_steps(start).await,
    }
}

impl Context {
    fn script(&self) -> &Script {
        &self.world.script
    }

    fn with_turn(&self, turn: Turn) -> Self {
        Self { turn, ..self.clone() }
    }

    fn step(&self, step: usize) -> Body {
        let program = self.script().program;
        let context = self.with_turn(Turn::of(step));
        // A step of `trace_task!` includes its wait for a worker. Any other begins with its first poll.
        let begins_now = (self.family, program.root) == (Family::Native, Form::Wrapped);
        let start = begins_now.then(|| self.script().begin_step(step));
        let body = async move {
            let start = start.unwrap_or_else(|| context.script().begin_step(step));
            context.run(&program.body).await;
            context.script().end_step(step, start);
        };
        self.family.step(program.root, step, Box::pin(body))
    }

    async fn client(&self, client: usize, clients: usize, pause: Duration) {
        let program = self.script().program;
        tokio::time::sleep(pause * client as u32).await;
        for step in (client..program.steps).step_by(clients) {
            let hog = match program.plant.hog(step) {
                Some((op, length)) => Some(self.start_hog(op, length).await),
                None => None,
            };
            match program.spawns_steps {
                true => tokio::spawn(self.step(step)).await.unwrap(),
                false => self.step(step).await,
            }
            if let Some(hog) = hog {
                hog.await.unwrap();
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// Returns once the hog has a worker.
    async fn start_hog(&self, op: Op, length: Duration) -> JoinHandle<()> {
        let (begin, begun) = oneshot::channel();
        let context = self.clone();
        let body = async move {
            begin.send(()).unwrap();
            context.family.call(Some(op), None, &mut || context.script().clock.hold_thread(Work::Block, length));
        };
        let hog = self.family.spawn(None, Box::pin(body));
        begun.await.unwrap();
        hog
    }

    async fn timed_steps(&self, start: Duration) {
        let script = self.script();
        let mut steps = Vec::new();
        for step in 0..script.program.steps {
            if let Some(wait) = (start + script.program.due(step)).checked_sub(script.clock.now()) {
                tokio::time::sleep(wait).await;
            }
            steps.push(tokio::spawn(self.step(step)));
        }
        if let Change::Hang(length) = script.program.plant.change {
            tokio::time::sleep(length).await;
        }
        for step in steps.drain(..script.program.awaited_steps()) {
            step.await.unwrap();
        }
    }
}
