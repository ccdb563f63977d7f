//! A recording without its padding, which a fuzzer would waste its time on. `src/record/persist/layout.rs` has the real layout.
//!
//! | Words | Meaning                                                          |
//! |-------|------------------------------------------------------------------|
//! | 4     | How to read it: see `Reading`                                    |
//! | 10    | The start of the header                                          |
//! | 11    | The status                                                       |
//! | any   | For each slot: `SEPARATOR`, 7 words of its entry, and its words  |

use std::time::Duration;

use traceme::Period;

const SEPARATOR: u64 = u64::from_le_bytes(*b"--slot--");

const HEADER_WORDS: usize = 10;
const STATUS_WORDS: usize = 11;
/// Without its checksum, which is not checked under `cfg(fuzzing)`.
const ENTRY_WORDS: usize = 7;
/// The word of an entry whose low 16 bits are the slot's length.
const SIZES: usize = 6;
const KEY: usize = 1;
const IS_DIVIDED: u64 = 1 << 63;
const KINDS: u64 = 4;
const DIVIDED_KIND: u64 = 2;

const STATUS_OFFSET: usize = 2048;
const INDEX_OFFSET: usize = 4096;
const ENTRY_BYTES: usize = 64;
const SLOT_BYTES: usize = 1 << 16;
const PIECES: usize = 16;
const PIECE_BYTES: usize = SLOT_BYTES / PIECES;
const MOST_SLOTS: usize = 32;

/// In the first word of a `Reading`: the first slots are written as pieces of one divided slot.
pub const IN_PIECES: u64 = 8;

/// Whether to read a period and which kind, its two times in nanoseconds, and how many bytes the file has lost.
type Reading = [u64; 4];

pub struct Compact {
    pub reading: Reading,
    pub header: [u64; HEADER_WORDS],
    pub status: [u64; STATUS_WORDS],
    pub slots: Vec<Slot>,
}

#[derive(Clone)]
pub struct Slot {
    pub entry: [u64; ENTRY_WORDS],
    pub words: Vec<u64>,
}

pub fn to_words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

pub fn to_bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn slot_offset(number: usize) -> usize {
    INDEX_OFFSET + (1 + number) * SLOT_BYTES
}

impl Compact {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let words = to_words(bytes);
        let (reading, rest) = words.split_first_chunk()?;
        let (header, rest) = rest.split_first_chunk()?;
        let (status, rest) = rest.split_first_chunk()?;
        let mut slots = Vec::new();
        for part in rest.split(|word| *word == SEPARATOR).take(MOST_SLOTS) {
            if let Some((entry, words)) = part.split_first_chunk() {
                slots.push(Slot { entry: *entry, words: words[..words.len().min(SLOT_BYTES / 8)].to_vec() });
            }
        }
        Some(Self { reading: *reading, header: *header, status: *status, slots })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut words = [&self.reading[..], &self.header, &self.status].concat();
        for slot in &self.slots {
            words.push(SEPARATOR);
            words.extend(slot.entry);
            words.extend(&slot.words);
        }
        to_bytes(&words)
    }

    /// For a file that traceme wrote, with a few slots. Each piece of a divided slot gets a whole one.
    pub fn from_file(file: &[u8]) -> Self {
        let read = |offset: usize, count: usize| to_words(&file[offset..offset + 8 * count]);
        let mut places: Vec<_> =
            (0..MOST_SLOTS).map(|number| (INDEX_OFFSET + number * ENTRY_BYTES, slot_offset(number))).collect();
        let mut slots = Vec::new();
        while let Some((entry_offset, offset)) = places.pop() {
            let entry = read(entry_offset, ENTRY_WORDS);
            if entry[0] % KINDS == DIVIDED_KIND && entry[KEY] & IS_DIVIDED != 0 {
                places.extend((1..PIECES).map(|piece| (offset + piece * ENTRY_BYTES, offset + piece * PIECE_BYTES)));
            } else if entry[0] != 0 {
                let length = usize::from(entry[SIZES] as u16);
                let words = if length == 0 { Vec::new() } else { read(offset, length) };
                slots.push(Slot { entry: entry.try_into().unwrap(), words });
            }
        }
        Self {
            reading: Reading::default(),
            header: read(0, HEADER_WORDS).try_into().unwrap(),
            status: read(STATUS_OFFSET, STATUS_WORDS).try_into().unwrap(),
            slots,
        }
    }

    pub fn to_file(&self) -> Vec<u8> {
        let mut file = vec![0; slot_offset(self.slots.len() + 1)];
        let mut end = 0;
        let mut write = |offset: usize, words: &[u64]| {
            file[offset..][..8 * words.len()].copy_from_slice(&to_bytes(words));
            end = end.max(offset + 8 * words.len());
        };
        write(0, &self.header);
        write(STATUS_OFFSET, &self.status);
        let pieces = if self.reading[0] & IN_PIECES == 0 { 0..0 } else { 1..PIECES };
        if !pieces.is_empty() {
            write(INDEX_OFFSET, &[DIVIDED_KIND, IS_DIVIDED]);
        }
        for (number, slot) in (1..).zip(&self.slots) {
            let mut entry = slot.entry;
            entry[SIZES] = entry[SIZES] & !u64::from(u16::MAX) | slot.words.len() as u64;
            if pieces.contains(&number) && 8 * slot.words.len() <= PIECE_BYTES {
                write(slot_offset(0) + number * ENTRY_BYTES, &entry);
                write(slot_offset(0) + number * PIECE_BYTES, &slot.words);
            } else {
                write(INDEX_OFFSET + number * ENTRY_BYTES, &entry);
                write(slot_offset(number), &slot.words);
            }
        }
        let [.., lost_bytes] = self.reading;
        file.truncate(end.saturating_sub(lost_bytes as usize));
        file
    }

    /// `None` to read all of it.
    pub fn period(&self) -> Option<Period> {
        let [kind, first, second, _] = self.reading;
        let [first, second] = [first, second].map(Duration::from_nanos);
        match kind & !IN_PIECES {
            1 => Some(Period::default().last(first)),
            2 => Some(Period::default().since(first)),
            3 => Some(Period::default().until(second)),
            4 => Some(Period::default().since(first).until(second)),
            _ => None,
        }
    }
}
