//! Fields of XProf's `OpStats` that ours lacks. A path is the numbers of the fields that lead to a message.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field};
use traceme::stats::op_stats::*;
use traceme::xspace::Message;

use crate::op_stats::{GPU_STEP, stats};

const PEAKS: &[u32] = &[3];
const STEP_ON_CORE: &[u32] = &[4, 1, 2, 2];
/// The messages that combining takes whole from one host.
const WHOLE: [&[u32]; 6] = [PEAKS, &[5, 7], &[5, 8], &[11, 2], STEP_ON_CORE, &[4, 1, 6, 2, 1]];
const MERGED: [&[u32]; 18] = [
    &[],
    &[1],
    &[1, 10],
    &[2, 13],
    &[2, 10, 16, 10],
    &[2, 10, 19],
    &[2, 10, 26],
    &[4],
    &[4, 1],
    &[4, 1, 2, 2, 4],
    &[4, 1, 6, 2],
    &[4, 1, 7],
    &[5],
    &[6],
    &[6, 1],
    &[8, 1, 2],
    &[8, 1, 2, 1, 2],
    &[9],
];

/// A host that has a message of every type.
fn host() -> Vec<u8> {
    let mut host = stats(GPU_STEP);
    let row = &mut host.device_op_metrics_db.as_mut().unwrap().metrics_db[0];
    row.children = Some(OpMetricsDb { metrics_db: vec![OpMetrics::default()], ..Default::default() });
    row.memory_accessed_breakdown = vec![MemoryAccessed::default()];
    row.source_info = Some(Box::default());
    let step = &mut host.step_db.as_mut().unwrap().step_sequence[0];
    step.all_reduce_db_per_core.insert(1, AllReduceDbResult { all_reduce_info: vec![AllReduceInfo::default()] });
    step.device_memory_transfers = vec![DeviceMemoryTransfer::default()];
    host.run_environment.as_mut().unwrap().host_independent_job_info = Some(Default::default());
    let metrics = [(1, TfFunctionMetrics { count: 1, self_time_ps: 1 })].into();
    host.tf_function_db.as_mut().unwrap().tf_functions.insert("f".into(), TfFunction { metrics, ..Default::default() });
    host.encode_to_vec()
}

