//! One thread's time, stretch by stretch.

use std::ops::{Index, IndexMut, Range};

use super::state::ThreadState;

/// A sum is kept for every so many stretches, so that a long scope need not visit them all.
const BLOCK: usize = 64;

/// Picoseconds in each state, and page faults.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amounts {
    by_state: [f64; ThreadState::ALL.len()],
    pub faults: f64,
}

impl Index<ThreadState> for Amounts {
    type Output = f64;

    fn index(&self, state: ThreadState) -> &f64 {
        &self.by_state[state as usize]
    }
}

impl IndexMut<ThreadState> for Amounts {
    fn index_mut(&mut self, state: ThreadState) -> &mut f64 {
        &mut self.by_state[state as usize]
    }
}

impl Amounts {
    pub fn cpu(&self) -> f64 {
        self[ThreadState::OnCpu] + self[ThreadState::PageFaults]
    }

    pub fn ready(&self) -> f64 {
        self[ThreadState::Ready] + self[ThreadState::Throttled]
    }

    pub fn blocked(&self) -> f64 {
        self.by_state[ThreadState::Lock as usize..].iter().sum()
    }

    pub fn total(&self) -> f64 {
        self.by_state.iter().sum()
    }

    pub fn add(&mut self, other: &Self, factor: f64) {
        for (sum, time) in self.by_state.iter_mut().zip(other.by_state) {
            *sum += time * factor;
        }
        self.faults += other.faults * factor;
    }

    /// Adds the share of the stretch that falls to `overlap` of its picoseconds.
    pub fn add_part(&mut self, stretch: &Stretch, overlap: i64) {
        let share = overlap as f64 / stretch.length() as f64;
        self[ThreadState::OnCpu] += (stretch.cpu - stretch.faulting) * share;
        self[ThreadState::PageFaults] += stretch.faulting * share;
        self[ThreadState::Ready] += (stretch.ready - stretch.throttled) * share;
        self[ThreadState::Throttled] += stretch.throttled * share;
        self[stretch.blocked_as] += stretch.blocked() * share;
        self.faults += stretch.faults * share;
    }
}

/// A time of which it is known how much went to each state, but not in what order. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub start: i64,
    pub end: i64,
    pub cpu: f64,
    /// A part of `cpu`.
    pub faulting: f64,
    pub ready: f64,
    /// A part of `ready`.
    pub throttled: f64,
    pub faults: f64,
    /// The state of the rest.
    pub blocked_as: ThreadState,
}

impl Stretch {
    pub fn all_blocked(time: Range<i64>, blocked_as: ThreadState) -> Self {
        let Range { start, end } = time;
        Self { start, end, cpu: 0.0, faulting: 0.0, ready: 0.0, throttled: 0.0, faults: 0.0, blocked_as }
    }

    pub fn length(&self) -> i64 {
        self.end - self.start
    }

    pub fn blocked(&self) -> f64 {
        (self.length() as f64 - self.cpu - self.ready).max(0.0)
    }

    #[inline]
    pub fn overlap(&self, start: i64, end: i64) -> i64 {
        (end.min(self.end) - start.max(self.start)).max(0)
    }

    fn add_scaled(&mut self, other: &Self, factor: f64) {
        self.cpu += other.cpu * factor;
        self.faulting += other.faulting * factor;
        self.ready += other.ready * factor;
        self.throttled += other.throttled * factor;
        self.faults += other.faults * factor;
    }
}

#[derive(Clone, Default)]
pub struct History {
    /// In order, and none overlaps another. Between two, nothing is known.
    pub stretches: Vec<Stretch>,
    /// Of the stretches before each multiple of `BLOCK`.
    sums: Vec<Amounts>,
}

impl History {
    pub fn new(stretches: Vec<Stretch>) -> Self {
        let mut sum = Amounts::default();
        let mut sums = vec![sum];
        for block in stretches.chunks_exact(BLOCK) {
            for stretch in block {
                sum.add_part(stretch, stretch.length());
            }
            sums.push(sum);
        }
        Self { stretches, sums }
    }

    /// Of stretches that may overlap, so that the time on and waiting for CPUs may be more than a stretch's length.
    pub fn sum<'a>(stretches: impl IntoIterator<Item = &'a Stretch>) -> Self {
        let mut edges = Vec::new();
        for stretch in stretches.into_iter().filter(|stretch| stretch.cpu + stretch.ready > 0.0) {
            edges.push((stretch.start, 1, stretch));
            edges.push((stretch.end, -1, stretch));
        }
        edges.sort_by_key(|(time, ..)| *time);
        let nothing = Stretch::all_blocked(0..1, ThreadState::Blocked);
        let mut per_picosecond = nothing;
        let mut open = 0;
        let mut stretches = Vec::new();
        for (&(time, sign, stretch), &(next_time, ..)) in edges.iter().zip(edges.iter().skip(1)) {
            open += sign;
            per_picosecond.add_scaled(stretch, f64::from(sign) / stretch.length() as f64);
            if open == 0 {
                // Rounding must not leave a trace of threads that have stopped.
                per_picosecond = nothing;
            } else if next_time > time {
                let mut sum = Stretch::all_blocked(time..next_time, ThreadState::Blocked);
                sum.add_scaled(&per_picosecond, sum.length() as f64);
                stretches.push(sum);
            }
        }
        Self::new(stretches)
    }

    /// The positions of the stretches that have some of this time.
    pub fn touching(&self, start: i64, end: i64) -> Range<usize> {
        let first = self.stretches.partition_point(|stretch| stretch.end <= start);
        first..first + self.stretches[first..].partition_point(|stretch| stretch.start < end)
    }

    /// Adds the whole of the stretches at these positions.
    pub fn add_whole(&self, positions: Range<usize>, amounts: &mut Amounts) {
        let first_block = positions.start.div_ceil(BLOCK);
        let last_block = positions.end / BLOCK;
        let mut in_blocks = positions.end..positions.end;
        if first_block < last_block {
            amounts.add(&self.sums[last_block], 1.0);
            amounts.add(&self.sums[first_block], -1.0);
            in_blocks = first_block * BLOCK..last_block * BLOCK;
        }
        for position in (positions.start..in_blocks.start).chain(in_blocks.end..positions.end) {
            let stretch = &self.stretches[position];
            amounts.add_part(stretch, stretch.length());
        }
    }

    /// Of this time, taking each stretch as even.
    pub fn amounts(&self, start: i64, end: i64) -> Amounts {
        let mut amounts = Amounts::default();
        let mut positions = self.touching(start, end);
        for edge in [positions.next(), positions.next_back()].into_iter().flatten() {
            let stretch = &self.stretches[edge];
            amounts.add_part(stretch, stretch.overlap(start, end));
        }
        self.add_whole(positions, &mut amounts);
        amounts
    }
}
