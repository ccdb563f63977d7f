//! Every form of every macro.

use std::cell::Cell;

use traceme::{
    Link, Options, Value, annotate, annotation, trace, trace_counter, trace_guard, trace_instant, trace_me, trace_span,
    trace_step, trace_wait,
};

use crate::child::alone;
use crate::support::*;

#[test]
fn scopes_nest_as_their_blocks_do() {
    on_thread("test", || {
        let profile = isolated(|| {
            trace_step!("train", 3, batch = 32);
            let load = trace_guard!("load");
            assert!(load.is_recording());
            trace_instant!("miss", key = "k",);
            load.end();
            trace_wait!("join");
            trace_counter!("queue", 12);
            trace_counter!(level: 2, "loss", 0.25);
        });
        let expected = "
            test:
              train step_num=3 batch=32
                load
                  miss key=k
                join (wait)
            _counters_:
              queue value=12
              loss value=0.25";
        assert_tree(&profile, expected);
        assert_eq!(only(&profile, "miss").duration_ps(), 0);
        assert_eq!(step_name(only(&profile, "join")), Some("train 3"));
        assert_eq!(profile.warnings(), [""; 0]);
    });
}

#[test]
fn names_are_kept_verbatim_whenever_they_are_known() {
    let long = "é".repeat(5000);
    let profile = isolated(|| {
        trace_me!("a#k=v#");
        trace_me!(String::from("my::load<T>"));
        trace_me!(["GET /a:Http"][0], n = 1);
        trace_me!(format_args!("layer {}", long.len()));
        trace_me!(long);
        trace_me!("");
    });
    let names: Vec<_> = profile.events().map(|event| event.name()).collect();
    assert_eq!(names, ["a#k=v#", "my::load<T>", "GET /a:Http", "layer 10000", &long, ""]);
}

#[test]
fn steps_are_numbered_by_the_program_or_counted() {
    let profile = isolated(|| {
        for _ in 0..2 {
            trace_step!("frame", width = 640);
        }
        trace_guard!(step: 9_usize, "eval").end();
        trace_step!(level: 2, String::from("serve"), 2 + 2);
    });
    let names: Vec<_> = profile.steps().map(|step| step.name()).collect();
    assert_eq!(names, ["frame 0", "frame 1", "eval 9", "serve 4"]);
}

#[test]
fn nothing_is_evaluated_unless_it_is_recorded_and_then_once() {
    alone(|| {
        let calls = Cell::new(0);
        let next = || {
            let earlier_calls = calls.get();
            calls.set(earlier_calls + 1);
            earlier_calls
        };
        let emit = || {
            trace_me!(level: 3, produces: Link::from_id(next()), next().to_string(), a = next(), b = %next());
            trace_step!(level: 3, "step", next(), c = ?next());
            trace_wait!(level: 3, "wait", a = next());
            trace_instant!(level: 3, "instant", a = next());
            trace_counter!(level: 3, "counter", next());
            trace_span!(level: 3, "span", a = next()).is_recording()
        };
        assert!(!emit());
        let at_the_default_level = capture(|| assert!(!emit()));
        assert_eq!(at_the_default_level.events().len(), 0);
        let at_level_zero = capture_with(Options::default().level(0), || trace_instant!(level: 0, "x"));
        assert_eq!(at_level_zero.events().len(), 0);
        assert_eq!(calls.get(), 0);
        capture_with(Options::default().level(3), || assert!(emit()));
        assert_eq!(calls.get(), 10);
    });
}

#[test]
fn the_attribute_wraps_functions_and_methods() {
    #[trace]
    fn r#loop(n: u32) -> Result<u32, String> {
        Counter(n).doubled().checked_sub(1).ok_or("zero")?;
        Ok(detail(n))
    }

    #[trace(level: 3)]
    fn detail<T>(value: T) -> T {
        value
    }

    struct Counter(u32);

    impl Counter {
        #[trace(level: 2, "double", n = self.0)]
        fn doubled(&self) -> u32 {
            self.0 * 2
        }
    }

    on_thread("test", || {
        let profile = isolated(|| assert_eq!([r#loop(0), r#loop(4)], [Err("zero".into()), Ok(4)]));
        let expected = "
            test:
              loop
                double n=0
              loop
                double n=4";
        assert_tree(&profile, expected);
    });
}

#[test]
fn a_link_takes_its_consumer_into_the_producers_step() {
    alone(|| {
        let first = Link::new();
        let second = Link::from_id(7);
        let profile = capture(|| {
            for (step, link) in [first, second].into_iter().enumerate() {
                trace_step!("request", step);
                trace_instant!(produces: link, "send");
            }
            on_thread("receiver", move || {
                let never_produced = Link::new();
                for link in [second, first, never_produced] {
                    trace_me!(consumes: link, "receive");
                    trace_me!("parse");
                }
            });
        });
        let steps: Vec<_> = named(&profile, "parse").map(step_name).collect();
        assert_eq!(steps, [Some("request 1"), Some("request 0"), None]);
        assert_eq!(named(&profile, "receive").next().unwrap().parent(), named(&profile, "send").last());
    });
}

#[test]
fn a_span_ends_on_another_thread_and_stays_in_its_step() {
    alone(|| {
        let profile = capture(|| {
            let mut span = {
                trace_step!("request", 1);
                trace_span!("download", url = "a")
            };
            on_thread("network", move || {
                trace_instant!("last byte");
                span.arg("bytes", 4096);
            });
        });
        let span = only(&profile, "download");
        assert!(span.is_async() && !span.is_unfinished());
        assert!(span.end_ps() >= only(&profile, "last byte").start_ps());
        assert_eq!(span.thread(), "spans 1");
        assert_eq!(step_name(span), Some("request 1"));
        assert!(span.args().eq([("url", Value::Str("a")), ("bytes", Value::Int(4096))]));
    });
}

#[test]
fn guards_dropped_out_of_order_leave_other_scopes_right() {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(1));
    let profile = isolated(|| {
        trace_me!("executor");
        let first_poll = trace_guard!("poll 1");
        let held = trace_guard!("held across await");
        first_poll.end();
        pause();
        trace_me!("poll 2");
        held.end();
        trace_me!("work");
    });
    let parent = |name| only(&profile, name).parent().unwrap().name();
    assert_eq!(["poll 1", "poll 2", "work"].map(parent), ["executor", "executor", "poll 2"]);
    let held = only(&profile, "held across await");
    assert!(held.is_async() && held.duration().as_micros() >= 900, "{held:?}");
}

#[test]
fn annotations_stack_per_thread_while_switched_on() {
    alone(|| {
        annotate!("x".parse::<u8>().expect("not evaluated while off"));
        annotation::set_enabled(true);
        annotate!("encoder");
        {
            annotate!(format_args!("layer{}", 3));
            assert_eq!(annotation::current(), "encoder::layer3");
            on_thread("other", || assert_eq!(annotation::current(), ""));
        }
        assert_eq!(annotation::stack(), ["encoder"]);
        annotation::set_enabled(false);
        annotation::set_enabled(true);
        assert_eq!(annotation::current(), "");
    });
}
