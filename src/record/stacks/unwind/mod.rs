//! From a thread's registers and stack to the places in its code that it will return to.
//!
//! All that it reads is a copy, so no contents of memory and no `dlclose` can make it fault.

mod entry;
mod functions;
mod images;
#[cfg(target_arch = "aarch64")]
mod leaf;
mod loads;
mod machine;
mod memory;
mod prologue;
mod unwinder;

pub use unwinder::Unwinder;
