//! Whose each function is: the program's own, a library's, or the runtime's.

use std::path::Path;

use foldhash::HashSet;

use super::symbol::crates_of;
use crate::trace::model::Trace;
use crate::trace::model::samples::{Binary, Frame, Samples};

const STANDARD_CRATES: [&str; 4] = ["std", "core", "alloc", "__rustc"];
const TRACEME_CRATES: [&str; 2] = ["traceme", "traceme_core"];
/// How the names of the system's own libraries begin.
const SYSTEM_BINARIES: [&str; 7] = ["libc.", "libc-", "libpthread", "libgcc_s", "ld-", "linux-vdso", "[vdso"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Program,
    Library,
    /// The standard library, the C library or traceme, which are in nearly every stack.
    Runtime,
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub owner: Owner,
    /// Its crate, or else its binary.
    pub library: String,
}

pub struct Owners<'a> {
    samples: &'a Samples,
    own_crates: HashSet<String>,
}

impl<'a> Owners<'a> {
    pub fn of(trace: &Trace, samples: &'a Samples) -> Self {
        let mut own_crates = HashSet::default();
        // Cargo gives the compiler relative paths for a workspace's members, and absolute ones for all else.
        for site in trace.types.iter().filter_map(|ty| ty.site) {
            let file = &trace.strings[site.file];
            if !file.is_empty() && !file.starts_with('/') {
                own_crates.extend(trace.strings[site.module].split("::").next().map(String::from));
            }
        }
        for program in samples.binaries.values().filter(|binary| binary.is_program) {
            own_crates.insert(file_name(program).replace('-', "_"));
        }
        for name in samples.functions.values() {
            if let Some((name, "main" | "main::{{closure}}" | "main::{closure#0}")) = name.split_once("::") {
                own_crates.insert(name.into());
            }
        }
        Self { samples, own_crates }
    }

    pub fn function_at(&self, frame: &Frame) -> Function {
        let binary = self.samples.binaries.get(&frame.binary);
        let file = binary.map_or("unknown", file_name);
        let is_system = binary.is_none() || SYSTEM_BINARIES.iter().any(|start| file.starts_with(start));
        let is_program = binary.is_some_and(|binary| binary.is_program);
        let in_binary = |name, owner| Function { name, owner, library: file.into() };

        let Some(name) = self.samples.functions.get(&frame.function) else {
            if binary.is_some_and(is_stripped_program) {
                return in_binary(format!("{file}+{:#x}", frame.offset), Owner::Program);
            }
            let owner = if is_system || is_program { Owner::Runtime } else { Owner::Library };
            return in_binary(format!("[{file}]"), owner);
        };
        // Where one crate implements another's trait, the code is in the one that depends on the other.
        let Some(home) = crates_of(name).into_iter().min_by_key(|name| self.owner_of(name)) else {
            let is_runtime = is_system || matches!(name.as_str(), "main" | "_start") || name.starts_with("__");
            return in_binary(name.clone(), if is_runtime { Owner::Runtime } else { Owner::Library });
        };
        let owner = self.owner_of(&home);
        let library = if STANDARD_CRATES.contains(&home.as_str()) { "std".into() } else { home };
        Function { name: name.clone(), owner, library }
    }

    fn owner_of(&self, name: &str) -> Owner {
        if STANDARD_CRATES.contains(&name) || TRACEME_CRATES.contains(&name) {
            Owner::Runtime
        } else if self.own_crates.contains(name) {
            Owner::Program
        } else {
            Owner::Library
        }
    }
}

pub fn is_stripped_program(binary: &Binary) -> bool {
    binary.is_program && binary.is_stripped
}

fn file_name(binary: &Binary) -> &str {
    Path::new(&binary.path).file_name().and_then(|name| name.to_str()).unwrap_or("unknown")
}
