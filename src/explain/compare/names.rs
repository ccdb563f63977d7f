//! Small numbers for the ops that one trace's costs refer to.

use foldhash::HashMap;

use crate::explain::path::job_name;
use crate::stats::ops::row::device_label;
use crate::trace::model::{DeviceKind, Event, Str, Trace};

/// Numbers the ops' names, from 0. A device's op is not the host's op of the same name.
pub struct NameNumbers<'a> {
    pub trace: &'a Trace,
    by_type: Vec<TypeName>,
    /// By name, and whether it is on a device.
    numbers: HashMap<(Str, bool), u32>,
    pub names: Vec<String>,
}

struct TypeName {
    op: Str,
    is_on_device: bool,
    number: u32,
}

impl<'a> NameNumbers<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let mut numbers = HashMap::default();
        let mut names = Vec::new();
        let by_type = trace.by_type(|ty| {
            let op = trace.op_of_type(ty);
            let device = trace.planes[ty.plane as usize].device_kind();
            let number = *numbers.entry((op, device.is_some())).or_insert_with(|| {
                names.push(device_label(&trace.strings[op], device.map(DeviceKind::name)));
                names.len() as u32 - 1
            });
            TypeName { op, is_on_device: device.is_some(), number }
        });
        Self { trace, by_type, numbers, names }
    }

    #[inline]
    pub fn of(&self, event: &Event) -> u32 {
        self.by_type[event.ty as usize].number
    }

    /// For an event that goes by the op of another, as a job does by its longest scope's.
    #[inline]
    pub fn of_name(&self, op: Str, event: &Event) -> u32 {
        let own = &self.by_type[event.ty as usize];
        if own.op == op { own.number } else { self.numbers.get(&(op, own.is_on_device)).copied().unwrap_or(own.number) }
    }

    /// For the event at this index, which may be a pool job.
    #[inline]
    pub fn of_job(&self, event: usize) -> u32 {
        self.of_name(job_name(self.trace, event), &self.trace.events[event])
    }
}
