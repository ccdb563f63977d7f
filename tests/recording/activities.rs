//! Starting, ending and listing activities.

use std::cell::{Cell, RefCell};
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{fmt, panic, thread};

use traceme::activity::{self, Activity, ActivityId};
use traceme::{Options, ThreadPool, Value, trace_me, trace_step, watch};

use crate::child::alone;
use crate::support::*;

fn titles() -> Vec<String> {
    activity::snapshot().activities.into_iter().map(|open| open.title).collect()
}

/// Two activities that shared a slot would show as one.
fn assert_slots_are_distinct() {
    let open: Vec<_> = (0..600).map(|i| watch!("probe", i)).collect();
    let mut listed: Vec<usize> = Vec::new();
    for found in activity::snapshot().activities {
        listed.push(found.attribute("i").unwrap().parse().unwrap());
    }
    listed.sort_unstable();
    assert!(listed.into_iter().eq(0..open.len()));
}

#[test]
fn nothing_is_evaluated_above_the_level() {
    alone(|| {
        let evaluated = Cell::new(0);
        let text = |text| {
            evaluated.set(evaluated.get() + 1);
            text
        };
        let node = || watch!(level: 2, category: text("Op"), text("node"), op = text("Add"));
        let _request = watch!("request");
        let _above_the_level = node();
        assert_eq!(titles(), ["request"]);
        assert_eq!(evaluated.get(), 0);

        activity::set_level(2);
        let watched = node();
        assert_eq!(titles().len(), 2);
        assert_eq!(evaluated.get(), 3);

        activity::set_level(0);
        let _at_the_default_level = watch!(text("request"));
        let _at_level_zero = watch!(level: 0, text("request"));
        drop(watched);
        assert_eq!(titles(), ["request"]);
        assert_eq!(evaluated.get(), 3);
    });
}

