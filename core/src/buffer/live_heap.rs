//! The sampled blocks that have not been freed, and how many bytes each op holds by them.
//!
//! A block's address picks a bucket. One byte says which of the bucket's places are taken, so nearly every free reads
//! that byte and nothing else.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::format::Text;
use crate::platform::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, zeroed_struct};
use crate::platform::{HEAP_BUCKETS, HEAP_NAME_WORDS, HEAP_OPS};

/// One for each bit of a byte.
const PLACES: usize = 8;
/// A block's word has its op in this many low bits, and its bytes above them.
const OP_BITS: u32 = 12;
/// 2⁶⁴ over the golden ratio, which spreads aligned addresses over the high bits.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

const _: () = assert!(HEAP_OPS <= 1 << OP_BITS);

zeroed_struct! {
    struct Bucket {
        /// 0 where there is no block.
        addresses: [AtomicUsize; PLACES],
        blocks: [AtomicU64; PLACES],
    }
}

zeroed_struct! {
    struct Op {
        /// The hash of its name, or 0 while the entry is free. An entry is never given up.
        key: AtomicU64,
        is_named: AtomicBool,
        name_len: AtomicUsize,
        name: [AtomicU64; HEAP_NAME_WORDS],
        bytes: AtomicU64,
    }
}

zeroed_struct! {
    pub struct LiveHeap {
        taken: [AtomicU8; HEAP_BUCKETS],
        buckets: [Bucket; HEAP_BUCKETS],
        ops: [Op; HEAP_OPS],
        lost_samples: AtomicU64,
    }
}

/// A sampled block.
#[derive(Clone, Copy)]
pub struct Sampled {
    op: usize,
    /// How many bytes it stands for.
    bytes: u64,
}

impl Sampled {
    fn pack(self) -> u64 {
        self.bytes << OP_BITS | self.op as u64
    }

    fn unpack(word: u64) -> Self {
        Self { op: word as usize % (1 << OP_BITS), bytes: word >> OP_BITS }
    }
}

#[inline(always)]
fn bucket_of(address: usize) -> usize {
    ((address as u64).wrapping_mul(SPREAD) >> (u64::BITS - HEAP_BUCKETS.ilog2())) as usize
}

/// It is never 0.
fn key_of(name: Text) -> u64 {
    let mut hash = name.len as u64;
    for word in name.words {
        hash = (hash ^ word.load(Relaxed)).wrapping_mul(SPREAD).rotate_left(u64::BITS / 2);
    }
    hash.max(1)
}

impl LiveHeap {
    /// Charges a block to the op with this name. It must come before any other thread can have the block.
    pub fn add(&self, address: usize, name: Text, bytes: u64) {
        match self.op_named(name) {
            Some(op) => self.put(address, Sampled { op, bytes }),
            None => _ = self.lost_samples.fetch_add(1, Relaxed),
        }
    }

    /// `None` if the table of ops is full.
    fn op_named(&self, name: Text) -> Option<usize> {
        let key = key_of(name);
        for step in 0..HEAP_OPS {
            let index = (key as usize % HEAP_OPS + step) % HEAP_OPS;
            let op = &self.ops[index];
            match op.key.fetch_update(Relaxed, Relaxed, |known| (known == 0).then_some(key)) {
                Ok(_) => op.set_name(name),
                Err(known) if known == key => {}
                Err(_) => continue,
            }
            return Some(index);
        }
        None
    }

    /// As `add`, for a block that was removed and then not freed after all.
    pub fn put(&self, address: usize, block: Sampled) {
        let index = bucket_of(address);
        let take_lowest_free = |taken: u8| Some(taken | taken.checked_add(1)?);
        // Pairs with `remove`: the place's last owner has finished with it.
        let Ok(taken) = self.taken[index].fetch_update(Acquire, Relaxed, take_lowest_free) else {
            self.lost_samples.fetch_add(1, Relaxed);
            return;
        };
        let place = taken.trailing_ones() as usize;
        self.buckets[index].blocks[place].store(block.pack(), Relaxed);
        self.buckets[index].addresses[place].store(address, Relaxed);
        self.ops[block.op].bytes.fetch_add(block.bytes, Relaxed);
    }

    /// False for nearly every block that was not sampled. Whatever gave this thread the block also orders this after
    /// the block's `add`.
    #[inline(always)]
    pub fn may_have(&self, address: usize) -> bool {
        self.taken[bucket_of(address)].load(Relaxed) != 0
    }

    /// It must come before the block is freed, as its address may then be sampled again.
    #[cold]
    #[inline(never)]
    pub fn remove(&self, address: usize) -> Option<Sampled> {
        self.take(address).inspect(|block| self.discharge(*block))
    }

    /// As `remove`, but the block's op holds its bytes until `discharge`.
    #[cold]
    #[inline(never)]
    pub fn take(&self, address: usize) -> Option<Sampled> {
        let index = bucket_of(address);
        let bucket = &self.buckets[index];
        let place = bucket.addresses.iter().position(|known| known.load(Relaxed) == address)?;
        let block = Sampled::unpack(bucket.blocks[place].load(Relaxed));
        bucket.addresses[place].store(0, Relaxed);
        self.taken[index].fetch_and(!(1 << place), Release);
        Some(block)
    }

    pub fn discharge(&self, block: Sampled) {
        self.ops[block.op % HEAP_OPS].bytes.fetch_sub(block.bytes, Relaxed);
    }

    /// The name and bytes of each op that holds any.
    pub fn holders(&self) -> Vec<(String, u64)> {
        let mut holders = Vec::new();
        for op in &self.ops {
            let bytes = op.bytes.load(Relaxed);
            // Pairs with `set_name`.
            if bytes > 0 && op.is_named.load(Acquire) {
                holders.push((Text { len: op.name_len.load(Relaxed), words: &op.name }.decode(), bytes));
            }
        }
        holders
    }

    /// How many samples found a table full.
    pub fn lost_samples(&self) -> u64 {
        self.lost_samples.load(Relaxed)
    }
}

impl Op {
    /// A long name is cut.
    fn set_name(&self, name: Text) {
        for (to, from) in self.name.iter().zip(name.words) {
            to.store(from.load(Relaxed), Relaxed);
        }
        self.name_len.store(name.len.min(HEAP_NAME_WORDS * size_of::<u64>()), Relaxed);
        self.is_named.store(true, Release);
    }
}
