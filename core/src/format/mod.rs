//! How a recording lies in memory. It is all 64-bit atomic words, so a reader that races a writer is well defined,
//! and it holds offsets and no addresses, so it means the same in any process.

mod anchor;
mod encode;
mod given;
mod key;
mod losses;
mod record;
mod site;
mod sum;
mod survivors;
mod text;
mod words;

pub use anchor::Anchor;
pub(crate) use encode::{Encode, LateRecord, PIECE_BYTES, Shape, Sink, SliceSink};
pub use given::GivenTimes;
pub(crate) use key::LateKey;
pub use key::{Hint, Key, Role, StoredKey, StoredLateKey};
pub use losses::Losses;
pub(crate) use record::{COUNT_WORDS, END, FIXED_WORDS, OPEN, SPAN_WORDS, START, THREAD_WORDS};
pub use record::{EventId, Header, Kind, LateId, MOST_VALUES, Owner, Record, SegmentEnd, Stored, Tag, records};
pub(crate) use site::{FIRST_SITE_ID, IS_WHOLE, SITE_WORDS, SiteFacts, SiteText, site_word};
pub use site::{Naming, SiteRecord, site_ids};
pub use sum::Amount;
pub(crate) use sum::{SUM_WORDS, SumRecord};
pub use survivors::{Surroundings, Survivors};
pub(crate) use text::text_words;
pub use text::{Cursor, Text};
pub use words::{HEAD_WORDS, IS_PART, append_words};
