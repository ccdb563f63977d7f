//! One host's steps, kept without its trace.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::Zeroable;
use foldhash::HashMap;

use super::packed::{PackedSteps, Packer, StepBlocks};
use super::sums::StepSums;
use super::{arguments, inner as inner_steps};
use crate::base::large::LargeVec;
use crate::base::time::Time;
use crate::base::{large, parallel};
use crate::explain::path::{PathFinder, queued_time};
use crate::stats::allocations::counts::Counts;
use crate::stats::allocations::own::counts_by_step;
use crate::stats::states::{self, Estimate, ThreadTimes};
use crate::stats::summary::author::Author;
use crate::trace::model::{StepId, Str, Value};
use crate::{Profile, Step};

/// What is asked of every step. Times are in picoseconds.
#[derive(Clone, Copy, Debug, Zeroable)]
pub struct StepFacts {
    pub id: i64,
    pub start: i64,
    pub duration: i64,
    number: i64,
    has_number: bool,
    pub is_partial: bool,
    pub is_unfinished: bool,
    pub has_failed: bool,
    /// Whether it is of a kind that was not asked for, or another piece of the same process counts it.
    pub is_left_out: bool,
    /// Whether the tower layer recorded it.
    pub is_request: bool,
    kind: Str,
}

/// A step's pool jobs.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobTimes {
    pub started: u32,
    pub still_queued: u32,
    pub queued: Time,
    pub longest_wait_ps: i64,
}

/// The steps of one host, which is all that a [`StepTable`](crate::stats::StepTable) needs of its trace.
#[derive(Clone, Debug)]
pub struct HostSteps {
    pub(super) host: String,
    /// The name of its process, and of its machine, if the trace says.
    pub(super) program: Option<String>,
    pub(super) machine: Option<String>,
    pub(crate) is_piece: bool,
    /// The Unix time that the steps' starts count from, if the trace has it.
    pub(super) origin: Option<Time>,
    /// By ascending id. A step is known by its position here, as among the trace's groups.
    pub(crate) facts: LargeVec<StepFacts>,
    kinds: HashMap<Str, String>,
    /// A step's name, and then its root's arguments.
    texts: PackedSteps,
    pub(super) sums: StepSums,
    /// These two are empty if no step has any.
    jobs: Vec<JobTimes>,
    queue_waits_ps: Vec<i64>,
    thread_times: HashMap<usize, ThreadTimes>,
    /// Empty if allocations were not counted.
    allocated: Vec<Counts>,
    pub(super) is_excerpt: bool,
    pub(super) author: Author,
    pub(super) inner_steps: BTreeMap<String, u64>,
}

impl HostSteps {
    /// From a grouped profile.
    pub fn of(host: &str, profile: &Profile) -> Self {
        Self::with(host, profile, queue_waits_ps(profile), &states::of_steps(profile))
    }

    /// Without queue waits, for which every critical path is walked.
    pub(crate) fn without_queue_waits(host: &str, profile: &Profile) -> Self {
        Self::with(host, profile, Vec::new(), &states::of_steps(profile))
    }

    pub(crate) fn with(host: &str, profile: &Profile, queue_waits_ps: Vec<i64>, states: &[(usize, Estimate)]) -> Self {
        let trace = &profile.trace;
        let layout = StepBlocks::of(trace.groups.len());
        let mut facts: LargeVec<StepFacts> = large::zeroed(trace.groups.len());
        let mut rest = &mut facts[..];
        let blocks = layout.ranges().map_while(|steps| Some((rest.split_off_mut(..steps.len())?, steps)));
        let threads = parallel::threads_for(trace.groups.len());
        let texts = parallel::map(threads, blocks, || (), |(), (facts, steps)| describe(profile, steps, facts));

        let mut kinds = HashMap::default();
        for kind in facts.chunk_by(|a, b| a.kind == b.kind).map(|steps| steps[0].kind) {
            kinds.entry(kind).or_insert_with(|| trace.strings[kind].into());
        }
        Self {
            host: host.into(),
            program: trace.process_name().map(String::from),
            machine: profile.hostname().map(String::from),
            is_piece: trace.piece.is_some(),
            origin: trace.origin_ns.map(Time::from_ns),
            facts,
            kinds,
            texts: PackedSteps::new(layout, texts),
            sums: StepSums::of(profile),
            jobs: job_times(profile),
            queue_waits_ps,
            thread_times: states
                .iter()
                .filter_map(|(step, estimate)| Some((*step, estimate.thread_times()?)))
                .collect(),
            allocated: counts_by_step(trace),
            is_excerpt: trace.excerpt.is_some(),
            author: Author::of(trace),
            inner_steps: inner_steps::counts(profile),
        }
    }

