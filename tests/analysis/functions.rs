//! Functions in causes and in their table, from literal samples. Times are in milliseconds.

use traceme::Profile;
use traceme::stats::{Analysis, BlockedOn, Finding, FunctionQuery, FunctionTable, HostAnalysis, SlowFunction};

use crate::sampled::{BLOCKED_ONLY, PERF_EVENTS, Sampled};

const DECOY: &str = "std::rt::lang_start > app::main > app::decoy > app::hash";
const PARSE: &str = "app::main > app::parse_header > regex::Regex::new > regex_automata::build > alloc::raw_vec::grow";

fn profile(trace: &Sampled) -> Profile {
    let mut profile = Profile::from_xspace(&trace.xspace()).unwrap();
    profile.group();
    profile
}

/// Twenty steps, 200 ms apart, that run a decoy for 50 ms. The `slow` ones go on for `extra`, with what `plant` adds.
fn steps(sampling: i32, slow: &[u64], extra: u64, plant: impl Fn(&mut Sampled, u64, u64)) -> Sampled {
    let mut trace = Sampled::new(sampling);
    for step in 0..20 {
        let start = 200 * step;
        let end = start + 50 + if slow.contains(&step) { extra } else { 0 };
        trace.step(step, start, end);
        trace.run(1, start, start + 50, DECOY);
        if slow.contains(&step) {
            plant(&mut trace, start + 50, end);
        }
        trace.wait(1, end, start + 200, "app::main > app::next_request > std::sync::mpmc::recv");
    }
    trace
}

fn findings(trace: &Sampled) -> Vec<Finding> {
    Analysis::new(vec![HostAnalysis::of("host", &profile(trace))]).typed_findings()
}

/// The first cause's functions, and its sentence.
fn cause(trace: &Sampled) -> (Vec<SlowFunction>, String) {
    let finding = findings(trace).swap_remove(1);
    let Finding::Cause { group, .. } = &finding else { panic!("{finding}") };
    (group.example.causes[0].functions.clone(), finding.to_string())
}

fn names(trace: &Sampled) -> Vec<String> {
    cause(trace).0.into_iter().map(|function| function.function).collect()
}

#[test]
fn a_cause_names_the_programs_innermost_function_and_its_library_but_no_decoy() {
    let (functions, sentence) =
        cause(&steps(PERF_EVENTS, &[7], 40, |trace, start, end| trace.run(1, start, end, PARSE)));
    assert_eq!(functions[0].excess.ns(), 40_000_000);
    assert_eq!(
        sentence,
        "More time running \"request\" slowed step \"request 7\" from 50.0 ms to 90.0 ms. Much of the extra time was in \
         \"app::parse_header\", in \"regex_automata\", under \"app::main\"."
    );
}

#[test]
fn samples_that_are_too_few_in_one_step_name_a_function_when_pooled() {
    let with_slow = |slow| steps(PERF_EVENTS, slow, 20, |trace, start, end| trace.run(1, start, end, PARSE));
    assert_eq!(names(&with_slow(&[7])), [""; 0]);
    assert_eq!(names(&with_slow(&[7, 12])), ["app::parse_header"]);
}

#[test]
fn a_function_that_usual_steps_have_too_comes_with_its_new_caller() {
    let plant = |trace: &mut Sampled, start, end| trace.run(1, start, end, "app::main > app::rehash > app::hash");
    let (_, sentence) = cause(&steps(PERF_EVENTS, &[7], 80, plant));
    assert!(sentence.ends_with("was in \"app::hash\", under \"app::rehash\"."), "{sentence}");
}

#[test]
fn time_that_is_spread_over_small_functions_goes_to_their_caller() {
    let plant = |trace: &mut Sampled, start: u64, end| {
        for at in (start..end).step_by(10) {
            trace.run(1, at, at + 10, &format!("app::main > app::reload > app::part_{at}"));
        }
    };
    assert_eq!(names(&steps(PERF_EVENTS, &[7], 80, plant)), ["app::reload"]);
}

#[test]
fn a_stack_tells_what_a_thread_waited_on() {
    let cases = [
        ("std::sys::sync::mutex::futex::Mutex::lock_contended", Some(BlockedOn::Mutex)),
        ("<parking_lot::raw_rwlock::RawRwLock>::lock_shared_slow", Some(BlockedOn::RwLock)),
        ("std::sync::mpmc::zero::recv > std::sys::sync::mutex::futex::Mutex::lock_contended", Some(BlockedOn::Channel)),
        ("std::sys::sync::condvar::futex::Condvar::wait", Some(BlockedOn::Condvar)),
        ("std::thread::lifecycle::JoinInner<T>::join", Some(BlockedOn::Join)),
        ("std::thread::park::<std::sync::mutex::Mutex<u8>>", None),
    ];
    for (inner, blocked_on) in cases {
        let stack = format!("app::main > app::load > {inner}");
        let (functions, _) =
            cause(&steps(BLOCKED_ONLY, &[7], 30, |trace, start, end| trace.wait(1, start, end, &stack)));
        assert_eq!((functions[0].function.as_str(), functions[0].blocked_on), ("app::load", blocked_on), "{inner}");
    }
}

