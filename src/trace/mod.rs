//! A trace in memory, its steps, and its files. It knows neither how a trace is recorded nor what is made of one.

pub(crate) mod files;
pub mod group;
pub(crate) mod model;
