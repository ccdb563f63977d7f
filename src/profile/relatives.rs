//! Which groups work for which.

use crate::trace::group::{Forest, GroupEdge};
use crate::trace::model::Trace;

/// The edges between groups, sorted both by parent and by child, so that either can be looked up.
#[derive(Clone)]
pub struct Relatives {
    by_parent: Vec<GroupEdge>,
    by_child: Vec<GroupEdge>,
}

impl Relatives {
    pub fn new(trace: &Trace, forest: &Forest) -> Self {
        let by_parent = forest.group_edges(trace);
        let mut by_child = by_parent.clone();
        by_child.sort_unstable_by_key(|edge| (edge.child, edge.parent));
        Self { by_parent, by_child }
    }

    pub fn parents(&self, group: usize) -> impl Iterator<Item = usize> {
        let first = self.by_child.partition_point(|edge| edge.child < group);
        self.by_child[first..].iter().take_while(move |edge| edge.child == group).map(|edge| edge.parent)
    }

    pub fn children(&self, group: usize) -> impl Iterator<Item = usize> {
        let first = self.by_parent.partition_point(|edge| edge.parent < group);
        self.by_parent[first..].iter().take_while(move |edge| edge.parent == group).map(|edge| edge.child)
    }
}
