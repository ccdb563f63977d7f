//! What a device's event is in the user's program: its category, framework op, source line and module.

use foldhash::HashMap;

use super::hlo::Modules;
use super::kernel_scopes::KernelScopes;
use super::stat_keys::Keys;
use super::{stat_keys, tpu};
use crate::base::short_text::shortened;
use crate::trace::model::op_name::OpName;
use crate::trace::model::{DeviceKind, Event, Plane, Str, Strings, Trace, names};

/// What a device's event is in the user's program. Texts are ids in its [`Describer`], and empty if not known.
#[derive(Clone, Copy, Default)]
pub struct Description {
    pub category: Str,
    pub framework_op: Str,
    pub file: Str,
    pub line: Option<u32>,
    /// The source location, as `file:line`.
    pub source: Str,
    pub module: Str,
    pub program: Option<u64>,
    /// Whether it is known to run once in each run of its module.
    pub is_in_entry: bool,
}

/// The stats that a description follows from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Clues {
    program: Option<u64>,
    hlo_op: Option<Str>,
    module: Option<Str>,
    category: Option<Str>,
    tf_op: Option<Str>,
    source: Option<Str>,
}

/// Numbers the descriptions of one trace's device events, from 0.
pub struct Describer<'a> {
    trace: &'a Trace,
    keys: Keys,
    /// Under this key, the TensorFlow of 2020 gave a kernel's op.
    old_op_key: Option<Str>,
    modules: Modules<'a>,
    module_names: HashMap<u64, &'a str>,
    /// The kind of device of each plane, or `None` for a plane that is not a device's.
    devices: Vec<Option<DeviceKind>>,
    /// The description's number for each event type of a TPU, which describes its ops in their types.
    by_type: HashMap<u32, u32>,
    by_clues: HashMap<Clues, u32>,
    descriptions: Vec<Description>,
    texts: Strings,
}

impl<'a> Describer<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let modules = Modules::of(trace);
        let mut module_names: HashMap<_, _> = modules.names().collect();
        for core in trace.planes.iter().filter(|plane| plane.is_tpu()) {
            module_names.extend(tpu::module_names(trace, core));
        }
        Self {
            trace,
            keys: Keys::new(trace),
            old_op_key: trace.strings.find("level 0"),
            modules,
            module_names,
            devices: trace.planes.iter().map(Plane::device_kind).collect(),
            by_type: HashMap::default(),
            by_clues: HashMap::default(),
            descriptions: Vec::new(),
            texts: Strings::default(),
        }
    }

    #[inline]
    pub fn device_of(&self, event: &Event) -> Option<DeviceKind> {
        self.devices[self.trace.types[event.ty as usize].plane as usize]
    }

    /// The number of the event's description. `None` for a host's event.
    #[inline]
    pub fn number_of(&mut self, event: &Event) -> Option<u32> {
        let device = self.device_of(event)?;
        Some(if device == DeviceKind::Tpu { self.number_on_tpu(event) } else { self.look_up(event) })
    }

    /// A kernel's scope has no category of its own, and is described as its kernel is.
    fn number_on_tpu(&mut self, event: &Event) -> u32 {
        let own = self.number_of_type(event.ty);
        if self.get(own).category != names::EMPTY {
            return own;
        }
        let kernel = KernelScopes::of(self.trace, self.trace.plane_of(event)).and_then(|core| core.op_round(event));
        kernel.map_or(own, |kernel| self.number_of_type(self.trace.events[kernel].ty))
    }

    fn number_of_type(&mut self, ty: u32) -> u32 {
        if let Some(number) = self.by_type.get(&ty) {
            return *number;
        }
        let number = self.look_up(&Event { ty, ..Event::default() });
        self.by_type.insert(ty, number);
        number
    }

    /// The event's description, which is empty for a host's event.
    #[inline]
    pub fn describe(&mut self, event: &Event) -> Description {
        self.number_of(event).map(|number| self.get(number)).unwrap_or_default()
    }

    pub fn get(&self, number: u32) -> Description {
        self.descriptions[number as usize]
    }

    /// The texts of all descriptions so far.
    #[cfg(feature = "cli")]
    pub fn texts(&self) -> &Strings {
        &self.texts
    }

    /// Resolves a text of a [`Description`]. `None` if it is empty.
    pub fn text(&self, text: Str) -> Option<&str> {
        (text != names::EMPTY).then(|| &self.texts[text])
    }

    fn look_up(&mut self, event: &Event) -> u32 {
        let Self { trace, keys, .. } = self;
        let text = |key| stat_keys::text(trace, event, key);
        let program = stat_keys::stat(trace, event, keys.program_id).and_then(|stat| trace.integer(stat));
        let clues = Clues {
            program: program.map(|id| id as u64),
            hlo_op: text(keys.hlo_op),
            module: text(keys.hlo_module),
            category: text(keys.hlo_category),
            tf_op: text(Some(names::TF_OP)).or_else(|| text(self.old_op_key)),
            source: text(Some(names::SITE_SOURCE)),
        };
        if let Some(number) = self.by_clues.get(&clues) {
            return *number;
        }
        let number = self.descriptions.len() as u32;
        let description = self.follow(clues);
        self.descriptions.push(description);
        self.by_clues.insert(clues, number);
        number
    }

    fn follow(&mut self, clues: Clues) -> Description {
        let strings = &self.trace.strings;
        let text = |text: Option<Str>| &strings[text.unwrap_or(names::EMPTY)];
        let mut op = OpName::parse(text(clues.tf_op));
        let mut category = text(clues.category);
        if category.is_empty() && clues.hlo_op.is_none() {
            category = op.category;
        }
        let (mut file, mut line) = tpu::split_source(text(clues.source));
        let instruction =
            clues.program.zip(clues.hlo_op).and_then(|(id, op)| self.modules.instruction(id, &strings[op]));
        if let Some(instruction) = &instruction {
            op = OpName::parse(&instruction.provenance);
            category = &instruction.category;
            (file, line) = (instruction.file, instruction.line);
        }
        let source = match line {
            Some(line) if !file.is_empty() => format!("{}:{line}", shortened(file)),
            _ => file.into(),
        };
        let named_module = clues.program.and_then(|id| self.module_names.get(&id).copied());
        let mut keep = |text: &str| self.texts.intern(&shortened(text));
        Description {
            category: keep(category),
            framework_op: keep(op.name),
            file: keep(file),
            line,
            source: keep(&source),
            module: keep(named_module.unwrap_or(text(clues.module))),
            program: clues.program,
            is_in_entry: instruction.as_ref().is_some_and(|instruction| instruction.is_in_entry),
        }
    }
}
