//! A module's `StackFrameIndex`: the calls in the user's program that made its instructions.

use super::fields::Fields;

const INDEX_FILES: u64 = 1;
const INDEX_PLACES: u64 = 3;
const INDEX_FRAMES: u64 = 4;
const PLACE_FILE_ID: u64 = 1;
const PLACE_LINE: u64 = 3;
const PLACE_COLUMN: u64 = 4;
const FRAME_PLACE_ID: u64 = 1;
const FRAME_PARENT_ID: u64 = 2;

/// A stack's text stops at about this many bytes. That also ends a walk of frames that are each other's parents.
const LONGEST_STACK: usize = 8192;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: u64,
    column: u64,
}

#[derive(Clone, Copy)]
struct Frame {
    place_id: u64,
    parent_id: u64,
}

pub struct Frames<'a> {
    places: Vec<Place<'a>>,
    frames: Vec<Frame>,
}

/// Looks an item up by its id, which counts from 1.
fn by_id<T: Copy>(items: &[T], id: u64) -> Option<T> {
    items.get(usize::try_from(id).ok()?.checked_sub(1)?).copied()
}

impl<'a> Frames<'a> {
    pub fn of(index: Fields<'a>) -> Self {
        let files: Vec<&str> = index.messages(INDEX_FILES).map(Fields::as_text).collect();
        let place = |fields: Fields| Place {
            file: by_id(&files, fields.number(PLACE_FILE_ID)).unwrap_or_default(),
            line: fields.number(PLACE_LINE),
            column: fields.number(PLACE_COLUMN),
        };
        let frame = |fields: Fields| Frame {
            place_id: fields.number(FRAME_PLACE_ID),
            parent_id: fields.number(FRAME_PARENT_ID),
        };
        Self {
            places: index.messages(INDEX_PLACES).map(place).collect(),
            frames: index.messages(INDEX_FRAMES).map(frame).collect(),
        }
    }

    pub fn place(&self, frame_id: u64) -> Option<Place<'a>> {
        by_id(&self.places, by_id(&self.frames, frame_id)?.place_id)
    }

    pub fn stack(&self, mut frame_id: u64) -> String {
        let mut stack = String::new();
        while stack.len() < LONGEST_STACK
            && let Some(frame) = by_id(&self.frames, frame_id)
            && let Some(Place { file, line, column }) = by_id(&self.places, frame.place_id)
        {
            stack += &format!("{file}:{line}:{column}\n");
            frame_id = frame.parent_id;
        }
        stack
    }
}
