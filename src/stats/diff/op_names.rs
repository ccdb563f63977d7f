//! One numbering of the ops of all runs, so that comparing them reads no text.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::explain::compare::HostAnalysis;

/// Ops are numbered in the order of their names. Names that read alike, as the rows of 1 and "1" do, count as one.
pub struct OpNames<'a> {
    /// By number.
    pub names: Vec<&'a str>,
    /// For each host, the number of each of its own names.
    pub by_host: Vec<Vec<u32>>,
}

impl<'a> OpNames<'a> {
    pub fn of(hosts: impl Iterator<Item = &'a HostAnalysis>) -> Self {
        let mut first_seen = IndexSet::<&str, RandomState>::default();
        let mut by_host: Vec<Vec<u32>> = Vec::new();
        for host in hosts {
            by_host.push(host.names.iter().map(|name| first_seen.insert_full(name).0 as u32).collect());
        }

        let mut sorted: Vec<(&str, usize)> = first_seen.into_iter().zip(0..).collect();
        sorted.sort();
        let mut numbers = vec![0; sorted.len()];
        for (number, (_, position)) in (0..).zip(&sorted) {
            numbers[*position] = number;
        }
        for position in by_host.iter_mut().flatten() {
            *position = numbers[*position as usize];
        }
        Self { names: sorted.into_iter().map(|(name, _)| name).collect(), by_host }
    }
}
