//! Sampled functions, as a table and in sentences.

use std::fmt;

use super::table::TextTable;
use super::text::quoted;
use crate::base::text::grouped;
use crate::explain::functions::SlowFunction;
use crate::stats::functions::sampled::MissingStacks;
use crate::stats::functions::stack::BlockedOn;
use crate::stats::functions::table::{FunctionRow, FunctionTable};

pub struct FunctionRows<'a>(pub &'a [FunctionRow]);

impl fmt::Display for FunctionRows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut table = TextTable::new(self.0);
        table.text("function", |row| &row.function);
        table.optional("self", |row| row.self_time.nonzero());
        table.text("mostly in", |row| row.library.as_deref().unwrap_or_default());
        table.optional("CPU", |row| row.cpu.nonzero());
        table.optional("blocked", |row| row.blocked.nonzero());
        table.number("samples", |row| grouped(row.samples));
        table.optional("cut", |row| (row.cut_samples > 0).then(|| grouped(row.cut_samples)));
        table.write(f)
    }
}

impl fmt::Display for FunctionTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        FunctionRows(&self.rows()).fmt(f)
    }
}

impl fmt::Display for MissingStacks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NotRecorded => "The trace has no stacks. traceme records them on Linux, along with thread states.",
            Self::Off => {
                "Stacks were off: `TRACEME_STACKS=1` or `Stacks::Safe`, with the feature `stacks`, names functions."
            }
            Self::Unsupported => "The trace has no stacks, as traceme takes none on the system that recorded it.",
            Self::NotDumpable => {
                "Stacks are missing, as the process was not dumpable: after it changes its user, call \
                 `prctl(PR_SET_DUMPABLE, 1)` before the capture starts."
            }
            Self::Running => {
                "Running threads have no stacks, as perf events were not allowed: `TRACEME_STACKS=signals` or \
                 `Stacks::Signals` gives them."
            }
            Self::Names => {
                "The program is stripped, so its functions are offsets: `--symbols FILE` names them from an unstripped \
                 copy."
            }
        })
    }
}

/// As it follows "waiting".
impl fmt::Display for BlockedOn {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Mutex => "for a mutex",
            Self::RwLock => "for a read-write lock",
            Self::Channel => "on a channel",
            Self::Join => "to join a thread",
            Self::Condvar => "on a condition variable",
            Self::Barrier => "at a barrier",
        })
    }
}

/// Such as `"app::parse_header", in "regex_automata"`.
fn phrase(function: &SlowFunction) -> String {
    let mut text = quoted(&function.function);
    if let Some(library) = &function.library {
        text += &format!(", in {}", quoted(library));
    }
    if let Some(wait) = function.blocked_on {
        text += &format!(", waiting {wait}");
    }
    if let Some(caller) = &function.caller {
        text += &format!(", under {}", quoted(caller));
    }
    if function.is_cut {
        text += " (its stack is cut)";
    }
    text
}

/// Sentences, each after a space, that name the functions and say what is missing. `subject` is the time in question.
pub(super) fn sentences(subject: &str, functions: &[SlowFunction], missing: Option<MissingStacks>) -> String {
    let mut text = String::new();
    let leads = [(false, format!("{subject} was in")), (true, "Meanwhile a thread without scopes ran".into())];
    for (is_other, lead) in leads {
        let alike = functions.iter().filter(|function| function.is_on_other_thread == is_other);
        let phrases: Vec<_> = alike.map(phrase).collect();
        if !phrases.is_empty() {
            text += &format!(" {lead} {}.", phrases.join("; and "));
        }
    }
    if let Some(missing) = missing {
        text += &format!(" {missing}");
    }
    text
}

/// The same for a lesser cause, in brackets after a space.
pub(super) fn in_brackets(functions: &[SlowFunction]) -> String {
    let mut phrases = Vec::new();
    for (is_other, lead) in [(false, "in"), (true, "another thread ran")] {
        let largest = functions.iter().find(|function| function.is_on_other_thread == is_other);
        phrases.extend(largest.map(|function| format!("{lead} {}", phrase(function))));
    }
    if phrases.is_empty() { String::new() } else { format!(" ({})", phrases.join("; ")) }
}
