//! Samples that a thread takes of itself, in the handler of a signal from a timer on its CPU clock.
//!
//! The signal is `SIGURG`. Its default is to be ignored, so the process survives if the program resets the handler or
//! calls `exec` with one pending, and other profilers use `SIGPROF`.
//!
//! The handler fills a free slot, and the sampler empties it. The slots and the handler's code stay for as long as the
//! process does, since a signal may come after its timer is gone.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64};
use std::{io, mem, ptr};

use super::interrupted::{Interrupted, STACK_BYTES};
use super::memory::copy_own_memory;
use crate::host::sandbox::Sandbox;
use crate::host::system::cpu::{CpuClock, read_clock, thread_clock_id};
use crate::host::system::signals::all_but_faults;

const SIGNAL: c_int = libc::SIGURG;

/// At the highest rate, this holds the samples of over 100 ms. A slot takes no memory until it is used.
const SLOTS: usize = 32;

const FREE: u8 = 0;
const FILLING: u8 = 1;
const FULL: u8 = 2;

/// The handler that made `state` `FILLING` owns the other fields. While it is `FULL`, the sampler does.
struct Slot {
    state: AtomicU8,
    interrupted: UnsafeCell<Interrupted>,
    stack_len: UnsafeCell<usize>,
    stack: UnsafeCell<[u8; STACK_BYTES]>,
}

/// What the handler needs for one period of sampling. It is never freed.
struct Shared {
    slots: &'static [Slot],
    /// The sampler's sandbox when it began.
    sandbox: Sandbox,
}

/// Null before the first installation.
static SHARED: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());
/// The process in which `SHARED` was made. The child of a `fork` makes its own, as a slot may stay `FILLING` there.
static PROCESS_ID: AtomicU32 = AtomicU32::new(0);
/// Whether a `SignalHandler` exists, so that only one thread empties slots.
static IS_SAMPLING: AtomicBool = AtomicBool::new(false);
static LOST: AtomicU64 = AtomicU64::new(0);

fn shared() -> Option<&'static Shared> {
    // SAFETY: the pointer is null or from a leaked box, which the acquire makes visible.
    unsafe { SHARED.load(Acquire).as_ref() }
}

/// The value that our timers send, which tells their signals from others.
fn mark() -> *mut c_void {
    (&raw const SHARED).cast_mut().cast()
}

/// It takes no lock, allocates nothing, touches no thread-local but `errno`, and has a small frame.
extern "C" fn handle(_signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    if info.is_null() || context.is_null() || !IS_SAMPLING.load(Relaxed) {
        return;
    }
    // SAFETY: under `SA_SIGINFO` the system passes these two, live for this call. `errno` is the thread's own.
    unsafe {
        if (*info).si_code != libc::SI_TIMER || (*info).si_value().sival_ptr != mark() {
            return;
        }
        // For a timer, the number of periods that passed without a signal lies where a sender's user id would.
        let overruns = u64::from((*info).si_uid());
        let errno = *libc::__errno_location();
        if take_sample(&*context.cast(), 1 + overruns).is_none() {
            LOST.fetch_add(1, Relaxed);
        }
        *libc::__errno_location() = errno;
    }
}

fn take_sample(context: &libc::ucontext_t, periods: u64) -> Option<()> {
    let shared = shared()?;
    // This thread may have a filter of its own, which kills for the copy.
    if shared.sandbox.is_stricter_now() {
        return None;
    }
    let thread = rustix::thread::gettid().as_raw_nonzero().get();
    let at_ns = read_clock(libc::CLOCK_MONOTONIC)?;
    let interrupted = Interrupted { thread: thread as u32, at_ns, periods, ..registers(context) };
    // The acquire orders our writes after the sampler's reading of the slot.
    let slot = shared.slots.iter().find(|slot| slot.state.compare_exchange(FREE, FILLING, Acquire, Relaxed).is_ok())?;
    // SAFETY: the slot is ours while it is `FILLING`.
    unsafe {
        *slot.stack_len.get() = copy_own_memory(&mut *slot.stack.get(), interrupted.stack_pointer).unwrap_or(0);
        *slot.interrupted.get() = interrupted;
    }
    slot.state.store(FULL, Release);
    Some(())
}

#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::ucontext_t) -> Interrupted {
    let register = |number: c_int| context.uc_mcontext.gregs[number as usize] as u64;
    Interrupted {
        program_counter: register(libc::REG_RIP),
        stack_pointer: register(libc::REG_RSP),
        frame_pointer: register(libc::REG_RBP),
        ..Interrupted::default()
    }
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::ucontext_t) -> Interrupted {
    let machine = &context.uc_mcontext;
    Interrupted {
        program_counter: machine.pc,
        stack_pointer: machine.sp,
        frame_pointer: machine.regs[29],
        link_register: Some(machine.regs[30]),
        ..Interrupted::default()
    }
}

