//! A model's forward passes, on one thread. The causes are those that only thread states, stacks or an argument can tell.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use traceme::{trace_me, trace_step};

use crate::{Plant, SLOW_STEP, STEPS, compute};

const DELAY: Duration = Duration::from_millis(60);

pub fn run(plant: Plant) -> io::Result<()> {
    for step in 0..STEPS {
        match plant {
            _ if step != SLOW_STEP => forward(step, 64, || {}),
            Plant::Preemption => beside_busy_threads(|| forward(step, 64, || {}))?,
            Plant::Lock => with_held_lock(step),
            Plant::Read => with_slow_pipe(step)?,
            Plant::PageFaults => forward(step, 64, || drop(black_box(vec![1_u8; 100_000_000]))),
            Plant::Function => forward(step, 64, load_vocabulary),
            Plant::Input => forward(step, 128, || {}),
            _ => forward(step, 64, || {}),
        }
    }
    Ok(())
}

fn forward(step: u64, tokens: u64, fetch_weights: impl FnOnce()) {
    trace_step!("forward", step, tokens);
    {
        trace_me!("embed");
        fetch_weights();
        compute(tokens * 20);
    }
    for _ in 0..4 {
        trace_me!("layer");
        {
            trace_me!("matmul");
            compute(tokens * 60);
        }
        trace_me!("softmax");
        compute(tokens * 10);
    }
}

#[inline(never)]
fn load_vocabulary() {
    for _ in 0..300_000 {
        let entry = black_box(r#"{"id": 17, "text": "word", "score": -3.25}"#);
        black_box(serde_json::from_str::<serde_json::Value>(entry).expect("it is JSON"));
    }
}

fn beside_busy_threads(work: impl FnOnce()) -> io::Result<()> {
    let count = 3 * thread::available_parallelism()?.get();
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..count {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    compute(10);
                }
            });
        }
        // Until the scheduler has spread them over the cores.
        compute(20_000);
        work();
        is_done.store(true, Relaxed);
    });
    Ok(())
}

fn with_held_lock(step: u64) {
    let weights = Mutex::new(());
    let is_held = Barrier::new(2);
    thread::scope(|scope| {
        scope.spawn(|| {
            let _weights = weights.lock();
            is_held.wait();
            thread::sleep(DELAY);
        });
        is_held.wait();
        forward(step, 64, || drop(weights.lock()));
    });
}

fn with_slow_pipe(step: u64) -> io::Result<()> {
    let (mut reader, mut writer) = io::pipe()?;
    let sender = thread::spawn(move || {
        thread::sleep(DELAY);
        writer.write_all(&[1])
    });
    let mut outcome = Ok(());
    forward(step, 64, || outcome = reader.read_exact(&mut [0]));
    sender.join().expect("it does not panic")?;
    outcome
}
