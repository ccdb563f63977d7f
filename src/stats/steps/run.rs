//! The steps of a run, matched over its hosts. Each takes a few bytes until it is made a row of a table.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::arguments::Arguments;
use super::comparable::{self, Kind, Outline};
use super::host::{HostSteps, StepFacts};
use super::left_out::StepsLeftOut;
use super::matching::{self, Outcome, Place};
use super::row::{HostStep, StepRow};
use crate::base::time::Time;
use crate::stats::states::ThreadTimes;
use crate::stats::summary::note::Note;
use crate::trace::model::Value;

/// The steps that hosts do together are matched, and requests are pooled.
#[derive(Clone, Debug)]
pub struct RunSteps {
    /// In the order given.
    hosts: Vec<Arc<HostSteps>>,
    /// By host, how long after the earliest it started.
    delays: Vec<Time>,
    /// Each step on its slowest host: the shared ones, and then the others, both by start.
    slowest: Vec<Place>,
    shared_count: usize,
    /// Each step on all its hosts, if it was matched. It is empty if only one host has steps.
    places: Vec<Vec<Place>>,
    /// By host, the kinds that another program serves too, each with its own program's name added.
    qualified_kinds: Vec<BTreeMap<String, String>>,
    comparable: OnceCell<Vec<Kind>>,
    pub(crate) left_out: StepsLeftOut,
}

impl RunSteps {
    /// Matches the hosts' steps.
    pub fn new(hosts: Vec<HostSteps>) -> Self {
        Self::sharing(hosts.into_iter().map(Arc::new).collect())
    }

    pub(crate) fn sharing(hosts: Vec<Arc<HostSteps>>) -> Self {
        let with_steps: Vec<usize> = (0..hosts.len()).filter(|host| !hosts[*host].facts.is_empty()).collect();
        let run_origin = with_steps.iter().filter_map(|host| hosts[*host].origin).min().unwrap_or_default();
        let mut run = Self {
            delays: hosts.iter().map(|host| host.origin.map_or(Time::ZERO, |origin| origin - run_origin)).collect(),
            qualified_kinds: vec![BTreeMap::new(); hosts.len()],
            hosts,
            slowest: Vec::new(),
            shared_count: 0,
            places: Vec::new(),
            comparable: OnceCell::new(),
            left_out: StepsLeftOut::default(),
        };
        match with_steps[..] {
            [only] => run.list_steps_of(only),
            _ => run.match_steps(),
        }
        let is_listed = |kind: &str| run.shared().any(|step| step.kind() == kind);
        run.left_out = StepsLeftOut::new(&run.hosts, is_listed);
        run
    }

    fn list_steps_of(&mut self, host: usize) {
        let facts = &self.hosts[host].facts;
        self.slowest = self.hosts[host].own_steps().map(|step| Place { host: host as u32, step }).collect();
        if !facts.is_sorted_by_key(|step| step.start) {
            self.slowest.sort_by_key(|place| facts[place.step as usize].start);
        }
        self.shared_count = self.slowest.len();
    }

    fn match_steps(&mut self) {
        /// `places` is empty for a request.
        struct Listed {
            is_shared: bool,
            slowest: Place,
            places: Vec<Place>,
        }
        let mut steps = Vec::new();
        for (kind, sides) in matching::sides_by_kind(&self.hosts) {
            if let Outcome::Matched(matched) = matching::match_kind(&sides) {
                for places in matched {
                    steps.push(Listed {
                        is_shared: places.len() == sides.len(),
                        slowest: self.slowest_of(&places),
                        places,
                    });
                }
                continue;
            }
            let programs_differ = sides.iter().any(|side| side.host.program != sides[0].host.program);
            for side in &sides {
                steps.extend(side.places().map(|slowest| Listed { is_shared: true, slowest, places: Vec::new() }));
                if let Some(program) = side.host.program.as_ref().filter(|_| programs_differ) {
                    self.qualified_kinds[side.position].insert(kind.into(), format!("{kind} in {program}"));
                }
            }
        }
        steps.sort_by_cached_key(|step| {
            let places = if step.places.is_empty() { slice::from_ref(&step.slowest) } else { &step.places };
            let earliest = places.iter().map(|place| (self.at(*place).start(), self.at(*place).id())).min();
            (!step.is_shared, earliest, self.name_of(places), self.at(step.slowest).host())
        });
        self.shared_count = steps.partition_point(|step| step.is_shared);
        (self.slowest, self.places) = steps.into_iter().map(|step| (step.slowest, step.places)).unzip();
    }

