//! The recording file: its header, its status and the entries of its index.
//!
//! All of it is little-endian words of 64 bits. Times are ticks of the processor's counter, or nanoseconds of the
//! steady clock. Checksums are CRC-32.
//!
//! | Byte | Part | Words |
//! |--:|---|---|
//! | 0 | Header | `\x89traceme`; version; a random id; process id; the start in ticks, steady time and Unix time; nominal nanoseconds a tick, as a double; host name (32); the name of the setting that bounds it (8); half of the machine's boot id; the Unix time at which its run began; 1 if it is a `FlightRecorder`'s; the process's name (8); zeros; as word 63, the checksum |
//! | 2,048 | Status | 0 recording, 1 recovered or 2 finished; now in ticks and steady time; dropped events; dropped arguments; the first and last time of a drop; overwritten events; the latest time overwritten; the file's whole slots; the last system error in writing; 1 if some chunks were not in shared memory; zeros; as word 15, the checksum |
//! | 4,096 | Groups, to the end | Each is 1,024 entries of 8 words, and then their 1,024 slots of 64 KiB. The last may be short. |
//!
//! An entry of zeros is a free slot. Otherwise:
//!
//! | Word | Meaning |
//! |--:|---|
//! | 0 | Four times a serial number, plus the slot's kind |
//! | 1 | Its key. Of two slots with one kind and key, that with the higher serial number counts. |
//! | 2, 3 | When its first and last records were written |
//! | 4, 5 | The earliest start and latest end of its events, with the times given for its ranges; all ones if a scope is open |
//! | 6 | Its length in words (bits 0 to 15), its events (16 to 31), and the checksum of its words (32 to 63) |
//! | 7 | The checksum of words 0 to 6 |
//!
//! | Kind | The slot holds | Key |
//! |--:|---|---|
//! | 0 | A length in bytes, then a `Readings` message. Words 4 and 5 of its entry give its time. | Its number; from 2⁶³ for the list of threads that have not run since their last change. Add 2⁶² for samples, and for the list of waits that have not ended. Each such slot has its samples' frames. |
//! | 1 | A chunk: the records of `core/src/format/record.rs`, led by one that names their thread | That thread's serial number times 2³², plus the segment's |
//! | 2 | A piece of the site table of `core/src/format/site.rs` | Its number |
//! | 2 | Sixteen pieces of 4 KiB. The first has an entry for each, at the piece's number, and the others hold short chunks. | 2⁶³ plus the slot's number |
//! | 3 | A piece of a list of the records of open spans. Word 3 is the list's time, and in place of events it has the number of pieces. | Twice its number, plus 0 or 1 for alternate lists |

use std::io::{self, ErrorKind};

use traceme_core::__runtime::{Anchor, Losses};

use super::io::Storage;
use super::machine::Machine;
use crate::trace::model::Program;

pub const MAGIC: u64 = u64::from_le_bytes(*b"\x89traceme");
/// The format's version. Version 2 had no divided slots, boot id, run, program, ranges, sums or counts of allocations.
/// Its lists of links were in hexadecimal, its wakes name the outermost task, and its polls do not say whether they
/// yielded an item. Version 1 also had no readings, and fewer roles of values.
pub const VERSION: u64 = 3;

/// The smallest limit on a file: room for the header, the index and the tables, and a few chunks.
pub const SMALLEST_FILE_BYTES: u64 = 1 << 20;

pub const SLOT_BYTES: u64 = 1 << 16;
pub const SLOT_WORDS: usize = SLOT_BYTES as usize / 8;

pub const STATUS_OFFSET: u64 = 2048;
const FIRST_GROUP_OFFSET: u64 = 4096;
const HEADER_WORDS: usize = 64;
const STATUS_WORDS: usize = 16;
const HOSTNAME_WORDS: usize = 32;
const NAME_WORDS: usize = 8;
/// The most bytes of a program's name that the header has room for.
pub const LONGEST_NAME: usize = NAME_WORDS * 8;

/// The size of an index entry. The file is a series of groups: a block of entries, then the slots that they describe.
pub const ENTRY_WORDS: usize = 8;
pub const GROUP_SLOTS: u64 = (SLOT_WORDS / ENTRY_WORDS) as u64;
const GROUP_BYTES: u64 = (1 + GROUP_SLOTS) * SLOT_BYTES;

