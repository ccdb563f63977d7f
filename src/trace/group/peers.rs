//! Joins the steps of one kind and number that overlap on several threads.
//!
//! ```text
//! thread 1   |-- epoch 7 --|   |-- epoch 8 ----|
//! thread 2     |-- epoch 7 --| |-- epoch 8 --|
//! steps      |---------------| |---------------|
//! ```

use foldhash::HashSet;

use super::steps::remove_groups;
use crate::trace::model::{Peer, Str, Trace, names};

/// What peers have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    number: i64,
    kind: Str,
    level: Option<i64>,
}

/// Each group that is joined to an earlier one is removed. That changes ids, so it comes before the groups are named.
pub fn join(trace: &mut Trace) {
    let mut numbered = numbered_groups(trace);
    // Of one level, groups are in the order of their starts.
    numbered.sort_unstable();
    let mut peers = Vec::new();
    for alike in numbered.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
        find_peers(trace, alike.iter().map(|(_, group)| *group), &mut peers);
    }
    if peers.is_empty() {
        return;
    }
    let mut heirs: Vec<usize> = (0..trace.groups.len()).collect();
    for peer in &peers {
        if let [Some(own), Some(first)] = [peer.root, peer.first].map(|root| trace.events[root].group_index()) {
            heirs[own] = first;
        }
    }
    remove_groups(trace, &heirs);
    trace.set_peers(peers);
}

/// Empty if one thread has all of them, as it most often does.
fn numbered_groups(trace: &Trace) -> Vec<(Key, usize)> {
    let Some(first) = trace.groups.first() else { return Vec::new() };
    let first_line = &trace.lines[trace.line_index(first.root)];
    if trace.groups.iter().all(|group| first_line.events.contains(&group.root)) {
        return Vec::new();
    }
    let mut numbered = Vec::new();
    for (index, group) in trace.groups.iter().enumerate() {
        let root = &trace.events[group.root];
        if trace.may_have_peers(group.root)
            && let Some(number) = trace.own_step_label(root).and_then(|label| trace.integer(label))
        {
            let graph_type = trace.stat(root, names::GRAPH_TYPE).and_then(|stat| stat.as_text());
            let kind = graph_type.unwrap_or(trace.name_of(root));
            numbered.push((Key { number, kind, level: trace.int(root, names::ROOT_LEVEL) }, index));
        }
    }
    numbered
}

/// A thread that comes to the same number again begins another step, even if a peer is still in the last.
fn find_peers(trace: &Trace, groups: impl Iterator<Item = usize>, peers: &mut Vec<Peer>) {
    let mut lines = HashSet::default();
    let mut first = 0;
    let mut end = i64::MIN;
    for group in groups.map(|index| &trace.groups[index]) {
        let line = trace.line_index(group.root);
        if group.start < end && !lines.contains(&line) {
            peers.push(Peer { first, root: group.root });
            end = end.max(group.end);
        } else {
            lines.clear();
            first = group.root;
            end = group.end;
        }
        lines.insert(line);
    }
}
