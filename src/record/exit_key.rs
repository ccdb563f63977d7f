//! A second way to hear of a thread's end, for one whose first event comes from a C library's key destructor. glibc has
//! run the destructors of thread-locals by then and never runs a new one, but it does run that of a key set so late.

pub use os::{arm, create, disarm};

#[cfg(target_os = "linux")]
mod os {
    use std::ffi::c_void;
    use std::ptr;

    use once_cell::sync::OnceCell;

    static KEY: OnceCell<libc::pthread_key_t> = OnceCell::new();

    extern "C" fn on_exit(_: *mut c_void) {
        crate::record::local::retire();
    }

    /// For the start of a capture, so that recording threads never wait for it. Does nothing if no key is left.
    pub fn create() {
        let _ = KEY.get_or_try_init(|| {
            let mut key = 0;
            // SAFETY: the pointer is to a live value. `on_exit` stays loaded while it is armed, as the thread's
            // `Retirement` is then pending, and glibc does not unload a library with a pending destructor.
            let status = unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) };
            if status == 0 { Ok(key) } else { Err(()) }
        });
    }

    pub fn arm() {
        set(ptr::dangling());
    }

    pub fn disarm() {
        set(ptr::null());
    }

    fn set(value: *const c_void) {
        if let Some(key) = KEY.get() {
            // SAFETY: the key is never deleted, and its value is never read through.
            unsafe { libc::pthread_setspecific(*key, value) };
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub fn create() {}
    pub fn arm() {}
    pub fn disarm() {}
}
