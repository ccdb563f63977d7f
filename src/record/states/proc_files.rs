//! Reads what `/proc` says of this process and its threads. None of it needs privileges.

use std::fs::{self, File};
use std::io;

use traceme_core::__runtime::{steady_ns, system_thread_id};

use super::syscalls;
use crate::host::{self, CpuClock, KeptFile, thread_cpu_ns};
use crate::record::stacks::{Registers, Stop};
use crate::trace::model::Seen;

/// How much of a file is read, which covers all the fields that are used.
const BUFFER_BYTES: usize = 256;
/// All threads' files together take at most the descriptor limit divided by this, and at most `MOST_DESCRIPTORS`.
const DESCRIPTOR_SHARE: u64 = 32;
const MOST_DESCRIPTORS: u64 = 192;

/// A thread's cumulative counters, which never decrease.
#[derive(Clone, Copy, Default)]
pub struct Counters {
    pub cpu_ns: u64,
    pub ready_ns: u64,
    pub turns: u64,
    pub faults: u64,
    /// The page faults that needed the disk.
    pub major_faults: u64,
    pub ticks_ns: u64,
    pub user_ticks_ns: u64,
}

#[derive(Clone, Copy)]
pub struct Reading {
    pub at_ns: u64,
    pub counters: Counters,
    pub seen: Seen,
    /// Whether it has gone back into a wait that a stop interrupted. The kernel does not say which.
    pub is_restarted: bool,
    /// Where it is blocked, if it is and the kernel tells.
    pub stop: Option<Stop>,
}

/// One thread's `/proc` files, which are kept open as opening one costs more than reading it.
#[derive(Default)]
pub struct ThreadFiles {
    stat: Option<KeptFile>,
    schedstat: Option<KeptFile>,
    syscall: Option<KeptFile>,
}

impl ThreadFiles {
    pub fn are_open(&self) -> bool {
        self.stat.is_some()
    }

    /// Reads a thread's state, and updates `name`. `None` if it has ended, or the kernel has no scheduler statistics.
    pub fn read(&mut self, thread: u32, name: &mut String) -> Option<Reading> {
        let mut buffer = [0; BUFFER_BYTES];
        let stat = Stat::parse(read_file(&mut self.stat, thread, "stat", &mut buffer)?)?;
        if name.as_bytes() != stat.name {
            *name = valid_start(stat.name).into();
        }
        let Stat { state, faults, major_faults, .. } = stat;
        let (wait, stop) = if state == 'R' { (Some(Seen::Ready), None) } else { self.read_wait(thread, state)? };
        let mut seen = wait.unwrap_or(Seen::Blocked);
        let earlier_cpu_ns = thread_cpu_ns(thread, CpuClock::Exact)?;
        let schedstat = str::from_utf8(read_file(&mut self.schedstat, thread, "schedstat", &mut buffer)?).ok()?;
        let mut fields = schedstat.split_whitespace().skip(1);
        let counters = Counters {
            ready_ns: fields.next()?.parse().ok()?,
            turns: fields.next()?.parse().ok()?,
            faults,
            major_faults,
            ticks_ns: thread_cpu_ns(thread, CpuClock::Ticks)?,
            user_ticks_ns: thread_cpu_ns(thread, CpuClock::UserTicks)?,
            cpu_ns: thread_cpu_ns(thread, CpuClock::Exact)?,
        };
        if counters.cpu_ns > earlier_cpu_ns {
            seen = Seen::OnCpu;
        }
        let is_restarted = wait.is_none() && seen != Seen::OnCpu;
        Some(Reading { at_ns: steady_ns(), counters, seen, is_restarted, stop })
    }

    /// What the thread is blocked in and where, from its `syscall` file. `None` if it has ended.
    fn read_wait(&mut self, thread: u32, state: char) -> Option<(Option<Seen>, Option<Stop>)> {
        let cpu_ns = thread_cpu_ns(thread, CpuClock::Exact)?;
        let mut buffer = [0; BUFFER_BYTES];
        // A process that is not dumpable may not open it.
        let line = read_file(&mut self.syscall, thread, "syscall", &mut buffer).unwrap_or_default();
        let line = str::from_utf8(line).unwrap_or_default();
        Some((blocked_in(line, state), registers(line).map(|registers| Stop { registers, cpu_ns })))
    }
}

/// The kind of wait in a line of a `syscall` file. `None` for a wait that was restarted.
fn blocked_in(line: &str, state: char) -> Option<Seen> {
    match line.split_whitespace().next() {
        Some("running") => Some(Seen::Ready),
        // `-1` means that it is in no system call.
        Some("-1") if state == 'D' => Some(Seen::Paging),
        Some(number) if matches!(state, 'S' | 'D') => number.parse().map_or(Some(Seen::Blocked), syscalls::blocked_in),
        _ => Some(Seen::Blocked),
    }
}

