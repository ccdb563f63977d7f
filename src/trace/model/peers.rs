//! Steps with several roots: one on each of the threads that work on them as peers.

use super::event::Flags;
use super::names;
use super::trace::{Group, Peer, Trace};

impl Trace {
    /// Whether this is a scope that the program made a root and numbered. Tasks that share a number are concurrent
    /// requests, and other tracers' steps are left as XProf has them.
    pub fn may_have_peers(&self, root: usize) -> bool {
        let event = &self.events[root];
        event.flags.has(Flags::ROOT)
            && !event.flags.has(Flags::ASYNC | Flags::GUEST)
            && self.site_of(event).is_some()
            && self.int(event, names::STEP_NUM).is_some()
    }

    /// Makes each step last until its last root ends. The roots must be in their groups already.
    pub fn set_peers(&mut self, mut peers: Vec<Peer>) {
        peers.sort_unstable();
        for peer in &peers {
            let root = &self.events[peer.root];
            if let Some(index) = root.group_index() {
                self.groups[index].end = self.groups[index].end.max(root.end());
            }
        }
        self.peers = peers;
    }

    /// The step's roots after its first.
    #[inline]
    pub fn peers_of(&self, step: &Group) -> &[Peer] {
        let from_first = &self.peers[self.peers.partition_point(|peer| peer.first < step.root)..];
        &from_first[..from_first.partition_point(|peer| peer.first == step.root)]
    }

    #[inline]
    pub fn roots_of(&self, step: &Group) -> impl Iterator<Item = usize> + Clone + use<'_> {
        std::iter::once(step.root).chain(self.peers_of(step).iter().map(|peer| peer.root))
    }

    /// Whether the event is a root of the step that it is in.
    #[inline]
    pub fn is_root(&self, index: usize) -> bool {
        let Some(group) = self.events[index].group_index() else { return false };
        let first = self.groups[group].root;
        index == first || self.peers.binary_search(&Peer { first, root: index }).is_ok()
    }

    /// Whether any of the step's roots was still open at the end of the trace.
    #[inline]
    pub fn is_unfinished(&self, step: &Group) -> bool {
        self.roots_of(step).any(|root| self.events[root].flags.has(Flags::UNFINISHED))
    }
}
