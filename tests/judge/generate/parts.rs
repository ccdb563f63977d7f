//! Hands out the ops and leaves of one program, and keeps what its steps share.

use std::time::Duration;

use crate::ops::POOL;
use crate::program::{Background, Family, Form, Leaf, Lock, Op, Work};
use crate::random::Random;

pub struct Parts {
    pub family: Family,
    pub random: Random,
    pub locks: Vec<Lock>,
    pub background: Vec<Background>,
    pub ops: Vec<Op>,
    first_op: usize,
    leaves: Vec<Leaf>,
}

impl Parts {
    pub fn new(family: Family, mut random: Random) -> Self {
        let first_op = random.number(0..=POOL.len() - 1);
        Self {
            family,
            random,
            locks: Vec::new(),
            background: Vec::new(),
            ops: Vec::new(),
            first_op,
            leaves: Vec::new(),
        }
    }

    pub fn op(&mut self, form: Form) -> Op {
        let op = Op { index: (self.first_op + 1 + self.ops.len()) % POOL.len(), form };
        self.ops.push(op);
        op
    }

    pub fn has_run_out_of_ops(&self) -> bool {
        self.ops.len() > POOL.len()
    }

    pub fn async_op(&mut self) -> Op {
        let form = self.random.pick(&[Form::AsyncFn, Form::AsyncFn, Form::Wrapped]);
        self.op(form)
    }

    pub fn maybe_async_op(&mut self, percent: usize) -> Option<Op> {
        self.random.percent(percent).then(|| self.async_op())
    }

    pub fn sync_op(&mut self) -> Op {
        let form = self.random.pick(&[Form::Function, Form::Scope]);
        self.op(form)
    }

    pub fn leaf(&mut self, work: Work, length: Duration, op: Option<Op>) -> Leaf {
        let leaf = Leaf { id: self.leaves.len(), work, length, op, has_rows: false };
        self.leaves.push(leaf);
        leaf
    }

    /// Now and then, another call of a function that the program has already.
    pub fn repeated_leaf(&mut self) -> Option<Leaf> {
        if self.leaves.is_empty() || !self.random.percent(8) {
            return None;
        }
        let earlier = self.random.pick(&self.leaves);
        Some(self.leaf(earlier.work, earlier.length, earlier.op))
    }

    /// Divides a number of leaves among some children, of which each gets at least one.
    pub fn split(&mut self, size: usize, children: usize) -> Vec<usize> {
        let mut sizes = vec![1; children];
        for _ in children..size {
            sizes[self.random.number(0..=children - 1)] += 1;
        }
        sizes
    }
}
