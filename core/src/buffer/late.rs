//! Values that follow their event in records of their own: added later, formatted, or too long to go in it.

use std::fmt::{self, Write};

use super::thread_state::ThreadState;
use crate::args::ArgValue;
use crate::format::{EventId, Header, LateId, LateKey, LateRecord, PIECE_BYTES, Tag};

/// Where the pieces of a value go.
pub trait Destination {
    /// Appends one piece. Returns false to refuse the rest of the value.
    fn append(&mut self, record: &LateRecord) -> bool;
}

/// Writes a value of any length without allocating. Only its last piece says that it is whole, so one that is cut
/// short, for whatever reason, is known to be.
pub fn write(thread: &ThreadState, event: EventId, key: LateKey, value: ArgValue, destination: &mut impl Destination) {
    let id = LateId { event, serial: thread.next_late_serial() };
    let has_links = matches!(value, ArgValue::Links(_));
    let whole = LateRecord { id, key, piece: 0, is_last: true, tag: Tag::of(value), has_links, value };
    match value {
        ArgValue::Absent => {}
        _ if whole.tag != Tag::Later => _ = destination.append(&whole),
        ArgValue::Bytes(bytes) => Pieces::write(whole, Tag::Bytes, destination, |pieces| pieces.push(bytes)),
        ArgValue::Str(text) => Pieces::write(whole, Tag::Str, destination, |pieces| pieces.push(text.as_bytes())),
        // An error can only be the user's own, and leaves what was written before it.
        ArgValue::Display(shown) => {
            let _formatting = thread.allocated.pause();
            Pieces::write(whole, Tag::Str, destination, |pieces| _ = write!(pieces, "{shown}"));
        }
        ArgValue::Links(links) => {
            Pieces::write(whole, Tag::Bytes, destination, |pieces| {
                links.each(&mut |id| pieces.push(&id.to_le_bytes()))
            });
        }
        ArgValue::Int(_) | ArgValue::Uint(_) | ArgValue::Float(_) | ArgValue::Bool(_) => {}
    }
}

struct Pieces<'a, D> {
    /// The record for the next piece, with its value still to be filled in.
    next: LateRecord<'a>,
    destination: &'a mut D,
    buffer: [u8; PIECE_BYTES],
    len: usize,
    is_refused: bool,
}

impl<'a, D: Destination> Pieces<'a, D> {
    fn write(first: LateRecord<'a>, tag: Tag, destination: &'a mut D, fill: impl FnOnce(&mut Self)) {
        let next = LateRecord { tag, ..first };
        let mut pieces = Self { next, destination, buffer: [0; PIECE_BYTES], len: 0, is_refused: false };
        fill(&mut pieces);
        pieces.flush(true);
    }

    fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.is_refused {
            if self.len == PIECE_BYTES {
                self.flush(false);
            }
            let (taken, rest) = bytes.split_at(bytes.len().min(PIECE_BYTES - self.len));
            self.buffer[self.len..][..taken.len()].copy_from_slice(taken);
            self.len += taken.len();
            bytes = rest;
        }
    }

    fn flush(&mut self, is_last: bool) {
        let has_number = (self.next.piece as usize) < Header::MOST_NUMBERS;
        let record = LateRecord { is_last, value: ArgValue::Bytes(&self.buffer[..self.len]), ..self.next };
        self.is_refused = self.is_refused || !has_number || !self.destination.append(&record);
        self.next.piece += 1;
        self.len = 0;
    }
}

/// Writing never fails, even once pieces are refused, as the user's `Display` may panic on an error.
impl<D: Destination> Write for Pieces<'_, D> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
