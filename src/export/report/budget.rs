//! Keeps the page small. Every limit is in bytes of the page, so that no choice of names can exceed it.

use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::HashMap;
use serde::Serialize;

use crate::base::text::counted;
use crate::trace::model::Value;
use crate::trace::model::names::{REGION, WELL_KNOWN};

const NAME_BYTES: usize = 200;
/// A GPU kernel's name is a C++ type, and may differ from another's only after thousands of bytes.
const OP_NAME_BYTES: usize = 8000;
const ARGUMENT_BYTES: usize = 300;
const ARGUMENTS_BYTES: usize = 1000;
const SENTENCE_BYTES: usize = 2000;

/// JSON that can stand in a `<script>` element, which only a `<` can end.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the page's data has no maps").replace('<', "\\u003c")
}

/// A position among the page's texts.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub struct TextId(usize);

/// The texts that the page's parts share, each once.
#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Texts {
    list: Vec<String>,
    #[serde(skip)]
    ids: HashMap<String, TextId>,
}

/// The bytes that are left for a part of the page. A text is paid for by the first part that uses it.
pub struct Budget<'a> {
    bytes: usize,
    texts: &'a mut Texts,
}

impl<'a> Budget<'a> {
    pub fn new(bytes: usize, texts: &'a mut Texts) -> Self {
        Self { bytes, texts }
    }

    pub fn left(&self) -> usize {
        self.bytes
    }

    /// Pays for an item of a list. `None` if it does not fit.
    pub fn buy<T: Serialize>(&mut self, item: T) -> Option<T> {
        self.bytes = self.bytes.checked_sub(cost(&item))?;
        Some(item)
    }

    /// `None` if it is new and does not fit.
    pub fn text(&mut self, text: String) -> Option<TextId> {
        if let Some(id) = self.texts.ids.get(&text) {
            return Some(*id);
        }
        let text = self.buy(text)?;
        let id = TextId(self.texts.list.len());
        self.texts.ids.insert(text.clone(), id);
        self.texts.list.push(text);
        Some(id)
    }

    /// Lets `spend` use up to `bytes` of what is left.
    pub fn part<T>(&mut self, bytes: usize, spend: impl FnOnce(&mut Budget) -> T) -> T {
        let granted = bytes.min(self.bytes);
        let mut part = Budget::new(granted, self.texts);
        let result = spend(&mut part);
        self.bytes -= granted - part.bytes;
        result
    }
}

fn cost(item: &impl Serialize) -> usize {
    json(item).len() + ",".len()
}

/// The first items, as many as fit in `bytes` of JSON.
pub fn within<T: Serialize>(mut bytes: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        let Some(left) = bytes.checked_sub(cost(&item)) else { break };
        bytes = left;
        kept.push(item);
    }
    kept
}

/// A sentence on what did not fit, if anything.
pub fn omitted(count: usize, noun: &str, which: &str) -> Option<String> {
    (count > 0).then(|| format!("{}{which}.", counted(count, noun)))
}

/// The most bytes that a character takes in the page's JSON.
fn escaped_size(character: char) -> usize {
    match character {
        '<' | ..' ' => "\\u0000".len(),
        '"' | '\\' => 2,
        _ => character.len_utf8(),
    }
}

fn clip(text: &str, bytes: usize) -> String {
    let mut used = 0;
    for (position, character) in text.char_indices() {
        used += escaped_size(character);
        if used > bytes {
            return format!("{}…", &text[..position]);
        }
    }
    text.into()
}

pub fn name(text: &str) -> String {
    clip(text, NAME_BYTES)
}

/// Whole, unless it is enormous. It then ends in a hash of the whole, so that two ops never become one.
pub fn op_name(text: &str) -> String {
    if text == WELL_KNOWN[REGION.index()] {
        return "(pool job)".into();
    }
    let clipped = clip(text, OP_NAME_BYTES);
    if clipped == text {
        return clipped;
    }
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    format!("{clipped} #{:08x}", hasher.finish() as u32)
}

/// For use within a sentence.
pub fn brief_op_name(text: &str) -> String {
    name(&op_name(text))
}

/// Keeps the end, where a source line has its file's name and its number.
pub fn source(text: &str) -> String {
    let mut used = 0;
    for (position, character) in text.char_indices().rev() {
        used += escaped_size(character);
        if used > NAME_BYTES {
            return format!("…{}", &text[position + character.len_utf8()..]);
        }
    }
    text.into()
}

pub fn sentence(text: &str) -> String {
    clip(text, SENTENCE_BYTES)
}

/// One `key = value` on each line.
pub fn arguments<'a>(arguments: impl Iterator<Item = (&'a str, Value<'a>)>) -> String {
    let lines: Vec<_> = arguments.map(|(key, value)| clip(&format!("{key} = {value}"), ARGUMENT_BYTES)).collect();
    clip(&lines.join("\n"), ARGUMENTS_BYTES)
}
