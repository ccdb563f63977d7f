//! Builds literal traces in milliseconds, with events in any order.

use traceme::Profile;
use traceme::stats::{Analysis, HostAnalysis};

use crate::literal::grouped;

pub const MAIN: usize = 0;

fn ns(ms: f64) -> i64 {
    (ms * 1e6).round() as i64
}

#[derive(Default)]
pub struct Timeline {
    threads: Vec<String>,
    /// Each has a line of its own.
    tasks: Vec<String>,
    links: usize,
}

fn event(name: &str, start: f64, end: f64, stats: &str) -> String {
    format!("'{name}'[{},{}]{{{stats}}} ", ns(start), ns(end) - ns(start))
}

impl Timeline {
    pub fn scope(&mut self, thread: usize, name: &str, start: f64, end: f64, stats: &str) {
        self.threads.resize(self.threads.len().max(thread + 1), String::new());
        self.threads[thread] += &event(name, start, end, stats);
    }

    pub fn step(&mut self, kind: &str, number: usize, start: f64, end: f64) {
        self.scope(MAIN, kind, start, end, &format!("_r=1,step_num={number}"));
    }

    pub fn wait(&mut self, name: &str, start: f64, end: f64) {
        self.scope(MAIN, name, start, end, "_wait=1");
    }

    fn new_link(&mut self) -> usize {
        self.links += 1;
        self.links
    }

    /// A pool job that the main thread submits, and that is one scope.
    pub fn job(&mut self, submitted: f64, worker: usize, name: &str, (start, end): (f64, f64), stats: &str) {
        let id = self.new_link();
        self.scope(MAIN, "ThreadpoolListener::Record", submitted, submitted, &format!("P(15,{id})"));
        self.scope(worker, "ThreadpoolListener::StartRegion", start, start, &format!("C(15,{id})"));
        self.scope(worker, name, start + 0.001, end - 0.001, stats);
        self.scope(worker, "ThreadpoolListener::StopRegion", end, end, "");
    }

    /// Returns its id. With `_r=1` among its stats, it is a step.
    pub fn task(&mut self, name: &str, start: f64, end: f64, stats: &str) -> usize {
        let id = self.new_link();
        self.tasks.push(event(name, start, end, &format!("_a=1,P(100,{id}),{stats}")));
        id
    }

    /// A task that begins in a poll on this thread.
    pub fn inner_task(&mut self, thread: usize, name: &str, start: f64, end: f64, stats: &str) -> usize {
        let link = self.new_link();
        self.scope(thread, "traceme::SpanStart", start, start, &format!("P(2,{link})"));
        self.task(name, start, end, &format!("C(2,{link}),{stats}"))
    }

    pub fn poll(&mut self, thread: usize, task: usize, name: &str, start: f64, end: f64) {
        self.scope(thread, name, start, end, &format!("C(100,{task})"));
    }

    pub fn wake(&mut self, thread: usize, task: usize, time: f64) {
        self.scope(thread, "traceme::Wake", time, time, &format!("_wakes={task}"));
    }

    pub fn profile(&self) -> Profile {
        grouped(&[&self.threads[..], &self.tasks[..]].concat().join(" / "))
    }

    pub fn analysis(&self) -> Analysis {
        Analysis::new(vec![HostAnalysis::of("host", &self.profile())])
    }
}

#[track_caller]
pub fn assert_finds(analysis: &Analysis, finding: &str) {
    assert!(analysis.findings().contains(&finding.into()), "{:#?}", analysis.findings());
}
