//! Encodes batches on several threads, and writes them in order on the calling one.

use std::collections::VecDeque;
use std::io::{self, Write};

use crossbeam_channel::{Receiver, Sender};

use crate::host::thread;

/// How many batches may be in flight per thread: enough that none runs out of work while another writes.
const BATCHES_PER_THREAD: usize = 3;

struct Job<Batch> {
    batch: Batch,
    buffer: Vec<u8>,
    done: Sender<Vec<u8>>,
}

/// Encodes the batches in parallel, and writes them in order. The caller is one of the `threads`, and encodes when it
/// has nothing to write. `encode` gets a buffer that may hold an earlier batch.
pub fn write<Batch: Send>(
    threads: usize,
    batches: Vec<Batch>,
    encode: impl Fn(Batch, &mut Vec<u8>) + Sync,
    out: &mut dyn Write,
) -> io::Result<()> {
    let run = |mut job: Job<Batch>| {
        encode(job.batch, &mut job.buffer);
        // Nobody waits for it if writing has failed.
        let _ = job.done.send(job.buffer);
    };
    let (new_jobs, jobs) = crossbeam_channel::unbounded();
    let mut write_when_done = |done: Receiver<Vec<u8>>| {
        while done.is_empty()
            && let Ok(job) = jobs.try_recv()
        {
            run(job);
        }
        let buffer = done.recv().map_err(|_| io::Error::other("a thread that encodes has panicked"))?;
        out.write_all(&buffer).map(|()| buffer)
    };
    let write_all = || {
        // The helpers end when this is dropped.
        let new_jobs = new_jobs;
        let mut under_way = VecDeque::new();
        for batch in batches {
            let mut buffer = Vec::new();
            if under_way.len() == threads * BATCHES_PER_THREAD
                && let Some(oldest) = under_way.pop_front()
            {
                buffer = write_when_done(oldest)?;
            }
            let (done, result) = crossbeam_channel::bounded(1);
            let _ = new_jobs.send(Job { batch, buffer, done });
            under_way.push_back(result);
        }
        for result in under_way {
            write_when_done(result)?;
        }
        Ok(())
    };
    thread::with_helpers(threads.saturating_sub(1), || jobs.iter().for_each(run), write_all).0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(number: u32, buffer: &mut Vec<u8>) {
        *buffer = number.to_le_bytes().to_vec();
    }

    #[test]
    fn batches_are_written_in_order_by_any_number_of_threads() {
        let expected: Vec<u8> = (0..5000).flat_map(u32::to_le_bytes).collect();
        for threads in 1..=4 {
            let mut written = Vec::new();
            write(threads, (0..5000).collect(), encode, &mut written).unwrap();
            assert!(written == expected, "with {threads} threads");
        }
    }

    #[test]
    fn a_failed_write_ends_the_helpers_and_is_returned() {
        let mut small = [0; 100];
        let error = write(4, (0..5000).collect(), encode, &mut &mut small[..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);
    }
}
