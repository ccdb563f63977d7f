//! The XLA modules that a trace carries as `HloProto` messages. Only what describes an op is read, and only on demand.

mod category;
mod fields;
mod frames;

use foldhash::HashMap;
use once_cell::unsync::OnceCell;

use self::fields::Fields;
use self::frames::Frames;
use crate::trace::model::{EventType, Trace, Value};

const METADATA_PLANE: &str = "/host:metadata";
const PROTO_KEYS: [&str; 2] = ["Hlo Proto", "HLO Proto"];
/// Ops that have no type, so that their name serves as one.
const UNTYPED_OPS: [&str; 2] = ["XLA_Args", "XLA_Retvals"];

/// The numbers of the fields that are read, each named for its message and itself.
mod number {
    pub const PROTO_MODULE: u64 = 1;
    pub const MODULE_COMPUTATIONS: u64 = 3;
    pub const MODULE_ENTRY_ID: u64 = 6;
    pub const MODULE_FRAMES: u64 = 17;
    pub const COMPUTATION_INSTRUCTIONS: u64 = 2;
    pub const COMPUTATION_ID: u64 = 5;
    pub const INSTRUCTION_NAME: u64 = 1;
    pub const INSTRUCTION_METADATA: u64 = 7;
    pub const METADATA_OP_TYPE: u64 = 1;
    pub const METADATA_OP_NAME: u64 = 2;
    pub const METADATA_FILE: u64 = 3;
    pub const METADATA_LINE: u64 = 4;
    pub const METADATA_DEDUPLICATED_NAME: u64 = 12;
    pub const METADATA_FRAME_ID: u64 = 15;
}

/// A trace's modules, by program id.
pub struct Modules<'a>(HashMap<u64, Module<'a>>);

struct Module<'a> {
    name: &'a str,
    proto: Fields<'a>,
    index: OnceCell<Index<'a>>,
}

struct Index<'a> {
    by_name: HashMap<&'a str, Entry<'a>>,
    frames: Frames<'a>,
}

/// An instruction, which is read when it is first asked for.
struct Entry<'a> {
    fields: Fields<'a>,
    is_in_entry: bool,
    read: OnceCell<Box<Instruction<'a>>>,
}

/// What a module says of one op. A text that it lacks is empty.
pub struct Instruction<'a> {
    pub category: String,
    /// The framework's op, as `name:type`.
    pub provenance: String,
    pub deduplicated_name: &'a str,
    pub file: &'a str,
    pub line: Option<u32>,
    /// Whether it is outside all loops and calls, and so runs once in each run of its module.
    pub is_in_entry: bool,
    frame_id: u64,
}

/// Splits a module's name from its program id: `jit_f(12)` gives `jit_f` and 12.
pub fn split_module_name(whole: &str) -> (&str, Option<u64>) {
    let Some((name, id)) = whole.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')) else { return (whole, None) };
    match id.parse() {
        Ok(id) => (name, Some(id)),
        Err(_) => (whole, None),
    }
}

/// The instruction that a kernel's `hlo_op` names, after the loops and calls that it is in.
pub fn instruction_name(hlo_op: &str) -> &str {
    hlo_op.rsplit("::").next().unwrap_or_default()
}

impl<'a> Modules<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let mut modules = HashMap::default();
        // Each share of a trace asks, and there may be a million types.
        if trace.planes.iter().all(|plane| plane.name != METADATA_PLANE) {
            return Self(modules);
        }
        for ty in &trace.types {
            if trace.planes[ty.plane as usize].name == METADATA_PLANE
                && let Some((id, module)) = Module::of(trace, ty)
            {
                modules.entry(id).or_insert(module);
            }
        }
        Self(modules)
    }

    pub fn names(&self) -> impl Iterator<Item = (u64, &'a str)> {
        self.0.iter().map(|(id, module)| (*id, module.name))
    }

    pub fn instruction(&self, program: u64, hlo_op: &str) -> Option<&Instruction<'a>> {
        let index = self.0.get(&program)?.index();
        let entry = index.by_name.get(instruction_name(hlo_op))?;
        Some(entry.read.get_or_init(|| Box::new(Instruction::read(entry, &index.frames))))
    }

    /// The calls that made the instruction, from the innermost out, each as a line `file:line:column`.
    pub fn stack(&self, program: u64, instruction: &Instruction) -> String {
        self.0.get(&program).map(|module| module.index().frames.stack(instruction.frame_id)).unwrap_or_default()
    }
}

impl<'a> Module<'a> {
    /// Reads a module and its program id from an event type. `None` if that has no HLO.
    fn of(trace: &'a Trace, entry: &EventType) -> Option<(u64, Self)> {
        let stats = &entry.details.as_ref()?.stats;
        let proto = stats.iter().find(|stat| PROTO_KEYS.contains(&&trace.strings[stat.key]))?;
        let Value::Bytes(proto) = trace.value(*proto)? else { return None };
        let (name, id_in_name) = split_module_name(fields::bounded(&trace.strings[entry.name]));
        let id_stat = stats.iter().find(|stat| &trace.strings[stat.key] == "program_id");
        let stated_id = id_stat.and_then(|stat| trace.integer(*stat)).map(|id| id as u64);
        let id = stated_id.or(id_in_name).unwrap_or(entry.id as u64);
        Some((id, Self { name, proto: Fields(proto), index: OnceCell::new() }))
    }

    fn index(&self) -> &Index<'a> {
        self.index.get_or_init(|| Index::of(self.proto.message(number::PROTO_MODULE)))
    }
}

impl<'a> Index<'a> {
    fn of(module: Fields<'a>) -> Self {
        let entry_id = module.number(number::MODULE_ENTRY_ID);
        let mut by_name = HashMap::default();
        for computation in module.messages(number::MODULE_COMPUTATIONS) {
            let is_in_entry = computation.number(number::COMPUTATION_ID) == entry_id;
            for fields in computation.messages(number::COMPUTATION_INSTRUCTIONS) {
                let entry = Entry { fields, is_in_entry, read: OnceCell::new() };
                by_name.entry(fields.text(number::INSTRUCTION_NAME)).or_insert(entry);
            }
        }
        Self { by_name, frames: Frames::of(module.message(number::MODULE_FRAMES)) }
    }
}

impl<'a> Instruction<'a> {
    fn read(entry: &Entry<'a>, frames: &Frames<'a>) -> Self {
        let metadata = entry.fields.message(number::INSTRUCTION_METADATA);
        let frame_id = metadata.number(number::METADATA_FRAME_ID);
        let mut file = metadata.text(number::METADATA_FILE);
        let mut line = metadata.number(number::METADATA_LINE);
        if file.is_empty() {
            (file, line) = frames.place(frame_id).map_or(("", 0), |place| (place.file, place.line));
        }
        Self {
            category: category::of(entry.fields),
            provenance: provenance(metadata.text(number::METADATA_OP_NAME), metadata.text(number::METADATA_OP_TYPE)),
            deduplicated_name: metadata.text(number::METADATA_DEDUPLICATED_NAME),
            file,
            line: u32::try_from(line).ok().filter(|line| *line > 0),
            is_in_entry: entry.is_in_entry,
            frame_id,
        }
    }
}

fn provenance(name: &str, ty: &str) -> String {
    match (name, ty) {
        ("", "") => String::new(),
        (_, "") if UNTYPED_OPS.contains(&name) => format!("{name}:{name}"),
        _ => format!("{name}:{ty}"),
    }
}