#[test]
fn a_thread_without_scopes_is_named_only_if_it_works_while_steps_wait() {
    let mut trace = steps(PERF_EVENTS, &[7], 60, |trace, start, end| {
        trace.wait(1, start, end, "app::main > app::multiply > std::thread::park");
        trace.run(2, start, end, "std::thread::start > gemm::kernel");
    });
    trace.run(3, 0, 4000, "std::thread::start > app::bystander");
    let (_, sentence) = cause(&trace);
    assert!(sentence.contains("Meanwhile a thread without scopes ran \"gemm::kernel\""), "{sentence}");
    assert_eq!(names(&trace), ["app::multiply", "gemm::kernel"]);
    let slow_steps = Analysis::new(vec![HostAnalysis::of("host", &profile(&trace))]).slow_steps();
    let in_brief = slow_steps[0].causes[0].to_string();
    assert!(in_brief.contains("another thread ran \"gemm::kernel\""), "{in_brief}");
}

#[test]
fn a_long_poll_and_the_step_behind_it_name_the_function_of_the_other_task() {
    let mut trace = Sampled::new(PERF_EVENTS);
    let end_of = |step: u64| 100 * step + if step == 3 { 64 } else { 4 };
    for step in 0..6 {
        trace.event("request", 100 * step, 100 * step + 1, &format!("C(100,{step})"));
        trace.event("traceme::Wake", 100 * step + 2, 100 * step + 2, &format!("_wakes={step}"));
        if step == 3 {
            trace.event("resize", 303, 363, "C(100,9)");
            trace.run(1, 303, 363, PARSE);
        }
        trace.event("request", end_of(step) - 1, end_of(step), &format!("C(100,{step})"));
    }
    trace.end_line();
    trace.event("resize", 303, 363, "_a=1,P(100,9)");
    trace.end_line();
    for step in 0..6 {
        trace.event("request", 100 * step, end_of(step), &format!("_a=1,P(100,{step}),_r=1,step_num={step}"));
    }
    assert_eq!(names(&trace), ["app::parse_header"]);
    let poll = findings(&trace)[2].to_string();
    assert!(poll.starts_with("A poll of \"resize\"") && poll.contains("was in \"app::parse_header\""), "{poll}");
}

#[test]
fn a_finding_that_needs_running_stacks_says_which_setting_gives_them() {
    let (_, running) = cause(&steps(BLOCKED_ONLY, &[7], 40, |trace, start, end| trace.run(1, start, end, PARSE)));
    assert!(running.contains("`TRACEME_STACKS=signals`"), "{running}");
    let (_, blocked) = cause(&steps(BLOCKED_ONLY, &[7], 40, |trace, start, end| trace.wait(1, start, end, PARSE)));
    assert!(!blocked.contains("TRACEME_STACKS"), "{blocked}");
}

#[test]
fn a_step_that_was_sampled_more_often_than_usual_ones_names_no_decoy() {
    let trace = steps(PERF_EVENTS, &[7], 40, |trace, start, end| {
        trace.run(1, start, end, PARSE);
        trace.sample_again(1, start - 50, start, DECOY);
        trace.sample_again(1, start, end, PARSE);
    });
    assert_eq!(names(&trace), ["app::parse_header"]);
}

#[test]
fn a_cut_stack_is_marked() {
    let trace = steps(PERF_EVENTS, &[7], 40, |trace, start, end| trace.run(1, start, end, "...app::recurse"));
    assert!(cause(&trace).1.ends_with("\"app::recurse\" (its stack is cut)."));
    let rows = FunctionTable::of(&profile(&trace), &FunctionQuery::default().name("recurse")).rows();
    assert_eq!((rows[0].samples, rows[0].cut_samples), (4, 4));
}

/// Each row's function, and its self, CPU and blocked time.
fn rows(table: &FunctionTable) -> Vec<String> {
    let ms = |time: traceme::stats::Time| time.ns() / 1_000_000;
    let rows = table.rows().into_iter();
    rows.map(|row| format!("{} {} {} {}", row.function, ms(row.self_time), ms(row.cpu), ms(row.blocked))).collect()
}

#[test]
fn the_table_leads_with_work_and_leaves_out_idle_pools_and_the_runtime() {
    let mut trace = steps(PERF_EVENTS, &[7], 40, |trace, start, end| trace.run(1, start, end, PARSE));
    trace.wait(2, 0, 4000, "std::thread::start > rayon_core::sleep");
    let profile = profile(&trace);
    let mut table = FunctionTable::of(&profile, &FunctionQuery::default());
    let expected = [
        "app::hash 1000 1000 0",
        "app::parse_header 40 40 0",
        "app::main 0 1040 2960",
        "app::decoy 0 1000 0",
        "regex::Regex::new 0 40 0",
        "app::next_request 0 0 2960",
    ];
    assert_eq!(rows(&table), expected);
    assert_eq!(rows(&FunctionTable::of(&profile, &FunctionQuery::default().all()))[0], "rayon_core::sleep 4000 0 4000");

    table.merge(FunctionTable::of(&profile, &FunctionQuery::default().step(7)));
    assert_eq!(rows(&table)[..2], ["app::hash 1050 1050 0", "app::parse_header 80 80 0"]);
}
