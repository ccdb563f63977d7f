//! The steps of a run, matched over its hosts. Each takes a few bytes until it is made a row of a table.

use std::slice;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::arguments::Arguments;
use super::comparable::{self, Kind, Outline};
use super::host::{HostSteps, StepFacts};
use super::left_out::StepsLeftOut;
use super::row::{HostStep, StepRow};
use crate::base::time::Time;
use crate::stats::states::ThreadTimes;
use crate::stats::summary::note::Note;
use crate::trace::model::{StepSet, StepTiming, Value};

/// A host's position, and that of a step among its own.
#[derive(Clone, Copy, Debug)]
struct Place {
    host: u32,
    step: u32,
}

/// Hosts' steps are matched by kind and number; those with no number by kind and wall-clock time.
#[derive(Clone, Debug)]
pub struct RunSteps {
    /// In the order given.
    hosts: Vec<Arc<HostSteps>>,
    /// By host, how long after the earliest it started.
    delays: Vec<Time>,
    /// Each step on its slowest host: those that every host with steps has, and then the others, both by start.
    slowest: Vec<Place>,
    shared_count: usize,
    /// Each step on all its hosts. It is empty if only one host has steps.
    places: Vec<Vec<Place>>,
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
            hosts,
            slowest: Vec::new(),
            shared_count: 0,
            places: Vec::new(),
            comparable: OnceCell::new(),
            left_out: StepsLeftOut::default(),
        };
        match with_steps[..] {
            [only] => run.list_steps_of(only),
            _ => run.match_steps_of(with_steps),
        }
        let is_listed = |kind: &str| run.shared().any(|step| step.kind() == kind);
        run.left_out = StepsLeftOut::new(&run.hosts, is_listed);
        run
    }

    fn list_steps_of(&mut self, host: usize) {
        let facts = &self.hosts[host].facts;
        self.slowest = (0..facts.len() as u32).map(|step| Place { host: host as u32, step }).collect();
        if !facts.is_sorted_by_key(|step| step.start) {
            self.slowest.sort_by_key(|place| facts[place.step as usize].start);
        }
        self.shared_count = facts.len();
    }

    fn match_steps_of(&mut self, mut hosts: Vec<usize>) {
        let host_count = hosts.len();
        // Which unnumbered steps come together must not depend on which host was given first.
        hosts.sort_by_key(|host| self.precedence(*host));
        let mut steps = StepSet::union(hosts.into_iter().map(|host| self.step_set(host)), Vec::extend);
        for places in &mut steps {
            places.sort_by_key(|place| place.host);
        }
        steps.sort_by_cached_key(|places| {
            let earliest = places.iter().map(|place| (self.at(*place).start(), self.at(*place).id())).min();
            (places.len() < host_count, earliest, self.name_of(places), self.at(self.slowest_of(places)).host())
        });
        self.shared_count = steps.partition_point(|places| places.len() == host_count);
        self.slowest = steps.iter().map(|places| self.slowest_of(places)).collect();
        self.places = steps;
    }

    fn precedence(&self, host: usize) -> (usize, &str) {
        (self.hosts[host].facts.len(), &self.hosts[host].host)
    }

    fn step_set(&self, host: usize) -> StepSet<Vec<Place>> {
        let steps = &self.hosts[host];
        let mut set = StepSet::default();
        for (step, facts) in steps.facts.iter().enumerate() {
            let wall_start = steps.origin.unwrap_or_default() + Time::from_ps(facts.start);
            let place = Place { host: host as u32, step: step as u32 };
            set.insert(steps.step_id(step), StepTiming::new(wall_start.ps(), facts.duration.into()), vec![place]);
        }
        set
    }

    /// Of hosts that are equally slow, it is the first by name.
    fn slowest_of(&self, places: &[Place]) -> Place {
        let rank = |place: &&Place| (Time::ZERO - self.at(**place).duration(), self.at(**place).host());
        *places.iter().min_by_key(rank).unwrap_or(&places[0])
    }

    /// Hosts may name an unnumbered step differently.
    fn name_of(&self, places: &[Place]) -> &str {
        let first = places.iter().min_by_key(|place| self.precedence(place.host as usize)).unwrap_or(&places[0]);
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

    /// Those that every host with steps has, in order of their start.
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
        })
    }

    /// Each kind that has finished steps, by name.
    pub(crate) fn kinds(&self) -> &[Kind] {
        self.comparable.get_or_init(|| comparable::kinds(self.outlines()))
    }

    pub(super) fn hosts_without_steps(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().filter(|host| host.facts.is_empty()).map(|host| host.host.as_str())
    }

    /// What the shared steps leave out.
    pub(crate) fn typed_notes(&self) -> Vec<Note<'_>> {
        self.left_out.notes(self.unshared().map(RunStep::name).collect(), self.hosts_without_steps().collect())
    }

    /// For each host, the position among [`all`](Self::all) of each of its own steps.
    pub(crate) fn index(&self) -> StepIndex<'_> {
        let mut positions: Vec<Vec<u32>> = self.hosts.iter().map(|host| vec![0; host.facts.len()]).collect();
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
        Some(self.run.get(positions[steps.find(id)?] as usize))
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
            Some(places) => places,
            None => slice::from_ref(&self.run.slowest[self.position]),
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
        step.of_host().step_id(step.position()).kind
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

    fn to_row(self) -> HostStep {
        let jobs = self.of_host().jobs(self.position());
        let allocated = self.of_host().allocated(self.position());
        HostStep {
            host: self.host().into(),
            id: self.id(),
            start: self.start(),
            duration: self.duration(),
            jobs: self.jobs(),
            queue_wait: self.queue_wait(),
            args: Arguments::of_kept(self.arguments()),
            jobs_queued: jobs.queued,
            longest_queue_wait: Time::from_ps(jobs.longest_wait_ps),
            still_queued: jobs.still_queued.into(),
            partial: self.facts().is_partial,
            unfinished: self.facts().is_unfinished,
            thread_times: self.thread_times().copied().map(Box::new),
            allocations: allocated.map(|counts| counts.allocations),
            allocated_bytes: allocated.map(|counts| counts.bytes),
        }
    }
}