    /// The positions of the steps that count on this host.
    pub(super) fn own_steps(&self) -> impl Iterator<Item = u32> {
        (0..self.facts.len() as u32).filter(|step| !self.facts[*step as usize].is_left_out)
    }

    /// An order of hosts that does not depend on the one in which they were given.
    pub(super) fn precedence(&self) -> (usize, &str) {
        (self.facts.len(), &self.host)
    }

    /// The position of the step with this id.
    pub(crate) fn find(&self, id: i64) -> Option<usize> {
        self.facts.binary_search_by_key(&id, |step| step.id).ok()
    }

    #[inline]
    pub(super) fn step_id(&self, step: usize) -> StepId<'_> {
        let facts = &self.facts[step];
        StepId { kind: &self.kinds[&facts.kind], number: facts.has_number.then_some(facts.number) }
    }

    pub(crate) fn name(&self, step: usize) -> &str {
        self.texts.get(step).text()
    }

    pub(super) fn arguments(&self, step: usize) -> impl Iterator<Item = (&str, Value<'_>)> {
        let mut record = self.texts.get(step);
        let _name = record.text();
        arguments::unpack(record)
    }

    pub(super) fn jobs(&self, step: usize) -> JobTimes {
        self.jobs.get(step).copied().unwrap_or_default()
    }

    pub(super) fn queue_wait(&self, step: usize) -> Time {
        Time::from_ps(self.queue_waits_ps.get(step).copied().unwrap_or(0))
    }

    pub(crate) fn allocated(&self, step: usize) -> Option<Counts> {
        self.allocated.get(step).copied()
    }

    pub(super) fn thread_times(&self, step: usize) -> Option<&ThreadTimes> {
        self.thread_times.get(&step)
    }
}

/// Fills in these steps' facts, and returns their texts.
fn describe(profile: &Profile, steps: Range<usize>, facts: &mut [StepFacts]) -> Packer {
    let trace = &profile.trace;
    let mut texts = Packer::default();
    for (position, facts) in steps.zip(facts) {
        let group = &trace.groups[position];
        let step = Step::new(profile, position);
        *facts = StepFacts {
            id: group.id,
            start: group.start,
            duration: group.end - group.start,
            number: group.number.unwrap_or(0),
            has_number: group.number.is_some(),
            is_partial: step.is_partial(),
            is_unfinished: trace.is_unfinished(group),
            has_failed: trace.has_failed(group),
            is_left_out: !trace.owns(group),
            is_request: trace.is_request(group),
            kind: group.kind,
        };
        texts.text(step.name());
        arguments::pack(step.root(), &mut texts);
        texts.end_record();
    }
    texts.finish()
}

fn queue_waits_ps(profile: &Profile) -> Vec<i64> {
    // Only linked work is ever queued.
    if !profile.forest().has_links() {
        return Vec::new();
    }
    let blocks = StepBlocks::of(profile.trace.groups.len()).ranges();
    let walked = PathFinder::new(profile).walk(blocks, |steps, walker, path: &mut Vec<_>| {
        let mut waits = Vec::with_capacity(steps.len());
        for step in steps {
            path.clear();
            walker.walk(step, path);
            waits.push(queued_time(path));
        }
        waits
    });
    walked.blocks.concat()
}

fn job_times(profile: &Profile) -> Vec<JobTimes> {
    let jobs = profile.jobs();
    if jobs.started.is_empty() && jobs.still_queued.is_empty() {
        return Vec::new();
    }
    let events = &profile.trace.events;
    let mut by_step = vec![JobTimes::default(); profile.trace.groups.len()];
    for job in &jobs.started {
        let Some(step) = job.step else { continue };
        let times = &mut by_step[step as usize];
        times.started += 1;
        times.queued += Time::from_ps(job.wait_ps);
        times.longest_wait_ps = times.longest_wait_ps.max(job.wait_ps);
    }
    for step in jobs.still_queued.iter().filter_map(|record| events[*record].group_index()) {
        by_step[step].still_queued += 1;
    }
    by_step
}
