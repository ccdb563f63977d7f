//! Time by function, from samples of threads' stacks.

#[cfg(feature = "stacks")]
pub(crate) mod naming;
pub(crate) mod owners;
pub(crate) mod sampled;
pub(crate) mod scopes;
pub(crate) mod stack;
mod symbol;
pub(crate) mod table;