    pub(super) fn host_count(&self) -> usize {
        self.hosts.len()
    }

    /// Of hosts that are equally slow, it is the first by name.
    fn slowest_of(&self, places: &[Place]) -> Place {
        let rank = |place: &&Place| (Time::ZERO - self.at(**place).duration(), self.at(**place).host());
        *places.iter().min_by_key(rank).unwrap_or(&places[0])
    }

    /// Hosts may name an unnumbered step differently.
    fn name_of(&self, places: &[Place]) -> &str {
        let first =
            places.iter().min_by_key(|place| self.hosts[place.host as usize].precedence()).unwrap_or(&places[0]);
        self.hosts[first.host as usize].name(first.step as usize)
    }

    #[inline]
    fn at(&self, place: Place) -> StepOnHost<'_> {
        StepOnHost { run: self, place }
    }

    /// The step at this position among [`all`](Self::all).
    #[inline]
    pub(crate) fn get(&self, position: usize) -> RunStep<'_> {
        RunStep { run: self, position }
    }

    /// The shared steps, and then the others.
    pub fn all(&self) -> impl ExactSizeIterator<Item = RunStep<'_>> + Clone {
        (0..self.slowest.len()).map(|position| self.get(position))
    }

    /// Requests, and the steps that are on every host which has their kind, in order of their start.
    pub fn shared(&self) -> impl ExactSizeIterator<Item = RunStep<'_>> {
        (0..self.shared_count).map(|position| self.get(position))
    }

    /// The others.
    pub fn unshared(&self) -> impl Iterator<Item = RunStep<'_>> {
        (self.shared_count..self.slowest.len()).map(|position| self.get(position))
    }

    pub(crate) fn outlines(&self) -> impl Iterator<Item = Outline<'_>> {
        self.all().map(|step| Outline {
            kind: step.kind(),
            duration_ps: step.slowest().facts().duration,
            is_shared: step.position < self.shared_count,
            is_finished: step.is_finished(),
            is_partial: step.is_partial(),
            has_failed: step.has_failed(),
        })
    }

    /// Each kind that has finished steps, by name.
    pub(crate) fn kinds(&self) -> &[Kind] {
        self.comparable.get_or_init(|| comparable::kinds(self.outlines()))
    }

    pub(super) fn hosts_without_steps(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().filter(|host| host.facts.is_empty() && !host.is_piece).map(|host| host.host.as_str())
    }

    /// What the shared steps leave out.
    pub(crate) fn typed_notes(&self) -> Vec<Note<'_>> {
        self.left_out.notes(self.unshared().map(RunStep::name).collect(), self.hosts_without_steps().collect())
    }

    /// For each host, the position among [`all`](Self::all) of each of its own steps.
    pub(crate) fn index(&self) -> StepIndex<'_> {
        let mut positions: Vec<Vec<u32>> = self.hosts.iter().map(|host| vec![u32::MAX; host.facts.len()]).collect();
        for step in self.all() {
            for place in step.places() {
                positions[place.host as usize][place.step as usize] = step.position as u32;
            }
        }
        let hosts =
            self.hosts.iter().zip(positions).map(|(host, positions)| (host.host.as_str(), (&**host, positions)));
        StepIndex { run: self, by_host: hosts.collect() }
    }
}

/// Finds a run's step by its id on any host.
pub struct StepIndex<'a> {
    run: &'a RunSteps,
    by_host: foldhash::HashMap<&'a str, (&'a HostSteps, Vec<u32>)>,
}

impl<'a> StepIndex<'a> {
    pub fn find(&self, host: &str, id: i64) -> Option<RunStep<'a>> {
        let (steps, positions) = self.by_host.get(host)?;
        let position =
            Some(positions[steps.find(id)?] as usize).filter(|position| *position < self.run.slowest.len())?;
        Some(self.run.get(position))
    }
}

/// One step, on each host that has it. Its methods are as the fields of a [`StepRow`].
#[derive(Clone, Copy)]
pub struct RunStep<'a> {
    run: &'a RunSteps,
    /// Among all steps of the run.
    pub(crate) position: usize,
}

