//! `diff --fail-above`, and how `diff` finds its runs.

use serde_json::{Value, json};
use traceme::xspace::Message;

use crate::{Desk, literal};

const SECOND_NS: i64 = 1_000_000_000;

fn steps(kind: &str, lengths: impl IntoIterator<Item = i64>) -> String {
    let mut trace = String::new();
    for (length, number) in lengths.into_iter().zip(0..) {
        trace += &format!("{kind}[{},{length}]{{_r=1,step_num={number}}} ", 100_000 * number);
    }
    trace
}

/// Within 0.3% of `length`.
fn tight(length: i64, count: i64) -> impl Iterator<Item = i64> {
    (0..count).map(move |number| length + length * (number % 7 - 3) / 1000)
}

fn train(length: i64) -> String {
    steps("train", tight(length, 40))
}

impl Desk {
    /// A log directory with a run for each length of step.
    fn log_directory(&self, name: &str, lengths: &[i64]) -> &Self {
        for (length, second) in lengths.iter().zip(10..) {
            self.trace(&format!("{name}/plugins/profile/2026_01_01_00_00_{second}/h.xplane.pb"), &train(*length));
        }
        self
    }

    /// A trace that `machine` began at this second.
    fn timed(&self, name: &str, machine: &str, second: i64) -> &Self {
        let start_ns = (1_700_000_000 + second) * SECOND_NS;
        let mut space = literal::xspace(&train(1000));
        space.hostnames = vec![machine.into()];
        space.planes[0].lines[0].timestamp_ns = start_ns;
        self.file(name, space.encode_to_vec())
    }

    /// Checks the status, that the text, the JSON and the rows all agree with it, and that the text has `reason`.
    #[track_caller]
    fn assert_gate(&self, paths: &str, status: i32, reason: &str) {
        let text = self.run(&format!("diff {paths} --fail-above 5"));
        let as_json = self.run(&format!("diff {paths} --fail-above 5 --json"));
        assert_eq!([text.code, as_json.code], [status; 2], "{}{}", text.out, text.err);
        let verdict = match status {
            0 => "passed",
            3 => "failed",
            _ => "undecided",
        };
        assert!(text.out.contains(&format!("\n{verdict}: ")) && text.out.contains(reason), "{}", text.out);
        let diff: Value = serde_json::from_str(&as_json.out).unwrap();
        assert_eq!(diff["gate"]["verdict"], verdict);
        let rows = diff["steps"].as_array().unwrap().iter().chain(diff.get("total"));
        let verdicts: Vec<_> = rows.map(|row| row["verdict"].as_str().unwrap()).collect();
        assert_eq!(verdicts.contains(&"slower"), status == 3, "{verdicts:?}");
        let are_all_within = verdicts.iter().all(|verdict| ["within_limit", "faster"].contains(verdict));
        assert_eq!(are_all_within, status == 0, "{verdicts:?}");
    }

    /// How many runs `diff` takes these paths for.
    #[track_caller]
    fn runs_in(&self, paths: &str) -> Value {
        self.run(&format!("diff --json --before {paths} --after {paths}")).json()["runs_before"].clone()
    }
}

#[test]
fn one_tight_run_a_side_settles_a_plain_case() {
    let desk = Desk::new();
    desk.trace("a.pb", &train(1000)).trace("twice.pb", &train(2000)).trace("drifted.pb", &train(1100));
    desk.assert_gate("a.pb a.pb", 0, "ruled out");
    desk.assert_gate("twice.pb a.pb", 0, "faster");
    desk.assert_gate("a.pb twice.pb", 3, "\"train\" step grew");
    desk.assert_gate("a.pb drifted.pb", 4, "five or more runs a side");
    let step = &desk.run("diff a.pb twice.pb --json").json()["steps"][0];
    assert_eq!(
        [&step["before_ns"], &step["after_ns"], &step["verdict"]],
        [&json!(1000), &json!(2000), &json!("slower")]
    );
}

#[test]
fn noise_is_undecided() {
    let desk = Desk::new();
    let noisy = |least: i64| steps("train", (0..40).map(|number| least + number * 37 % 600));
    desk.trace("a.pb", &noisy(1000)).trace("b.pb", &noisy(1200));
    desk.assert_gate("a.pb b.pb", 4, "five or more runs a side");
    desk.log_directory("a", &[1000, 1300, 950, 1100, 1020]).log_directory("b", &[1400, 1010, 1250, 1150, 1300]);
    desk.assert_gate("a b", 4, "runs a side would settle it");
}

