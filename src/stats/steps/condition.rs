//! An argument that a step must have.

use std::fmt;

use crate::trace::model::{Stat, Trace, Value, names};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// `None` if any key will do.
    pub key: Option<String>,
    pub value: String,
}

impl Condition {
    /// For each of the trace's steps, whether any of its events has the argument.
    pub fn holds_in(&self, trace: &Trace) -> Vec<bool> {
        let mut holds = vec![false; trace.groups.len()];
        let key = match &self.key {
            Some(key) => match trace.strings.find(key) {
                None => return holds,
                key => key,
            },
            None => None,
        };
        let has_key = |stat: &&Stat| key.map_or(!names::is_reserved_key(stat.key), |key| stat.key == key);
        let wanted = Wanted::new(&self.value);
        for event in &trace.events {
            let Some(step) = event.group_index() else { continue };
            let mut values = trace.stats_of(event).iter().filter(has_key).filter_map(|stat| trace.value(*stat));
            holds[step] = holds[step] || values.any(|value| wanted.is(value));
        }
        holds
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{key}={}", self.value),
            None => write!(f, "the value {}", self.value),
        }
    }
}

/// A value as it was typed, read in each way that an argument may be stored.
struct Wanted<'a> {
    text: &'a str,
    id: Option<&'a str>,
    integer: Option<i128>,
    float: Option<f64>,
    flag: Option<bool>,
}

impl<'a> Wanted<'a> {
    fn new(typed: &'a str) -> Self {
        let text = unquoted(typed.trim());
        Self { text, id: hex_id(text), integer: text.parse().ok(), float: text.parse().ok(), flag: text.parse().ok() }
    }

    fn is(&self, value: Value) -> bool {
        match value {
            Value::Int(number) => self.integer == Some(number.into()),
            Value::Uint(number) => self.integer == Some(number.into()),
            Value::Float(number) => self.float == Some(number),
            Value::Bool(flag) => self.flag == Some(flag),
            Value::Str(text) => self.is_text(unquoted(text)),
            Value::Bytes(_) => self.id.is_some() && self.is_text(&value.to_string()),
        }
    }

    fn is_text(&self, text: &str) -> bool {
        text == self.text || self.id.is_some_and(|id| text.trim_start_matches('0').eq_ignore_ascii_case(id))
    }
}

/// A `tracing` field that was recorded with `?` has its text in quotes, and perhaps in `Some(...)`.
fn unquoted(text: &str) -> &str {
    let within = |text, before, after| str::strip_prefix(text, before).and_then(|rest: &str| rest.strip_suffix(after));
    let text = within(text, "Some(", ')').unwrap_or(text);
    within(text, "\"", '"').unwrap_or(text)
}

/// A hexadecimal id without its leading zeros, which Jaeger and Zipkin leave out. `None` for any other text.
fn hex_id(text: &str) -> Option<&str> {
    /// Shorter text is more likely a word or a number. An id has 16 digits or 32, of which few are leading zeros.
    const FEWEST_DIGITS: usize = 12;
    let digits = text.trim_start_matches('0');
    (!digits.is_empty() && text.len() >= FEWEST_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then_some(digits)
}
