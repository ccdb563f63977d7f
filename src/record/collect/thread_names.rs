//! What to call each thread: the name that it had at the end.
//!
//! A thread records Rust's name with its first event. The kernel has a name for it too, which the program may change at
//! any time, but which is cut at 15 bytes and which a new thread inherits from the one that started it.

use foldhash::HashSet;
use traceme_core::__runtime::SegmentEnd;

use super::request::Request;
use super::threads::Thread;
use crate::trace::model::{Readings, names};

const SYSTEM_NAME_BYTES: usize = 15;

pub fn unnamed_thread(serial: u32) -> String {
    format!("thread {serial}")
}

struct Names {
    first: String,
    /// The kernel's, at the end of the thread or of the trace.
    last: Option<String>,
}

impl Names {
    fn of(thread: &Thread, request: &Request, readings: &Readings) -> Self {
        let recorded = thread.segments.iter().find(|segment| segment.end != SegmentEnd::Closing);
        let first = recorded.map(|segment| segment.thread_name.decode()).unwrap_or_default();
        let while_running = || (request.system_name)(thread.system_id?);
        // It may be from before the thread's first event, so it does not replace a name.
        let last_read =
            || readings.names.get(&thread.system_id?.try_into().ok()?).filter(|_| first.is_empty()).cloned();
        let last = thread.closing_name.clone().or_else(while_running).or_else(last_read);
        Self { first, last }
    }
}

pub fn as_the_kernel_has_it(name: &str) -> String {
    name[..name.floor_char_boundary(SYSTEM_NAME_BYTES)].into()
}

pub fn name(threads: &mut [Thread], process_id: u32, request: &Request, readings: &Readings) {
    let all_names: Vec<Names> = threads.iter().map(|thread| Names::of(thread, request, readings)).collect();
    // What a thread with no name of its own may have inherited: the names of the others, recorded or not.
    let mut inherited: HashSet<String> = all_names.iter().map(|names| as_the_kernel_has_it(&names.first)).collect();
    let recorded: HashSet<u64> = threads.iter().filter_map(|thread| thread.system_id).collect();
    for (id, name) in &readings.names {
        if *id == process_id || !recorded.contains(&u64::from(*id)) {
            inherited.insert(name.clone());
        }
    }
    for id in [process_id.into()].into_iter().chain(request.starting_thread) {
        inherited.extend((request.system_name)(id).filter(|_| id == u64::from(process_id) || !recorded.contains(&id)));
    }
    for (thread, Names { first, last }) in threads.iter_mut().zip(all_names) {
        let is_main = thread.system_id == Some(process_id.into());
        let is_new = |last: &String| match first.is_empty() {
            true => !inherited.contains(last),
            false => !is_main && !first.starts_with(last),
        };
        thread.name = line_name(last.filter(is_new).unwrap_or(first), thread.serial);
    }
}

fn line_name(name: String, serial: u32) -> String {
    // XProf does not draw a line of such a name as a thread.
    let is_reserved = name.starts_with("counters_") || name == names::COUNTER_LINE;
    if name.is_empty() {
        unnamed_thread(serial)
    } else if is_reserved {
        format!("thread {name}")
    } else {
        name
    }
}
