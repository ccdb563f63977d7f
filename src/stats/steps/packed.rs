//! A few bytes for each step, where a million structs with lists of their own would take ten times the memory.

use std::ops::Range;

use crate::base::parallel;
use crate::base::time::Time;
use crate::trace::files::wire::{FieldReader, Sink};

/// How steps are divided among threads.
#[derive(Clone, Copy, Debug)]
pub struct StepBlocks {
    steps: usize,
    per_block: usize,
}

impl StepBlocks {
    const LEAST_BLOCKS: usize = 64;
    const MOST_STEPS: usize = 4096;

    pub fn of(steps: usize) -> Self {
        Self { steps, per_block: (steps / Self::LEAST_BLOCKS).clamp(1, Self::MOST_STEPS) }
    }

    pub fn ranges(self) -> impl Iterator<Item = Range<usize>> + Send {
        parallel::blocks(0..self.steps, self.per_block)
    }
}

/// Writes values that an [`Unpacker`] reads back in the same order.
#[derive(Clone, Debug, Default)]
pub struct Packer {
    bytes: Vec<u8>,
    /// Of each record.
    ends: Vec<usize>,
}

impl Packer {
    #[inline]
    pub fn number(&mut self, number: u64) {
        self.bytes.varint(number);
    }

    /// It must not be negative. Nearly all times fit in the first number, which says whether they do.
    #[inline(always)]
    pub fn time(&mut self, time: Time) {
        let high = (time.ps() >> 63) as u64;
        self.number(((time.ps() as u64) << 1) | u64::from(high != 0));
        if high != 0 {
            self.number(high);
        }
    }

    #[inline]
    pub fn optional(&mut self, number: Option<u32>) {
        self.number(number.map_or(0, |number| u64::from(number) + 1));
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.bytes.raw(bytes);
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    #[inline]
    pub fn end_record(&mut self) {
        self.ends.push(self.bytes.len());
    }

    pub fn finish(mut self) -> Self {
        self.bytes.shrink_to_fit();
        self.ends.shrink_to_fit();
        self
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn record(&self, position: usize) -> Unpacker<'_> {
        let start = position.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        Unpacker::new(&self.bytes[start..self.ends[position]])
    }
}

pub struct Unpacker<'a>(FieldReader<'a>);

impl<'a> Unpacker<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(FieldReader(bytes))
    }

    pub fn is_at_end(&self) -> bool {
        self.0.rest().is_empty()
    }

    #[inline]
    pub fn number(&mut self) -> u64 {
        self.0.varint().expect("it was packed")
    }

    #[inline]
    pub fn time(&mut self) -> Time {
        let low = self.number();
        let high = if low & 1 == 1 { self.number() } else { 0 };
        Time::from_ps((i128::from(high) << 63) | i128::from(low >> 1))
    }

    #[inline]
    pub fn optional(&mut self) -> Option<u32> {
        self.number().checked_sub(1).map(|number| number as u32)
    }

    #[inline]
    pub fn bytes(&mut self) -> &'a [u8] {
        let len = self.number() as usize;
        self.0.0.split_off(..len).expect("it was packed")
    }

    #[inline]
    pub fn text(&mut self) -> &'a str {
        str::from_utf8(self.bytes()).expect("it was text")
    }
}

/// A record for each step.
#[derive(Clone, Debug)]
pub struct PackedSteps {
    layout: StepBlocks,
    blocks: Vec<Packer>,
}

impl PackedSteps {
    /// From a packer for each of the layout's ranges.
    pub fn new(layout: StepBlocks, blocks: Vec<Packer>) -> Self {
        Self { layout, blocks }
    }

    pub fn get(&self, step: usize) -> Unpacker<'_> {
        self.blocks[step / self.layout.per_block].record(step % self.layout.per_block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_gets_its_own_values_back() {
        let time_of = |step: usize| Time::from_ps((1_i128 << (step % 100)) - (step / 100 % 2) as i128);
        let layout = StepBlocks::of(1000);
        let mut blocks = Vec::new();
        for steps in layout.ranges() {
            let mut packer = Packer::default();
            for step in steps {
                packer.time(time_of(step));
                packer.text(&"é".repeat(step % 70));
                packer.end_record();
            }
            blocks.push(packer);
        }
        let packed = PackedSteps::new(layout, blocks);
        for step in 0..1000 {
            let mut record = packed.get(step);
            assert_eq!((record.time(), record.text()), (time_of(step), &*"é".repeat(step % 70)));
            assert!(record.is_at_end());
        }
    }
}
