//! Which program wrote a trace, so that advice can be in its terms.

use crate::trace::model::{Trace, names};

/// How JAX names its calls and its modules.
const JAX_PREFIXES: [&str; 4] = ["PjitFunction(", "jit_", "pjit_", "pmap_"];

/// Of several hosts' authors, the greatest is the run's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    /// This crate, and any program that is not recognised.
    #[default]
    Traceme,
    /// TensorFlow.
    TensorFlow,
    /// JAX.
    Jax,
}

impl Author {
    pub(crate) fn of(trace: &Trace) -> Self {
        if trace.types.iter().any(|ty| ty.site.is_some()) {
            return Self::Traceme;
        }
        let mut author = Self::Traceme;
        for ty in &trace.types {
            // JAX first, since its input pipeline is often TensorFlow's.
            if JAX_PREFIXES.iter().any(|prefix| trace.strings[ty.name].starts_with(prefix)) {
                return Self::Jax;
            }
            if (names::TRACE_CONTEXT..=names::EAGER_KERNEL_EXECUTE).contains(&ty.name) {
                author = Self::TensorFlow;
            }
        }
        author
    }
}