#[test]
fn a_slower_tail_fails() {
    let desk = Desk::new();
    let mixed = tight(1000, 40).zip(0..).map(|(length, number)| if number % 5 < 2 { 5 * length } else { length });
    desk.trace("a.pb", &train(1000)).trace("mixed.pb", &steps("train", mixed));
    desk.trace("late.pb", &steps("train", tight(1000, 6).chain(tight(5000, 4))));
    desk.assert_gate("a.pb mixed.pb", 3, "step grew");
    desk.assert_gate("a.pb late.pb", 3, "The mean \"train\" step grew");

    // Too few to move the mean by 5%.
    desk.trace("long.pb", &steps("train", tight(1000, 2000)));
    desk.trace("rare.pb", &steps("train", tight(1000, 1960).chain(tight(2000, 40))));
    desk.assert_gate("long.pb rare.pb", 3, "The p99 \"train\" step grew");
}

#[test]
fn lost_steps_are_undecided() {
    let desk = Desk::new();
    desk.trace("a.pb", &train(1000));
    for (loss, reason) in [("dropped_events", "70 dropped events"), ("overwritten_events", "70 overwritten events")] {
        desk.trace("b.pb", &format!("#/host:CPU{{{loss}=70}} {}", train(1000)));
        desk.assert_gate("a.pb b.pb", 4, reason);
        desk.assert_gate("b.pb a.pb", 4, "The runs before have");
    }
    desk.trace("b.pb", &(train(1000) + "train[9000000,5000]{_r=1,step_num=40,_partial=1}"));
    desk.assert_gate("a.pb b.pb", 4, "1 partial step");
    desk.trace("b.pb", &format!("#/host:CPU{{dropped_events=70}} {}", train(2000)));
    desk.assert_gate("a.pb b.pb", 3, "step grew");
}

#[test]
fn a_step_cut_by_the_period_or_the_capture_passes_unless_it_may_have_hung() {
    let desk = Desk::new();
    let cut_after = |length: i64| train(1000) + &format!("train[9000000,{length}]{{_r=1,step_num=40,_unfinished=1}}");
    desk.trace("a.pb", &train(1000)).trace("cut.pb", &cut_after(400)).trace("hung.pb", &cut_after(90_000));
    desk.assert_gate("a.pb a.pb --since 500ns", 0, "ruled out");
    desk.assert_gate("a.pb cut.pb", 0, "ruled out");
    desk.assert_gate("a.pb hung.pb", 4, "\"train 40\" was unfinished");
}

#[test]
fn a_kind_that_vanishes_or_appears_does_not_pass() {
    let desk = Desk::new();
    desk.trace("a.pb", &format!("{} / {}", train(1000), steps("eval", tight(1000, 5))));
    desk.trace("b.pb", &format!("{} / {}", train(1000), steps("eval2", tight(9000, 5))));
    desk.trace("train.pb", &train(1000)).trace("none.pb", "load[0,100]");
    desk.assert_gate("a.pb b.pb", 4, "Only the runs after have steps of the kind \"eval2\"");
    desk.assert_gate("a.pb train.pb", 4, "Only the runs before have steps of the kind \"eval\"");
    desk.assert_gate("train.pb none.pb", 4, "Only the runs before");
    let ran = desk.run("diff --before a.pb train.pb --after a.pb --fail-above 5");
    assert!(ran.code == 4 && ran.err.contains("Some runs before have no steps"), "{}", ran.err);
}

#[test]
fn several_runs_settle_a_small_change() {
    let desk = Desk::new();
    desk.log_directory("a", &[1000, 1010, 990, 1005, 995]).log_directory("b", &[1020, 1005, 1015, 1000, 1025]);
    desk.log_directory("slow", &[1100, 1090, 1110, 1105, 1095]).trace("one.pb", &train(1200));
    desk.assert_gate("a b", 0, "within limit");
    desk.assert_gate("a slow", 3, "by at least");
    desk.assert_gate("a one.pb", 3, "by at least");
    desk.assert_gate("a slow --runs 1", 4, "So few runs");
}

