//! Makes an op of each value of some arguments, for analyses that know events only by their ops.

use foldhash::HashMap;

use super::keys::OpKeys;
use super::query::OpQuery;
use super::row::split_label;
use crate::Profile;
use crate::trace::model::{EventType, names};

impl Profile {
    /// Renames each op for its values of these arguments, as in `filter [node=2, partition=1]`, so that an
    /// [`Analysis`](crate::stats::Analysis) tells them apart. An event that lacks an argument takes it from the nearest
    /// scope or task that it is a part of. The profile is grouped first, and is not meant to be saved afterwards.
    pub fn split_ops_by(&mut self, keys: &[impl AsRef<str>]) -> &mut Self {
        if keys.is_empty() {
            return self;
        }
        self.group();
        let query = keys.iter().fold(OpQuery::default(), |query, key| query.split_by(key.as_ref()));
        let mut op_keys = OpKeys::new(self, &query);
        let rows: Vec<Option<u32>> = (0..self.trace.events.len()).map(|event| op_keys.label_of(event)).collect();
        let mut splits: Vec<Option<String>> = op_keys.keys().map(|key| key.split().map(String::from)).collect();
        if let [key] = keys {
            // In a sentence, a bare value would not say what it is.
            for split in splits.iter_mut().flatten() {
                *split = format!("{}={split}", key.as_ref());
            }
        }

        let trace = &mut self.trace;
        let mut new_types = HashMap::<(u32, u32), u32>::default();
        for (event, row) in rows.into_iter().enumerate() {
            let ty = trace.events[event].ty;
            let Some((row, split)) = row.and_then(|row| Some((row, splits[row as usize].as_deref()?))) else {
                continue;
            };
            if names::is_marker(trace.types[ty as usize].name) {
                continue;
            }
            trace.events[event].ty = *new_types.entry((ty, row)).or_insert_with(|| {
                let old = trace.types[ty as usize].clone();
                let label = split_label(&trace.strings[trace.op_of_type(&old)], Some(split));
                let name = trace.strings.intern(&label);
                trace.types.push(EventType { name, details: None, ..old });
                trace.types.len() as u32 - 1
            });
        }
        self
    }
}
