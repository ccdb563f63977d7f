//! Takes arbitrary bytes through all that a file can go through. `docs/reference/reliability.md` has the command.

#![no_main]

mod exercise;
mod hlo;
mod mutate;
mod sketch;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use traceme::Profile;
use traceme::stats::op_stats::OpStats;
use traceme::xspace::Message;

/// No protobuf message starts with this byte, so it is free to mark a sketch.
const SKETCH: u8 = 0;
/// Nor with this one, which marks an `HloProto`.
const HLO: u8 = 1;

fuzz_target!(|bytes: &[u8]| {
    if let [SKETCH, sketch @ ..] = bytes {
        let [first, second] = sketch::hosts(sketch).map(|space| Profile::from_xspace(&space));
        if let Ok(first) = first {
            exercise::profiles(first, second.ok());
        }
    } else if let [HLO, proto @ ..] = bytes {
        exercise::profiles(hlo::profile_with(proto), None);
    } else if let Ok(profile) = Profile::from_bytes(bytes) {
        exercise::profiles(profile, None);
    } else if let Ok(stats) = OpStats::decode(bytes) {
        exercise::op_stats([stats.clone(), stats]);
    }
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    // One time in eight, libFuzzer edits the bytes, so that damaged messages are tried too.
    let keeps_structure = random.u8(..8) > 0;
    if keeps_structure
        && let Some(new) = mutate::message(&buffer[..size], &mut random)
        && new.len() <= max_size
    {
        buffer[..new.len()].copy_from_slice(&new);
        return new.len();
    }
    fuzzer_mutate(buffer, size, max_size)
});
