//! The process's end, its children, and the size of its pages.

/// Runs `callback` when `main` returns or `exit` is called, or before a library that this is part of is unloaded.
pub fn at_exit(callback: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: this is the C standard's `atexit`, which only stores the function.
    unsafe { atexit(callback) };
}

#[cfg(posix)]
pub fn on_fork_in_child(callback: extern "C" fn()) {
    // SAFETY: `pthread_atfork` only stores the function, and forgets it if its library is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(callback)) };
}

#[cfg(not(posix))]
pub fn on_fork_in_child(_callback: extern "C" fn()) {}

/// The page size, from `sysconf`. rustix reads the auxiliary vector, which may open a file, and faults under Valgrind.
#[cfg(posix)]
pub fn page_size() -> usize {
    // SAFETY: `sysconf` only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
