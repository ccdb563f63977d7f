//! What stands out in a run.

use super::analysis::Analysis;
use super::cause::JITTER;
use super::failures::Failures;
use super::long_polls::LongPoll;
use super::straggler::Straggler;
use super::tail::SlowGroup;
use crate::base::time::Time;
use crate::explain::situation::{Dispatch, Overload, Situation, Stuck};

/// Whoever was just paged reads only a few.
const MOST_CAUSES: usize = 4;
const MOST_FAILURES: usize = 3;
const MOST_LONG_POLLS: usize = 2;

/// One thing that stands out. It displays as a sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Finding {
    /// No step is slower than jitter explains.
    #[non_exhaustive]
    Quiet {
        /// How many steps could be compared.
        steps: u64,
    },
    /// Some are.
    #[non_exhaustive]
    SlowSteps {
        /// How many.
        count: u64,
        /// How many steps could be compared.
        steps: u64,
        /// How much longer they took in all.
        excess: Time,
    },
    /// Steps never finished.
    Stuck(Stuck),
    /// Steps came faster than they were served.
    Overloaded(Overload),
    /// Steps end before their work does, so their times say little.
    OnlyDispatch(Dispatch),
    /// The slow steps that have one cause.
    #[non_exhaustive]
    Cause {
        /// Those that it slowed most directly.
        group: Box<SlowGroup>,
        /// The rest, such as steps of other kinds that waited for it.
        others: Vec<SlowGroup>,
        /// Whether the run has more than one host.
        has_several_hosts: bool,
    },
    /// Steps failed.
    Failed(Failures),
    /// A step took far longer than any that could be compared, but the trace has only a part of it.
    #[non_exhaustive]
    SlowButPartial {
        /// Its name.
        step: String,
        /// Its whole length.
        duration: Time,
    },
    /// A poll held its worker for long.
    LongPoll(LongPoll),
    /// A host holds the others up.
    Straggler(Straggler),
}

impl Analysis {
    /// The [situation](Self::situation), and then what led to it, the worst first.
    pub fn typed_findings(&self) -> Vec<Finding> {
        let state = self.state();
        let mut findings: Vec<_> = state.stuck.iter().cloned().map(Finding::Stuck).collect();
        findings.extend(state.overloads.iter().cloned().map(Finding::Overloaded));
        findings.extend(state.dispatch.clone().map(Finding::OnlyDispatch));
        let mut groups: Vec<_> = self.groups().iter().filter(|group| state.is_incident(group)).collect();
        let steps = self.kinds().iter().map(|kind| kind.steps.len() as u64).sum();
        match state.situation {
            Situation::Quiet if findings.is_empty() => findings.push(Finding::Quiet { steps }),
            Situation::SlowSteps => {
                let count = groups.iter().map(|group| group.count).sum();
                let excess = groups.iter().map(|group| group.excess).sum();
                findings.insert(0, Finding::SlowSteps { count, steps, excess });
            }
            _ => {}
        }
        findings.extend(self.slow_but_partial());
        for _ in 0..MOST_CAUSES {
            let Some(first) = groups.first().copied() else { break };
            let others = groups.extract_if(.., |group| group.has_origin_of(first)).skip(1).cloned().collect();
            let has_several_hosts = self.has_several_hosts();
            findings.push(Finding::Cause { group: Box::new(first.clone()), others, has_several_hosts });
        }
        // Failures follow the situation, unless all is quiet but for them.
        let is_situation = |finding: &&Finding| {
            matches!(finding, Finding::Stuck(_) | Finding::Overloaded(_) | Finding::SlowSteps { .. })
        };
        let place = findings.iter().take_while(is_situation).count();
        findings.splice(place..place, self.failures().into_iter().take(MOST_FAILURES).map(Finding::Failed));
        let polls = LongPoll::longest_by_name(self.hosts.iter().flat_map(|host| host.paths.long_polls.iter().cloned()));
        findings.extend(polls.into_iter().take(MOST_LONG_POLLS).map(Finding::LongPoll));
        findings.extend(self.straggler().map(Finding::Straggler));
        findings
    }

    fn slow_but_partial(&self) -> Option<Finding> {
        let far_slower = self.kinds().iter().filter_map(|kind| {
            let slowest = kind.percentile(100).duration();
            kind.slowest_partial.filter(|partial| partial.duration() > (slowest + slowest).max(Time::from_ps(JITTER)))
        });
        let step = self.run.get(far_slower.max_by_key(|step| step.duration())?.position);
        Some(Finding::SlowButPartial { step: step.name().into(), duration: step.duration() })
    }
}
