//! The wrapper as an allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use traceme::stats::{OpQuery, OpTable};
use traceme::{CountingAllocator, trace_me};

use crate::child;
use crate::support::{allocate, allocations, start};

static ZEROED: AtomicUsize = AtomicUsize::new(0);
static GROWN: AtomicUsize = AtomicUsize::new(0);

/// It refuses to grow a block.
struct Inner;

// SAFETY: every call is passed on to the system's allocator, or fails.
unsafe impl GlobalAlloc for Inner {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ZEROED.fetch_add(1, Relaxed);
        // SAFETY: as the caller promises.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, _: *mut u8, _: Layout, _: usize) -> *mut u8 {
        GROWN.fetch_add(1, Relaxed);
        std::ptr::null_mut()
    }
}

#[test]
fn zeroing_and_growing_are_passed_on_and_a_failure_does_not_count() {
    child::alone(|| {
        let allocator = CountingAllocator::new(Inner);
        let layout = Layout::new::<[u8; 100]>();
        let tracer = start();
        {
            trace_me!("op");
            // SAFETY: the block is used with its own layout, and stays valid when it cannot grow.
            unsafe {
                let block = allocator.alloc_zeroed(layout);
                assert!(allocator.realloc(block, layout, 200).is_null());
                allocator.dealloc(block, layout);
            }
        }
        assert_eq!((ZEROED.load(Relaxed), GROWN.load(Relaxed)), (1, 1));
        assert_eq!(allocations(&tracer.stop(), "op"), Some(1));
    });
}

#[test]
fn growing_a_block_is_one_allocation_of_its_new_size() {
    child::alone(|| {
        let tracer = start();
        {
            trace_me!("grow");
            black_box(Vec::<u8>::with_capacity(10)).reserve_exact(500);
        }
        let rows = OpTable::of(&tracer.stop(), &OpQuery::default()).rows();
        assert_eq!((rows[0].allocations, rows[0].allocated_bytes), (Some(2), Some(510)));
    });
}

#[test]
fn it_counts_while_a_threads_locals_are_destroyed() {
    struct Farewell;

    impl Drop for Farewell {
        fn drop(&mut self) {
            trace_me!("farewell");
            allocate(5000);
        }
    }

    thread_local!(static FAREWELL: Farewell = const { Farewell });

    child::alone(|| {
        let tracer = start();
        let work = || {
            FAREWELL.with(|_| ());
            trace_me!("work");
        };
        thread::spawn(work).join().unwrap();
        assert_eq!(allocations(&tracer.stop(), "farewell"), Some(5000));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_child_of_a_fork_counts_its_own_scopes() {
    child::alone(|| {
        let tracer = start();
        let across = traceme::trace_guard!("across");
        // SAFETY: the child does only what glibc allows there.
        let child = unsafe { libc::fork() };
        if child == 0 {
            {
                trace_me!("in the child");
                allocate(5000);
            }
            drop(across);
            let is_right = allocations(&tracer.stop(), "in the child") == Some(5000);
            std::process::exit(if is_right { 0 } else { 1 });
        }
        let mut status = -1;
        // SAFETY: the pointer is to a live value.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
    });
}
