//! The system calls of a host's habits.

use std::ffi::CStr;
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

/// Leaves the process as if a user with no privileges had started it.
pub fn become_unprivileged() {
    const NOBODY: u32 = 65534;
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(".", Some(NOBODY), Some(NOBODY)).unwrap();
        // SAFETY: these calls touch no memory.
        unsafe {
            check(libc::setgid(NOBODY));
            check(libc::setuid(NOBODY));
        }
        set_dumpable(true);
    }
}

pub fn set_dumpable(is_dumpable: bool) {
    use rustix::process::DumpableBehavior::{Dumpable, NotDumpable};
    rustix::process::set_dumpable_behavior(if is_dumpable { Dumpable } else { NotDumpable }).unwrap();
}

pub fn handler_of(signal: libc::c_int) -> libc::sighandler_t {
    // SAFETY: a `sigaction` is plain data. With no new action, the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        check(libc::sigaction(signal, ptr::null(), &mut action));
        action.sa_sigaction
    }
}

/// Runs `work` with every signal blocked, and then waits with none blocked. Returns whether a signal ended the wait.
pub fn is_interrupted_after(work: impl FnOnce()) -> bool {
    // SAFETY: a `sigset_t` is plain integers, and the pointers are to live values.
    unsafe {
        let (mut all, mut none, mut pending) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigemptyset(&mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, ptr::null_mut());
        work();
        libc::sigpending(&mut pending);
        let is_pending = (1..libc::SIGRTMAX()).any(|signal| libc::sigismember(&pending, signal) == 1);
        libc::ppoll(ptr::null_mut(), 0, &timespec(Duration::from_millis(1)), &none) != 0 || is_pending
    }
}

/// Maps memory that stays for as long as the process does.
pub fn map(len: usize) -> &'static mut [u8] {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the mapping is new, and is never unmapped.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), len, access, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        std::slice::from_raw_parts_mut(start.cast(), len)
    }
}

/// Makes whole pages fault when they are touched.
pub fn forbid(pages: &'static mut [u8]) {
    // SAFETY: this takes the only reference to the pages.
    check(unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), libc::PROT_NONE) });
}

#[track_caller]
pub fn lock_and_unlock(len: usize) {
    let memory = map(len).as_ptr().cast();
    // SAFETY: the range is mapped, and its contents stay.
    unsafe {
        check(libc::mlock(memory, len));
        check(libc::munlock(memory, len));
    }
}

/// Loads a library, and finds a function of it that takes a number.
pub fn load_library(path: &CStr, function: &CStr) -> (*mut libc::c_void, extern "C" fn(u64)) {
    // SAFETY: the tests' libraries run nothing as they load, and their functions have this signature.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "{path:?}");
        let function: Option<extern "C" fn(u64)> = mem::transmute(libc::dlsym(library, function.as_ptr()));
        (library, function.unwrap())
    }
}

/// Loads a library, calls its function, and unloads it.
pub fn call_in_library(path: &CStr, function: &CStr, number: u64) {
    let (library, function) = load_library(path, function);
    function(number);
    // SAFETY: nothing of the library is used again.
    check(unsafe { libc::dlclose(library) });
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

pub fn name_this_thread(name: &CStr) {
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