/// The two registers that end that line. They are 0 for a thread that runs none of the program's code.
fn registers(line: &str) -> Option<Registers> {
    let parse = |field: &str| u64::from_str_radix(field.strip_prefix("0x")?, 16).ok().filter(|value| *value != 0);
    let mut fields = line.trim_end().rsplit(' ').map(parse);
    Some(Registers { program_counter: fields.next()??, stack_pointer: fields.next()??, ..Registers::default() })
}

/// The start of `/proc/PID/task/TID/stat`.
#[derive(Debug, PartialEq)]
struct Stat<'a> {
    name: &'a [u8],
    state: char,
    faults: u64,
    major_faults: u64,
}

impl<'a> Stat<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        // The name may have any bytes, brackets too.
        let name_start = text.iter().position(|byte| *byte == b'(')? + 1;
        let name_end = text.iter().rposition(|byte| *byte == b')')?;
        let mut fields = str::from_utf8(&text[name_end + 1..]).ok()?.split_whitespace();
        let state = fields.next()?.chars().next()?;
        let minor_faults: u64 = fields.nth(6)?.parse().ok()?;
        let major_faults: u64 = fields.nth(1)?.parse().ok()?;
        Some(Self { name: text.get(name_start..name_end)?, state, faults: minor_faults + major_faults, major_faults })
    }
}

fn read_file<'a>(file: &mut Option<KeptFile>, thread: u32, name: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    if file.is_none() {
        *file = File::open(format!("/proc/self/task/{thread}/{name}")).ok().map(KeptFile::new);
    }
    let length = read_start(file.as_ref()?, buffer).ok()?;
    Some(&buffer[..length])
}

#[cfg(posix)]
pub fn read_start(file: &KeptFile, buffer: &mut [u8]) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file.get()?, buffer, 0)
}

#[cfg(not(posix))]
pub fn read_start(_file: &KeptFile, _buffer: &mut [u8]) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether `/proc` gives thread states. Not if it is missing, from another PID namespace, or has only zero statistics.
pub fn are_usable() -> bool {
    let thread = system_thread_id() as u32;
    let own = format!("{}/task/{thread}", host::process_id());
    let is_own = fs::read_link("/proc/thread-self").is_ok_and(|path| path.as_os_str() == own.as_str());
    is_own && ThreadFiles::default().read(thread, &mut String::new()).is_some_and(|own| own.counters.turns > 0)
}

/// The kernel's name for a thread of this process that has not ended.
pub fn thread_name(thread: u64) -> Option<String> {
    let name = fs::read(format!("/proc/self/task/{thread}/comm")).ok()?;
    Some(valid_start(name.strip_suffix(b"\n")?).into())
}

/// The valid UTF-8 prefix of a name, which the kernel may have cut in the middle of a character.
fn valid_start(name: &[u8]) -> &str {
    name.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

pub fn list_threads() -> Vec<u32> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// How many threads may keep their files open. On an old system, the descriptors are the program's.
#[cfg(posix)]
pub fn most_open_threads() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    (limit / DESCRIPTOR_SHARE).min(MOST_DESCRIPTORS) as usize / 3
}

#[cfg(not(posix))]
pub fn most_open_threads() -> usize {
    let _ = (DESCRIPTOR_SHARE, MOST_DESCRIPTORS);
    0
}

/// `/proc/self/statm`.
#[derive(Default)]
pub struct MemoryFile(Option<KeptFile>);

impl MemoryFile {
    pub fn resident_pages(&mut self) -> Option<u64> {
        if self.0.is_none() {
            self.0 = File::open("/proc/self/statm").ok().map(KeptFile::new);
        }
        let mut buffer = [0; BUFFER_BYTES];
        let length = read_start(self.0.as_ref()?, &mut buffer).ok()?;
        str::from_utf8(&buffer[..length]).ok()?.split_whitespace().nth(1)?.parse().ok()
    }
}

pub fn page_bytes() -> u64 {
    #[cfg(posix)]
    return host::page_size() as u64;
    #[cfg(not(posix))]
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_other_fields() {
        let stat = Stat::parse(b"77 (a) R \xff) S 1 2 3 4 -1 64 500 9 20 9 1 1").unwrap();
        assert_eq!(stat, Stat { name: b"a) R \xff", state: 'S', faults: 520, major_faults: 20 });
    }
}
