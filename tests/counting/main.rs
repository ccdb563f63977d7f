//! `CountingAllocator` as the global allocator, which takes a binary of its own.
#![cfg(all(feature = "analysis", not(feature = "off")))]
#![allow(unsafe_code)]

#[path = "../recording/child.rs"]
mod child;
mod counts;
#[cfg(linux)]
mod leaks;
#[path = "../recording/runner.rs"]
mod runner;
mod support;
mod wrapper;

use std::alloc::System;

use traceme::CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator<System> = CountingAllocator::new(System);
