//! Names and source locations go into the file once, in the first packet that uses them.

use foldhash::HashMap;

use super::schema::{interned, interned_name, packet, source_location};
use crate::trace::files::wire::Sink;
use crate::trace::model::{CallSite, Str, Trace};

pub struct Interner<'a> {
    trace: &'a Trace,
    /// By string, whether the file has it as such.
    event_names: Vec<bool>,
    annotation_names: Vec<bool>,
    locations: HashMap<CallSite, u64>,
    /// The `InternedData` of the packet being written.
    fresh: Vec<u8>,
}

impl<'a> Interner<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            event_names: vec![false; trace.strings.len()],
            annotation_names: vec![false; trace.strings.len()],
            locations: HashMap::default(),
            fresh: Vec::new(),
        }
    }

    pub fn event_name(&mut self, name: Str) -> u64 {
        if !self.event_names[name.index()] {
            self.event_names[name.index()] = true;
            self.add_name(interned::EVENT_NAMES, name);
        }
        name_id(name)
    }

    pub fn annotation_name(&mut self, name: Str) -> u64 {
        if !self.annotation_names[name.index()] {
            self.annotation_names[name.index()] = true;
            self.add_name(interned::ANNOTATION_NAMES, name);
        }
        name_id(name)
    }

    fn add_name(&mut self, table: u64, name: Str) {
        self.fresh.message(table, |out| {
            out.number(interned_name::IID, name_id(name));
            out.bytes(interned_name::NAME, self.trace.strings[name].as_bytes());
        });
    }

    pub fn source_location(&mut self, site: CallSite) -> u64 {
        if let Some(id) = self.locations.get(&site) {
            return *id;
        }
        let id = self.locations.len() as u64 + 1;
        self.locations.insert(site, id);
        self.fresh.message(interned::SOURCE_LOCATIONS, |out| {
            out.number(source_location::IID, id);
            out.nonempty(source_location::FILE_NAME, &self.trace.strings[site.file]);
            // A site knows its module, but not its function.
            out.nonempty(source_location::FUNCTION_NAME, &self.trace.strings[site.module]);
            out.nonzero(source_location::LINE_NUMBER, site.line.into());
        });
        id
    }

    /// Ends a packet with whatever it was the first to use.
    pub fn put_fresh(&mut self, out: &mut Vec<u8>) {
        out.nonempty(packet::INTERNED_DATA, &self.fresh);
        self.fresh.clear();
    }
}

/// An id of 0 would mean none.
fn name_id(name: Str) -> u64 {
    u64::from(name.0) + 1
}
