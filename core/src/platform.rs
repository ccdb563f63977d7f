//! All that `format` and `buffer` need of the machine. `tests/loom` compiles those same files against another one.

pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, fence};
pub use std::thread::yield_now;

pub use crate::runtime::{may_populate, share_block, share_site, unshare, wake_drainer};
pub use crate::system::AtomicU64;
pub use crate::system::clock::{anchor, steady_ns, ticks};
pub(crate) use crate::system::memory::zeroed_struct;
pub use crate::system::memory::{Mapped, MappedStack, Zeroed, count_as_released, count_as_resident, discard, populate};

/// Whether recording is compiled out.
pub const IS_OFF: bool = cfg!(any(feature = "off", not(can_record)));

/// A site's audience has a bit for each.
pub const MOST_CAPTURES: usize = 64;

/// 64 KiB: a rollover for under one usual scope in a thousand.
pub const BLOCK_WORDS: usize = 8192;
/// Of a divided block. Each is 4 KiB, which holds over a hundred usual scopes.
pub const PARTS: usize = 16;
/// One huge page.
pub const BLOCKS_PER_SLAB: usize = 32;
/// 32 GiB, which keeps the indices of a collected trace within 32 bits.
pub const MOST_SLABS: usize = 1 << 14;

/// With its own fields, a cell takes two cache lines.
pub const CELL_WORDS: usize = 14;
pub const CELLS_PER_PAGE: usize = 512;
/// 256 MiB.
pub const MOST_CELL_PAGES: usize = 4096;
/// How many free cells a thread keeps for itself.
pub const SPARE_CELLS: u32 = 64;

/// 16 MiB of addresses, touched only as used: room for some 80,000 sites.
pub const SITE_TABLE_WORDS: usize = 1 << 21;
pub const FILTER_WORDS: usize = 1024;

pub const THREAD_SLOTS: usize = 256;
/// A prime, as the low bits of a tick may be far from random.
pub const LONG_SCOPE_SLOTS: usize = 1021;
pub const LOSS_SHARDS: usize = 16;

/// With eight blocks in each, 2 MiB. One sample in a thousand finds its bucket full when 8 GiB are live.
pub const HEAP_BUCKETS: usize = 1 << 14;
pub const HEAP_OPS: usize = 1024;
pub const HEAP_NAME_WORDS: usize = 16;
