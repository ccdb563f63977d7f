//! How a recording lies in memory. It is all 64-bit atomic words, so a reader that races a writer is well defined,
//! and it holds offsets and no addresses, so it means the same in any process.

mod anchor;
mod chunks;
mod encode;
mod key;
mod link_list;
mod record;
mod recording;
mod segment;
mod site;
mod text;

pub use anchor::Anchor;
pub use chunks::{Chunks, HEAD_WORDS, IS_PART, append_words};
pub(crate) use encode::{Encode, LateRecord, PIECE_BYTES, Shape, Sink, SliceSink};
pub(crate) use key::LateKey;
pub use key::{Hint, Key, Role, StoredKey, StoredLateKey};
pub use link_list::{LINK_DIGITS, listed_links};
pub(crate) use record::{END, FIXED_WORDS, OPEN, SPAN_WORDS, START, THREAD_WORDS};
pub use record::{
    EventId, Header, Kind, LateId, MOST_VALUES, Owner, Record, SegmentEnd, Stored, Tag, ValueReader, records,
};
pub use recording::{Losses, Recording, Words};
pub use segment::{Remnants, SegmentWords, has_span_begun_by, segments};
pub(crate) use site::{FIRST_SITE_ID, IS_WHOLE, SITE_WORDS, SiteFacts, SiteText, site_word};
pub use site::{Naming, SiteRecord, site_ids};
pub(crate) use text::text_words;
pub use text::{Cursor, Text};
