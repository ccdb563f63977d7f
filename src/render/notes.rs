//! Notes as sentences.

use std::fmt;

use super::text::quoted;
use super::text::steps_of_kind;
use crate::base::text::counted;
use crate::explain::compare::Analysis;
use crate::stats::steps::outside::WorkOutsideSteps;
use crate::stats::summary::author::Author;
use crate::stats::summary::note::Note;
use crate::stats::{HostSummary, PartRead, StepTable};

/// What to tell someone whose trace has no steps.
pub const NO_STEPS_HINT: &str = "The trace has no steps. To get them, add `traceme::trace_step!(\"name\", number);` at \
                                 the top of your loop's body.";

/// The rule that is used for a trace with no [`trace_wait!`](crate::trace_wait) in it.
pub const INFERRED_WAITS: &str = "The trace marks no waits, so a scope is taken to have waited for linked work that \
                                  ended on another thread in the last fifth of a stretch of its self time.";

const JOINING_HINT: &str = "if that is the steps' work, hand it over with `traceme::rayon`, `traceme::tokio` or \
                            `traceme::ThreadPool`, or with a `Link`";

const NAMES_LISTED: usize = 10;

impl fmt::Display for Note<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Period { parts } => write_period(f, parts),
            Self::Warning { text, hosts_in_run: 1, .. } => f.write_str(text),
            Self::Warning { text, hosts, .. } => match hosts.as_slice() {
                [host] => write!(f, "{host}: {text}"),
                _ => write!(f, "{}: {text}", counted(hosts.len(), "host")),
            },
            Self::StillQueued { jobs, ends_sooner } => {
                let what = if *ends_sooner { "period" } else { "trace" };
                write!(f, "{} still queued at the end of the {what}", counted(*jobs, "pool job"))
            }
            Self::WorkOutsideSteps(WorkOutsideSteps { scopes, self_time, largest }) => {
                write!(f, "{} with {self_time} of self time ran during steps ", counted(*scopes, "scope"))?;
                write!(f, "but outside them, most of all {}; {JOINING_HINT}", quoted(largest))
            }
            Self::LostHeapSamples { count } => {
                write!(
                    f,
                    "{} of the heap found a table full, so ops may hold more memory than is shown",
                    counted(*count, "sample")
                )
            }
            Self::Throttled { time } => {
                write!(f, "a cgroup's CPU limit throttled the process: its threads waited {time} in all")
            }
            Self::NoSteps(Author::Traceme) => f.write_str(NO_STEPS_HINT),
            Self::NoSteps(Author::TensorFlow) => {
                write_python_hint(f, "tf.profiler.experimental.Trace(\"train\", step_num=step, _r=1)")
            }
            Self::NoSteps(Author::Jax) => {
                write_python_hint(f, "jax.profiler.StepTraceAnnotation(\"train\", step_num=step)")
            }
            Self::NoStepsInPeriod => f.write_str("There are no steps in this period."),
            Self::UnsharedSteps { names } => {
                write!(f, "Left out, as not on every host: {} ({}).", counted(names.len(), "step"), listed(names))
            }
            Self::HostsWithoutSteps { hosts } => write!(f, "No steps on {}.", listed(hosts)),
            Self::InnerSteps { kind, count } => {
                write!(
                    f,
                    "Other steps hold {}; `traceme steps --kind {}` lists them.",
                    steps_of_kind(*count, kind),
                    quoted(kind)
                )
            }
            Self::InferredWaits => f.write_str(INFERRED_WAITS),
        }
    }
}

fn write_python_hint(f: &mut fmt::Formatter, context: &str) -> fmt::Result {
    write!(f, "The trace has no steps. To get them, put your loop's body in `with {context}:`.")
}

fn write_period(f: &mut fmt::Formatter, parts: &[PartRead]) -> fmt::Result {
    if let [only] = parts {
        let (since, until) = (only.since, only.until);
        // Three figures do not tell the edges of a short part of a long trace apart.
        if since != until && since.to_string() == until.to_string() {
            return write!(f, "Read {} at {since} of the trace's {}.", only.length(), only.trace_length);
        }
        return write!(f, "Read {since} to {until} of the trace's {}.", only.trace_length);
    }
    let longest_part = parts.iter().map(|part| part.length()).max().unwrap_or_default();
    let longest_trace = parts.iter().map(|part| part.trace_length).max().unwrap_or_default();
    write!(
        f,
        "Read up to {longest_part} of each of {}; the longest lasts {longest_trace}.",
        counted(parts.len(), "trace")
    )
}

pub(super) fn listed(names: &[&str]) -> String {
    if names.len() <= NAMES_LISTED {
        return names.join(", ");
    }
    format!("{} and {} more", names[..NAMES_LISTED].join(", "), names.len() - NAMES_LISTED)
}

fn sentences(notes: &[Note]) -> Vec<String> {
    notes.iter().map(Note::to_string).collect()
}

impl StepTable {
    /// What the shared steps leave out, in sentences.
    pub fn notes(&self) -> Vec<String> {
        sentences(&self.typed_notes())
    }
}

impl Analysis {
    /// What the traces lack, what was left out, and any rule that had to be assumed, in sentences.
    pub fn notes(&self) -> Vec<String> {
        sentences(&self.typed_notes())
    }
}

impl HostSummary {
    /// Which part of the hosts was read, unless all was.
    pub(crate) fn period_read(hosts: &[Self]) -> Option<String> {
        Self::period_note(hosts.iter()).as_ref().map(Note::to_string)
    }

    /// The warnings of all hosts, each once, after the hosts that it is from if there are several.
    pub(crate) fn all_warnings(hosts: &[Self]) -> Vec<String> {
        sentences(&Self::warning_notes(hosts.iter()))
    }
}
