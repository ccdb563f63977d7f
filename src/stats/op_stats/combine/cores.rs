//! Global core ids: each host has a block of 1000, or several if it has more cores than that.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::environment::host_count;
use crate::stats::op_stats::proto::{HostDependentJobInfo, OpStats};

pub const CORES_PER_BLOCK: u32 = 1000;

/// The host of each block.
pub type Jobs = BTreeMap<u32, HostDependentJobInfo>;

/// Moves all core ids into the blocks from `first_block` on, and takes out the hosts of those blocks. Also returns
/// the new id for each old one.
pub fn make_global(stats: &mut OpStats, first_block: u32) -> (Jobs, BTreeMap<u32, u32>) {
    let environment = stats.run_environment.get_or_insert_default();
    let is_one_host = host_count(environment) == 1;
    let mut jobs = mem::take(&mut environment.host_dependent_job_info);
    let ids = core_ids(stats);
    let mut new_ids = if is_one_host { pack_cores(&ids) } else { pack_blocks(&ids, jobs.len() as u32) };

    let blocks = new_ids.values().max().map_or(0, |last| last / CORES_PER_BLOCK) as usize + 1;
    // A host that needs several blocks is the host of each.
    let filler = jobs.first().filter(|_| is_one_host).cloned().unwrap_or_default();
    jobs.resize(jobs.len().max(blocks), filler);

    for id in new_ids.values_mut() {
        *id = first_block.saturating_mul(CORES_PER_BLOCK).saturating_add(*id);
    }
    let global = |id: u32| new_ids[&id];
    rekey(&mut stats.core_id_to_details, global);
    for step in stats.step_db.iter_mut().flat_map(|db| &mut db.step_sequence) {
        rekey(&mut step.step_info_per_core, global);
        rekey(&mut step.core_id_to_replica_id_map, global);
        rekey(&mut step.all_reduce_db_per_core, global);
    }
    ((first_block..=u32::MAX).zip(jobs).collect(), new_ids)
}

fn core_ids(stats: &OpStats) -> BTreeSet<u32> {
    let mut ids: BTreeSet<_> = stats.core_id_to_details.keys().copied().collect();
    for step in stats.steps() {
        ids.extend(step.step_info_per_core.keys());
        ids.extend(step.core_id_to_replica_id_map.keys());
        ids.extend(step.all_reduce_db_per_core.keys());
    }
    ids
}

/// Maps one host's core ids to new ones. Ids within its block stay, and those beyond take the lowest free ones.
fn pack_cores(ids: &BTreeSet<u32>) -> BTreeMap<u32, u32> {
    let mut new_ids: BTreeMap<u32, u32> = ids.range(..CORES_PER_BLOCK).map(|id| (*id, *id)).collect();
    let free = (0..).filter(|id| *id >= CORES_PER_BLOCK || !ids.contains(id));
    new_ids.extend(ids.range(CORES_PER_BLOCK..).copied().zip(free));
    new_ids
}

/// Maps several hosts' core ids to new ones. Only blocks beyond the `known` hosts move, to close the gaps.
fn pack_blocks(ids: &BTreeSet<u32>, known: u32) -> BTreeMap<u32, u32> {
    let mut moved_blocks = BTreeMap::new();
    let mut new_ids = BTreeMap::new();
    for &id in ids {
        let mut block = id / CORES_PER_BLOCK;
        if block >= known {
            let next_free = known + moved_blocks.len() as u32;
            block = *moved_blocks.entry(block).or_insert(next_free);
        }
        new_ids.insert(id, block * CORES_PER_BLOCK + id % CORES_PER_BLOCK);
    }
    new_ids
}

fn rekey<T>(map: &mut BTreeMap<u32, T>, new_id: impl Fn(u32) -> u32) {
    *map = mem::take(map).into_iter().map(|(id, value)| (new_id(id), value)).collect();
}