fn group_offset(slot: u64) -> u64 {
    FIRST_GROUP_OFFSET + slot / GROUP_SLOTS * GROUP_BYTES
}

/// A divided slot has this many pieces. The first holds an entry for each of the others.
pub const PIECES: u64 = 16;
pub const PIECE_WORDS: usize = SLOT_WORDS / PIECES as usize;

/// A whole slot, or a piece of a divided one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place(u32);

impl Place {
    /// The most slots that a `Place` can address, which is 16 TiB.
    pub const MOST_SLOTS: u64 = (1 << u32::BITS) / PIECES;

    pub fn whole(slot: u64) -> Self {
        Self::piece(slot, 0)
    }

    pub fn piece(slot: u64, piece: u64) -> Self {
        Self((slot * PIECES + piece) as u32)
    }

    pub fn slot(self) -> u64 {
        u64::from(self.0) / PIECES
    }

    pub fn piece_number(self) -> u64 {
        u64::from(self.0) % PIECES
    }

    pub fn is_whole(self) -> bool {
        self.piece_number() == 0
    }

    pub fn offset(self) -> u64 {
        let slot_offset = group_offset(self.slot()) + (1 + self.slot() % GROUP_SLOTS) * SLOT_BYTES;
        slot_offset + self.piece_number() * (SLOT_BYTES / PIECES)
    }

    pub fn entry_offset(self) -> u64 {
        const ENTRY_BYTES: u64 = ENTRY_WORDS as u64 * 8;
        if self.is_whole() {
            group_offset(self.slot()) + self.slot() % GROUP_SLOTS * ENTRY_BYTES
        } else {
            Self::whole(self.slot()).offset() + self.piece_number() * ENTRY_BYTES
        }
    }
}

/// How many whole slots a file of this size has.
pub fn slots_in(bytes: u64) -> u64 {
    let bytes = bytes.saturating_sub(FIRST_GROUP_OFFSET);
    bytes / GROUP_BYTES * GROUP_SLOTS + (bytes % GROUP_BYTES / SLOT_BYTES).saturating_sub(1)
}

/// The CRC-32 of the words' little-endian bytes.
pub fn checksum(words: &[u64]) -> u64 {
    // A fuzzer could not get past it.
    if cfg!(fuzzing) {
        return 0;
    }
    if cfg!(target_endian = "big") {
        let swapped: Vec<u64> = words.iter().map(|word| word.to_le()).collect();
        return crc32fast::hash(bytemuck::cast_slice(&swapped)).into();
    }
    crc32fast::hash(bytemuck::cast_slice(words)).into()
}

/// Pads to `count` words, of which the last is the checksum of the others.
fn sealed(mut words: Vec<u64>, count: usize) -> Vec<u64> {
    words.resize(count - 1, 0);
    words.push(checksum(&words));
    words
}

fn is_intact(words: &[u64]) -> bool {
    words.split_last().is_some_and(|(last, others)| cfg!(fuzzing) || *last == checksum(others))
}

/// Packs text into exactly `count` words, padding it with zeros or truncating it.
pub fn text_to_words(text: &[u8], count: usize) -> Vec<u64> {
    let mut bytes = text.to_vec();
    bytes.resize(count * 8, 0);
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

pub fn words_to_text(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|byte| *byte != 0).collect()
}

pub fn damaged(what: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("it is a damaged recording: {what}"))
}

/// The facts about a recording that never change.
#[derive(Clone, PartialEq)]
pub struct Header {
    pub version: u64,
    /// A random id, which also names the recording's part in shared memory.
    pub id: u64,
    pub process_id: u32,
    pub started: Anchor,
    pub started_unix_ns: u64,
    /// When the first process of its run started.
    pub run_unix_ns: u64,
    pub nominal_ns_per_tick: f64,
    pub machine: Machine,
    pub program: Program,
    /// What the user calls the setting that bounds it.
    pub limit_name: String,
}

impl Header {
    pub fn has_task_wakers(&self) -> bool {
        self.version >= 3
    }

