//! The states of the threads that worked on each step, while they did.

use foldhash::HashMap;

use super::estimate::{Estimate, Tally};
use crate::Profile;
use crate::trace::model::states::History;
use crate::trace::model::{Flags, Section};

/// Of a shorter step nothing could be told. In picoseconds.
pub const SHORTEST_STEP: i64 = 1_000_000_000;

/// An outermost scope of one step on a thread.
struct Visit {
    step: Option<usize>,
    end: i64,
}

struct StepTallies<'a> {
    profile: &'a Profile,
    by_step: HashMap<usize, Tally<'a>>,
}

/// By position among the trace's groups, where they are at least roughly known.
pub fn of_steps(profile: &Profile) -> Vec<(usize, Estimate)> {
    let trace = &profile.trace;
    let has_long_steps = trace.groups.iter().any(|step| step.end - step.start >= SHORTEST_STEP);
    if !has_long_steps || profile.states().is_empty() {
        return Vec::new();
    }
    let of_share = |share| {
        let mut tallies = StepTallies { profile, by_step: HashMap::default() };
        for section in trace.sections(share) {
            tallies.add_section(section);
        }
        tallies.by_step
    };
    let mut by_step = HashMap::<usize, Tally>::default();
    profile.shares().stream(of_share, |tallies| {
        for (step, tally) in tallies {
            by_step.entry(step).or_default().append(tally);
        }
    });
    let estimates = by_step.into_iter().map(|(step, tally)| (step, tally.finish()));
    estimates.filter(|(_, estimate)| estimate.is_roughly_known()).collect()
}

impl<'a> StepTallies<'a> {
    /// A scope of one step may enclose another's job, which has its own time.
    fn add_section(&mut self, section: Section) {
        let trace = &self.profile.trace;
        let history = self.profile.states().of_line(section.line_index);
        let mut open: Vec<Visit> = Vec::new();
        let mut counted_until = i64::MIN;
        for event in &trace.events[section.events] {
            if event.duration == 0 || event.flags.has(Flags::ASYNC) {
                continue;
            }
            while let Some(visit) = open.pop_if(|visit| visit.end <= event.start) {
                self.add(visit.step, history, &mut counted_until, visit.end);
            }
            let outer_step = open.last().and_then(|visit| visit.step);
            if event.group_index() != outer_step {
                self.add(outer_step, history, &mut counted_until, event.start);
                open.push(Visit { step: event.group_index(), end: event.end() });
            }
        }
        while let Some(visit) = open.pop() {
            self.add(visit.step, history, &mut counted_until, visit.end);
        }
    }

    fn add(&mut self, step: Option<usize>, history: Option<&'a History>, counted_until: &mut i64, until: i64) {
        let since = *counted_until;
        *counted_until = since.max(until);
        let Some(step) = step.filter(|_| since < until) else { return };
        let group = &self.profile.trace.groups[step];
        if group.end - group.start >= SHORTEST_STEP {
            self.by_step.entry(step).or_default().add(history, since, until);
        }
    }
}
