//! The system's own threads.
//!
//! The standard library's take a lock of its own as they start and end, which the child of a `fork` may find held for
//! ever. They also abort the process if they find no memory for their signal stack.

use std::cell::Cell;
use std::mem;

pub use os::Native;

use super::signals::with_all_blocked;

thread_local! {
    /// Whether traceme started this thread. Set first of all, as even freeing may call an allocator that traces.
    pub static IS_OURS: Cell<bool> = const { Cell::new(false) };
}

/// The closure that a thread runs. It must not unwind.
type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Running threads, which are joined when this is dropped.
struct Started(Vec<Native>);

impl Drop for Started {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            thread.join();
        }
    }
}

/// Runs each of `works` on its own thread, if one can be started, and `own` on this one. Returns when all are done.
pub fn run_beside<T>(name: &str, works: Vec<Work<'_>>, own: impl FnOnce() -> T) -> T {
    let mut started = Started(Vec::with_capacity(works.len()));
    for work in works {
        // SAFETY: only the lifetime changes. `started` joins the thread before this function returns or unwinds, and a
        // work that gets no thread is dropped at once, so nothing that it borrows is used after that.
        let work = unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) };
        started.0.extend(with_all_blocked(|| Native::start(name, work)));
    }
    own()
}

/// Leaves the calling thread with an empty descriptor table of its own. False if the system does not allow it.
#[cfg(linux)]
pub fn take_own_descriptors() -> bool {
    // It takes a process to have one table, so it would report races between different files with one number.
    if cfg!(thread_sanitizer) {
        return false;
    }
    // SAFETY: with this flag the descriptors are closed only in the thread's new copy of the table. The thread has only
    // just started, and `KeptFile` keeps it from using a file of another table.
    if unsafe { libc::syscall(libc::SYS_close_range, 0, libc::c_uint::MAX, libc::CLOSE_RANGE_UNSHARE) } != 0 {
        return false;
    }
    // Or a panic's message would go into the first files that the thread opens. These take no writes.
    for _standard_stream in 0..3 {
        mem::forget(std::fs::File::open("/"));
    }
    true
}

#[cfg(not(linux))]
pub fn take_own_descriptors() -> bool {
    false
}

#[cfg(posix)]
mod os {
    use std::ffi::{CString, c_void};
    use std::{io, mem, ptr};

    use super::Work;

    /// The standard library's default stack size. Only the pages that are used take memory.
    const STACK_BYTES: usize = 2 << 20;
    /// Linux refuses a longer name.
    const NAME_BYTES: usize = 15;

    /// A pthread handle. Dropping it detaches the thread.
    pub struct Native(libc::pthread_t);

    // SAFETY: a thread's id may be used on any thread, though on some systems it is a pointer.
    unsafe impl Send for Native {}
    // SAFETY: a shared reference offers nothing.
    unsafe impl Sync for Native {}

    struct Start {
        name: CString,
        work: Work<'static>,
    }

    extern "C" fn run(start: *mut c_void) -> *mut c_void {
        super::IS_OURS.set(true);
        // SAFETY: `Native::start` leaked this box for this thread alone.
        let Start { name, work } = *unsafe { Box::from_raw(start.cast::<Start>()) };
        #[cfg(linux)]
        let _ = rustix::thread::set_name(&name);
        drop(name);
        work();
        ptr::null_mut()
    }

    impl Native {
        pub fn start(name: &str, work: Work<'static>) -> io::Result<Self> {
            let name = CString::new(&name[..name.floor_char_boundary(NAME_BYTES)])?;
            let start = Box::into_raw(Box::new(Start { name, work }));
            // SAFETY: both types are plain data, which the calls fill in before anything reads them. The box goes to
            // the new thread, or is taken back if there is none.
            unsafe {
                let mut id: libc::pthread_t = mem::zeroed();
                let mut attributes: libc::pthread_attr_t = mem::zeroed();
                libc::pthread_attr_init(&mut attributes);
                libc::pthread_attr_setstacksize(&mut attributes, STACK_BYTES);
                let error = libc::pthread_create(&mut id, &attributes, run, start.cast());
                libc::pthread_attr_destroy(&mut attributes);
                if error != 0 {
                    drop(Box::from_raw(start));
                    return Err(io::Error::from_raw_os_error(error));
                }
                Ok(Self(id))
            }
        }

        /// Waits for the thread to end. Returns at once if called on that thread.
        pub fn join(self) {
            // SAFETY: the thread has been neither joined nor detached, and is not detached after this join.
            unsafe {
                if libc::pthread_equal(self.0, libc::pthread_self()) == 0 {
                    libc::pthread_join(self.0, ptr::null_mut());
                    mem::forget(self);
                }
            }
        }
    }

    impl Drop for Native {
        fn drop(&mut self) {
            // SAFETY: the thread has been neither joined nor detached.
            unsafe { libc::pthread_detach(self.0) };
        }
    }
}

#[cfg(not(posix))]
mod os {
    use std::{io, thread};

    pub struct Native(thread::JoinHandle<()>);

    impl Native {
        pub fn start(name: &str, work: super::Work<'static>) -> io::Result<Self> {
            let run = move || {
                super::IS_OURS.set(true);
                work();
            };
            thread::Builder::new().name(name.into()).spawn(run).map(Self)
        }

        pub fn join(self) {
            if self.0.thread().id() != thread::current().id() {
                let _ = self.0.join();
            }
        }
    }
}
