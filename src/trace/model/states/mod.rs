//! What each thread did when, as far as the readings of its counters tell.

mod history;
mod shape;
mod state;

use foldhash::HashMap;

pub use self::history::{Amounts, History, Stretch};
pub use self::state::ThreadState;
use super::heap::HeapReading;
use super::readings::Readings;
use super::samples::Samples;
use super::trace::Trace;

/// The library's own threads, by the 15 bytes of their names that the kernel keeps. They do no step's work.
const OWN_THREADS: [&str; 9] = [
    "traceme-drainer",
    "traceme-dump",
    "traceme-loader",
    "traceme-panics",
    "traceme-reply",
    "traceme-server",
    "traceme-slow-st",
    "traceme-states",
    "traceme-watchdo",
];

#[derive(Clone)]
pub struct WatchedThread {
    /// The system's.
    pub id: u32,
    /// Its line's, or else the kernel's.
    pub name: String,
    pub has_scopes: bool,
    pub history: History,
}

#[derive(Clone, Copy)]
pub struct ResidentMemory {
    pub at: i64,
    pub bytes: u64,
}

/// Times are the trace's picoseconds.
#[derive(Clone, Default)]
pub struct ThreadStates {
    pub threads: Vec<WatchedThread>,
    /// For each of the trace's lines, a position in `threads`.
    by_line: Vec<Option<usize>>,
    /// The sum of the threads that have no scopes.
    pub without_scopes: History,
    /// In order.
    pub resident: Vec<ResidentMemory>,
    /// In order. Their times are nanoseconds.
    pub heap: Vec<HeapReading>,
    /// As stored, without those of the library's own threads.
    pub stacks: Samples,
}

impl ThreadStates {
    pub fn of(trace: &Trace) -> Self {
        let Readings { mut changes, resident, names, mut heap, mut stacks, .. } = trace.readings();
        let is_own = |thread| names.get(&thread).is_some_and(|name| OWN_THREADS.contains(&name.as_str()));
        stacks.samples.retain(|sample| !is_own(sample.thread));
        heap.sort_by_key(|reading| reading.at_ns);
        if changes.is_empty() {
            return Self { stacks, heap, ..Self::default() };
        }
        changes.sort_by_key(|change| (change.thread, change.start_ns, std::cmp::Reverse(change.length_ns)));
        let mut threads = Vec::new();
        let mut positions = HashMap::default();
        for own in changes.chunk_by(|a, b| a.thread == b.thread) {
            let id = own[0].thread;
            let name = names.get(&id).cloned().unwrap_or_default();
            if !is_own(id) {
                positions.insert(u64::from(id), threads.len());
                threads.push(WatchedThread { id, name, has_scopes: false, history: History::new(shape::shape(own)) });
            }
        }
        let mut by_line = Vec::new();
        for line in &trace.lines {
            let position = line.system_id.and_then(|id| positions.get(&id).copied());
            if let Some(thread) = position.map(|position| &mut threads[position]).filter(|thread| !thread.has_scopes) {
                thread.has_scopes = true;
                thread.name = trace.strings[line.label()].into();
            }
            by_line.push(position);
        }
        let unscoped = threads.iter().filter(|thread| !thread.has_scopes);
        let without_scopes = History::sum(unscoped.flat_map(|thread| &thread.history.stretches));
        let mut resident: Vec<_> = resident
            .iter()
            .map(|memory| ResidentMemory { at: shape::to_ps(memory.at_ns), bytes: memory.bytes })
            .collect();
        resident.sort_by_key(|memory| memory.at);
        Self { threads, by_line, without_scopes, resident, heap, stacks }
    }

    pub fn is_empty(&self) -> bool {
        self.threads.is_empty()
    }

    /// Of the line at this position among the trace's. `None` for one that is no thread's, or was never read.
    #[inline]
    pub fn of_line(&self, line: usize) -> Option<&History> {
        Some(&self.threads[(*self.by_line.get(line)?)?].history)
    }
}