/// Replaces each message at the path.
fn edit(mut rest: &[u8], path: &[u32], change: &mut dyn FnMut(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let Some((wanted, inner_path)) = path.split_first() else { return change(rest) };
    let mut out = Vec::new();
    while !rest.is_empty() {
        let (number, wire_type) = decode_key(&mut rest).unwrap();
        let start = rest;
        skip_field(wire_type, number, &mut rest, Default::default()).unwrap();
        let mut value = &start[..start.len() - rest.len()];
        encode_key(number, wire_type, &mut out);
        if number == *wanted {
            decode_varint(&mut value).unwrap();
            let inner = edit(value, inner_path, change);
            encode_varint(inner.len() as u64, &mut out);
            out.extend(inner);
        } else {
            out.extend(value);
        }
    }
    out
}

fn varint_field(number: u32, value: u8) -> Vec<u8> {
    let mut field = Vec::new();
    encode_key(number, WireType::Varint, &mut field);
    field.push(value);
    field
}

fn with_field(bytes: &[u8], path: &[u32], number: u32, value: u8) -> Vec<u8> {
    edit(bytes, path, &mut |message| [message, &varint_field(number, value)].concat())
}

/// The value of field 99 in each message at the path that ends with it.
fn values_at(bytes: &[u8], path: &[u32]) -> Vec<Option<u8>> {
    let mut values = Vec::new();
    edit(bytes, path, &mut |message| {
        values.push(message.last().copied().filter(|last| message.ends_with(&varint_field(99, *last))));
        Vec::new()
    });
    values
}

fn combiner(inputs: &[Vec<u8>]) -> Combiner {
    let mut combiner = Combiner::default();
    for input in inputs {
        combiner.add_encoded(input).unwrap();
    }
    combiner
}

fn left_out(stats: &OpStats) -> Vec<&str> {
    let warnings = stats.diagnostics.iter().flat_map(|all| &all.warnings);
    warnings.filter_map(|warning| warning.strip_prefix("left out, as traceme does not know it: field ")).collect()
}

/// The warnings that the bytes hold themselves, without those that decoding adds.
fn stored_warnings(bytes: &[u8]) -> OpStats {
    let mut stats = OpStats::default();
    edit(bytes, &[9], &mut |message| {
        stats.diagnostics = Diagnostics::decode(message).ok();
        Vec::new()
    });
    stats
}

#[test]
fn decoding_either_holds_a_field_or_names_it() {
    let host = host();
    let plain = OpStats::decode(&host[..]).unwrap();
    assert_eq!((plain.encode_to_vec(), plain.encoded_len(), left_out(&plain)), (host.clone(), host.len(), vec![]));
    for path in WHOLE.into_iter().chain(MERGED) {
        for number in 1..40 {
            // An error means that the field is known to have another type.
            let decoded = [0, 77].map(|value| OpStats::decode(&with_field(&host, path, number, value)[..]));
            let [Ok(with_zero), Ok(with_value)] = decoded else { continue };
            let is_held = with_zero != with_value;
            assert_eq!(left_out(&with_value).len(), usize::from(!is_held), "{path:?} {number}");
        }
    }
}

#[test]
fn one_input_passes_through_whole() {
    let input = WHOLE.into_iter().chain(MERGED).fold(host(), |bytes, path| with_field(&bytes, path, 99, 1));
    assert_eq!(combiner(&[vec![], input.clone(), vec![]]).finish_encoded(), input);
}

#[test]
fn what_is_taken_whole_from_a_host_keeps_its_fields() {
    let marked = |value| WHOLE.into_iter().fold(host(), |bytes, path| with_field(&bytes, path, 99, value));
    let all = combiner(&[marked(7), host(), marked(8)]).finish_encoded();
    let (of_run, of_hosts) = WHOLE.split_at(2);
    for path in of_run {
        assert_eq!(values_at(&all, path), [Some(8)], "{path:?}");
    }
    for path in of_hosts {
        assert_eq!(values_at(&all, path), [Some(7), None, Some(8)], "{path:?}");
    }
    assert_eq!(left_out(&stored_warnings(&all)), [""; 0]);
}

#[test]
fn the_faster_device_takes_no_field_of_the_slower() {
    let mut fast = OpStats::decode(&host()[..]).unwrap();
    fast.perf_env.as_mut().unwrap().peak_tera_flops_per_second = 1e9;
    let all = combiner(&[with_field(&host(), PEAKS, 99, 1), fast.encode_to_vec()]).finish_encoded();
    assert_eq!(values_at(&all, PEAKS), [None]);
}

#[test]
fn fields_that_are_left_out_are_named_once() {
    let fields: [(&[u32], u32); 4] = [(&[5], 13), (&[1, 10], 99), (&[2, 10], 99), (PEAKS, 8)];
    let input = fields.into_iter().fold(host(), |bytes, (path, number)| with_field(&bytes, path, number, 1));
    let inputs = [input.clone(), host(), input];
    let encoded = stored_warnings(&combiner(&inputs).finish_encoded());
    assert_eq!(left_out(&encoded), ["OpMetrics.99", "RunEnvironment.13 (system_topology)"]);
    let as_structs = combiner(&inputs).finish();
    assert_eq!(
        left_out(&as_structs),
        ["OpMetrics.99", "PerfEnv.8 (has_megacore)", "RunEnvironment.13 (system_topology)"]
    );
    assert_eq!(OpStats::from_iter(inputs.iter().map(|input| OpStats::decode(&input[..]).unwrap())), as_structs);
}

#[test]
fn damaged_bytes_add_nothing() {
    let host = host();
    let mut combiner = combiner(std::slice::from_ref(&host));
    assert!(combiner.add_encoded(&host[..host.len() - 1]).is_err());
    assert_eq!(combiner.finish_encoded(), host);
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn neither_order_nor_grouping_changes_what_is_kept_or_named(
        marks in prop::collection::vec(prop::collection::btree_map(0..24_usize, 1..4_u8, 0..12), 4),
        cut in 1..4_usize,
    ) {
        let paths = Vec::from_iter(WHOLE.into_iter().chain(MERGED));
        let mut inputs = vec![host(); marks.len()];
        for (input, marks) in inputs.iter_mut().zip(marks) {
            for (path, value) in marks {
                *input = with_field(input, paths[path], 99, value);
            }
        }
        let flat = combiner(&inputs).finish_encoded();
        let halves = [&inputs[..cut], &inputs[cut..]].map(|half| combiner(half).finish_encoded());
        prop_assert_eq!(&combiner(&halves).finish_encoded(), &flat);

        inputs.reverse();
        let reversed = combiner(&inputs).finish_encoded();
        prop_assert_eq!(stored_warnings(&reversed), stored_warnings(&flat));
        for path in WHOLE {
            prop_assert!(values_at(&reversed, path).into_iter().rev().eq(values_at(&flat, path)));
        }
    }
}
