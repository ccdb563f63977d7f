//! From a thread's registers and stack to the places in its code that it will return to.
//!
//! All that it reads is a copy, so no contents of memory and no `dlclose` can make it fault.

mod entry;
mod functions;
mod images;
mod loads;
mod machine;
mod memory;
#[cfg(target_arch = "x86_64")]
mod prologue;
mod unwinder;

pub use unwinder::Unwinder;
