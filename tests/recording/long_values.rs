//! Values that do not fit: each comes back whole, or as a true prefix that is marked and counted.

use std::fmt;

use traceme::{Event, Options, Profile, Value, trace_guard, trace_instant, trace_span};

use crate::child::alone;
use crate::support::*;

/// No part of it repeats, and a cut may fall inside a character.
fn text(label: char, bytes: usize) -> String {
    (0..bytes / 10).map(|index| format!("{label}é{index:07}")).collect()
}

#[track_caller]
fn assert_is_cut(profile: &Profile, event: Event, key: &str, whole: &str) {
    let kept = event.arg(key).unwrap().as_str().unwrap();
    assert!(!kept.is_empty() && kept.len() < whole.len() && whole.starts_with(kept), "{} bytes", kept.len());
    assert_eq!(event.arg(&format!("{key}.cut")), Some(Value::Bool(true)));
    assert!(profile.warnings().iter().any(|warning| warning.contains("cut short")), "{profile:?}");
}

#[test]
fn a_value_larger_than_the_capture_is_a_marked_prefix() {
    alone(|| {
        let body = text('a', 10 << 20);
        for is_ring in [true, false] {
            let options = Options::default().memory_limit(4 << 20).keep_latest(is_ring);
            let profile = capture_with(options.clone(), || trace_instant!("instant", body, after = 1));
            assert_is_cut(&profile, only(&profile, "instant"), "body", &body);
            assert_eq!(number(only(&profile, "instant"), "after"), 1);
            let profile = capture_with(options, || trace_span!("span", body = %body).end());
            assert_is_cut(&profile, only(&profile, "span"), "body", &body);
        }
    });
}

#[test]
fn two_long_values_never_mix_however_the_ring_falls() {
    alone(|| {
        let values = [("first", text('a', 100_000)), ("second", text('b', 100_000))];
        for later_scopes in (0..24_000).step_by(1000) {
            let profile = capture_with(Options::default().memory_limit(8 * CHUNK).keep_latest(true), || {
                let _scope = trace_guard!("scope", first = values[0].1, second = values[1].1);
                for _ in 0..later_scopes {
                    trace_guard!("later").end();
                }
            });
            let scope = only(&profile, "scope");
            for (key, whole) in &values {
                match scope.arg(key).unwrap().as_str().unwrap() {
                    "<lost>" => assert!(profile.warnings().iter().any(|warning| warning.contains("argument"))),
                    kept if kept == whole => assert_eq!(scope.arg(&format!("{key}.cut")), None),
                    _ => assert_is_cut(&profile, scope, key, whole),
                }
            }
        }
    });
}

#[test]
fn a_full_capture_gives_the_users_display_no_error() {
    alone(|| {
        let strict = fmt::from_fn(|f| {
            for _ in 0..100_000 {
                f.write_str("line\n").unwrap();
            }
            Ok(())
        });
        let profile =
            capture_with(Options::default().memory_limit(CHUNK), || trace_instant!("instant", body = %strict));
        assert_is_cut(&profile, only(&profile, "instant"), "body", &strict.to_string());
    });
}
