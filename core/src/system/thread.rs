//! The calling thread's locals, and its name and id, also on a thread that C made or that is ending.

use std::thread::LocalKey;

pub use os::{system_id, with_name, with_system_name};

/// As `LocalKey::with`, but always inlined. That one is not if `visit` is large, and the compiler then no longer sees
/// that a call site's values have constant types.
#[inline(always)]
pub fn with_local<T, R>(key: &'static LocalKey<T>, visit: impl FnOnce(&T) -> R) -> R {
    let value = key.with(std::ptr::from_ref);
    // SAFETY: a thread-local stays in place until its own thread destroys it, which cannot happen while that thread is
    // in `visit`. The reference does not outlive the call.
    visit(unsafe { &*value })
}

/// Calls `visit` with Rust's name for the thread, if it has one.
fn with_rust_name(visit: impl FnOnce(Option<&str>)) {
    // `thread::current` panics in the last moments of a thread.
    let thread = std::panic::catch_unwind(std::thread::current).ok();
    visit(thread.as_ref().and_then(|thread| thread.name()));
}

#[cfg(linux)]
mod os {
    use std::ffi::CStr;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;

    /// The kernel keeps 15 bytes of a name, and a NUL.
    const NAME_BYTES: usize = 16;

    pub fn system_id() -> u64 {
        // SAFETY: `gettid` takes nothing and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as u64 }
    }

    /// Calls `visit` with the name, which is empty if the thread was given none.
    ///
    /// Only Rust knows a long name whole, but asking it panics in a C library's thread-exit callback. A thread that has
    /// a signal stack has not begun to exit, and in a Rust program all of Rust's threads have one. Where none is seen
    /// to, as in a plugin, Rust is asked only if the kernel's name may have been cut.
    pub fn with_name(visit: impl FnOnce(&str)) {
        static HAS_SEEN_SIGNAL_STACK: AtomicBool = AtomicBool::new(false);
        let has_signal_stack = has_signal_stack();
        let others_have_one = HAS_SEEN_SIGNAL_STACK.fetch_or(has_signal_stack, Relaxed);
        if system_id() == u64::from(std::process::id()) {
            return visit("main");
        }
        if has_signal_stack {
            return super::with_rust_name(|name| visit(name.unwrap_or_default()));
        }
        with_system_name(|system_name| {
            // The kernel may have cut it in the middle of a character of four bytes.
            let may_be_cut = system_name.len() + 4 >= NAME_BYTES;
            if may_be_cut && !others_have_one && cfg!(panic = "unwind") {
                super::with_rust_name(|name| visit(name.unwrap_or(system_name)));
            } else {
                visit(system_name);
            }
        });
    }

    pub fn with_system_name(visit: impl FnOnce(&str)) {
        let mut buffer = [0_u8; NAME_BYTES];
        // SAFETY: `PR_GET_NAME` writes at most `NAME_BYTES` to the buffer.
        unsafe { libc::prctl(libc::PR_GET_NAME, buffer.as_mut_ptr()) };
        let name = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_bytes();
        visit(name.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    }

    fn has_signal_stack() -> bool {
        // SAFETY: a `stack_t` is plain integers and a pointer that may be null.
        let mut stack: libc::stack_t = unsafe { std::mem::zeroed() };
        // SAFETY: with no new stack, the call only fills in the live value.
        let status = unsafe { libc::sigaltstack(std::ptr::null(), &mut stack) };
        status == 0 && stack.ss_flags & libc::SS_DISABLE == 0
    }
}

#[cfg(not(linux))]
mod os {
    pub fn with_name(visit: impl FnOnce(&str)) {
        super::with_rust_name(|name| visit(name.unwrap_or_default()));
    }

    pub fn with_system_name(visit: impl FnOnce(&str)) {
        visit("");
    }

    #[cfg(target_vendor = "apple")]
    pub fn system_id() -> u64 {
        let mut id = 0;
        // SAFETY: a thread of 0 means the calling one, and the pointer is to a live value.
        unsafe { libc::pthread_threadid_np(0, &mut id) };
        id
    }

    #[cfg(windows)]
    pub fn system_id() -> u64 {
        #[link(name = "kernel32")]
        unsafe extern "system" {
            safe fn GetCurrentThreadId() -> u32;
        }
        GetCurrentThreadId().into()
    }

    /// 0 stands for unknown.
    #[cfg(not(any(target_vendor = "apple", windows)))]
    pub fn system_id() -> u64 {
        0
    }
}
