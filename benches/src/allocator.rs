//! What `CountingAllocator` adds to an allocation and its free, and what a scope costs beside it.
//!
//! It is called as the compiler calls a global allocator, so that one process can set it beside the system's. Its first
//! block makes all scopes count, so those without it are measured in a process of their own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

use traceme::stats::{OpQuery, OpTable};
use traceme::{CountingAllocator, trace_me};

use crate::measure::{ns_each, ns_each_on_threads};
use crate::record;
use crate::rounds::{Processes, Rounds};
use crate::scopes::{Loop, SCOPES, Shape, assert_holds, start};

const ROUNDS: usize = 5;
const BLOCKS: usize = 2_000_000;
const BLOCK: Layout = Layout::new::<[u64; 8]>();

static COUNTING: CountingAllocator<System> = CountingAllocator::new(System);

pub fn print() {
    Processes::run("blocks").print_nanoseconds("ns for an allocation of 64 bytes and its free", 1);
    Processes::run("uncounted-scopes").print_ratios("a scope without the allocator");
    Processes::run("counted-scopes").print_ratios("a scope with it");
}

#[inline(never)]
fn allocate(allocator: &impl GlobalAlloc, layout: Layout) -> *mut u8 {
    // SAFETY: the layout has a size.
    unsafe { allocator.alloc(layout) }
}

/// # Safety
///
/// The block is from `allocate`, with the same arguments.
#[inline(never)]
unsafe fn free(allocator: &impl GlobalAlloc, block: *mut u8, layout: Layout) {
    // SAFETY: as the caller promises.
    unsafe { allocator.dealloc(block, layout) }
}

#[inline(always)]
fn allocate_and_free(allocator: &impl GlobalAlloc) {
    let layout = black_box(BLOCK);
    let block = black_box(allocate(allocator, layout));
    // SAFETY: it was just allocated.
    unsafe { free(allocator, block, layout) }
}

/// In a recorded scope, so that blocks are sampled.
fn ns_per_block(allocator: &(impl GlobalAlloc + Sync), threads: usize) -> f64 {
    ns_each_on_threads(threads, BLOCKS, || {
        trace_me!("blocks");
        for _ in 0..BLOCKS {
            allocate_and_free(allocator);
        }
    })
}

pub fn blocks() -> Rounds {
    let _tracer = start();
    Rounds::after_warm_up(ROUNDS, |table| {
        for (threads, column) in [(1, "1 thread"), (2, "2 threads")] {
            let plain = ns_per_block(&System, threads);
            table.add("the system's allocator", column, plain);
            table.add("added by counting", column, ns_per_block(&COUNTING, threads) - plain);
        }
    })
}

pub fn uncounted_scopes() -> Rounds {
    scopes(&System, None)
}

pub fn counted_scopes() -> Rounds {
    allocate_and_free(&COUNTING);
    scopes(&COUNTING, Some(SCOPES as u64))
}

fn scopes(allocator: &impl GlobalAlloc, expected: Option<u64>) -> Rounds {
    Rounds::after_warm_up(3, |table| {
        for shape in Shape::ALL {
            table.add("empty", shape.label(), record::capture(shape, 1));
            table.add("round an allocation, less that", shape.label(), round_allocation(shape, allocator, expected));
        }
    })
}

fn round_allocation(shape: Shape, allocator: &impl GlobalAlloc, expected: Option<u64>) -> f64 {
    let run = || ns_each(SCOPES, || shape.drive(Loop, |_| allocate_and_free(allocator)));
    let untraced = run();
    let tracer = start();
    let traced = run();
    let profile = tracer.stop();
    assert_holds(&profile, SCOPES);
    let rows = OpTable::of(&profile, &OpQuery::default()).rows();
    assert_eq!(rows.iter().map(|row| row.allocations).sum::<Option<u64>>(), expected, "allocations counted");
    traced - untraced
}
