//! Time by step, on one host and matched over many.

pub(crate) mod arguments;
pub(crate) mod comparable;
pub(crate) mod condition;
pub(crate) mod host;
pub(crate) mod inner;
mod left_out;
mod matching;
pub(crate) mod outside;
pub(crate) mod packed;
pub(crate) mod row;
pub(crate) mod run;
pub(crate) mod selector;
mod sums;
pub(crate) mod table;
