//! Recording, through the public API. A test isolates its capture where it can. It runs in a process of its own if it
//! depends on no other capture running, on exact memory, on activities, or on threads that no link leads to.

#[cfg(not(feature = "off"))]
mod activities;
#[cfg(not(feature = "off"))]
mod arguments;
#[cfg(not(feature = "off"))]
mod captures;
mod child;
#[cfg(not(feature = "off"))]
mod dumps;
#[cfg(not(feature = "off"))]
mod files;
#[cfg(not(feature = "off"))]
mod filters;
#[cfg(not(feature = "off"))]
mod isolation;
#[cfg(not(feature = "off"))]
mod long_lived;
#[cfg(not(feature = "off"))]
mod long_values;
#[cfg(not(feature = "off"))]
mod macros;
#[cfg(feature = "off")]
mod off;
#[cfg(not(feature = "off"))]
mod overlap;
#[cfg(not(feature = "off"))]
mod panics;
#[cfg(not(feature = "off"))]
mod pool;
#[cfg(not(feature = "off"))]
mod ranges;
#[cfg(not(feature = "off"))]
mod ring;
mod runner;
#[cfg(not(feature = "off"))]
mod sites;
#[cfg(not(feature = "off"))]
mod sums;
#[cfg(not(feature = "off"))]
mod support;
#[cfg(all(linux, not(feature = "off")))]
mod thread_states;
#[cfg(not(feature = "off"))]
mod threads;
#[cfg(not(feature = "off"))]
mod watchdog;
