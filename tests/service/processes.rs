//! Several processes that record to one directory. Each is this test binary again, with its role in a variable.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use axum::Router;
use axum::http::HeaderMap;
use axum::routing::get;
use tower_service::Service;
use traceme::{FlightRecorder, HostTracer, Options, trace_me, trace_step};

use crate::command::{column, json, run, try_run};
use crate::runner;
use crate::{finish, request};

const ROLE: &str = "TRACEME_TEST_ROLE";
const DIRECTORY: &str = "TRACEME_TEST_DIRECTORY";
const DELAY: Duration = Duration::from_millis(80);

/// A process that does one piece of work for each line that it is sent.
struct Process(Child);

impl Process {
    /// It returns once the process is recording.
    fn start(role: &str, directory: &Path) -> Self {
        let mut command = runner::this_program();
        command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
        command.env(ROLE, role).env(DIRECTORY, directory).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Self(command.stdout(Stdio::null()).spawn().unwrap());
        process.wait_for_answer();
        process
    }

    fn ask(&mut self, line: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        self.wait_for_answer();
    }

    fn wait_for_answer(&mut self) {
        let mut answer = String::new();
        BufReader::new(self.0.stderr.as_mut().unwrap()).read_line(&mut answer).unwrap();
        assert_eq!(answer, "ready\n");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

fn for_each_line(mut work: impl FnMut(&str)) {
    io::stderr().write_all(b"ready\n").unwrap();
    for line in io::stdin().lines() {
        work(&line.unwrap());
        io::stderr().write_all(b"ready\n").unwrap();
    }
}

/// In a child, serves a request for each line: a path, a trace id and a delay in milliseconds. False in the test itself.
fn serves_requests() -> bool {
    let Ok(name) = env::var(ROLE) else { return false };
    let options = FlightRecorder::options(env::var(DIRECTORY).unwrap()).capture(Options::default().name(name));
    let _recorder = options.start().unwrap();
    let handler = |headers: HeaderMap| async move {
        trace_me!("query");
        thread::sleep(Duration::from_millis(headers["delay"].to_str().unwrap().parse().unwrap()));
    };
    let routes = Router::new().route("/a", get(handler)).route("/b", get(handler)).route("/c", get(handler));
    let mut app = routes.layer(traceme::tower::layer());
    for_each_line(|line| {
        let [path, trace_id, delay] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let mut request = request("GET", path);
        request.headers_mut().insert("traceparent", format!("00-{trace_id:0>32}-00f067aa0ba902b7-01").parse().unwrap());
        request.headers_mut().insert("delay", delay.parse().unwrap());
        finish(app.call(request)).unwrap();
    });
    true
}

fn trace_id(number: usize) -> String {
    format!("abcdef0123456{number:03}")
}

#[test]
fn replicas_requests_are_pooled_and_none_is_matched_with_another() {
    if serves_requests() {
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path();
    let mut replicas = ["api"; 2].map(|name| Process::start(name, path));
    for number in 0..600 {
        let delay = if number == 200 || number == 201 { DELAY.as_millis() } else { 0 };
        replicas[number % 2].ask(&format!("{} {} {delay}", ["/a", "/b", "/c"][number % 3], trace_id(number)));
    }
    let names = replicas.each_ref().map(|replica| format!("api.{}", replica.0.id()));
    drop(replicas);

    let steps = json(path, "steps");
    for name in &names {
        assert_eq!(column(&steps, "slowest_host").iter().filter(|host| **host == name).count(), 300);
    }
    assert_eq!(column(&json(path, "summary")["steps"], "count"), [200; 3]);
    assert_eq!(json(path, &format!("op-stats -o {}", path.join("stats.pb").display()))["steps"], 600);
    let slow_steps = &json(path, "critical-path --summary")["slow_steps"];
    let slow: Vec<_> = column(slow_steps, "step").into_iter().zip(column(slow_steps, "host")).collect();
    for (step, name) in ["GET /c 100", "GET /a 100"].into_iter().zip(&names) {
        assert!(slow.iter().any(|slow| slow.0 == step && slow.1 == name), "{slow:?}");
    }
}

#[test]
fn a_front_and_a_back_end_have_their_names_and_one_id_finds_both_steps_in_order() {
    if serves_requests() {
        return;
    }
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path();
    let (mut back, mut front) = (Process::start("back", path), Process::start("front", path));
    back.ask("/c 1 0");
    for number in 0..40 {
        front.ask(&format!("/a {} 2", trace_id(number)));
        back.ask(&format!("/a {} {}", trace_id(number), if number == 30 { DELAY.as_millis() } else { 0 }));
    }
    drop((front, back));

    let kinds = &json(path, "summary")["steps"];
    assert_eq!(column(kinds, "kind"), ["GET /a in back", "GET /a in front", "GET /c"]);
    assert_eq!(column(kinds, "process"), ["back", "front", "back"]);
    assert_eq!(column(kinds, "count"), [40, 40, 1]);

    // As Jaeger shows it, with no leading zeros.
    let by_id = format!("--where trace_id={}", trace_id(30));
    let steps = json(path, &format!("steps {by_id}"));
    assert_eq!(column(&steps, "name"), ["GET /a 30", "GET /a 31"]);
    assert_eq!(column(&steps, "slowest_host"), ["front", "back"]);
    let paths = run(path, &format!("critical-path {by_id}")).out;
    assert!(paths.starts_with("Host front\n"), "{paths}");
    let (_, of_back) = paths.split_once("Host back\n").unwrap();
    assert!(of_back.lines().next().unwrap().contains(r#""query" slowed step "GET /a 31""#), "{paths}");
    let unknown = try_run(path, "steps --where trace_id=0123456789abcdef");
    assert!(unknown.err.contains("there is no step with trace_id=0123456789abcdef"), "{}", unknown.err);

    let grouped = tempfile::tempdir().unwrap();
    run(path, &format!("group -o {}", grouped.path().display()));
    assert_eq!(column(&json(grouped.path(), "summary")["hosts"], "host"), ["back", "front"]);
}

#[test]
fn numbered_steps_are_matched_only_if_the_processes_did_them_together() {
    if env::var_os(ROLE).is_some() {
        let _tracer = HostTracer::start(Options::default().persist(env::var(DIRECTORY).unwrap())).unwrap();
        return for_each_line(|line| match line.parse::<u64>() {
            Ok(number) => drop(traceme::trace_guard!(step: number, "job")),
            Err(_) => {
                for step in 0..20 {
                    trace_step!("train", step);
                    thread::sleep(Duration::from_millis(2));
                }
            }
        });
    }
    let directory = tempfile::tempdir().unwrap();
    let mut workers = ["worker"; 2].map(|name| Process::start(name, directory.path()));
    for line in (0..20).map(|number| number.to_string()).chain(["loop".into()]) {
        for worker in &mut workers {
            worker.ask(&line);
        }
    }
    drop(workers);
    let kinds = &json(directory.path(), "summary")["steps"];
    assert_eq!(column(kinds, "kind"), ["job", "train"]);
    assert_eq!(column(kinds, "count"), [40, 20]);
}
