//! Paths of random requests that share one worker and one async lock, against a simulator that knows nothing of the walk.

use std::collections::{BTreeSet, VecDeque};

use proptest::prelude::*;
use traceme::stats::{CriticalPaths, Relation, SegmentKind};

use crate::literal::grouped;
use crate::seeded;

#[derive(Clone, Copy, Debug)]
enum Act {
    Work(i64),
    Sleep(i64),
    Yield,
    Lock,
    Unlock,
}

fn requests() -> impl Strategy<Value = Vec<Vec<Act>>> {
    let act = || prop_oneof![(1..50_i64).prop_map(Act::Work), (1..200_i64).prop_map(Act::Sleep), Just(Act::Yield)];
    let locked = prop::collection::vec(act(), 0..3).prop_map(|acts| [&[Act::Lock], &acts[..], &[Act::Unlock]].concat());
    let part = prop_oneof![act().prop_map(|act| vec![act]), locked];
    prop::collection::vec(prop::collection::vec(part, 1..4).prop_map(|parts| parts.concat()), 1..6)
}

/// What really became of one request.
#[derive(Clone, Default)]
struct Truth {
    start: Option<i64>,
    end: i64,
    running: i64,
    queued: i64,
    asleep: i64,
    locked_out: i64,
    /// Since when it has been pending, or ready.
    since: i64,
}

/// Timers fire on time, from a thread of their own. Each act takes a nanosecond more than it says.
#[derive(Default)]
struct Runtime {
    now: i64,
    acts: Vec<VecDeque<Act>>,
    truths: Vec<Truth>,
    ready: VecDeque<usize>,
    timers: BTreeSet<(i64, usize)>,
    is_locked: bool,
    lock_queue: VecDeque<usize>,
    worker: String,
    driver: String,
}

impl Runtime {
    fn run(requests: &[Vec<Act>]) -> Self {
        let mut runtime = Self {
            acts: requests.iter().map(|acts| acts.iter().copied().collect()).collect(),
            truths: vec![Truth::default(); requests.len()],
            ready: (0..requests.len()).collect(),
            ..Self::default()
        };
        loop {
            runtime.fire_timers();
            if let Some(id) = runtime.ready.pop_front() {
                runtime.poll(id);
            } else if let Some((due, _)) = runtime.timers.first() {
                runtime.now = *due;
            } else {
                return runtime;
            }
        }
    }

    fn fire_timers(&mut self) {
        while let Some((due, id)) = self.timers.first().copied().filter(|(due, _)| *due <= self.now) {
            self.timers.pop_first();
            self.driver += &format!("traceme::Wake[{due},0]{{_wakes={id}}} ");
            self.truths[id].asleep += due - self.truths[id].since;
            self.truths[id].since = due;
            self.ready.push_back(id);
        }
    }

    fn poll(&mut self, id: usize) {
        self.now += 1;
        let start = self.now;
        match self.truths[id].start {
            Some(_) => self.truths[id].queued += start - self.truths[id].since,
            None => self.truths[id].start = Some(start),
        }
        while let Some(act) = self.acts[id].pop_front() {
            self.now += 1;
            if !self.goes_on_after(id, act) {
                break;
            }
        }
        self.now += 1;
        self.worker += &format!("request[{start},{}]{{C(100,{id})}} ", self.now - start);
        let truth = &mut self.truths[id];
        truth.running += self.now - start;
        truth.since = self.now;
        truth.end = self.now;
    }

    fn goes_on_after(&mut self, id: usize, act: Act) -> bool {
        match act {
            Act::Work(length) => self.now += length,
            Act::Sleep(length) => {
                self.timers.insert((self.now + 1 + length, id));
                return false;
            }
            Act::Yield => {
                self.wake(id);
                return false;
            }
            Act::Lock if self.is_locked => {
                self.lock_queue.push_back(id);
                return false;
            }
            Act::Lock => self.is_locked = true,
            Act::Unlock => self.unlock(),
        }
        true
    }

