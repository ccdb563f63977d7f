//! `functions`, and sampled functions in the other commands.

use std::io::Read;

use serde_json::json;
use traceme::xspace::Message;

use crate::Desk;
use crate::sampled::{BLOCKED_ONLY, PERF_EVENTS, Sampled};

const MARKUP: &str = "app::</script>\u{1b}[2J";

/// One step, which parses for 30 ms and then waits for 20.
fn desk(sampling: i32) -> Desk {
    let mut trace = Sampled::new(sampling);
    trace.step(0, 0, 60);
    trace.event("read", 1, 31, "");
    trace.run(1, 1, 31, "app::main > app::parse > serde_json::from_str");
    trace.wait(1, 35, 55, &format!("...{MARKUP}"));
    let desk = Desk::new();
    desk.file("t.pb", trace.xspace().encode_to_vec()).file("u.pb", trace.xspace().encode_to_vec());
    desk
}

#[test]
fn functions_are_filtered_and_summed_over_hosts() {
    let desk = desk(PERF_EVENTS);
    let parse = json!({
        "function": "app::parse", "self_ns": 60_000_000, "cpu_ns": 60_000_000, "blocked_ns": 0, "samples": 6,
        "cut_samples": 0, "library": "serde_json",
    });
    assert_eq!(desk.run("functions t.pb u.pb --top 1 --json").json(), json!([parse]));
    assert_eq!(desk.run("functions t.pb --op read --name app --json").column("function"), ["app::parse", "app::main"]);
    assert_eq!(desk.run("functions t.pb --sort blocked --top 1 --json").column("function"), [MARKUP]);
    assert_eq!(desk.run("functions t.pb --since 45ms --json").column("blocked_ns"), [9_000_000]);
    assert_eq!(desk.run("functions t.pb --thread other --json").json(), json!([]));
    desk.run("functions t.pb --step 9").fails_with(&["there is no step"]);
}

#[test]
fn a_trace_says_which_stacks_it_lacks() {
    assert!(desk(BLOCKED_ONLY).run("functions t.pb").err.contains("TRACEME_STACKS=signals"));
    let desk = Desk::new();
    desk.trace("t.pb", "a[0,10]");
    for line in ["functions t.pb", "export t.pb -o t.pprof"] {
        assert!(desk.run(line).err.contains("The trace has no stacks."), "{line}");
    }
}

#[test]
fn a_functions_name_stays_text_in_the_table_and_the_flame_graph() {
    let desk = desk(PERF_EVENTS);
    let table = desk.run("functions t.pb").out;
    assert!(table.contains("app::</script>") && !table.contains('\u{1b}'), "{table}");
    assert_eq!(desk.run("report t.pb -o r.html").code, 0);
    let page = std::fs::read_to_string(desk.path("r.html")).unwrap();
    assert!(page.contains("serde_json::from_str") && page.contains("[stack cut]"));
    assert!(!page.contains("app::</script>"));
}

#[derive(prost::Message)]
struct Pprof {
    #[prost(message, repeated, tag = "2")]
    samples: Vec<PprofSample>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

#[derive(prost::Message)]
struct PprofSample {
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[test]
fn a_pprof_profile_has_cpu_and_blocked_time_and_marks_a_cut_stack() {
    let desk = desk(PERF_EVENTS);
    assert_eq!(desk.run("export t.pb -o t.pprof --json").json()["samples"], 4);
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(desk.path("t.pprof")).unwrap()).read_to_end(&mut bytes).unwrap();
    let profile = Pprof::decode(&bytes[..]).unwrap();
    let values: Vec<_> = profile.samples.into_iter().map(|sample| sample.values).collect();
    assert_eq!(values, [[30_000_000, 0], [0, 20_000_000]]);
    for text in ["app::parse", "read", "/opt/app", "[stack cut]"] {
        assert!(profile.strings.iter().any(|string| string == text), "{text}");
    }
}

#[cfg(samples_stacks)]
#[test]
fn a_stripped_program_is_named_later_and_only_from_its_own_build() {
    use std::process::Command;

    #[inline(never)]
    fn nap() {
        traceme::trace_me!("nap");
        std::thread::sleep(std::time::Duration::from_secs(1));
    }

    if let Some(path) = std::env::var_os("STRIPPED_COPY_SAVES") {
        let tracer = traceme::HostTracer::start(traceme::Options::default()).unwrap();
        nap();
        return tracer.stop().save(path).unwrap();
    }
    let desk = Desk::new();
    let program = std::env::current_exe().unwrap();
    assert!(Command::new("strip").arg(&program).arg("-o").arg(desk.path("app")).status().unwrap().success());
    let mut copy = crate::runner::command(desk.path("app"));
    copy.arg("a_stripped_program_is_named_later").env("STRIPPED_COPY_SAVES", desk.path("t.pb"));
    assert!(copy.output().unwrap().status.success());
    std::os::unix::fs::symlink(program, desk.path("whole")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_traceme"), desk.path("other")).unwrap();

    let stripped = desk.run("functions t.pb --op nap");
    assert!(stripped.out.contains("app+0x") && stripped.err.contains("--symbols"), "{}{}", stripped.out, stripped.err);
    let named = desk.run("functions t.pb --op nap --symbols whole");
    assert!(named.out.contains("::nap") && !named.err.contains("--symbols"), "{}{}", named.out, named.err);
    desk.run("functions t.pb --symbols other").fails_with(&["other", "another build id"]);
    desk.run("functions t.pb --symbols app").fails_with(&["stripped too"]);
}
