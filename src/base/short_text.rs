//! A bound on texts that are copied many times.

use std::borrow::Cow;

/// The most bytes in a text that is copied for every step or track.
pub const SHORT_TEXT: usize = 256;
const KEPT_START: usize = 160;
const KEPT_END: usize = 64;

/// `text`, without its middle if it is longer than [`SHORT_TEXT`]. The end is where a step has its number.
pub fn shortened(text: &str) -> Cow<'_, str> {
    if text.len() <= SHORT_TEXT {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(KEPT_START)];
    let end = &text[text.ceil_char_boundary(text.len() - KEPT_END)..];
    format!("{start}…{end}").into()
}