    pub fn encode(&self) -> Vec<u64> {
        let mut words = vec![
            MAGIC,
            self.version,
            self.id,
            self.process_id.into(),
            self.started.ticks,
            self.started.steady_ns,
            self.started_unix_ns,
            self.nominal_ns_per_tick.to_bits(),
        ];
        words.extend(text_to_words(self.machine.hostname.as_bytes(), HOSTNAME_WORDS));
        words.extend(text_to_words(self.limit_name.as_bytes(), NAME_WORDS));
        words.extend([self.machine.boot, self.run_unix_ns, self.program.has_flight_recorder.into()]);
        words.extend(text_to_words(self.program.name.as_bytes(), NAME_WORDS));
        sealed(words, HEADER_WORDS)
    }

    pub fn read(storage: &dyn Storage) -> io::Result<Self> {
        let cut_short = |error: io::Error| {
            if error.kind() == ErrorKind::UnexpectedEof { damaged("it is cut short") } else { error }
        };
        // Check the version first, as a later version may have a different header.
        let version = storage.read_words(8, 1).map_err(cut_short)?[0];
        if version > VERSION {
            let problem = format!(
                "it is a recording of version {version}, and this traceme reads up to {VERSION}; upgrade traceme"
            );
            return Err(io::Error::new(ErrorKind::Unsupported, problem));
        }
        let words = storage.read_words(0, HEADER_WORDS).map_err(cut_short)?;
        let nominal_ns_per_tick = f64::from_bits(words[7]);
        if words[0] != MAGIC || !is_intact(&words) || !(1e-3..=1e6).contains(&nominal_ns_per_tick) {
            return Err(damaged("its header is not intact"));
        }
        let (hostname, rest) = words[8..].split_at(HOSTNAME_WORDS);
        let (limit_name, rest) = rest.split_at(NAME_WORDS);
        let text = |words| String::from_utf8_lossy(&words_to_text(words)).into_owned();
        Ok(Self {
            version,
            id: words[2],
            process_id: words[3] as u32,
            started: Anchor { ticks: words[4], steady_ns: words[5] },
            started_unix_ns: words[6],
            run_unix_ns: if rest[1] == 0 { words[6] } else { rest[1] },
            nominal_ns_per_tick,
            machine: Machine { hostname: text(hostname), boot: rest[0] },
            program: Program { name: text(&rest[3..][..NAME_WORDS]), has_flight_recorder: rest[2] != 0 },
            limit_name: text(limit_name),
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Progress {
    /// Still recording: the latest events may be only in shared memory.
    #[default]
    Recording,
    /// Its process died or called `exit`, and all that it left is in the file.
    Recovered,
    Finished,
}

/// The recording's progress and losses, as the drainer last wrote them.
#[derive(Clone, Default)]
pub struct Status {
    pub progress: Progress,
    pub at: Anchor,
    pub losses: Losses,
    /// How many slots the file has.
    pub slots: u64,
    /// The OS error code of the last failed write to the file, or 0.
    pub disk_error: i32,
    /// Whether some chunks are not in shared memory, and so die with the process.
    pub has_private_chunks: bool,
}

impl Status {
    /// Counts are cut to this, so that sums of them cannot overflow.
    const MOST: u64 = 1 << 60;

    pub fn encode(&self) -> Vec<u64> {
        let Losses { dropped, dropped_args, ref refused, overwritten, horizon, .. } = self.losses;
        let (first_refusal, last_refusal) = refused.clone().map_or((0, 0), |refused| refused.into_inner());
        let words = vec![
            self.progress as u64,
            self.at.ticks,
            self.at.steady_ns,
            dropped,
            dropped_args,
            first_refusal,
            last_refusal,
            overwritten,
            horizon.unwrap_or(0),
            self.slots,
            self.disk_error as u64,
            self.has_private_chunks.into(),
        ];
        sealed(words, STATUS_WORDS)
    }

    pub fn read(storage: &dyn Storage) -> Option<Self> {
        // Retry, as a read may race with a write.
        const TRIES: usize = 8;
        let words = (0..TRIES)
            .find_map(|_| storage.read_words(STATUS_OFFSET, STATUS_WORDS).ok().filter(|words| is_intact(words)))?;
        let losses = Losses {
            dropped: words[3].min(Self::MOST),
            dropped_args: words[4].min(Self::MOST),
            refused: (words[6] != 0).then_some(words[5]..=words[6]),
            has_holes: true,
            overwritten: words[7].min(Self::MOST),
            horizon: (words[8] != 0).then_some(words[8]),
            ..Losses::default()
        };
        Some(Self {
            progress: *[Progress::Recording, Progress::Recovered, Progress::Finished].get(words[0] as usize)?,
            at: Anchor { ticks: words[1], steady_ns: words[2] },
            losses,
            slots: words[9],
            disk_error: words[10] as i32,
            has_private_chunks: words[11] != 0,
        })
    }
}

/// What a slot holds. If two slots have the same contents, the one with the higher serial number counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Contents {
    /// A chunk, identified by the `Owner` of its first segment.
    Chunk(u64),
    /// This piece of the site table.
    Sites(u64),
    /// This piece of a list of the open spans. The lists alternate between two sets of pieces.
    OpenSpans(u64),
    /// This piece of the readings of thread states.
    Readings(u64),
    /// This slot is divided into pieces.
    Divided(u64),
}

/// When a chunk's events were, by the steady clock.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Times {
    /// When the chunk's first segment began and, in `written_ns`, when its last record was written.
    pub begun_ns: u64,
    pub written_ns: u64,
    /// The earliest start and the latest end. An open scope has the greatest end there is.
    pub earliest_ns: u64,
    pub latest_ns: u64,
}

/// Describes one slot. All zeros is a free slot.
#[derive(Clone, Copy, PartialEq)]
pub struct Entry {
    pub serial: u64,
    pub contents: Contents,
    pub times: Times,
    pub words: u16,
    pub events: u16,
    pub checksum: u32,
}

impl Entry {
    const KIND_BITS: u32 = 2;
    /// Marks a divided slot. It is a key bit under the sites' kind, as all four values of the kind were taken.
    const IS_DIVIDED: u64 = 1 << 63;

    pub fn encode(&self) -> [u64; ENTRY_WORDS] {
        let (kind, key) = match self.contents {
            Contents::Readings(piece) => (0, piece),
            Contents::Chunk(owner) => (1, owner),
            Contents::Sites(piece) => (2, piece),
            Contents::OpenSpans(piece) => (3, piece),
            Contents::Divided(slot) => (2, Self::IS_DIVIDED | slot),
        };
        let Times { begun_ns, written_ns, earliest_ns, latest_ns } = self.times;
        let sizes = u64::from(self.words) | u64::from(self.events) << 16 | u64::from(self.checksum) << 32;
        let first = [self.serial << Self::KIND_BITS | kind, key, begun_ns, written_ns, earliest_ns, latest_ns, sizes];
        let mut words = [checksum(&first); ENTRY_WORDS];
        words[..first.len()].copy_from_slice(&first);
        words
    }

    /// Decodes an entry. Returns `None` for a free slot, and an error if the entry is damaged.
    pub fn decode(words: &[u64]) -> Result<Option<Self>, ()> {
        let contents = match words[0] % (1 << Self::KIND_BITS) {
            0 if words.iter().all(|word| *word == 0) => return Ok(None),
            1 => Contents::Chunk(words[1]),
            2 if words[1] & Self::IS_DIVIDED != 0 => Contents::Divided(words[1] & !Self::IS_DIVIDED),
            2 => Contents::Sites(words[1]),
            3 => Contents::OpenSpans(words[1]),
            _ => Contents::Readings(words[1]),
        };
        let entry = Self {
            serial: words[0] >> Self::KIND_BITS,
            contents,
            times: Times { begun_ns: words[2], written_ns: words[3], earliest_ns: words[4], latest_ns: words[5] },
            words: words[6] as u16,
            events: (words[6] >> 16) as u16,
            checksum: (words[6] >> 32) as u32,
        };
        if is_intact(words) && usize::from(entry.words) <= SLOT_WORDS { Ok(Some(entry)) } else { Err(()) }
    }
}
