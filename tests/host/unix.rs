//! The system calls of a host's habits.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};
use std::{fs, io, mem, ptr};

#[track_caller]
fn check(status: impl Into<i64>) {
    assert!(status.into() >= 0, "{}", io::Error::last_os_error());
}

/// `None` in the child.
pub fn fork() -> Option<libc::pid_t> {
    // SAFETY: these programs do in a child only what glibc allows there.
    let child = unsafe { libc::fork() };
    check(child);
    (child != 0).then_some(child)
}

/// As `fork`, without the C library's handlers. Only a program whose other threads are idle may.
pub fn bare_clone() -> Option<libc::pid_t> {
    // SAFETY: with no stack and only the signal as flags, it is a plain fork.
    let child = unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) };
    check(child);
    (child != 0).then_some(child as libc::pid_t)
}

pub fn wait(child: libc::pid_t) -> ExitStatus {
    let mut status = 0;
    // SAFETY: the pointer is to a live value.
    check(unsafe { libc::waitpid(child, &mut status, 0) });
    ExitStatus::from_raw(status)
}

/// Runs no handlers.
pub fn exit_at_once() -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(0) }
}

pub fn signal_process(signal: libc::c_int) {
    // SAFETY: `kill` touches no memory.
    check(unsafe { libc::kill(libc::getpid(), signal) });
}

pub fn die() -> ! {
    signal_process(libc::SIGKILL);
    unreachable!()
}

pub fn restore_default(signal: libc::c_int) {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

pub fn handle_by_doing_nothing(signal: libc::c_int) {
    extern "C" fn handle(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(signal, handle as *const () as libc::sighandler_t) };
}

/// False if the process may not.
pub fn lock_future_memory() -> bool {
    // SAFETY: it touches no memory.
    rustix::process::geteuid().is_root() && unsafe { libc::mlockall(libc::MCL_FUTURE) } == 0
}

/// Blocks it on this thread, sends it to the process, gives any other thread time to take it, and takes it.
pub fn send_and_take(signal: libc::c_int) -> libc::c_int {
    // SAFETY: a `sigset_t` is plain integers, and the pointers are to live values.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut());
        signal_process(signal);
        std::thread::sleep(std::time::Duration::from_millis(20));
        let mut taken = 0;
        libc::sigwait(&set, &mut taken);
        taken
    }
}

pub fn close(descriptor: libc::c_int) {
    // SAFETY: the programs own no file that has one of the numbers which they close.
    unsafe { libc::close(descriptor) };
}

pub fn close_all_above_standard_error() {
    (3..1024).for_each(close);
}

/// Makes this descriptor a pipe whose reader has gone.
pub fn break_pipe(descriptor: libc::c_int) {
    let (_, writer) = io::pipe().unwrap();
    // SAFETY: it replaces a standard stream, which no value owns.
    check(unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&writer), descriptor) });
}

pub fn set_limit(resource: rustix::process::Resource, most: u64) {
    rustix::process::setrlimit(resource, rustix::process::Rlimit { current: Some(most), maximum: Some(most) }).unwrap();
}

pub fn thread_count() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

/// With the one that lists them.
pub fn descriptors() -> Vec<String> {
    fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

pub fn enter_user_namespace() -> io::Result<()> {
    // SAFETY: it touches no memory.
    if unsafe { libc::unshare(libc::CLONE_NEWUSER) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub fn name_this_thread(name: &std::ffi::CStr) {
    // SAFETY: the name is a live C string, and the thread is the caller.
    assert_eq!(unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) }, 0);
}

pub const KILL: u32 = libc::SECCOMP_RET_KILL_PROCESS;

/// The call is not made, and gives this error, or with 0 success.
pub const fn answer(error: libc::c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | error as u32
}

#[derive(Clone, Copy)]
pub enum Threads {
    This = 0,
    All = libc::SECCOMP_FILTER_FLAG_TSYNC as isize,
}

fn statement(code: u32, k: u32) -> libc::sock_filter {
    libc::sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

/// Of the word at this offset of a call's `seccomp_data`.
fn load(offset: u32) -> libc::sock_filter {
    statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset)
}

fn skip_unless(value: u32, statements: u8) -> libc::sock_filter {
    libc::sock_filter { jf: statements, ..statement(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value) }
}

/// Adds a seccomp filter that takes this `action` for these system calls.
pub fn filter(calls: &[libc::c_long], action: u32, threads: Threads) {
    let mut program = vec![load(0)];
    for call in calls {
        program.extend([skip_unless(*call as u32, 1), statement(libc::BPF_RET | libc::BPF_K, action)]);
    }
    install(program, threads);
}

/// As a kernel does that is older than this advice to `madvise`.
pub fn refuse_advice(advice: libc::c_int) {
    const THIRD_ARGUMENT: u32 = 32;
    let is_madvise = [load(0), skip_unless(libc::SYS_madvise as u32, 3)];
    let refuse = [
        load(THIRD_ARGUMENT),
        skip_unless(advice as u32, 1),
        statement(libc::BPF_RET | libc::BPF_K, answer(libc::EINVAL)),
    ];
    install([&is_madvise[..], &refuse].concat(), Threads::This);
}

fn install(mut program: Vec<libc::sock_filter>, threads: Threads) {
    program.push(statement(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW));
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).unwrap();
    // SAFETY: the kernel only reads the program, which is live.
    check(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, threads as libc::c_ulong, &program)
    });
}

/// Every way to open a file by its path.
pub const OPENS: &[libc::c_long] = &[
    libc::SYS_openat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_open,
];

fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() }
}

/// False if the system does not have it.
pub fn wait_in_epoll_pwait2(time: Duration) -> bool {
    let mut event = libc::epoll_event { events: 0, u64: 0 };
    // SAFETY: the pointers are to live values, and there is room for the one event that is asked for.
    unsafe { libc::syscall(libc::SYS_epoll_pwait2, libc::epoll_create1(0), &mut event, 1, &timespec(time), 0, 0) == 0 }
}

/// False if the system does not have it.
pub fn wait_in_futex_waitv(time: Duration) -> bool {
    const OF_32_BITS: u64 = 2;
    let word = 0_u32;
    let waiter = [0, ptr::from_ref(&word) as u64, OF_32_BITS];
    let until = timespec(SystemTime::UNIX_EPOCH.elapsed().unwrap() + time);
    // SAFETY: the waiter has the layout of a `futex_waitv`, and the pointers are to live values.
    unsafe { libc::syscall(libc::SYS_futex_waitv, &waiter, 1, 0, &until, libc::CLOCK_REALTIME) };
    io::Error::last_os_error().kind() == io::ErrorKind::TimedOut
}
