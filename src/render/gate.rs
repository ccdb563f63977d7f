//! A gate's answer as sentences.

use std::fmt;

use super::notes::listed;
use super::text::quoted;
use crate::base::text::{counted, printable};
use crate::stats::diff::{Advice, Reason, Side};
use crate::stats::{Change, Gate, GateVerdict, Measure};

const SEVERAL_RUNS: &str = "Record five or more runs a side, in turns.";

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let limit = self.limit_percent;
        match self.verdict {
            GateVerdict::Passed => writeln!(f, "passed: growth of over {limit}% is ruled out.")?,
            GateVerdict::Failed => writeln!(f, "failed: growth of over {limit}% is established.")?,
            GateVerdict::Undecided => {
                writeln!(f, "undecided: growth of over {limit}% is neither established nor ruled out.")?;
            }
        }
        for reason in &self.reasons {
            writeln!(f, "  {}", printable(reason))?;
        }
        Ok(())
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Before => "before",
            Self::After => "after",
        })
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::SeveralRuns => write!(f, "So few runs cannot tell that from noise. {SEVERAL_RUNS}"),
            Self::Runs(runs) => write!(f, "About {runs} runs a side would settle it, or fewer on a quieter machine."),
            Self::LessNoise => f.write_str(
                "At this noise, 100 runs a side would not settle it. Use a quieter machine or a higher limit.",
            ),
        }
    }
}

impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TooSlow(change) => {
                write!(f, "{} grew from {} to {}", subject(change), change.before, change.after)?;
                match change.low_percent {
                    Some(low) => write!(f, ": by at least {low:.1}%, allowing for noise."),
                    None => f.write_str("."),
                }
            }
            Self::Noise(change, advice) => {
                write!(f, "{} went from {} to {}", subject(change), change.before, change.after)?;
                if let Some(interval) = super::diff::interval(change) {
                    write!(f, "; the true change may be {interval}")?;
                }
                write!(f, ". {advice}")
            }
            Self::WaitedForCpu { kind } => {
                write!(f, "The {} steps grew, but so did their wait for a CPU, ", quoted(kind))?;
                write!(f, "as on a busier machine. {SEVERAL_RUNS}")
            }
            Self::OneSided { side, kinds } => {
                write!(f, "Only the runs {side} have steps of {}. ", kinds_named(kinds))?;
                f.write_str("Give both sides the same kinds of step, or take a new baseline.")
            }
            Self::NotInEveryRun { side, kinds } => {
                write!(f, "Some runs {side} have no steps of {}. ", kinds_named(kinds))?;
                f.write_str("Give only runs that do the same work.")
            }
            Self::Lost { side, dropped, overwritten, partial_steps } => {
                let counts = [
                    (*dropped, "dropped event"),
                    (*overwritten, "overwritten event"),
                    (*partial_steps as u64, "partial step"),
                ];
                let losses: Vec<_> =
                    counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count, noun)).collect();
                write!(f, "The runs {side} have {}, so slow steps may be missing. ", losses.join(" and "))?;
                f.write_str("Record with a higher memory limit, a lower level or fewer steps.")
            }
            Self::Unfinished { step, duration } => {
                write!(f, "The step {} was unfinished after {duration}, longer than any other took. ", quoted(step))?;
                f.write_str("Record until it ends.")
            }
            Self::HostCounts { fewest, most } => {
                write!(f, "One run has {} and another {most}. ", counted(*fewest, "host"))?;
                f.write_str("Give every run the same hosts, in a directory of its own.")
            }
        }
    }
}

fn subject(change: &Change) -> String {
    match change.measure {
        Measure::Total => "The total time".into(),
        measure => format!("The {measure} {} step", quoted(&change.name)),
    }
}

fn kinds_named(kinds: &[&str]) -> String {
    let names: Vec<_> = kinds.iter().map(|kind| quoted(kind)).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let noun = if kinds.len() == 1 { "kind" } else { "kinds" };
    format!("the {noun} {}", listed(&names))
}
