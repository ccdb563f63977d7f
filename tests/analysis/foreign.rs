//! Other programs' traces: a TPU kernel's scopes, C++ names, and the profiler's own calls. Times are in nanoseconds.

use traceme::Profile;
use traceme::stats::op_stats::OpStats;
use traceme::stats::{OpQuery, OpTable};

use crate::literal::grouped;
use crate::tpu::{profile_of, tpu_space};

/// One core, with these events on `XLA Ops` and on `XLA TraceMe`.
fn core(host: &str, ops: &str, scopes: &str) -> Profile {
    let mut space = tpu_space(&format!("{host} #/device:TPU:0 {ops} / jit_f(1)[0,900] / / / {scopes}"));
    let plane = space.planes.iter_mut().find(|plane| plane.name.contains("TPU")).unwrap();
    if let Some(line) = plane.lines.get_mut(4) {
        line.name = "XLA TraceMe".into();
    }
    profile_of(&space)
}

const HOST: &str =
    "'$profiler.py:101 start_trace'[0,400] PjitFunction(f)[400,20] '$profiler.py:213 stop_trace'[500,400]";
const OPS: &str =
    "attention[100,100]{hlo_category=custom-call,source=f.py:7,program_id=1} add[200,30]{hlo_category=loop}";
const SCOPES: &str = "barrier-cores[60,40] load[100,15] softmax[120,70] exp[130,25]";

/// Each row as `path total self`.
fn rows(profile: &Profile, query: OpQuery) -> Vec<String> {
    let mut rows = Vec::new();
    for row in OpTable::of(profile, &query).rows() {
        let name = if row.path.is_empty() { row.name } else { row.path.join(">") };
        rows.push(format!("{name}{} {} {}", row.split.unwrap_or_default(), row.total.ns(), row.self_time.ns()));
    }
    rows
}

#[test]
fn a_kernels_scopes_have_rows_and_the_profilers_calls_come_last() {
    let profile = core(HOST, OPS, SCOPES);
    let on_tpu = ["softmax 70 45", "barrier-cores 40 40", "add 30 30", "exp 25 25", "attention 100 15", "load 15 15"];
    let on_host = ["PjitFunction(f) 20 20", "$profiler.py:101 start_trace 400 0", "$profiler.py:213 stop_trace 400 0"];
    assert_eq!(rows(&profile, OpQuery::default()), [&on_tpu[..], &on_host].concat());
    assert_eq!(rows(&profile, OpQuery::default().tree())[6..], on_host);
}

#[test]
fn a_scope_is_a_part_of_its_kernel() {
    let profile = core("", OPS, SCOPES);
    let tree = ["attention 100 15", "attention>softmax 70 45", "attention>softmax>exp 25 25", "attention>load 15 15"];
    assert_eq!(rows(&profile, OpQuery::default().tree())[..4], tree);
    let by_category = rows(&profile, OpQuery::default().split_by("category").roll_up());
    assert_eq!(by_category, ["custom-call 100 100", " 40 40", "loop 30 30"]);
    let scope = OpTable::of(&profile, &OpQuery::default().name("exp")).rows().remove(0);
    assert_eq!((scope.module.as_deref(), scope.file.as_deref(), scope.line), (Some("jit_f"), Some("f.py"), Some(7)));
}

#[test]
fn scopes_change_neither_the_devices_summary_nor_op_stats() {
    let [with, without] = [SCOPES, ""].map(|scopes| core("", OPS, scopes));
    assert_eq!(with.summary().devices.unwrap(), without.summary().devices.unwrap());
    assert_eq!(OpStats::of(&with).device_op_metrics_db, OpStats::of(&without).device_op_metrics_db);
}

#[test]
fn a_scope_round_ops_has_only_the_time_between_them() {
    let profile = core("", "a[10,20] b[40,30] c[45,10]", "outer[0,100] inner[35,45]");
    assert_eq!(rows(&profile, OpQuery::default()), ["outer 100 35", "b 30 20", "a 20 20", "inner 45 15", "c 10 10"]);
}

#[test]
fn scopes_that_the_timeline_stretches_share_their_kernels_time() {
    let profile = core("", "k[0,100]{device_offset_ps=0,device_duration_ps=20000}", "a[0,75] b[75,26]");
    let rows = OpTable::of(&profile, &OpQuery::default()).rows();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| (&*row.name, row.self_time.ns()))),
        [("a", 15), ("b", 5), ("k", 0)]
    );
}

#[test]
fn a_scope_finds_its_kernel_by_the_cores_clock() {
    let ops = "k[0,90]{device_offset_ps=0,device_duration_ps=20000} next[30,10]{device_offset_ps=20000,device_duration_ps=10000}";
    let profile = core("", ops, "s[5,80]{device_offset_ps=5000,device_duration_ps=12000}");
    assert_eq!(rows(&profile, OpQuery::default().tree()), ["k 20 8", "k>s 12 12", "next 10 10"]);
}

#[test]
fn the_profilers_time_goes_neither_to_its_caller_nor_to_what_it_calls() {
    let profile =
        grouped("work[0,5] '$contextlib.py:141 __exit__'[9,92] '$profiler.py:9 stop_trace'[10,90] lock[20,70]");
    let expected = ["work 5 5", "$contextlib.py:141 __exit__ 92 2", "lock 70 0", "$profiler.py:9 stop_trace 90 0"];
    assert_eq!(rows(&profile, OpQuery::default()), expected);
    assert_eq!(rows(&grouped("stop_trace[0,9] a[9,1]"), OpQuery::default()), ["stop_trace 9 9", "a 1 1"]);
}

fn kernel(name: &str) -> Profile {
    grouped(&format!("#/device:GPU:0 '{name}'[0,10]{{tf_op=a:B,kernel_details=regs:1}}"))
}

fn shown(name: &str) -> String {
    OpTable::of(&kernel(name), &OpQuery::default()).rows().remove(0).name
}

#[test]
fn kernels_names_are_demangled() {
    assert_eq!(shown("_ZN2nn4gemmIfLi128EEEvPKT_i"), "void nn::gemm<float, 128>(float const*, int)");
    assert_eq!(shown("_Z5scalePfi.kd"), "scale(float*, int)");
    assert_eq!(shown("_Z4castPDF16_PDF16b"), "cast(_Float16*, std::bfloat16_t*)");
    for name in ["f", "_Zebra", "Im3d2Col.kd"] {
        assert_eq!(shown(name), name);
    }
    for part in ["_Z5scale", "scale(float"] {
        assert_eq!(rows(&kernel("_Z5scalePfi"), OpQuery::default().name(part)).len(), 1);
    }
}

#[test]
fn files_and_op_stats_keep_a_mangled_name() {
    let profile = kernel("_Z5scalePfi");
    assert_eq!(OpStats::of(&profile).kernel_stats_db.unwrap().reports[0].name, "_Z5scalePfi");
    assert!(OpTable::of_framework_ops(&profile, &OpQuery::default()).rows()[0].name.ends_with("_Z5scalePfi"));
    assert!(!format!("{:?}", profile.to_xspace()).contains("scale(float"));
}

#[test]
fn a_symbol_that_doubles_at_each_parameter_stays_mangled() {
    let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars();
    let pairs: String = digits.map(|last| format!("S_IS{last}_S{last}_E")).collect();
    let name = format!("_Z1f1PIiiE{pairs}");
    assert_eq!(shown(&name), name);
    assert!(shown("_Z1f1PIiiES_IS0_S0_E").ends_with("P<P<int, int>, P<int, int> >)"));
}
