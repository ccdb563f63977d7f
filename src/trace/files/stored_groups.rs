//! Builds the table of groups from the `group_id` and step name stats that a file's events have.

use std::cmp::Ordering;
use std::num::NonZero;

use bytemuck::Zeroable;
use foldhash::HashMap;

use crate::base::large::{self, LargeVec};
use crate::base::short_text::{SHORT_TEXT, shortened};
use crate::trace::model::{Event, Flags, Peer, Str, Trace, names};

/// Numbers a file's group ids from 1, as they are met. Most count from 0, and need no hashing.
pub struct GroupIds {
    /// An id below this gets the number `id + 1`. Other ids get the numbers after those.
    first_large: usize,
    has_small: Vec<bool>,
    large: HashMap<i64, u32>,
}

impl GroupIds {
    pub fn new(event_count: usize) -> Self {
        Self { first_large: event_count, has_small: Vec::new(), large: HashMap::default() }
    }

    #[inline]
    pub fn number(&mut self, id: i64) -> u32 {
        if let Some(small) = usize::try_from(id).ok().filter(|id| *id < self.first_large) {
            if self.has_small.len() <= small {
                self.has_small.resize(small + 1, false);
            }
            self.has_small[small] = true;
            return small as u32 + 1;
        }
        let unused = self.first_large + self.large.len() + 1;
        *self.large.entry(id).or_insert(unused as u32)
    }

    /// Returns the ids in ascending order, and renumbers the events' `group` to match.
    fn sort(mut self, events: &mut [Event]) -> SortedIds {
        if self.large.is_empty() && !self.has_small.contains(&false) {
            return SortedIds { count: self.has_small.len(), listed: Vec::new() };
        }
        let mut ids: Vec<i64> = (0..self.has_small.len() as i64).filter(|id| self.has_small[*id as usize]).collect();
        ids.extend(self.large.keys());
        ids.sort_unstable();
        // Maps each old `group` to its new one. 0 means no group.
        let mut new_groups = vec![0; self.first_large + self.large.len() + 1];
        for (index, id) in ids.iter().enumerate() {
            new_groups[self.number(*id) as usize] = index as u32 + 1;
        }
        for event in events {
            event.group = new_groups[event.group as usize];
        }
        SortedIds { count: ids.len(), listed: ids }
    }
}

struct SortedIds {
    count: usize,
    /// The ids in ascending order, or empty if they count from 0 with no gap.
    listed: Vec<i64>,
}

impl SortedIds {
    fn get(&self, position: usize) -> i64 {
        self.listed.get(position).copied().unwrap_or(position as i64)
    }
}

/// How well an event would do as its group's root. The greatest is the best: on the host if the group has events there,
/// and then the named one. Of equals, it is the outermost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Zeroable)]
struct RootRank {
    exists: bool,
    is_on_host: bool,
    has_step_name: bool,
    has_root_level: bool,
}

const BEST_RANK: RootRank = RootRank { exists: true, is_on_host: true, has_step_name: true, has_root_level: true };

/// The best root and the first named event found so far for a group.
#[derive(Clone, Copy, Zeroable)]
struct GroupClues {
    root: u32,
    rank: RootRank,
    /// One more than the index of the first event that has a step name.
    first_named: Option<NonZero<u32>>,
}

/// Builds `trace.groups` for a file that was already grouped. The events' `group` must be numbers from `ids`.
pub fn index(trace: &mut Trace, ids: GroupIds) {
    let ids = ids.sort(&mut trace.events);
    if ids.count == 0 {
        return;
    }
    let mut tied = Vec::new();
    let all_clues = gather_clues(trace, ids.count, &mut tied);
    trace.groups = large::with_capacity(ids.count);
    for (position, clues) in all_clues.into_iter().enumerate() {
        let id = ids.get(position);
        let root = clues.root as usize;
        let first_name = || step_name(trace, &trace.events[clues.first_named?.get() as usize - 1]);
        let stored = step_name(trace, &trace.events[root]).or_else(first_name);
        let name = match stored {
            Some(name) if trace.strings[name].len() <= SHORT_TEXT => name,
            Some(long) => {
                let short = shortened(&trace.strings[long]).into_owned();
                trace.strings.add_step_name(&short)
            }
            None => trace.strings.add_step_name(&id.to_string()),
        };
        trace.push_stored_group(id, name, root);
    }
    trace.widen_virtual_roots();
    trace.set_peers(peers_among(trace, &tied));
}

/// Each root of a step with several has the step's name.
fn peers_among(trace: &Trace, tied: &[usize]) -> Vec<Peer> {
    let peer = |root: &usize| Some(Peer { first: trace.groups[trace.events[*root].group_index()?].root, root: *root });
    tied.iter()
        .filter_map(peer)
        .filter(|peer| trace.may_have_peers(peer.first) && trace.may_have_peers(peer.root))
        .collect()
}

/// Adds to `tied` the events that would do as well as their group's root, but start no earlier.
fn gather_clues(trace: &Trace, group_count: usize, tied: &mut Vec<usize>) -> LargeVec<GroupClues> {
    let is_on_host = trace.by_type(|ty| !trace.planes[ty.plane as usize].is_device());
    let mut all_clues: LargeVec<GroupClues> = large::zeroed(group_count);
    for (index, event) in trace.events.iter().enumerate() {
        let Some(group) = event.group_index() else { continue };
        let clues = &mut all_clues[group];
        if clues.rank == BEST_RANK && clues.first_named.is_some() && !event.flags.has(Flags::ROOT) {
            continue;
        }
        if clues.first_named.is_none() && step_name(trace, event).is_some() {
            clues.first_named = NonZero::new(index as u32 + 1);
        }
        let rank = RootRank {
            exists: true,
            is_on_host: is_on_host[event.ty as usize],
            has_step_name: trace.stat(event, names::STEP_NAME).is_some(),
            has_root_level: event.flags.has(Flags::ROOT),
        };
        let is_better = match rank.cmp(&clues.rank) {
            Ordering::Equal => event.order() < trace.events[clues.root as usize].order(),
            order => order.is_gt(),
        };
        if rank == BEST_RANK && clues.rank == BEST_RANK {
            tied.push(if is_better { clues.root as usize } else { index });
        }
        if is_better {
            clues.root = index as u32;
            clues.rank = rank;
        }
    }
    all_clues
}

fn step_name(trace: &Trace, event: &Event) -> Option<Str> {
    trace.stat(event, names::STEP_NAME)?.as_text()
}