#[test]
fn without_steps_the_gate_judges_total_time() {
    let desk = Desk::new();
    for (name, length) in [("a1", 1000), ("a2", 1010), ("a3", 990), ("b1", 1500), ("b2", 1510), ("b3", 1490)] {
        desk.trace(name, &format!("load[0,{length}]"));
    }
    desk.assert_gate("--before a1 a2 a3 --after b1 b2 b3", 3, "The total time grew");
    desk.assert_gate("a1 b1", 4, "five or more runs a side");
}

#[test]
fn runs_are_told_from_hosts() {
    let desk = Desk::new();
    desk.timed("turns/1.xplane.pb", "m", 0).timed("turns/2.xplane.pb", "m", 1).timed("turns/3.xplane.pb", "m", 2);
    desk.timed("together/1.xplane.pb", "m", 0).timed("together/2.xplane.pb", "m", 0);
    desk.timed("skewed/1.xplane.pb", "m", 0).timed("skewed/2.xplane.pb", "n", 5);
    desk.timed("runners/1.xplane.pb", "m", 0).timed("runners/2.xplane.pb", "n", 3600);
    assert_eq!(["turns", "together", "skewed", "runners"].map(|paths| desk.runs_in(paths)), [3, 1, 1, 2]);
    assert_eq!(desk.runs_in("turns/1.xplane.pb turns/2.xplane.pb turns/1.xplane.pb"), 2);
    assert_eq!(desk.runs_in("together/1.xplane.pb together/2.xplane.pb"), 1);
    assert_eq!(desk.runs_in("together skewed together"), 2);

    let run = "logs/plugins/profile/2026_01_01_00_00_10";
    desk.log_directory("logs", &[1000, 1000]).trace(&format!("{run}/other.xplane.pb"), &train(1000));
    desk.trace("logs/plugins/profile/2026_01_01_00_00_30_000000000_panic_dump/h.xplane.pb", &train(1000));
    assert_eq!(desk.runs_in("logs"), 2);
    assert_eq!(desk.runs_in(&format!("{run}/h.xplane.pb {run}/other.xplane.pb")), 1);
    let ran = desk.run("diff logs logs --fail-above 5");
    assert!(ran.err.contains("Before: 2 runs of 1 to 2 hosts"), "{}", ran.err);
    assert!(ran.code == 4 && ran.err.contains("One run has 1 host and another 2"), "{}", ran.err);
}

#[test]
fn ops_are_compared_by_the_keys_of_ops() {
    let model = |second: i64| {
        let mut trace = String::new();
        for start in [0, 1000, 2000] {
            let later = start + 200;
            trace += &format!("s[{start},900]{{_r=1}} layer[{start},110]{{n=1}} mul[{start},100] ");
            trace += &format!("layer[{later},{}]{{n=2}} mul[{later},{second}] ", second + 10);
        }
        trace
    };
    let desk = Desk::new();
    desk.trace("a.pb", &model(100)).trace("b.pb", &model(300));
    for (keys, before_ns, after_ns) in
        [("--tree", 200, 400), ("--number", 100, 300), ("--split-by n", 100, 300), ("--split-by n --roll-up", 110, 310)]
    {
        let diff = desk.run(&format!("diff a.pb b.pb --json {keys}")).json();
        let slower: Vec<_> = diff["ops"].as_array().unwrap().iter().filter(|op| op["verdict"] == "slower").collect();
        assert_eq!(slower.len(), 1, "{keys}: {diff}");
        assert_eq!([&slower[0]["before_ns"], &slower[0]["after_ns"]], [before_ns, after_ns], "{keys}");
    }
    assert!(desk.run("diff a.pb b.pb --number").out.contains("layer#2"));
}

#[test]
fn bad_input_is_no_verdict() {
    let desk = Desk::new();
    desk.trace("a.pb", &train(1000)).file("empty/notes.txt", "");
    desk.run("diff a.pb absent.pb --fail-above 5").fails_with(&["absent.pb"]);
    desk.run("diff a.pb empty").fails_with(&["empty", "no *.xplane.pb file"]);
    for usage in ["a.pb", "--before a.pb", "a.pb --after a.pb", "a.pb a.pb --runs 0", "a.pb a.pb --fail-above nan"] {
        assert_eq!(desk.run(&format!("diff {usage}")).code, 2, "{usage}");
    }
}
