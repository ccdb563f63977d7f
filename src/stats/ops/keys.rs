//! Which row of an op table an event counts towards: by its name or its path of scopes, and by its arguments.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::key::{KeyParts, OpKey};
use super::paths::{Lineage, PathId, Paths};
use super::query::OpQuery;
use super::sites::SourceLocation;
use crate::Profile;
use crate::stats::device::{Describer, Description};
use crate::trace::model::{CallSite, DeviceKind, Event, Stat, StatKind, Str, Trace, Value, names};

/// A row within one trace. It is not an event type: any number of types may have one name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Row {
    path: PathId,
    /// The number of a list of values, one for each key.
    values: u32,
    device: Option<DeviceKind>,
    /// A text of the describer's.
    module: Str,
}

/// An event's value for one key of the split.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ArgumentValue {
    Absent,
    Stored(StatKind, u64),
    /// A text of the describer's.
    Described(Str),
}

/// What a device's op has as if it were an argument of this name.
fn described_value(description: &Description, key: &str) -> Option<Str> {
    let text = match key {
        "category" => description.category,
        "source" => description.source,
        "module" => description.module,
        "framework_op" => description.framework_op,
        _ => names::EMPTY,
    };
    (text != names::EMPTY).then_some(text)
}

/// Numbers the rows of one trace, from 0.
pub struct OpKeys<'a> {
    profile: &'a Profile,
    query: &'a OpQuery,
    /// By event type: whether the query wants its name, once that has been asked.
    is_wanted: Vec<Option<bool>>,
    /// By event type, where that alone decides the row.
    row_of_type: Vec<Option<u32>>,
    paths: Paths<'a>,
    describer: Describer<'a>,
    /// For each key of the split: how the trace stores it, and each event's nearest event that has it.
    arguments: Vec<(Option<Str>, Lineage<'a, Option<u32>>)>,
    value_lists: HashMap<Vec<ArgumentValue>, u32>,
    values: Vec<ArgumentValue>,
    /// The first id of each, as equal ones may have several.
    step_names: HashMap<&'a str, u64>,
    /// By their numbers.
    rows: IndexSet<Row, RandomState>,
    /// Many rows may share one.
    call_sites: HashMap<CallSite, Arc<SourceLocation>>,
    descriptions: HashMap<u32, Option<Arc<SourceLocation>>>,
}

/// An argument that was given a reserved key is stored under another.
pub fn stored_key(trace: &Trace, key: &str) -> Option<Str> {
    trace.strings.find(&format!("user.{key}")).or(trace.strings.find(key))
}

impl<'a> OpKeys<'a> {
    pub fn new(profile: &'a Profile, query: &'a OpQuery) -> Self {
        let trace = &profile.trace;
        let mut keys = Self {
            profile,
            query,
            is_wanted: vec![None; trace.types.len()],
            row_of_type: vec![None; trace.types.len()],
            paths: Paths::new(profile, query),
            describer: Describer::new(trace),
            arguments: query.split_by.iter().map(|key| (stored_key(trace, key), Lineage::new(profile))).collect(),
            value_lists: HashMap::default(),
            values: Vec::new(),
            step_names: HashMap::default(),
            rows: IndexSet::default(),
            call_sites: HashMap::default(),
            descriptions: HashMap::default(),
        };
        if query.is_tree && !query.split_by.is_empty() {
            keys.paths.values = (0..trace.events.len()).map(|event| keys.values_of(event)).collect();
        }
        keys
    }

    /// The number of the event's row, unless the query leaves its name out.
    #[inline]
    pub fn label_of(&mut self, event: usize) -> Option<u32> {
        let ty = self.profile.trace.events[event].ty as usize;
        self.row_of_type[ty].or_else(|| self.is_wanted(ty).then(|| self.find_row(event, ty)))
    }

    fn is_wanted(&mut self, index: usize) -> bool {
        let trace = &self.profile.trace;
        let wants = |name| self.query.wants_name(&trace.strings[name]);
        let ty = &trace.types[index];
        *self.is_wanted[index].get_or_insert_with(|| wants(ty.name) || wants(trace.op_of_type(ty)))
    }

    fn find_row(&mut self, event: usize, ty: usize) -> u32 {
        let raw = &self.profile.trace.events[event];
        let device = self.describer.device_of(raw);
        let module = if self.query.is_rolled_up { names::EMPTY } else { self.describer.describe(raw).module };
        let row = Row { path: self.paths.of(event), values: self.values_of(event), device, module };
        let number = self.rows.insert_full(row).0 as u32;
        if !self.query.is_tree && self.arguments.is_empty() && device.is_none() {
            self.row_of_type[ty] = Some(number);
        }
        number
    }

