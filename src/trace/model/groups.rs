//! A trace's steps.

use super::event::{Event, Flags, Stat, Value};
use super::names;
use super::step_id::StepId;
use super::str_id::Str;
use super::trace::{Group, Trace};

impl Trace {
    pub fn step_id(&self, group: &Group) -> StepId<'_> {
        StepId { kind: &self.strings[group.kind], number: group.number }
    }

    /// The position of the group with this id.
    pub fn find_group(&self, id: i64) -> Option<usize> {
        self.groups.binary_search_by_key(&id, |group| group.id).ok()
    }

    /// The number or label that a root gives its step.
    pub fn own_step_label(&self, root: &Event) -> Option<Stat> {
        self.stat(root, names::ITER_NUM).or_else(|| self.stat(root, names::STEP_NUM))
    }

    /// Adds a group of a file that came grouped. Such a file holds a step's name, but not its kind.
    pub fn push_stored_group(&mut self, id: i64, name: Str, root: usize) {
        let event = self.events[root];
        let text = &self.strings[name];
        let label = self.own_step_label(&event);
        let kind = label.and_then(|label| self.without_label(text, label)).unwrap_or_else(|| StepId::parse(text).kind);
        let number = match label {
            Some(label) => self.integer(label),
            // Only the name tells an inherited number. A step with no number at all is named after its id.
            None => StepId::parse(text).number.filter(|number| *number != id),
        };
        let kind = self.find_kind(kind).ok_or_else(|| kind.to_owned());
        let kind = kind.unwrap_or_else(|new| self.strings.intern(&new));
        self.groups.push(Group { id, name, kind, number, root, start: event.start, end: event.end() });
    }

    /// It is most often that of the step before.
    fn find_kind(&self, kind: &str) -> Option<Str> {
        let previous = self.groups.last().map(|group| group.kind);
        previous.filter(|previous| &self.strings[*previous] == kind).or_else(|| self.strings.find(kind))
    }

    /// What comes before the label, which may have several words, if the name ends in it.
    fn without_label<'a>(&self, name: &'a str, label: Stat) -> Option<&'a str> {
        let before = match self.value(label)? {
            Value::Str(text) => name.strip_suffix(text)?,
            Value::Bytes(bytes) if bytes.len() > name.len() => return None,
            Value::Uint(number) => without_number(name, number)?,
            Value::Int(number @ 0..) => without_number(name, number as u64)?,
            value => name.strip_suffix(&value.to_string())?,
        };
        if before.is_empty() { Some(before) } else { before.strip_suffix(' ') }
    }

    /// A loop iteration or an async executor's call has no event that spans it. The first of its events stands in as
    /// the root, and the step lasts as long as all of them. So too with a `FunctionRun`, which returns as soon as it
    /// has started the function.
    pub fn widen_virtual_roots(&mut self) {
        if !self.types.iter().any(|ty| is_virtual_root(ty.name, Flags::NONE)) {
            return;
        }
        let is_virtual: Vec<bool> = self.groups.iter().map(|group| self.has_virtual_root(group)).collect();
        if !is_virtual.contains(&true) {
            return;
        }
        for event in &self.events {
            if let Some(index) = event.group_index().filter(|index| is_virtual[*index]) {
                let group = &mut self.groups[index];
                group.end = group.end.max(event.end());
            }
        }
    }

    fn has_virtual_root(&self, group: &Group) -> bool {
        let root = &self.events[group.root];
        is_virtual_root(self.name_of(root), root.flags)
    }
}

fn is_virtual_root(name: Str, flags: Flags) -> bool {
    match name {
        names::FUNCTION_RUN => true,
        names::EXECUTOR_PROCESS | names::EAGER_KERNEL_EXECUTE | names::EAGER_EXECUTE => !flags.has(Flags::ROOT),
        _ => false,
    }
}

/// What comes before the number's digits, if the name ends in them.
fn without_number(mut name: &str, mut number: u64) -> Option<&str> {
    loop {
        name = name.strip_suffix(char::from(b'0' + (number % 10) as u8))?;
        number /= 10;
        if number == 0 {
            return Some(name);
        }
    }
}
