//! Whatever a thread's stack pointer leads to, sampling does not fault.

use std::time::Duration;
use std::{io, mem, ptr, thread};

use traceme::stats::FunctionQuery;

use super::sampled::*;
use super::support::*;
use super::unix;

cases! {
    a_stack_pointer_in_garbage_or_beside_a_hole_harms_nothing: moves_its_stack_pointer needs Perf,
    a_thread_with_no_room_for_a_signal_is_sampled_by_default: has_no_room needs Perf,
    a_handler_that_works_on_an_alternate_stack_is_sampled: works_in_a_handler needs Perf,
}

/// A whole number of pages of any size.
const REGION_BYTES: usize = 64 << 10;

/// Counts down and then sleeps for `nap`, with its stack and frame pointers at `address`. It touches no stack meanwhile.
#[inline(never)]
fn spin_with_stack_at(address: usize, nap: Duration) {
    let turns = 2_000_000_u64;
    let nap = libc::timespec { tv_sec: 0, tv_nsec: nap.subsec_nanos().into() };
    // SAFETY: both registers are restored, and nothing uses them meanwhile. A handler runs on the alternate stack.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(
            "mov r12, rsp", "mov r13, rbp", "mov rsp, rdx", "mov rbp, rdx",
            "2:", "dec r8", "jnz 2b",
            "syscall",
            "mov rsp, r12", "mov rbp, r13",
            in("rdx") address, inout("r8") turns => _,
            inout("rax") libc::SYS_nanosleep => _, in("rdi") &nap, in("rsi") 0,
            out("r12") _, out("r13") _, out("rcx") _, out("r11") _,
        );
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!(
            "mov x9, sp", "mov x10, x29", "mov sp, x2", "mov x29, x2",
            "2:", "subs x3, x3, 1", "b.ne 2b",
            "svc 0",
            "mov sp, x9", "mov x29, x10",
            in("x2") address, inout("x3") turns => _,
            in("x8") libc::SYS_nanosleep, inout("x0") &nap => _, in("x1") 0,
            out("x9") _, out("x10") _,
        );
    }
}

/// Memory between two regions that fault, filled with what `word` gives for each address. Returns its start.
fn between_holes(mut word: impl FnMut(usize) -> usize) -> usize {
    let (below, rest) = unix::map(3 * REGION_BYTES).split_at_mut(REGION_BYTES);
    let (middle, above) = rest.split_at_mut(REGION_BYTES);
    unix::forbid(below);
    unix::forbid(above);
    for bytes in middle.chunks_mut(size_of::<usize>()) {
        bytes.copy_from_slice(&word(bytes.as_ptr() as usize).to_ne_bytes());
    }
    middle.as_ptr() as usize
}

fn moves_its_stack_pointer(way: &str) {
    let tracer = start(way);
    let code = busy_function as *const () as usize;
    let noise = between_holes(|address| address.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let returns = between_holes(|address| code + address.wrapping_mul(7919) % 100_000);
    let circle = between_holes(|address| if address.is_multiple_of(16) { address } else { code + 20 });
    let end = noise + REGION_BYTES;
    for address in [noise, returns, circle, end - 16, end, 0, usize::MAX - 15] {
        // SAFETY: `errno` is this thread's own.
        unsafe { *libc::__errno_location() = libc::EDOM };
        repeat_for(A_WHILE / 4, || spin_with_stack_at(address, Duration::ZERO));
        spin_with_stack_at(address, DEADLINE);
        assert_eq!(io::Error::last_os_error().raw_os_error(), Some(libc::EDOM));
    }
    // The sampler has lived through it.
    work_on_a_thread();
    let profile = tracer.stop();
    assert!(has_run(&profile, FunctionQuery::default(), "spin_with_stack_at"));
    assert!(has_run(&profile, FunctionQuery::default(), "work_on_a_thread"));
}

fn a_stack_pointer_in_garbage_or_beside_a_hole_harms_nothing(scene: &Scene) {
    for way in WAYS {
        scene.run(way, &[]);
    }
}

fn set_alternate_stack(stack: Option<&'static mut [u8]>) {
    let stack = match stack {
        Some(stack) => libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() },
        None => libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 },
    };
    // SAFETY: the memory is given up to the system for good.
    assert_eq!(unsafe { libc::sigaltstack(&stack, ptr::null_mut()) }, 0);
}

fn has_no_room(_: &str) {
    let tracer = start("perf");
    let work = || {
        // As a thread that C started.
        set_alternate_stack(None);
        let nearly_full = between_holes(|_| 0) + 256;
        repeat_for(A_WHILE, || spin_with_stack_at(nearly_full, Duration::ZERO));
    };
    thread::Builder::new().stack_size(16 << 10).spawn(work).unwrap().join().unwrap();
    assert!(has_run(&tracer.stop(), FunctionQuery::default(), "spin_with_stack_at"));
}

fn a_thread_with_no_room_for_a_signal_is_sampled_by_default(scene: &Scene) {
    scene.run("", &[]);
}

fn works_in_a_handler(way: &str) {
    extern "C" fn work(_: libc::c_int) {
        busy_function(A_WHILE);
    }
    let tracer = start(way);
    // A timer's signal needs room on top of the handler. Without one, the standard library's small stack is enough.
    if way == "timers" {
        set_alternate_stack(Some(unix::map(REGION_BYTES)));
    }
    // SAFETY: a `sigaction` is plain data, and the handler only counts and reads a clock.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = work as *const () as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut());
        libc::raise(libc::SIGUSR1);
    }
    assert!(names_busy_function(&tracer.stop()));
}

fn a_handler_that_works_on_an_alternate_stack_is_sampled(scene: &Scene) {
    for way in WAYS {
        scene.run(way, &[]);
    }
}
