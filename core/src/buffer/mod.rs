//! The lock-free structures that events go into. Nothing here is a global or a thread-local, and the machine is reached
//! through `platform` alone, so `tests/loom` runs these same files.
//!
//! | Choice | Why |
//! |---|---|
//! | Each chunk and loss counter carries its capture's number. | A thread that is slow to notice a stop cannot write into the next capture. |
//! | Memory comes from the system, 2 MiB at a time, and is never unmapped. | An allocator may trace, page faults cost more than recording does, and a late write cannot be a use after free. |
//! | While a scope is open, the word for its end leads to its record in another capture. | The guard can end them all. |
//! | A scope's counts of allocations include the scopes inside it. | They are right in captures of any level. |
//! | Formatted, long and late arguments follow their event. | The user's `Display` runs only once the event is whole, so it may trace or panic. |
//! | An ending thread leaves its chunk to a later one. | Short-lived threads do not use up the limit. |

mod allocated;
mod arena;
mod audience;
mod block;
mod cells;
mod chunk;
mod filter;
mod handle;
mod late;
mod live_heap;
mod losses;
mod open_scopes;
mod recorder;
mod ring;
mod running_sums;
pub mod scopes;
mod sites;
mod slabs;
pub mod spans;
mod stack;
pub mod sums;
mod table;
mod tally;
mod thread_state;
mod writer;

pub use allocated::SAMPLE_BYTES;
pub use arena::{Limits, Request, Reuse, Size};
pub use audience::{Audience, Ticket};
pub use block::{BLOCK_BYTES, PART_WORDS};
pub use cells::CELL_BYTES;
pub use chunk::{Chunk, State as ChunkState};
pub use filter::Filter;
pub use live_heap::LiveHeap;
pub use recorder::{CaptureId, Held, Listing, Recorder};
pub use ring::is_pinned;
pub use running_sums::Addition;
pub use sites::{Admitted, NewSite, SiteEntry};
pub use table::{EntryCopy, EntryId, Phase};
pub use thread_state::{Life, ThreadState};