#[test]
fn a_snapshot_has_all_that_was_given_as_data_and_as_text() {
    alone(|| {
        assert_eq!(activity::snapshot().to_string(), "Nothing is in flight.\n");
        let before = Instant::now();
        let none = None::<i32>;
        let open = watch!(category: "Rpc", format!("get {}", 7), n = -1, none, r#type = "a\n\x1b[2J", v = ?[0.5]);
        thread::sleep(Duration::from_millis(5));
        let snapshot = activity::snapshot();
        let [found] = &snapshot.activities[..] else { panic!("{snapshot}") };
        assert_eq!(found.id, open.id());
        assert_eq!(found.title, "get 7");
        assert_eq!(found.category, "Rpc");
        assert_eq!(found.thread, "test");
        let attributes: Vec<_> = found.attributes.iter().map(|(key, value)| (&**key, &**value)).collect();
        assert_eq!(attributes, [("n", "-1"), ("type", "a\n\x1b[2J"), ("v", "[0.5]")]);
        assert!((Duration::from_millis(5)..=before.elapsed()).contains(&found.age));
        let text = snapshot.to_string();
        assert!(text.contains("ms  get 7 [Rpc] from test: n=-1 type=a"), "{text}");
        assert!(text.ends_with(" v=[0.5]\n"), "{text}");
        assert_eq!(text.lines().count(), 2, "{text}");
        assert!(!text.contains('\x1b'), "{text}");
    });
}

#[test]
fn the_oldest_is_first_whichever_slots_are_reused() {
    alone(|| {
        let start = |title: &str| {
            thread::sleep(Duration::from_millis(1));
            watch!(title)
        };
        let [a, b, _c] = ["a", "b", "c"].map(start);
        drop((a, b));
        let _later = ["d", "e", "f"].map(start);
        assert_eq!(titles(), ["c", "d", "e", "f"]);
    });
}

#[test]
fn one_outlives_its_thread_and_ends_on_another() {
    alone(|| {
        let starter = thread::Builder::new().name("starter".into());
        let (guard, id) = starter.spawn(|| (watch!("guard"), watch!("id").into_id())).unwrap().join().unwrap();
        assert!(activity::snapshot().activities.iter().map(|open| &open.thread).eq(["starter"; 2]));
        on_thread("ender", move || drop(guard));
        assert_eq!(titles(), ["id"]);
        on_thread("ender", move || activity::end(u64::from(id).into()));
        assert_eq!(titles(), [""; 0]);
    });
}

#[test]
fn ending_twice_or_by_a_stale_or_made_up_id_is_harmless() {
    alone(|| {
        let first = watch!("first");
        let stale = first.id();
        activity::end(stale);
        activity::end(stale);
        let second = watch!("second");
        drop(first);
        let live = u64::from(second.id());
        for bit in 0..64 {
            let mask: u64 = 1 << bit;
            activity::end(ActivityId::from(mask));
            activity::end(ActivityId::from(live ^ mask));
        }
        activity::end(ActivityId::from(u64::MAX));
        activity::end(stale);
        activity::end(ActivityId::default());
        assert_eq!(titles(), ["second"]);
        drop(second);
        assert_slots_are_distinct();
    });
}

#[test]
fn threads_that_race_to_end_one_free_it_once() {
    alone(|| {
        let barrier = Barrier::new(3);
        for _ in 0..20 {
            let ids: Vec<_> = (0..5000).map(|_| watch!("raced").into_id()).collect();
            on_threads(3, || {
                barrier.wait();
                for &id in &ids {
                    activity::end(id);
                }
            });
            let open: Vec<_> = ids.iter().map(|_| watch!("next")).collect();
            assert_eq!(titles(), vec!["next"; open.len()]);
        }
    });
}

#[test]
fn snapshots_beside_busy_threads_are_never_torn_and_miss_nothing_that_stays() {
    alone(|| {
        let _stays = watch!("stays", number = 0, text = "0");
        let churn = || {
            for number in 0..100_000 {
                watch!("brief", number, text = %number).end();
            }
        };
        let workers = [thread::spawn(churn), thread::spawn(churn)];
        on_threads(2, || {
            while !workers.iter().all(|worker| worker.is_finished()) {
                let open = activity::snapshot().activities;
                assert_eq!(open[0].title, "stays");
                for found in &open {
                    assert_eq!(found.attribute("number").unwrap(), found.attribute("text").unwrap());
                }
            }
        });
        assert_eq!(titles(), ["stays"]);
    });
}

#[test]
fn an_attribute_may_start_an_activity_and_take_a_snapshot_as_it_is_formatted() {
    alone(|| {
        let check = || {
            let nested = fmt::from_fn(|f| {
                let _inner = watch!("inner", text = "other");
                write!(f, "{:?}", titles())
            });
            let _outer = watch!("outer", before = "a", nested = %nested, after = "z");
            let text = activity::snapshot().to_string();
            assert!(text.ends_with("outer [Miscellaneous] from test: before=a nested=[\"inner\"] after=z\n"), "{text}");
        };
        check();
        assert_eq!(only(&capture(check), "outer").arg("after"), Some(Value::Str("z")));
    });
}

#[test]
fn an_attribute_that_panics_leaves_nothing_open() {
    alone(|| {
        let check = || {
            let bad = fmt::from_fn(|_| panic!("in Display"));
            assert!(panic::catch_unwind(|| watch!("doomed", text = "left over", bad = %bad)).is_err());
            assert_eq!(titles(), [""; 0]);
            assert_slots_are_distinct();
        };
        check();
        assert!(!only(&capture(check), "doomed").is_unfinished());
    });
}

#[test]
fn thread_local_destructors_start_and_end_them_in_either_order() {
    struct Last(Option<Activity>);
    impl Drop for Last {
        fn drop(&mut self) {
            self.0 = None;
            watch!("ended").end();
            let _ = watch!("left open").into_id();
        }
    }
    thread_local!(static LAST: RefCell<Last> = const { RefCell::new(Last(None)) });

    alone(|| {
        on_thread("ours first", || LAST.with_borrow_mut(|last| last.0 = Some(watch!("held"))));
        on_thread("ours last", || {
            let held = watch!("held");
            watch!("ended").end();
            LAST.with_borrow_mut(|last| last.0 = Some(held));
        });
        assert_eq!(titles(), ["left open"; 2]);
        for open in activity::snapshot().activities {
            activity::end(open.id);
        }
        assert_slots_are_distinct();
    });
}

#[test]
fn memory_stays_level_when_one_thread_starts_them_and_another_ends_them() {
    alone(|| {
        let (send, receive) = std::sync::mpsc::sync_channel::<Activity>(64);
        let ender = thread::spawn(move || receive.into_iter().count());
        let hand_over = |count| {
            for i in 0..count {
                send.send(watch!("handed", i)).unwrap();
            }
        };
        // The first use of each table may map a huge page.
        hand_over(1000);
        assert_grows_less_than(4 << 20, || hand_over(200_000));
        drop(send);
        assert_eq!(ender.join().unwrap(), 201_000);
    });
}

#[test]
fn during_a_capture_they_are_spans_in_their_step() {
    alone(|| {
        let earlier = watch!("earlier");
        let mut later = None;
        activity::set_level(2);
        let profile = capture_with(Options::default().level(1), || {
            drop(earlier);
            let pool = ThreadPool::new("worker", 1).unwrap();
            let rpc = {
                trace_step!("train", 1);
                pool.spawn(|| watch!(level: 2, "node").end());
                watch!(category: "Rpc", "rpc", peer = 3).into_id()
            };
            trace_step!("train", 2);
            trace_me!("meanwhile");
            on_thread("callback", move || activity::end(rpc));
            later = Some(watch!("later"));
        });
        let [rpc, node, open] = ["rpc", "node", "later"].map(|name| only(&profile, name));
        assert_eq!([rpc, node, open].map(step_name), [Some("train 1"), Some("train 1"), Some("train 2")]);
        assert_eq!([rpc, node, open].map(|event| event.is_unfinished()), [false, false, true]);
        assert!(rpc.is_async());
        assert!(rpc.end_ps() > only(&profile, "meanwhile").start_ps());
        assert_eq!(number(rpc, "peer"), 3);
        assert_eq!(rpc.arg("_activity"), Some(Value::Str("Rpc")));
        assert_eq!(named(&profile, "earlier").count(), 0);
        assert_eq!(titles(), ["later"]);
        assert_eq!(capture(|| drop(later)).events().len(), 0);
    });
}

#[test]
fn an_age_agrees_with_the_steady_clock_however_closely_activities_follow() {
    alone(|| {
        const MOST_LAG: Duration = Duration::from_micros(5);
        let mut open = Vec::new();
        for round in 0..2000 {
            if round % 500 == 0 {
                thread::sleep(Duration::from_millis(2));
            }
            open.push((Instant::now(), watch!("probe"), Instant::now()));
        }
        let snapshot = activity::snapshot();
        let age_of = |probe: &Activity| snapshot.activities.iter().find(|found| found.id == probe.id()).unwrap().age;
        // Ages count from one moment, so their differences are those of the beginnings.
        for ((before, earlier, after), (next_before, later, next_after)) in open.iter().zip(&open[250..]) {
            let apart = age_of(earlier).saturating_sub(age_of(later));
            assert!(apart + MOST_LAG >= *next_before - *after && apart <= *next_after - *before + MOST_LAG);
        }
    });
}