fn our_handler() -> libc::sighandler_t {
    // A function may have several addresses, and a static has one value.
    static HANDLER: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) = handle;
    HANDLER as libc::sighandler_t
}

fn current_handler() -> libc::sighandler_t {
    // SAFETY: a `sigaction` is plain data. With no new action, the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGNAL, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

/// Keeps `dlclose` from unmapping the handler, if traceme is part of a shared library.
fn stay_loaded() {
    // SAFETY: a `Dl_info` is plain data, which `dladdr` fills in, and its name is live while this code is loaded. With
    // these flags `dlopen` loads nothing and runs nothing.
    unsafe {
        let mut ours: libc::Dl_info = mem::zeroed();
        let mut program: libc::Dl_info = mem::zeroed();
        libc::dladdr(libc::getauxval(libc::AT_PHDR) as *const c_void, &mut program);
        if libc::dladdr(our_handler() as *const c_void, &mut ours) != 0 && ours.dli_fbase != program.dli_fbase {
            libc::dlopen(ours.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

/// The right to take samples from the handler. Once it is dropped, the handler returns at once.
pub struct SignalHandler {
    slots: &'static [Slot],
}

impl SignalHandler {
    /// `None` if the program has its own use for the signal, as Go's runtime has, or another sampler is at work.
    pub fn install() -> Option<Self> {
        if ![libc::SIG_DFL, our_handler()].contains(&current_handler()) {
            return None;
        }
        let is_same_process = PROCESS_ID.swap(std::process::id(), Relaxed) == std::process::id();
        if IS_SAMPLING.swap(true, Acquire) && is_same_process {
            return None;
        }
        let earlier = shared().filter(|_| is_same_process);
        // SAFETY: zeros are a valid slot, and a free one.
        let new_slots = || &*Box::leak(unsafe { Box::<[Slot]>::new_zeroed_slice(SLOTS).assume_init() });
        let slots = earlier.map_or_else(new_slots, |earlier| earlier.slots);
        let sandbox = Sandbox::now();
        if earlier.is_none_or(|earlier| earlier.sandbox != sandbox) {
            SHARED.store(Box::into_raw(Box::new(Shared { slots, sandbox })), Release);
        }
        let mut handler = Self { slots };
        // What an earlier sampler left is not of this capture.
        handler.drain(|_, _| {});

        stay_loaded();
        // SAFETY: a `sigaction` is plain data, and the handler has the signature that `SA_SIGINFO` asks for.
        let status = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = our_handler();
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            // No handler of the program's may run on top of ours, as the alternate stack is small.
            action.sa_mask = all_but_faults();
            libc::sigaction(SIGNAL, &action, ptr::null_mut())
        };
        (status == 0).then_some(handler)
    }

    /// Whether the program has left the handler in place.
    pub fn is_installed(&self) -> bool {
        current_handler() == our_handler()
    }

    /// Gives each new sample, with its stack, to `each`. Returns how many were lost. It makes no system call.
    pub fn drain(&mut self, mut each: impl FnMut(Interrupted, &[u8])) -> u64 {
        for slot in self.slots {
            if slot.state.load(Acquire) == FULL {
                // SAFETY: no handler writes to a full slot, and only this value frees one.
                let (interrupted, stack, len) =
                    unsafe { (*slot.interrupted.get(), &*slot.stack.get(), *slot.stack_len.get()) };
                each(interrupted, &stack[..len]);
                slot.state.store(FREE, Release);
            }
        }
        LOST.swap(0, Relaxed)
    }
}

impl Drop for SignalHandler {
    fn drop(&mut self) {
        IS_SAMPLING.store(false, Release);
    }
}

/// A timer that signals a thread after each period of its CPU time. The child of a `fork` has none, and `exec` ends it.
pub struct CpuTimer {
    id: libc::timer_t,
    sandbox: Sandbox,
}

impl CpuTimer {
    pub fn start(thread: u32, period_ns: u64) -> io::Result<Self> {
        let period =
            libc::timespec { tv_sec: (period_ns / 1_000_000_000) as _, tv_nsec: (period_ns % 1_000_000_000) as _ };
        let times = libc::itimerspec { it_interval: period, it_value: period };
        // SAFETY: a `sigevent` is plain data, and the pointers are to live values. The system refuses a thread of
        // another process.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = thread as c_int;
            event.sigev_signo = SIGNAL;
            event.sigev_value.sival_ptr = mark();
            let mut id = ptr::null_mut();
            if libc::timer_create(thread_clock_id(thread, CpuClock::Exact), &mut event, &mut id) != 0 {
                return Err(io::Error::last_os_error());
            }
            let timer = Self { id, sandbox: Sandbox::now() };
            if libc::timer_settime(id, 0, &times, ptr::null_mut()) != 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(timer)
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // A new filter may kill for the call. The timer then runs on, and the handler does nothing.
        if !self.sandbox.is_stricter_now() {
            // SAFETY: the timer is this value's own.
            unsafe { libc::timer_delete(self.id) };
        }
    }
}
