//! Samples that the kernel takes of one thread, by `perf_event_open`. The thread runs no code for them.
//!
//! A sample is a record of 64-bit words in a ring that the kernel writes:
//!
//! ```text
//! header | time | ABI | registers ... | room for the stack, in bytes | the stack ... | how much of the room was used
//! ```

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{io, ptr, slice};

use perf_event_open_sys::bindings as abi;

use super::interrupted::{Interrupted, STACK_BYTES};
use crate::host::system::cpu::{CpuClock, thread_cpu_ns};
use crate::host::system::process::page_size;

/// Room for four samples. It is a power of two, and a whole number of pages of any size.
const RING_BYTES: usize = 128 << 10;
const WORD_BYTES: u64 = 8;

/// The registers to copy, in the order of their numbers, which is their order in a record.
#[cfg(target_arch = "x86_64")]
const REGISTERS: [u32; 3] = [abi::PERF_REG_X86_BP, abi::PERF_REG_X86_SP, abi::PERF_REG_X86_IP];
#[cfg(target_arch = "aarch64")]
const REGISTERS: [u32; 4] =
    [abi::PERF_REG_ARM64_X29, abi::PERF_REG_ARM64_LR, abi::PERF_REG_ARM64_SP, abi::PERF_REG_ARM64_PC];

fn open_event(thread: libc::pid_t, period_ns: u64) -> io::Result<OwnedFd> {
    let mut attributes = abi::perf_event_attr {
        size: size_of::<abi::perf_event_attr>() as u32,
        type_: abi::PERF_TYPE_SOFTWARE,
        config: abi::PERF_COUNT_SW_TASK_CLOCK.into(),
        sample_type: (abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER).into(),
        sample_regs_user: REGISTERS.iter().map(|register| 1 << register).sum(),
        sample_stack_user: STACK_BYTES as u32,
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attributes.__bindgen_anon_1.sample_period = period_ns;
    attributes.set_use_clockid(1);
    // An unprivileged user may not sample the kernel.
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    // Nobody waits on the ring, and each wake-up would cost the thread an interrupt.
    attributes.set_watermark(1);
    attributes.__bindgen_anon_2.wakeup_watermark = RING_BYTES as u32;

    let (any_cpu, no_group) = (-1, -1);
    let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: the pointer is to a live value, which holds its own size.
    let descriptor = unsafe { perf_event_open_sys::perf_event_open(&mut attributes, thread, any_cpu, no_group, flags) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// A perf event and its ring. Only the mapping keeps the event alive, so it holds no descriptor, and `munmap` alone
/// ends it. Neither passes to a new thread, to the child of a `fork`, or through `exec`.
pub struct PerfRing {
    /// A page of header, and then the ring.
    header: *mut abi::perf_event_mmap_page,
    thread: u32,
}

impl PerfRing {
    /// The memory that a ring locks.
    pub fn locked_bytes() -> usize {
        page_size() + RING_BYTES
    }

    /// Whether this user may open such events. A seccomp filter may kill for asking.
    pub fn are_allowed() -> bool {
        // The kernel checks the right before it looks for the thread. A real event would take milliseconds.
        let no_thread = libc::pid_t::MAX;
        open_event(no_thread, 1).is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH))
    }

    /// Starts sampling a thread of this process. If the machine has no other perf event, this sleeps for some
    /// milliseconds while the kernel turns on its hooks in the scheduler.
    pub fn open(thread: u32, period_ns: u64) -> io::Result<Self> {
        let event = open_event(thread as libc::pid_t, period_ns)?;
        // The thread may have ended, and its id have gone to another process.
        thread_cpu_ns(thread, CpuClock::Exact).ok_or(io::Error::from_raw_os_error(libc::ESRCH))?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address that the system picks, touches nothing that exists.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), Self::locked_bytes(), access, libc::MAP_SHARED, event.as_raw_fd(), 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { header: start.cast(), thread })
    }

    /// Gives each new sample, with its stack, to `each`. Returns how many were lost. It makes no system call.
    pub fn drain(&mut self, mut each: impl FnMut(Interrupted, &[u8])) -> u64 {
        // SAFETY: both fields are aligned and mapped while `self` lives, and the kernel uses them as atomics.
        let (head, tail) = unsafe {
            let head = AtomicU64::from_ptr(&raw mut (*self.header).data_head);
            (head, AtomicU64::from_ptr(&raw mut (*self.header).data_tail))
        };
        // The acquire makes the kernel's records visible.
        let end = head.load(Acquire);
        let mut position = tail.load(Relaxed);
        let mut lost = 0;
        while position < end {
            let header = self.word(position).to_ne_bytes();
            let header_type = u32::from_ne_bytes([header[0], header[1], header[2], header[3]]);
            let record_bytes = u64::from(u16::from_ne_bytes([header[6], header[7]]));
            if record_bytes == 0 {
                break;
            }
            match header_type {
                abi::PERF_RECORD_SAMPLE => lost += u64::from(self.read_sample(position, &mut each).is_none()),
                // The count follows the event's id.
                abi::PERF_RECORD_LOST => lost += self.word(position + 2 * WORD_BYTES),
                _ => {}
            }
            position += record_bytes;
        }
        // The release keeps the kernel from overwriting records until they have been read.
        tail.store(end, Release);
        lost
    }

    /// `None` if the kernel could not copy the registers or the stack.
    fn read_sample(&self, mut position: u64, each: &mut impl FnMut(Interrupted, &[u8])) -> Option<()> {
        let mut next_word = || {
            position += WORD_BYTES;
            self.word(position)
        };
        let at_ns = next_word();
        if next_word() != u64::from(abi::PERF_SAMPLE_REGS_ABI_64) {
            return None;
        }
        let frame_pointer = next_word();
        let link_register = cfg!(target_arch = "aarch64").then(&mut next_word);
        let stack_pointer = next_word();
        let program_counter = next_word();
        let room = next_word();
        if room == 0 || room > STACK_BYTES as u64 {
            return None;
        }
        let stack_position = position + WORD_BYTES;
        let used = self.word(stack_position + room).min(room) as usize;

        let thread = self.thread;
        let interrupted =
            Interrupted { thread, at_ns, periods: 1, program_counter, stack_pointer, frame_pointer, link_register };
        match self.bytes(stack_position, used) {
            [whole, []] => each(interrupted, whole),
            parts => each(interrupted, &parts.concat()),
        }
        Some(())
    }

    /// A word of an unread record. Records are aligned, so no word straddles the ring's end.
    fn word(&self, position: u64) -> u64 {
        let [bytes, _] = self.bytes(position, WORD_BYTES as usize);
        bytes.try_into().map_or(0, u64::from_ne_bytes)
    }

    /// Bytes of an unread record: those before the ring's end, and those that go on from its start.
    fn bytes(&self, position: u64, len: usize) -> [&[u8]; 2] {
        let offset = position as usize % RING_BYTES;
        let len_before_end = len.min(RING_BYTES - offset);
        let len_after_end = (len - len_before_end).min(offset);
        // SAFETY: both ranges lie in the ring, which is mapped while `self` lives. The kernel leaves a record alone
        // until `drain` moves the tail past it.
        unsafe {
            let ring = self.header.cast::<u8>().add(page_size());
            [slice::from_raw_parts(ring.add(offset), len_before_end), slice::from_raw_parts(ring, len_after_end)]
        }
    }
}

impl Drop for PerfRing {
    fn drop(&mut self) {
        // SAFETY: the range is this ring's own mapping, and nothing borrows from it.
        unsafe { libc::munmap(self.header.cast(), Self::locked_bytes()) };
    }
}
