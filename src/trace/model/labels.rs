//! Labels for threads that share a name. Every view shows a line's label, and so does XProf.

use foldhash::HashMap;

use super::names;
use super::str_id::Str;
use super::trace::{Line, Trace};

impl Trace {
    /// Adds its line's id to each name that several threads have: `worker [2]`. Other tracers' lines stay as they are.
    pub fn tell_threads_apart(&mut self) {
        if self.types.iter().all(|ty| ty.site.is_none()) {
            return;
        }
        for plane in self.planes.iter().filter(|plane| plane.is_host()) {
            let lines = &mut self.lines[plane.lines.clone()];
            let mut counts = HashMap::<Str, usize>::default();
            for line in lines.iter() {
                *counts.entry(line.name).or_default() += 1;
            }
            for line in lines.iter_mut().filter(|line| counts[&line.name] > 1 && line.display_name == names::EMPTY) {
                let label = distinct_label(&self.strings[line.name], line.id);
                line.display_name = self.strings.intern(&label);
            }
        }
    }

    /// The line's label, without what was added to tell it from others.
    pub fn plain_label(&self, line: &Line) -> &str {
        let name = &self.strings[line.name];
        let label = &self.strings[line.label()];
        let id = label.strip_prefix(name).and_then(|rest| rest.strip_prefix(" [")?.strip_suffix(']')?.parse().ok());
        if id == Some(line.id) { name } else { label }
    }
}

// The closing bracket keeps a search for one label from finding another whose id begins alike.
fn distinct_label(name: &str, id: i64) -> String {
    format!("{name} [{id}]")
}