    fn unlock(&mut self) {
        let Some(next) = self.lock_queue.pop_front() else {
            self.is_locked = false;
            return;
        };
        self.truths[next].locked_out += self.now - self.truths[next].since;
        self.truths[next].since = self.now;
        self.wake(next);
    }

    fn wake(&mut self, id: usize) {
        self.worker += &format!("traceme::Wake[{},0]{{_wakes={id}}} ", self.now);
        self.ready.push_back(id);
    }

    fn trace(&self) -> String {
        let mut tasks = String::new();
        for (id, truth) in self.truths.iter().enumerate() {
            let start = truth.start.unwrap();
            tasks += &format!("request[{start},{}]{{_a=1,_r=1,step_num={id},P(100,{id})}} / ", truth.end - start);
        }
        format!("{tasks} {} / {}", self.worker, self.driver)
    }
}

/// Tasks, polls, wakes and batches that tie, overlap and name each other in ways that no runtime would.
fn nonsense() -> impl Strategy<Value = String> {
    let event = (0..13, 0..30, 0..30, 0..4, 0..4).prop_map(|(sort, start, length, id, other)| match sort {
        0 => format!("task[{start},{length}]{{_a=1,_r=1,P(100,{id})}}"),
        1 => format!("task[{start},{length}]{{_a=1,P(100,{id}),C(0,{other}),_more_c={id}}}"),
        2 | 3 => format!("poll[{start},{}]{{C(100,{id})}}", length / 4),
        4 | 5 => format!("traceme::Wake[{start},0]{{_wakes={id}}}"),
        6 => format!("batch[{start},{length}]{{C(0,{id}),_more_c={other}}}"),
        7 => format!("send[{start},0]{{P(0,{id})}}"),
        8 => format!("future[{start},{length}]{{_a=1,_instrumented=1,P(100,{id})}}"),
        9 => format!("rival[{start},{length}]{{_a=1,_cancelled=1,P(100,{id}),C(15,{other})}}"),
        10 => format!("wait[{start},{length}]{{_wait=1}} Record[{start},0]{{P(15,{id})}}"),
        11 => format!("job[{start},{length}]{{C(15,{id})}}"),
        _ => "/".into(),
    });
    let mark = prop_oneof![Just(""), Just("#/host:CPU{_task_wakers=1} ")];
    (mark, prop::collection::vec(event, 20..80)).prop_map(|(mark, events)| format!("{mark}{}", events.join(" ")))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn segments_tile_each_step_whatever_wakes_and_links_say(trace in nonsense()) {
        let profile = grouped(&trace);
        for path in CriticalPaths::of(&profile).steps() {
            let whole: i128 = path.segments().map(|segment| segment.duration.ns()).sum();
            prop_assert_eq!(whole, path.step().duration().as_nanos() as i128);
        }
    }

    #[test]
    fn segments_tile_each_step_and_split_it_as_it_really_went(requests in requests()) {
        let runtime = Runtime::run(&requests);
        let profile = grouped(&runtime.trace());
        let paths = CriticalPaths::of(&profile);
        prop_assert_eq!(paths.steps().len(), requests.len());
        for path in paths.steps() {
            let truth = &runtime.truths[path.step().number().unwrap() as usize];
            let mut found = Truth::default();
            for segment in path.segments() {
                prop_assert_eq!(segment.start.ns() as i64, found.end);
                let length = segment.duration.ns() as i64;
                found.end += length;
                match (segment.culprit.map(|culprit| culprit.relation), segment.kind) {
                    (Some(Relation::WokenBy), _) => found.locked_out += length,
                    (_, SegmentKind::Run) => found.running += length,
                    (_, SegmentKind::Queued) => found.queued += length,
                    _ => found.asleep += length,
                }
            }
            prop_assert_eq!(found.end, truth.end - truth.start.unwrap());
            let split = |truth: &Truth| [truth.running, truth.queued, truth.asleep, truth.locked_out];
            prop_assert_eq!(split(&found), split(truth));
        }
    }
}
