//! Chains of tasks that each wake the next, as the waiters on a lock do, with a short cut to the longest turn.
//!
//! ```text
//! a   |==== its turn ====|
//! b      ................|==|          each turn ends in a wake
//! c        .................|==|
//! d          ..................|       from here, `longer` leads straight to a
//! ```

use foldhash::HashMap;

use crate::explain::edges::{Edges, Waker};

/// The time from when a waker was itself woken by another, or else began, until its wake.
#[derive(Clone, Copy)]
pub struct Turn {
    pub start: i64,
    pub waker: Waker,
    pub holder: usize,
    /// The poll that the wake led to.
    pub poll: usize,
    /// The position of the turn that woke its waker.
    previous: Option<usize>,
    /// The position of the nearest before it in its chain with a greater magnitude.
    longer: Option<usize>,
}

impl Turn {
    /// There are only 64, which bounds the steps along `longer`.
    fn magnitude(&self) -> u32 {
        (self.waker.time - self.start).max(1).ilog2()
    }
}

pub struct Turns {
    /// By their ends.
    turns: Vec<Turn>,
    by_poll: HashMap<usize, usize>,
}

impl Turns {
    pub fn new(edges: &Edges) -> Self {
        let facts = &edges.facts;
        let mut wakes = Vec::new();
        for poll in facts.polls.all.iter().filter(|poll| !poll.is_spurious && !poll.has_resumed_result) {
            // Most wakes come from the runtime, outside any scope, and end nobody's turn.
            let is_woken_in_scope = poll.wake.get().is_some_and(|marker| facts.forest.enclosing(marker).is_some());
            if (is_woken_in_scope || !poll.is_exact)
                && let Some(waker) = edges.resumption(poll).and_then(|resumption| resumption.waker)
                && let Some(holder) = waker.holder
            {
                let start = facts.event(holder).start;
                wakes.push(Turn { start, waker, holder, poll: poll.event, previous: None, longer: None });
            }
        }
        wakes.sort_by_key(|turn| turn.waker.time);

        let outermost_task = |event: usize| facts.poll_round(event).map(|poll| facts.outermost_task(poll));
        let by_poll = wakes.iter().enumerate().map(|(position, turn)| (turn.poll, position)).collect();
        let mut turns = Self { turns: wakes, by_poll };
        let mut last_wakes = HashMap::default();
        for position in 0..turns.turns.len() {
            let mut turn = turns.turns[position];
            let waking = outermost_task(turn.waker.event);
            let woken = outermost_task(turn.poll);
            turn.previous = last_wakes.get(&waking).copied();
            if let Some(previous) = turn.previous {
                turn.start = turns.turns[previous].waker.time;
            }
            turn.longer =
                turns.ever_longer(turn.previous).find(|other| turns.turns[*other].magnitude() > turn.magnitude());
            if waking != woken {
                last_wakes.insert(woken, position);
            }
            turns.turns[position] = turn;
        }
        turns
    }

    fn ever_longer(&self, first: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(first, |turn| self.turns[*turn].longer)
    }

    /// The turn that ended with this poll's wake.
    pub fn before(&self, poll: usize) -> Option<&Turn> {
        Some(&self.turns[*self.by_poll.get(&poll)?])
    }

    /// Of the turns before this one in its chain, one that has at least half as much time after `since` as any other.
    pub fn longest_before(&self, turn: &Turn, since: i64) -> Option<&Turn> {
        let earlier = self.ever_longer(turn.previous).map(|position| &self.turns[position]);
        earlier.take_while(|turn| turn.waker.time > since).max_by_key(|turn| turn.waker.time - turn.start.max(since))
    }
}
