//! Time by op.

pub(crate) mod durations;
pub(crate) mod key;
pub(crate) mod keys;
mod on_path;
pub(crate) mod order;
pub(crate) mod paths;
pub(crate) mod query;
pub(crate) mod row;
pub(crate) mod self_time;
pub(crate) mod sites;
mod split;
mod sums;
pub(crate) mod table;
pub(crate) mod tally;
mod totals;
pub(crate) mod work;
