//! Choosing steps by an argument, by length and by the time of day.

use crate::Desk;

/// It starts at 23:59:58 on 31 January 2026. A step begins each second.
const TRACE: &str = "req[0,100]{_r=1,step_num=0} find[10,20]{user=ann,rows=3} \
                     req[1000000000,900]{_r=1,step_num=1,trace_id=0000ABCDEF0123456789} find[1000000010,20]{user='\"bob\"'} \
                     req[2000000000,500]{_r=1,step_num=2,error=true} find[2000000010,20]{user=ann,rows=4} \
                     #'Task Environment'{profile_start_time=1769903998000000000}";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.trace("t.pb", TRACE);
    desk
}

#[test]
fn steps_are_chosen_by_an_argument_of_any_of_their_events_by_length_and_by_time() {
    let desk = desk();
    for (options, numbers) in [
        ("--where user=ann", &[0, 2][..]),
        ("--where user=ann --where rows=4", &[2]),
        ("--where bob", &[1]),
        ("--where trace_id=abcdef0123456789", &[1]),
        ("--where error=true", &[2]),
        ("--longer-than 400ns", &[1, 2]),
        ("--longer-than 400ns --where ann", &[2]),
        ("--step 0..1 --where ann", &[0]),
        ("--since 23:59:58.5", &[1, 2]),
        ("--since 23:59:59 --until 00:05", &[1, 2]),
        ("--until 2026-02-01T00:59:58.5+01:00", &[0]),
    ] {
        assert_eq!(desk.run(&format!("steps t.pb --json {options}")).column("number"), numbers, "{options}");
    }
    assert_eq!(desk.run("ops t.pb --json --name find --where user=ann").column("count"), [2]);
    assert_eq!(desk.run("export t.pb -o e.json --json --where bob").json()["steps"], 1);
    desk.run("steps t.pb --where user=eve").fails_with(&["there is no step with user=eve"]);
    desk.run("report t.pb -o r.html --longer-than 1s").fails_with(&["there is no step longer than 1.00 s"]);
    desk.run("steps t.pb --since 09:00")
        .fails_with(&["2026-02-01 09:00:00.000", "the trace is from 2026-01-31 23:59:58"]);
    assert_eq!(desk.run("steps t.pb --where rows>=3").code, 2);
}

#[test]
fn steps_are_chosen_by_ranges_and_lists_of_numbers() {
    let desk = Desk::new();
    let steps: String = (9..15).map(|number| format!("train[{number}0,5]{{_r=1,step_num={number}}} ")).collect();
    desk.trace("t.pb", &steps);
    for (choice, numbers) in [
        ("11..", &[11, 12, 13, 14][..]),
        ("..10", &[9, 10]),
        ("11-13", &[11, 12, 13]),
        ("11,13", &[11, 13]),
        ("9,11-12,14..", &[9, 11, 12, 14]),
        ("-3-9", &[9]),
    ] {
        assert_eq!(desk.run(&format!("steps t.pb --json --step={choice}")).column("number"), numbers, "{choice}");
    }
    assert_eq!(desk.run("export t.pb -o e.json --json --step 11,13").json()["steps"], 2);
    for choice in ["15..", "13-11", "11,x"] {
        desk.run(&format!("steps t.pb --step {choice}")).fails_with(&["there is no step", choice, "train 14"]);
    }
}

#[test]
fn every_view_shows_the_time_of_day() {
    let desk = desk();
    for command in ["summary", "ops", "functions", "steps", "critical-path", "critical-path --step 0"] {
        let ran = desk.run(&format!("{command} t.pb"));
        assert!((ran.out + &ran.err).contains("2026-01-31 23:59:58.000"), "{command}");
    }
    assert!(desk.run("top t.pb").out.contains("at 2026-02-01T00:00:00.000 UTC"));
    desk.run("report t.pb -o r.html");
    assert!(std::fs::read_to_string(desk.path("r.html")).unwrap().contains("2026-01-31 23:59:58.000"));
}

#[test]
fn a_kind_of_step_that_only_some_hosts_have_is_kept_by_every_command() {
    let desk = Desk::new();
    desk.trace("chief.xplane.pb", "train[0,10]{_r=1,step_num=0} eval[20,10]{_r=1,step_num=0}");
    desk.trace("worker.xplane.pb", "train[0,12]{_r=1,step_num=0}");
    assert_eq!(desk.run("steps . --json").column("name"), ["train 0", "eval 0"]);
    assert_eq!(desk.run("summary . --json").json()["steps"][0]["kind"], "eval");
    assert_eq!(desk.run("op-stats . -o stats.pb --json").json()["steps"], 2);
}