#[allow(missing_docs, reason = "they are a row's fields")]
impl<'a> RunStep<'a> {
    #[inline]
    fn places(self) -> &'a [Place] {
        match self.run.places.get(self.position) {
            Some(places) if !places.is_empty() => places,
            _ => slice::from_ref(&self.run.slowest[self.position]),
        }
    }

    #[inline]
    pub fn hosts(self) -> impl ExactSizeIterator<Item = StepOnHost<'a>> {
        self.places().iter().map(move |place| self.run.at(*place))
    }

    #[inline]
    pub fn slowest(self) -> StepOnHost<'a> {
        self.run.at(self.run.slowest[self.position])
    }

    pub fn name(self) -> &'a str {
        self.run.name_of(self.places())
    }

    #[inline]
    pub fn kind(self) -> &'a str {
        let step = self.slowest();
        let kind = step.of_host().step_id(step.position()).kind;
        self.run.qualified_kinds[step.host_position()].get(kind).map_or(kind, String::as_str)
    }

    pub fn number(self) -> Option<i64> {
        let step = self.slowest();
        step.of_host().step_id(step.position()).number
    }

    #[inline]
    pub fn duration(self) -> Time {
        self.slowest().duration()
    }

    /// Whether its duration is the whole of it on every host.
    #[inline]
    pub(crate) fn is_finished(self) -> bool {
        self.hosts().all(|step| !step.facts().is_unfinished)
    }

    /// Whether any host may have lost some of its events.
    #[inline]
    pub(crate) fn is_partial(self) -> bool {
        self.hosts().any(|step| step.facts().is_partial)
    }

    #[inline]
    pub(crate) fn has_failed(self) -> bool {
        self.hosts().any(|step| step.facts().has_failed)
    }

    pub(super) fn to_row(self) -> StepRow {
        StepRow {
            name: self.name().into(),
            kind: self.kind().into(),
            number: self.number(),
            duration: self.duration(),
            slowest_host: self.slowest().host().into(),
            hosts: self.hosts().map(StepOnHost::to_row).collect(),
        }
    }
}

/// One step on one host. Its methods are as the fields of a [`HostStep`].
#[derive(Clone, Copy)]
pub struct StepOnHost<'a> {
    run: &'a RunSteps,
    place: Place,
}

#[allow(missing_docs, reason = "they are a row's fields")]
impl<'a> StepOnHost<'a> {
    /// Its host's position among those given.
    #[inline]
    pub(crate) fn host_position(self) -> usize {
        self.place.host as usize
    }

    /// Among its host's steps.
    #[inline]
    pub(crate) fn position(self) -> usize {
        self.place.step as usize
    }

    #[inline]
    fn of_host(self) -> &'a HostSteps {
        &self.run.hosts[self.host_position()]
    }

    #[inline]
    fn facts(self) -> &'a StepFacts {
        &self.of_host().facts[self.position()]
    }

    pub fn host(self) -> &'a str {
        &self.of_host().host
    }

    pub fn id(self) -> i64 {
        self.facts().id
    }

    #[inline]
    pub fn start(self) -> Time {
        self.run.delays[self.host_position()] + Time::from_ps(self.facts().start)
    }

    pub fn start_time(self) -> Option<Time> {
        Some(self.of_host().origin? + Time::from_ps(self.facts().start))
    }

    #[inline]
    pub fn duration(self) -> Time {
        Time::from_ps(self.facts().duration)
    }

    pub fn jobs(self) -> u64 {
        self.of_host().jobs(self.position()).started.into()
    }

    pub fn queue_wait(self) -> Time {
        self.of_host().queue_wait(self.position())
    }

    pub fn thread_times(self) -> Option<&'a ThreadTimes> {
        self.of_host().thread_times(self.position())
    }

    pub(crate) fn arguments(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.of_host().arguments(self.position())
    }

    /// Over all of its events.
    pub(crate) fn sums(self) -> impl Iterator<Item = (&'a str, f64)> {
        self.of_host().sums.of_step(self.position())
    }

    fn to_row(self) -> HostStep {
        let jobs = self.of_host().jobs(self.position());
        let allocated = self.of_host().allocated(self.position());
        HostStep {
            host: self.host().into(),
            id: self.id(),
            start: self.start(),
            start_time: self.start_time(),
            duration: self.duration(),
            jobs: self.jobs(),
            queue_wait: self.queue_wait(),
            args: Arguments::of_kept(self.arguments()),
            jobs_queued: jobs.queued,
            longest_queue_wait: Time::from_ps(jobs.longest_wait_ps),
            still_queued: jobs.still_queued.into(),
            partial: self.facts().is_partial,
            failed: self.facts().has_failed,
            unfinished: self.facts().is_unfinished,
            thread_times: self.thread_times().copied().map(Box::new),
            allocations: allocated.map(|counts| counts.allocations),
            allocated_bytes: allocated.map(|counts| counts.bytes),
        }
    }
}
