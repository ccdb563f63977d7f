//! Threads' time by stack of scopes and functions, under the kind of step that it was for.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Serialize;

use super::budget::{self, Budget, TextId};
use super::functions;
use super::stacks::{DEEPEST, Stacks};
use crate::Profile;
use crate::base::least::keep_least;
use crate::base::time::Time;
use crate::stats::functions::sampled::Sampled;
use crate::trace::model::{DeviceKind, Str, Strings};

/// No frame takes fewer bytes, as the names of its fields alone take more.
const LEAST_FRAME_BYTES: usize = 64;

#[derive(Default)]
pub struct Flame {
    names: Strings,
    stacks: Stacks,
}

#[derive(Clone, Serialize)]
pub struct Frame {
    name: TextId,
    device: Option<&'static str>,
    /// An earlier frame.
    parent: Option<usize>,
    total: Time,
    own: Time,
    count: u64,
    wait: bool,
    /// Whether it is a function, and not a scope.
    sampled: bool,
}

impl Flame {
    fn name_id(&mut self, name: &str) -> u32 {
        self.names.intern(name).0
    }

    pub fn add(&mut self, profile: &Profile, sampled: &Sampled) {
        let trace = &profile.trace;
        let names = trace.by_type(|ty| self.name_id(&trace.strings[trace.op_of_type(ty)]));
        let mut roots = vec![self.name_id(if trace.groups.is_empty() { "all threads" } else { "outside steps" })];
        let mut by_kind = HashMap::default();
        for step in &trace.groups {
            let label = || self.name_id(format!("{} steps", &trace.strings[step.kind]).trim_start());
            roots.push(*by_kind.entry(step.kind).or_insert_with(label));
        }
        let scopes = sampled.scopes(profile);
        let sampled_events = Vec::from_iter(BTreeSet::from_iter(scopes.iter().flatten().copied()));
        // Samples are fitted to this host's scopes alone.
        let mut of_host = Stacks::default();
        let of_share = |share| Stacks::of(trace, share, &names, &roots, &sampled_events);
        profile.shares().stream(of_share, |stacks| of_host.merge(&stacks, |name| name));
        let nodes: HashMap<usize, u32> = of_host.sampled.drain(..).collect();
        let scopes = scopes.iter().map(|scope| nodes.get(&(*scope)?).copied());
        functions::add(&mut of_host, sampled.all.iter().zip(scopes), |name| self.name_id(name));
        if self.stacks.nodes.is_empty() {
            self.stacks = of_host;
        } else {
            self.stacks.merge(&of_host, |name| name);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.stacks.merge(&other.stacks, |name| self.names.intern(&other.names[Str(name)]).0);
    }

    /// By node, its time with that of all below it.
    fn totals(&self) -> Vec<Time> {
        let mut totals: Vec<_> = self.stacks.nodes.iter().map(|node| node.self_time).collect();
        for (index, node) in self.stacks.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.key.parent {
                let total = totals[index];
                totals[parent as usize] += total;
            }
        }
        totals
    }

    fn name_of(&self, node: usize) -> &str {
        &self.names[Str(self.stacks.nodes[node].key.name)]
    }

    /// The widest frames.
    pub fn into_frames(self, budget: &mut Budget, left_out: &mut Vec<String>) -> Vec<Frame> {
        let totals = self.totals();
        let mut widest_first: Vec<_> = (0..totals.len()).filter(|index| totals[*index] > Time::ZERO).collect();
        let count = widest_first.len();
        let rank = |index: usize| (Reverse(totals[index]), self.stacks.nodes[index].depth, self.name_of(index));
        keep_least(&mut widest_first, budget.left() / LEAST_FRAME_BYTES, rank);

        let mut frames = Vec::new();
        let mut frame_of_node = vec![0; totals.len()];
        for &index in &widest_first {
            let node = &self.stacks.nodes[index];
            let Some(name) = budget.text(budget::op_name(self.name_of(index))) else { break };
            let frame = Frame {
                name,
                device: node.key.device.map(DeviceKind::name),
                parent: node.key.parent.map(|parent| frame_of_node[parent as usize]),
                total: totals[index],
                own: node.self_time,
                count: node.count,
                wait: node.key.is_wait,
                sampled: node.key.is_function,
            };
            let Some(frame) = budget.buy(frame) else { break };
            frame_of_node[index] = frames.len();
            frames.push(frame);
        }

        let narrow = count - frames.len();
        left_out.extend(budget::omitted(narrow, "frame", ", the narrowest, from the flame graph"));
        let folded = format!(" nested over {DEEPEST} deep, which the flame graph counts as their parent's self time");
        left_out.extend(budget::omitted(self.stacks.too_deep, "scope", &folded));
        frames
    }
}