    fn values_of(&mut self, event: usize) -> u32 {
        self.values.clear();
        let description = self.describer.describe(&self.profile.trace.events[event]);
        for (position, key) in self.query.split_by.iter().enumerate() {
            let value = match described_value(&description, key) {
                Some(text) => ArgumentValue::Described(text),
                None => {
                    let stat = self.holder(position, event).and_then(|(holder, key)| self.stat(holder, key));
                    stat.map_or(ArgumentValue::Absent, |stat| self.stored_value(stat))
                }
            };
            self.values.push(value);
        }
        let next = self.value_lists.len() as u32;
        match self.value_lists.get(&self.values) {
            Some(known) => *known,
            None => *self.value_lists.entry(self.values.clone()).or_insert(next),
        }
    }

    fn stored_value(&mut self, stat: Stat) -> ArgumentValue {
        let bits = match stat.as_text().filter(|_| stat.key == names::STEP_NAME) {
            Some(name) => *self.step_names.entry(&self.profile.trace.strings[name]).or_insert(stat.bits),
            None => stat.bits,
        };
        ArgumentValue::Stored(stat.kind, bits)
    }

    fn stat(&self, event: usize, key: Str) -> Option<Stat> {
        self.profile.trace.stat(&self.profile.trace.events[event], key)
    }

    /// The event that this one has the key at this position from, which may be itself.
    fn holder(&mut self, position: usize, event: usize) -> Option<(usize, Str)> {
        let (key, holders) = &mut self.arguments[position];
        Some((holders.holder_of(event, (*key)?)?, (*key)?))
    }

    /// For a table that is rolled up: whether the event is the outermost of its row, whose length covers the others'.
    pub fn is_outermost(&mut self, event: usize) -> bool {
        let Some(parent) = super::paths::parent_of(self.profile, event) else { return true };
        let device_of = |event: usize| self.describer.device_of(&self.profile.trace.events[event]);
        device_of(event) != device_of(parent) || self.values_of(event) != self.values_of(parent)
    }

    /// A number for where the event is in the program: its type, or after all of those, its description.
    #[inline]
    pub fn site_of(&mut self, event: &Event) -> u32 {
        self.describer.number_of(event).map_or(event.ty, |number| self.profile.trace.types.len() as u32 + number)
    }

    pub fn location(&mut self, site: u32) -> Option<Arc<SourceLocation>> {
        let trace = &self.profile.trace;
        if let Some(number) = site.checked_sub(trace.types.len() as u32) {
            let describe = || SourceLocation::described(&self.describer, number);
            return self.descriptions.entry(number).or_insert_with(describe).clone();
        }
        let site = trace.types[site as usize].site?;
        Some(self.call_sites.entry(site).or_insert_with(|| SourceLocation::of(trace, site)).clone())
    }

    /// By the rows' numbers.
    pub fn keys(&self) -> impl Iterator<Item = OpKey> {
        let mut splits = vec![None; self.value_lists.len()];
        for (values, number) in &self.value_lists {
            splits[*number as usize] = self.split_text(values);
        }
        self.rows.iter().map(move |row| {
            let split = splits[row.values as usize].clone();
            let outer_values = self.paths.outer_values(row.path);
            let outer_splits = outer_values.into_iter().map(|values| splits[values as usize].clone()).collect();
            let module = self.describer.text(row.module).map(String::from);
            KeyParts { path: self.paths.names(row.path), split, outer_splits, device: row.device, module }.into()
        })
    }

    /// The rows' names as a table shows them, by their numbers.
    pub fn labels(&self) -> Vec<String> {
        self.keys().map(|key| key.label().into()).collect()
    }

    /// With one key, its value; with more, each as `key=value`.
    fn split_text(&self, values: &[ArgumentValue]) -> Option<String> {
        let mut texts = Vec::new();
        for (key, value) in self.query.split_by.iter().zip(values) {
            let value = match *value {
                ArgumentValue::Absent => None,
                ArgumentValue::Stored(kind, bits) => self.profile.trace.value(Stat { key: names::EMPTY, kind, bits }),
                ArgumentValue::Described(text) => self.describer.text(text).map(Value::Str),
            };
            match value {
                Some(value) if values.len() == 1 => texts.push(value.to_string()),
                Some(value) => texts.push(format!("{key}={value}")),
                None => {}
            }
        }
        (!texts.is_empty()).then(|| texts.join(", "))
    }
}
