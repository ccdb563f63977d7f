//! A program with one planted function, made from a seed.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use traceme::{HostTracer, Options, Profile, ThreadPool, trace_me, trace_step, trace_task};

use super::work::{Plant, decoy_thread, decoy_wait, decoy_work};
use crate::random::Random;

const STEPS: usize = 16;

#[derive(Clone, Copy, Debug)]
enum Place {
    Scope,
    /// The step has no scope but its root.
    Root,
    PoolJob,
    /// A poll of another step's task, which has the only worker.
    OtherTask,
}

#[derive(Debug)]
pub struct Program {
    pub plant: Plant,
    place: Place,
    slow_steps: Vec<usize>,
    time: Duration,
    /// Of each step, in the same scope as the plant.
    decoy_work: Duration,
    decoy_wait: Duration,
    has_busy_thread: bool,
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut random = Random::new(&[seed]);
        let plants: &[Plant] = if random.percent(50) { &Plant::WORK } else { &Plant::WAITS };
        let count = random.pick(&[1, 1, 2, 4]);
        let first = random.number(1..=3);
        // One slow step has the samples of its own time alone, and several pool theirs.
        let time = random.micros(if count == 1 { 50_000..=90_000 } else { 25_000..=50_000 });
        // The larger decoy is of the plant's own sort, running or blocked.
        let [large, small] = [random.micros(20_000..=50_000), random.micros(0..=5_000)];
        let [decoy_work, decoy_wait] = if plants == Plant::WORK { [large, small] } else { [small, large] };
        Self {
            plant: random.pick(plants),
            place: random.pick(&[Place::Scope, Place::Root, Place::PoolJob, Place::OtherTask]),
            slow_steps: (0..count).map(|position| first + 4 * position).collect(),
            time,
            decoy_work,
            decoy_wait,
            has_busy_thread: random.percent(50),
        }
    }

    pub fn run(&self) -> Profile {
        let tracer = HostTracer::start(Options::default()).unwrap();
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while self.has_busy_thread && !is_done.load(Relaxed) {
                    decoy_thread(Duration::from_millis(5));
                }
            });
            self.run_steps();
            is_done.store(true, Relaxed);
        });
        tracer.stop()
    }

    fn run_steps(&self) {
        let pool = ThreadPool::new("pool", 1).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        for step in 0..STEPS {
            let Self { plant, time, decoy_work: work, decoy_wait: wait, .. } = *self;
            let is_slow = self.slow_steps.contains(&step);
            let planted = move || {
                if is_slow {
                    plant.run(time);
                }
            };
            let decoys = move || {
                decoy_work(work);
                decoy_wait(wait);
            };
            let both = move || {
                decoys();
                planted();
            };
            match self.place {
                Place::Scope => {
                    trace_step!("request", step);
                    trace_me!("handle");
                    both();
                }
                Place::Root => {
                    trace_step!("request", step);
                    both();
                }
                Place::PoolJob => {
                    trace_step!("request", step);
                    let (done, result) = std::sync::mpsc::channel();
                    pool.spawn(move || {
                        {
                            trace_me!("job");
                            both();
                        }
                        done.send(()).unwrap();
                    });
                    traceme::trace_wait!("await job");
                    result.recv().unwrap();
                }
                Place::OtherTask => runtime.block_on(async {
                    let request = trace_task!(step: step, "request").wrap(async move {
                        decoys();
                        tokio::task::yield_now().await;
                    });
                    let other = trace_task!(step: step, "refresh").wrap(async move { planted() });
                    for task in [tokio::spawn(request), tokio::spawn(other)] {
                        task.await.unwrap();
                    }
                }),
            }
        }
    }
}
