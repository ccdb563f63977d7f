//! Slow steps by cause, and steps that differ in size. Times are in tenths of a millisecond.

use traceme::stats::{Analysis, HostAnalysis};

use crate::literal::grouped;
use crate::timeline::assert_finds;

const NS: i64 = 100_000;

#[derive(Clone, Copy)]
struct Request {
    tokens: i64,
    work: i64,
    lock: i64,
    call: i64,
}

const USUAL: Request = Request { tokens: 64, work: 640, lock: 10, call: 50 };

fn analyse(requests: impl IntoIterator<Item = Request>) -> Analysis {
    let mut text = String::new();
    for (Request { tokens, work, lock, call }, number) in requests.into_iter().zip(0_i64..) {
        let [start, work, lock, call] = [100_000 * number, work, lock, call].map(|time| time * NS);
        // The other arguments are no sizes: one counts the steps, and one has nothing to do with them.
        let arguments = format!("step_num={number},index={number},shard={},tokens={tokens}", number * 7 % 13);
        text += &format!("request[{start},{}]{{_r=1,{arguments}}} work[{start},{work}] ", work + lock + call);
        text += &format!("lock[{},{lock}]{{_wait=1}} call[{},{call}]{{_wait=1}} ", start + work, start + work + lock);
    }
    Analysis::new(vec![HostAnalysis::of("host", &grouped(&text))])
}

#[test]
fn a_rare_cause_is_told_beside_a_common_one() {
    let analysis = analyse((0..10_000).map(|number| match number {
        _ if number % 1000 == 999 => Request { call: 3050, ..USUAL },
        _ if number % 100 < 3 => Request { lock: 9010, ..USUAL },
        _ => USUAL,
    }));
    let groups = analysis.slow_groups();
    let told: Vec<_> = groups
        .iter()
        .map(|group| (&*group.example.causes[0].name, group.count, group.excess.ns() as i64 / NS))
        .collect();
    assert_eq!(told, [("lock", 300, 2_700_000), ("call", 10, 30_000)]);
    assert_finds(
        &analysis,
        "More time waiting in \"call\" slowed 10 \"request\" steps. The worst, \"request 999\", went from 70.0 ms to 370 ms.",
    );
}

fn with_one(odd: Request) -> Analysis {
    analyse((0..40).map(|number| if number == 25 { odd } else { USUAL }))
}

#[test]
fn one_larger_input_is_named_with_its_argument() {
    assert_finds(
        &with_one(Request { tokens: 128, work: 1280, ..USUAL }),
        "A larger \"tokens\" (128 against 64) slowed step \"request 25\" from 70.0 ms to 134 ms. It spent 64.0 ms \
         more in \"work\".",
    );
}

#[test]
fn an_input_is_no_cause_if_it_is_not_larger_or_not_by_enough() {
    for odd in [Request { work: 1280, ..USUAL }, Request { tokens: 128, lock: 90_000, ..USUAL }] {
        let [slow] = &with_one(odd).slow_steps()[..] else { panic!() };
        assert_eq!(slow.larger_input, None);
    }
}

#[test]
fn steps_are_judged_against_others_of_their_size() {
    let analysis = analyse((0..200).map(|number| {
        let tokens = if number % 10 == 0 { 512 } else { 16 << (number % 3) };
        Request { tokens, work: 10 * tokens, lock: if number == 33 { 210 } else { 10 }, ..USUAL }
    }));
    let slow: Vec<_> =
        analysis.slow_steps().into_iter().map(|step| (step.step, step.excess.ns() as i64 / NS)).collect();
    assert_eq!(slow, [("request 33".into(), 200)], "it is faster than most steps, and the largest are not slow");
    assert_finds(
        &analysis,
        "The time of \"request\" steps follows the argument \"tokens\": 22.0 ms at 16, and 518 ms at 512. Each is judged \
         against others of its size.",
    );
}

#[test]
fn sizes_that_never_repeat_are_followed_too() {
    let analysis = analyse((0..200).map(|number| {
        let tokens = 100 + number * 37 % 200 * 3;
        Request { tokens, work: tokens * tokens / 10, call: if number == 50 { 9050 } else { 50 }, ..USUAL }
    }));
    let [slow] = &analysis.slow_steps()[..] else { panic!("{:#?}", analysis.slow_steps()) };
    assert_eq!((&*slow.step, slow.sized_by.as_deref(), &*slow.causes[0].name), ("request 50", Some("tokens"), "call"));
}

#[test]
fn causes_that_exceed_the_excess_say_what_was_faster() {
    assert_finds(
        &with_one(Request { work: 340, lock: 810, ..USUAL }),
        "More time waiting in \"lock\" slowed step \"request 25\" from 70.0 ms to 120 ms. It also spent 30.0 ms less elsewhere.",
    );
}

#[test]
fn a_size_is_found_after_more_arguments_than_a_row_shows() {
    let labels: String = (0..20).map(|label| format!("label{label}=text,")).collect();
    let mut text = String::new();
    for number in 0..40 {
        let tokens = if number % 10 == 0 { 500 } else { 50 };
        text += &format!("request[{},{tokens}]{{_r=1,{labels}tokens={tokens}}} ", 1000 * number);
    }
    let analysis = Analysis::new(vec![HostAnalysis::of("host", &grouped(&text))]);
    assert!(analysis.findings().iter().any(|finding| finding.contains("follows the argument \"tokens\"")));
    assert_eq!(analysis.steps().shared[0].hosts[0].args.iter().count(), 16);
}
