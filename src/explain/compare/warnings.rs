//! The warnings and errors that steps logged through `tracing`.

use foldhash::HashMap;

use crate::base::short_text::shortened;
use crate::trace::model::{Str, Trace, names};

/// How many different messages are told of one step.
const MOST_TOLD: usize = 3;

/// An event of level `WARN` or `ERROR` in a slow or failed step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Warning {
    /// `WARN` or `ERROR`.
    pub level: String,
    /// Its message, or else its field `error`, or its name. A long one lacks its middle.
    pub message: String,
    /// How often the step logged it.
    pub count: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Warnings {
    messages: Vec<Warning>,
    /// The position of a step, and that of a message, ascending. Messages are in order of their first use.
    logged: Vec<(usize, usize)>,
}

impl Warnings {
    pub fn of(trace: &Trace) -> Self {
        let mut warnings = Self::default();
        let levels: Vec<Str> = ["WARN", "ERROR"].iter().filter_map(|level| trace.strings.find(level)).collect();
        let Some(level_key) = trace.strings.find("level").filter(|_| !levels.is_empty()) else { return warnings };
        let message_key = trace.strings.find("message");
        let mut positions = HashMap::default();
        for event in trace.events.iter().filter(|event| event.duration == 0) {
            let text_of = |key: Str| trace.stat(event, key)?.as_text();
            let level = text_of(level_key).filter(|level| levels.contains(level));
            let (Some(step), Some(level)) = (event.group_index(), level) else { continue };
            // `#[instrument(err)]` gives the error, and no message.
            let message =
                message_key.and_then(text_of).or_else(|| text_of(names::ERROR)).unwrap_or(trace.name_of(event));
            let position = *positions.entry((level, message)).or_insert_with(|| {
                let message = shortened(&trace.strings[message]).into();
                warnings.messages.push(Warning { level: trace.strings[level].into(), message, count: 0 });
                warnings.messages.len() - 1
            });
            warnings.logged.push((step, position));
        }
        warnings.logged.sort_unstable();
        warnings
    }

    pub fn of_step(&self, step: usize) -> Vec<Warning> {
        let from_first = &self.logged[self.logged.partition_point(|(other, _)| *other < step)..];
        let own = &from_first[..from_first.partition_point(|(other, _)| *other == step)];
        let counted =
            |alike: &[(usize, usize)]| Warning { count: alike.len() as u64, ..self.messages[alike[0].1].clone() };
        own.chunk_by(|a, b| a == b).take(MOST_TOLD).map(counted).collect()
    }
}
