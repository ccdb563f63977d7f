//! Each op's time on the critical paths of a whole run.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::host::HostAnalysis;
use crate::base::time::Time;
use crate::explain::path::SegmentKind;

/// An op's time on the critical paths of all steps, beside its self time in them. A large op with little time on the
/// paths delays nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PathOp {
    /// Its name.
    pub name: String,
    /// On the paths, running.
    #[cfg_attr(feature = "serde", serde(rename = "run_ns"))]
    pub run: Time,
    /// On the paths, in a queue.
    #[cfg_attr(feature = "serde", serde(rename = "queued_ns"))]
    pub queued: Time,
    /// On the paths, waiting, and for no recorded work.
    #[cfg_attr(feature = "serde", serde(rename = "wait_ns"))]
    pub wait: Time,
    /// Of its time queued or waiting, that in which another op had its worker, or the batch before its own.
    #[cfg_attr(feature = "serde", serde(rename = "behind_ns"))]
    pub behind: Time,
    /// The time that other ops on the paths spent behind this one.
    #[cfg_attr(feature = "serde", serde(rename = "holding_ns"))]
    pub holding: Time,
    /// Its self time in all steps, on the paths or not.
    #[cfg_attr(feature = "serde", serde(rename = "self_ns"))]
    pub self_time: Time,
}

impl PathOp {
    /// All of its time on the paths.
    pub fn on_path(&self) -> Time {
        self.run + self.queued + self.wait
    }

    /// The time on the paths that is owed to it: its own, less that behind other ops, with theirs behind it.
    pub fn owed(&self) -> Time {
        self.on_path() - self.behind + self.holding
    }

    /// By the time that they are owed, the most first.
    pub(super) fn all(hosts: &[HostAnalysis]) -> Vec<Self> {
        let mut ops = OpsByName::default();
        for host in hosts {
            ops.add(host);
        }
        let OpsByName { mut all, .. } = ops;
        all.sort_unstable_by(|a, b| {
            let by_time = b.owed().cmp(&a.owed()).then(b.self_time.cmp(&a.self_time));
            by_time.then_with(|| a.name.cmp(&b.name))
        });
        all
    }
}

#[derive(Default)]
struct OpsByName {
    all: Vec<PathOp>,
    /// Positions in `all`, by the ops' names.
    positions: HashTable<u32>,
    hasher: RandomState,
    /// The same positions by the numbers of one host's names, so that each is hashed once.
    by_number: Vec<Option<u32>>,
}

impl OpsByName {
    fn add(&mut self, host: &HostAnalysis) {
        self.by_number = vec![None; host.names.len()];
        let hash_at = |position: &u32| self.hasher.hash_one(&self.all[*position as usize].name);
        self.positions.reserve(host.names.len(), hash_at);
        for (part, time) in &host.paths.totals.by_op {
            let op = self.entry(host, part.name);
            match part.kind {
                SegmentKind::Run => op.run += *time,
                SegmentKind::Queued => op.queued += *time,
                SegmentKind::Wait => op.wait += *time,
            }
        }
        for (name, time) in &host.paths.totals.behind {
            self.entry(host, *name).behind += *time;
        }
        for (part, time) in &host.paths.totals.detailed {
            if let Some(holder) = part.held_by() {
                self.entry(host, holder).holding += *time;
            }
        }
        for (name, time) in host.work.totals.iter().filter(|(_, time)| *time > Time::ZERO) {
            self.entry(host, *name).self_time += *time;
        }
    }

    fn entry(&mut self, host: &HostAnalysis, number: u32) -> &mut PathOp {
        let position = self.by_number[number as usize].get_or_insert_with(|| {
            let name = host.name(number);
            let name_at = |position: &u32| self.all[*position as usize].name.as_str();
            let hash_at = |position: &u32| self.hasher.hash_one(name_at(position));
            let entry = self.positions.entry(self.hasher.hash_one(name), |position| name_at(position) == name, hash_at);
            let add = || {
                self.all.push(PathOp { name: name.into(), ..PathOp::default() });
                self.all.len() as u32 - 1
            };
            *entry.or_insert_with(add).get()
        });
        &mut self.all[*position as usize]
    }
}
