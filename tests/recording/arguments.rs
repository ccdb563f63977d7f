//! Arguments of every type and size, given early or late.

use std::borrow::Cow;
use std::sync::Arc;
use std::{fmt, panic};

use traceme::Value::{Bool, Bytes, Float, Int, Str, Uint};
use traceme::{Options, trace_guard, trace_instant, trace_me, trace_step};

use crate::child::alone;
use crate::support::*;

#[test]
fn every_type_keeps_its_value() {
    macro_rules! check {
        ($($key:ident: $given:expr => $kept:expr,)*) => {
            let profile = isolated(|| {
                // The first use of a site takes another path than the rest.
                for _ in 0..2 {
                    trace_instant!("early", absent = None::<u8>, $($key = $given),*);
                }
                trace_guard!("late").arg("absent", None::<u8>)$(.arg(stringify!($key), $given))*;
            });
            assert_eq!(profile.events().len(), 3);
            for event in profile.events() {
                assert_eq!(event.args().collect::<Vec<_>>(), [$((stringify!($key), $kept)),*]);
            }
        };
    }
    check! {
        a: i8::MIN => Int(-128),
        b: -2_i16 => Int(-2),
        c: -3_i32 => Int(-3),
        d: i64::MIN => Int(i64::MIN),
        e: -5_isize => Int(-5),
        f: -6_i128 => Int(-6),
        g: u8::MAX => Uint(255),
        h: 2_u16 => Uint(2),
        i: 3_u32 => Uint(3),
        j: u64::MAX => Uint(u64::MAX),
        k: 5_usize => Uint(5),
        l: 6_u128 => Uint(6),
        m: 0.5_f32 => Float(0.5),
        n: f64::INFINITY => Float(f64::INFINITY),
        o: true => Bool(true),
        p: "a,b=\"c\"#\0\n" => Str("a,b=\"c\"#\0\n"),
        q: String::new() => Str(""),
        r: b"\xff\0" => Bytes(b"\xff\0"),
        s: vec![1_u8] => Bytes(&[1]),
        t: Some(Box::new(7)) => Int(7),
        u: Arc::<str>::from("shared") => Str("shared"),
        v: Cow::from("cow") => Str("cow"),
    }
    check! {
        a: u128::MAX => Str("340282366920938463463374607431768211455"),
        b: 'é' => Str("é"),
        c: 1 => Int(1),
        d: format_args!("{:03}", 7) => Str("007"),
    }
}

#[test]
fn keys_and_values_have_several_forms() {
    on_thread("test", || {
        let rows = 64;
        let r#type = "csv";
        let profile = isolated(|| trace_instant!("e", rows, r#type, "a key" = 1, shown = %1.5, debug = ?Some("x")));
        assert_eq!(tree(&profile), "test:\n  e rows=64 type=csv a key=1 shown=1.5 debug=Some(\"x\")\n");
    });
}

#[test]
fn text_of_any_length_is_whole() {
    let lengths = (0..20).chain(509..516).chain([1023, 1024, 1025, CHUNK, 3 << 20]);
    // Characters of three bytes straddle the pieces that long text is cut into.
    let texts: Vec<_> = lengths.map(|len| "€".repeat(len / 3) + &"ab"[..len % 3]).collect();
    let profile = isolated(|| {
        for text in &texts {
            trace_guard!("e", text, shown = %text, bytes = text.as_bytes(), after = 1).arg("late", text);
        }
    });
    assert_eq!(profile.events().len(), texts.len());
    for (event, text) in profile.events().zip(&texts) {
        let expected = [Str(text), Str(text), Bytes(text.as_bytes()), Int(1), Str(text)];
        assert!(event.args().map(|(_, value)| value).eq(expected), "{} bytes", text.len());
    }
}

#[test]
fn text_cut_at_the_memory_limit_is_reported() {
    alone(|| {
        let text = "x".repeat(2 * CHUNK);
        let profile = capture_with(Options::default().memory_limit(CHUNK), || trace_instant!("e", text));
        let kept = only(&profile, "e").arg("text").unwrap().as_str().unwrap();
        assert!((CHUNK / 2..CHUNK).contains(&kept.len()));
        assert!(text.starts_with(kept));
        assert!(profile.warnings()[0].starts_with("1 argument was dropped or cut short"));
    });
}

#[test]
fn a_late_argument_finds_its_event_chunks_later_and_replaces_its_key() {
    let profile = isolated(|| {
        let mut outer = trace_guard!("outer", state = "new", kept = 1);
        for i in 0..5000 {
            trace_guard!("inner").arg("i", i);
        }
        outer.arg("state", "running").arg("rows", 2).arg("state", "done");
    });
    assert!(only(&profile, "outer").args().eq([("state", Str("done")), ("kept", Int(1)), ("rows", Int(2))]));
    assert!(named(&profile, "inner").map(|event| number(event, "i")).eq(0..5000));
}

#[test]
fn reserved_keys_are_kept_aside_and_change_nothing() {
    on_thread("test", || {
        let profile = isolated(|| {
            trace_step!("train", 1);
            trace_guard!("op", group_id = 9, _r = 1, _p = 5).arg("step_name", "mine");
        });
        let expected = "
            test:
              train step_num=1
                op user.group_id=9 user._r=1 user._p=5 user.step_name=mine";
        assert_tree(&profile, expected);
        assert_eq!(profile.steps().len(), 1);
        assert_eq!(step_name(only(&profile, "op")), Some("train 1"));
    });
}

#[test]
fn an_arguments_display_may_open_scopes() {
    let half = "x".repeat(700);
    let shown = fmt::from_fn(|f| {
        f.write_str(&half)?;
        for i in 0..2000 {
            trace_guard!("inner", i = %i).end();
        }
        f.write_str(&half)
    });
    let profile = isolated(|| trace_guard!("outer", shown = %shown, after = 2).end());
    let outer = only(&profile, "outer");
    assert!(outer.args().eq([("shown", Str(&half.repeat(2))), ("after", Int(2))]));
    let children: Vec<_> = named(&profile, "inner").filter(|inner| inner.parent() == Some(outer)).collect();
    assert_eq!(children.len(), 2000);
    for (i, child) in children.iter().enumerate() {
        assert_eq!(child.arg("i").unwrap().to_string(), i.to_string());
    }
}

#[test]
fn a_display_that_panics_or_fails_leaves_its_scope_closed() {
    let profile = isolated(|| {
        let unwound = panic::catch_unwind(|| {
            trace_me!("panics", value = %fmt::from_fn(|_| panic!("in Display")));
        });
        assert!(unwound.is_err());
        let failing = fmt::from_fn(|f| {
            f.write_str("so far")?;
            Err(fmt::Error)
        });
        trace_me!("fails", value = %failing);
    });
    assert!(profile.events().all(|event| !event.is_unfinished() && event.parent().is_none()));
    assert_eq!(only(&profile, "fails").arg("value"), Some(Str("so far")));
    assert_eq!(profile.events().len(), 2);
}
