//! Stats that an event takes from its ancestors.

use foldhash::HashMap;

use crate::trace::model::{Stat, Str, Trace};

/// Of the ancestors that a walk passes, one in this many is remembered. Most walks are shorter, and take no memory.
const STRIDE: usize = 8;

/// Looks one stat up on an event or its nearest ancestor, and walks no long path twice.
pub struct Inherited {
    key: Str,
    /// The answer for some of the ancestors that walks have passed.
    known: HashMap<usize, Option<Stat>>,
    /// The ancestors of the current walk.
    path: Vec<usize>,
}

impl Inherited {
    pub fn new(key: Str) -> Self {
        Self { key, known: HashMap::default(), path: Vec::new() }
    }

    pub fn get(&mut self, trace: &Trace, event: usize, parent_of: impl Fn(usize) -> Option<usize>) -> Option<Stat> {
        let mut found = trace.stat(&trace.events[event], self.key);
        let mut current = event;
        while found.is_none() {
            let Some(ancestor) = parent_of(current) else { break };
            if let Some(known) = self.known.get(&ancestor) {
                found = *known;
                break;
            }
            self.path.push(ancestor);
            found = trace.stat(&trace.events[ancestor], self.key);
            current = ancestor;
        }
        for ancestor in self.path.drain(..).skip(STRIDE - 1).step_by(STRIDE) {
            self.known.insert(ancestor, found);
        }
        found
    }
}
