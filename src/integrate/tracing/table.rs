//! Finds a span's data by its id. A registry's extensions would do, but take an allocation and more locking.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use hashbrown::HashTable;
use tracing_core::span::Id;

use super::span::SpanData;
use crate::host::Lock;

#[inline]
fn hash(id: u64) -> u64 {
    foldhash::fast::FixedState::default().hash_one(id)
}

const SHARD_BITS: u32 = 8;
/// A registry counts a slot's reuses in an id's top bits. Without them, a thread's next span meets the same warm shard.
const GENERATION_BITS: u32 = 13;

#[derive(Default)]
struct Shard {
    /// The newest, which is most often the one wanted.
    front: Option<Box<SpanData>>,
    rest: HashTable<Box<SpanData>>,
}

impl Shard {
    #[inline(always)]
    fn find(&mut self, id: u64) -> Option<&mut SpanData> {
        match &mut self.front {
            Some(span) if span.id == id => Some(span),
            _ => Some(self.rest.find_mut(hash(id), |span| span.id == id)?),
        }
    }

    #[inline(always)]
    fn insert(&mut self, id: u64, mut span: Box<SpanData>) -> &mut SpanData {
        span.id = id;
        if let Some(older) = self.front.take() {
            self.rest.insert_unique(hash(older.id), older, |span| hash(span.id));
        }
        self.front.insert(span)
    }

    #[inline(always)]
    fn remove(&mut self, id: u64) -> Option<Box<SpanData>> {
        if let Some(span) = self.front.take_if(|span| span.id == id) {
            return Some(span);
        }
        let (span, _) = self.rest.find_entry(hash(id), |span| span.id == id).ok()?.remove();
        Some(span)
    }
}

#[derive(Default)]
struct LockedShard {
    shard: Lock<Shard>,
    /// Spares the lock to a span that was never put in. It is written under the lock, and a span that was put in is
    /// closed only after that.
    has_spans: AtomicBool,
}

/// Threads seldom want the same shard at once.
pub struct Spans(Box<[CachePadded<LockedShard>; 1 << SHARD_BITS]>);

impl Spans {
    pub fn new() -> Self {
        Self(Box::new(std::array::from_fn(|_| CachePadded::default())))
    }

    #[inline(always)]
    fn shard_of(&self, id: &Id) -> &LockedShard {
        &self.0[(hash(id.into_u64() << GENERATION_BITS) >> (64 - SHARD_BITS)) as usize]
    }

    #[inline]
    pub fn insert(&self, id: &Id, span: Box<SpanData>) {
        let LockedShard { shard, has_spans } = self.shard_of(id);
        let mut shard = shard.lock();
        shard.insert(id.into_u64(), span);
        has_spans.store(true, Relaxed);
    }

    #[inline]
    pub fn with<T>(&self, id: &Id, visit: impl FnOnce(&mut SpanData) -> T) -> Option<T> {
        self.shard_of(id).shard.lock().find(id.into_u64()).map(visit)
    }

    #[inline(always)]
    pub fn with_or_insert<T>(
        &self,
        id: &Id,
        new: impl FnOnce() -> Option<Box<SpanData>>,
        visit: impl FnOnce(&mut SpanData) -> T,
    ) -> Option<T> {
        let LockedShard { shard, has_spans } = self.shard_of(id);
        let mut locked = shard.lock();
        let span = match locked.find(id.into_u64()) {
            Some(span) => span,
            None => {
                // Without the lock, as the registry may close other spans when it is asked.
                drop(locked);
                let span = new()?;
                locked = shard.lock();
                has_spans.store(true, Relaxed);
                if locked.find(id.into_u64()).is_none() {
                    locked.insert(id.into_u64(), span);
                }
                locked.find(id.into_u64())?
            }
        };
        Some(visit(span))
    }

    #[inline]
    pub fn remove(&self, id: &Id) -> Option<Box<SpanData>> {
        let LockedShard { shard, has_spans } = self.shard_of(id);
        if !has_spans.load(Relaxed) {
            return None;
        }
        let mut shard = shard.lock();
        let span = shard.remove(id.into_u64());
        has_spans.store(shard.front.is_some() || !shard.rest.is_empty(), Relaxed);
        span
    }

    pub fn cut_all(&self) {
        for locked in self.0.iter() {
            let Shard { front, rest } = std::mem::take(&mut *locked.shard.lock());
            for mut span in front.into_iter().chain(rest) {
                span.cut();
                span.recycle();
            }
        }
    }
}
