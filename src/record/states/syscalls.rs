//! What a thread that is blocked in a system call waits for.

use crate::trace::model::Seen;

/// The kind of wait for system call `number`. `None` for `restart_syscall`, which resumes an earlier call.
#[cfg(all(linux, target_pointer_width = "64"))]
pub fn blocked_in(number: i64) -> Option<Seen> {
    use libc::*;
    /// Linux 6.7 added it, under one number on every architecture.
    const FUTEX_WAIT_CALL: i64 = SYS_futex_waitv + 6;
    #[allow(non_upper_case_globals, reason = "the C library's names")]
    let seen = match number {
        SYS_restart_syscall => return None,
        SYS_futex | SYS_futex_waitv | FUTEX_WAIT_CALL | SYS_flock => Seen::Lock,
        SYS_read | SYS_readv | SYS_pread64 | SYS_preadv | SYS_preadv2 => Seen::Read,
        SYS_recvfrom | SYS_recvmsg | SYS_recvmmsg => Seen::Read,
        SYS_write | SYS_writev | SYS_pwrite64 | SYS_pwritev | SYS_pwritev2 => Seen::Write,
        SYS_sendto | SYS_sendmsg | SYS_sendmmsg | SYS_fsync | SYS_fdatasync => Seen::Write,
        SYS_nanosleep | SYS_clock_nanosleep => Seen::Sleep,
        SYS_ppoll | SYS_pselect6 | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_io_uring_enter => Seen::Poll,
        SYS_accept | SYS_accept4 | SYS_connect => Seen::Poll,
        #[cfg(target_arch = "x86_64")]
        SYS_poll | SYS_select | SYS_epoll_wait => Seen::Poll,
        _ => Seen::Blocked,
    };
    Some(seen)
}

#[cfg(not(all(linux, target_pointer_width = "64")))]
pub fn blocked_in(_number: i64) -> Option<Seen> {
    Some(Seen::Blocked)
}
