//! `#[trace]`: what a function's events are called, how long they last, and what it leaves as it was.

use std::cell::RefCell;
use std::pin::Pin;
use std::thread;
use std::time::Duration;

use traceme::stats::{OpQuery, OpTable, Time};
use traceme::{Profile, trace, trace_me};

use crate::polling::{finish, pause, poll};
use crate::row;
use crate::support::{isolated, named};

/// Each op's name and count, by name.
fn counts(profile: &Profile) -> Vec<(String, u64)> {
    let rows = OpTable::of(profile, &OpQuery::default()).rows();
    let mut counts: Vec<_> = rows.into_iter().map(|row| (row.name, row.count)).collect();
    counts.sort();
    counts
}

struct Parser;
struct Solver<T>(T);

trait Run {
    async fn run(&self);
}

impl Parser {
    #[trace]
    fn run(&self) {
        trace_me!("shared");
    }

    #[trace("chosen")]
    fn first(&self) {}
}

impl<T> Run for Solver<T> {
    #[trace]
    async fn run(&self) {
        trace_me!("shared");
    }
}

#[trace("chosen")]
fn second() {}

#[test]
fn functions_of_one_name_get_a_row_each_and_chosen_names_share_theirs() {
    let profile = isolated(|| {
        Parser.run();
        finish(Solver(1).run());
        finish(Solver("text").run());
        Parser.first();
        second();
    });
    let expected = [("Parser::run", 1), ("Solver::run", 2), ("chosen", 2), ("shared", 3)];
    assert_eq!(counts(&profile), expected.map(|(name, count)| (name.to_owned(), count)));

    let profile = isolated(|| Parser.run());
    assert_eq!(named(&profile, "run").count(), 1, "alone in a trace, it keeps its short name");
}

#[test]
fn work_before_a_returned_future_is_part_of_each_call() {
    const WORK: Duration = Duration::from_millis(50);

    #[trace]
    fn fetch(is_cached: bool) -> Pin<Box<dyn Future<Output = u8>>> {
        trace_me!("prepare");
        thread::sleep(WORK);
        if is_cached {
            return Box::pin(async { 1 });
        }
        Box::pin(async { 2 })
    }

    let profile = isolated(|| assert_eq!([finish(fetch(true)), finish(fetch(false))], [1, 2]));
    let fetch = row(&profile, "fetch");
    assert_eq!((fetch.count, fetch.polls, fetch.cancelled), (2, 2, 0));
    assert!(fetch.p50 >= Some(Time::from(WORK)) && fetch.busy >= Time::from(2 * WORK), "{fetch:?}");
    assert!(named(&profile, "prepare").all(|event| event.parent().unwrap().name() == "fetch"));
}

thread_local!(static DROPPED: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) });

struct Loud(&'static str);

impl Drop for Loud {
    fn drop(&mut self) {
        DROPPED.with_borrow_mut(|dropped| dropped.push(self.0));
    }
}

/// Defines the same functions with the attribute and without it.
macro_rules! both_ways {
    ($($function:item)+) => {
        struct Traced(#[expect(dead_code)] Loud);
        struct Plain(#[expect(dead_code)] Loud);
        impl Traced { $(#[trace] $function)+ }
        impl Plain { $($function)+ }
    };
}

both_ways! {
    async fn asynchronous(self, _unused: Loud, _: Loud, (_, second): (Loud, Loud), used: Loud) -> usize {
        let _local = Loud("local");
        pause().await;
        used.0.len() + second.0.len() + Loud("temporary").0.len()
    }

    async fn with_plain_parameters(self, _unused: Loud, moved: Loud, mut changed: Loud, _last: Loud) -> usize {
        let _local = Loud("local");
        changed.0 = "changed";
        pause().await;
        drop(moved);
        Loud("temporary").0.len() + changed.0.len()
    }

    fn returning(self, _unused: Loud, moved: Loud) -> Pin<Box<dyn Future<Output = usize>>> {
        let _local = Loud("local");
        Box::pin(async move {
            let moved = moved;
            pause().await;
            moved.0.len()
        })
    }

    fn ordinary(self, _unused: Loud, _: Loud) -> usize {
        let _local = Loud("local");
        Loud("temporary").0.len()
    }
}

/// The order of drops if the future is polled 0 times, once, and to its end.
macro_rules! drop_orders {
    ($receiver:ident) => {{
        for polls in 0..3 {
            let pair = (Loud("first"), Loud("second"));
            let asynchronous =
                $receiver(Loud("self")).asynchronous(Loud("unused"), Loud("nameless"), pair, Loud("used"));
            let returned = $receiver(Loud("self")).returning(Loud("unused"), Loud("moved"));
            let [unused, moved, unchanged, last] = ["unused", "moved", "unchanged", "last"].map(Loud);
            let plain = $receiver(Loud("self")).with_plain_parameters(unused, moved, unchanged, last);
            for mut future in [returned, Box::pin(asynchronous), Box::pin(plain)] {
                for _ in 0..polls {
                    let _ = poll(future.as_mut());
                }
                drop(Loud("then the future goes"));
            }
        }
        $receiver(Loud("self")).ordinary(Loud("unused"), Loud("nameless"));
        DROPPED.take()
    }};
}

#[test]
fn the_attribute_changes_no_drop_order() {
    assert_eq!(drop_orders!(Traced), drop_orders!(Plain));
}

#[test]
fn a_function_in_a_closure_is_named_for_the_function_round_that() {
    fn outer() {
        let closure = || {
            #[trace]
            fn go() {}
            go();
        };
        closure();
    }
    fn other() {
        #[trace]
        fn go() {}
        go();
    }
    let profile = isolated(|| {
        outer();
        other();
    });
    assert_eq!(profile.events().map(|event| event.name()).collect::<Vec<_>>(), ["outer::go", "other::go"]);
}
