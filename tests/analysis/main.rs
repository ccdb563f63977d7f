//! Reading, grouping and statistics, on traces with literal timestamps and on recorded ones.

mod allocations;
mod bad_files;
mod critical_path;
mod device_tables;
mod diff;
mod events;
mod evidence;
mod foreign;
mod functions;
mod grouping;
mod grouping_invariants;
mod grouping_scenarios;
mod hlo;
mod inferred_wakers;
mod large_traces;
mod literal;
mod op_stats;
mod op_stats_combining;
mod op_stats_recorded;
mod op_stats_unknown;
mod ops;
mod peers;
mod periods;
mod public_traces;
mod reading;
mod reasons;
mod recorded_groups;
mod released;
mod sampled;
mod simulated_paths;
mod simulated_wakes;
mod sites;
mod situations;
mod slow_steps;
mod steps;
mod sums;
mod tail;
mod thread_states;
mod timeline;
mod tpu;
mod unknown_fields;
mod wakes;

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 200, rng_seed, failure_persistence: None, ..Default::default() }
}
