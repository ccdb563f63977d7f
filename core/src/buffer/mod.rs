//! The lock-free structures that events go into. Nothing here is a global or a thread-local, and the machine is reached
//! through `platform` alone, so `tests/loom` runs these same files.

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
