//! Hearing of a thread's end through a C library's key.
//!
//! A thread-local's destructor is not enough: glibc never runs one that is registered from a key's destructor, and
//! registering one waits for any library that is being loaded.

pub use os::{arm, disarm, suffices};

pub type OnExit = extern "C" fn(*mut std::ffi::c_void);

#[cfg(linux)]
mod os {
    use std::ffi::c_void;
    use std::ptr;
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::{AcqRel, Acquire};

    const NO_KEY: libc::pthread_key_t = libc::pthread_key_t::MAX;

    static KEY: AtomicU32 = AtomicU32::new(NO_KEY);

    /// Made without a lock, so that no thread waits for another. `NO_KEY` if the system has none left.
    fn key(on_exit: super::OnExit) -> libc::pthread_key_t {
        let mut key = KEY.load(Acquire);
        // SAFETY: the pointer is to a live value. `on_exit` stays loaded while it is armed: it is in the main program,
        // or the thread has a thread-local's destructor pending, and glibc does not unload a library that has one.
        if key != NO_KEY || unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) } != 0 {
            return KEY.load(Acquire);
        }
        if KEY.compare_exchange(NO_KEY, key, AcqRel, Acquire).is_err() {
            // SAFETY: another thread's key won, so nobody knows of this one.
            unsafe { libc::pthread_key_delete(key) };
        }
        KEY.load(Acquire)
    }

    /// Whether the key will do by itself. In a library, only a thread-local's destructor keeps `on_exit` loaded.
    pub fn suffices(on_exit: super::OnExit) -> bool {
        /// The program headers follow the ELF header at once.
        const NEAR_BYTES: usize = 4096;
        unsafe extern "C" {
            /// The linker's name for the ELF header of the program or library that this is in.
            static __ehdr_start: u8;
        }
        // SAFETY: `getauxval` only reads what the kernel gave the process.
        let main_program_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
        let is_in_main_program = main_program_headers.wrapping_sub((&raw const __ehdr_start).addr()) < NEAR_BYTES;
        is_in_main_program && key(on_exit) != NO_KEY
    }

    /// Every call must give the same function.
    pub fn arm(on_exit: super::OnExit) {
        set(key(on_exit), ptr::from_ref(&KEY).cast());
    }

    pub fn disarm() {
        set(KEY.load(Acquire), ptr::null());
    }

    fn set(key: libc::pthread_key_t, value: *const c_void) {
        if key != NO_KEY {
            // SAFETY: the key is never deleted, and its value is never read through.
            unsafe { libc::pthread_setspecific(key, value) };
        }
    }
}

#[cfg(not(linux))]
mod os {
    pub fn suffices(_on_exit: super::OnExit) -> bool {
        false
    }

    pub fn arm(_on_exit: super::OnExit) {}
    pub fn disarm() {}
}
