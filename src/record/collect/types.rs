//! The trace that is being collected, and its event types: one for each name and call site.

use foldhash::HashMap;

use crate::trace::model::op_name::OpName;
use crate::trace::model::{CallSite, EventType, Flags, Stat, Str, Trace, names};

/// An event type, and the flag that gives its events a row in XProf if the name alone does not.
#[derive(Clone, Copy)]
pub struct Named {
    pub ty: u32,
    pub flags: Flags,
}

pub struct Types<'a> {
    pub trace: &'a mut Trace,
    known: HashMap<(Str, Option<CallSite>), Named>,
}

impl<'a> Types<'a> {
    pub fn new(trace: &'a mut Trace) -> Self {
        Self { trace, known: HashMap::default() }
    }

    pub fn get(&mut self, name: Str, site: Option<CallSite>) -> Named {
        let trace = &mut *self.trace;
        *self.known.entry((name, site)).or_insert_with(|| {
            let ty = trace.types.len() as u32;
            trace.types.push(EventType { id: i64::from(ty) + 1, name, plane: 0, site, details: None });
            let needs_op_stat = !names::is_marker(name) && !OpName::parse(&trace.strings[name]).is_op();
            Named { ty, flags: if needs_op_stat { Flags::IMPLIED_OP } else { Flags::NONE } }
        })
    }

    /// For a run-time name, which may be any value.
    pub fn named_by(&mut self, value: Stat, site: Option<CallSite>) -> Named {
        let name = match value.as_text() {
            Some(text) => text,
            None => {
                let shown = self.trace.value(value).map(|value| value.to_string());
                self.trace.strings.intern(&shown.unwrap_or_default())
            }
        };
        self.get(name, site)
    }

    /// Returns the bits of a stat that has them.
    pub fn add_bytes(&mut self, bytes: Vec<u8>) -> u64 {
        self.trace.byte_strings.push(bytes.into());
        self.trace.byte_strings.len() as u64 - 1
    }
}
