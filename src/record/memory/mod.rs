//! How much memory the process may still use, and how much of that a capture or a profile may take.

mod allowance;
mod budget;

pub use crate::host::headroom::by_address_space as address_space_left;
pub use allowance::{Allowance, may_grow_to};
pub use budget::{Budget, Limit, available};
