//! What the names in other tracers' traces say: which are mangled, and which are the profiler's own calls.

use crate::trace::model::Trace;
use crate::trace::model::op_name::is_profiler_call;

/// Changes nothing that is written back to a file.
pub fn interpret(trace: &mut Trace) {
    for ty in trace.types.iter_mut().filter(|ty| ty.site.is_none()) {
        let name = &trace.strings[ty.name];
        if is_profiler_call(name) {
            trace.profiler_calls.insert(ty.name);
        } else if let Some(readable) = demangled(name) {
            ty.details.get_or_insert_default().demangled = trace.strings.intern(&readable);
        }
    }
}

#[cfg(not(feature = "analysis"))]
fn demangled(_: &str) -> Option<String> {
    None
}

/// `None` unless the name is a C++ symbol.
#[cfg(feature = "analysis")]
fn demangled(name: &str) -> Option<String> {
    use std::fmt;

    /// A symbol refers back to its own parts, so a short one can stand for a text of any length.
    const MOST_GROWTH: usize = 64;

    struct Bounded {
        text: String,
        most_bytes: usize,
    }

    impl fmt::Write for Bounded {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            self.text.push_str(part);
            if self.text.len() > self.most_bytes { Err(fmt::Error) } else { Ok(()) }
        }
    }

    // The parser also takes a bare type, and would make `float` of a kernel named `f`.
    if !name.starts_with("_Z") {
        return None;
    }
    // ROCm names a kernel for its descriptor, whose symbol has this ending.
    let symbol = cpp_demangle::Symbol::new(name.strip_suffix(".kd").unwrap_or(name)).ok()?;
    let mut out = Bounded { text: String::new(), most_bytes: name.len().saturating_mul(MOST_GROWTH) };
    symbol.structured_demangle(&mut out, &cpp_demangle::DemangleOptions::new()).ok()?;
    Some(out.text)
}
