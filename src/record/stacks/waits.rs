//! How much time a blocked thread's stack stands for.
//!
//! While the thread's clock stands still, the time is known to be its stack's. Once it has moved, the gap between the
//! two looks is shared equally by what they saw, and a look that saw it running takes its half to no stack.
//!
//! ```text
//! looks    running    in A     in A     in A     in B    running
//!             |────────|────────|────────|────────|────────|
//!                  |weight| still           |weight  weight|
//!                  |             A           |    B   |
//! ```
//!
//! A short wait is seldom seen, and then stands for a whole gap, which comes out right on average.

use super::snapshot::Registers;
use crate::trace::model::samples::Sample;

/// What a reading of a thread found, after a gap in which it ran.
#[derive(Clone, Copy, Default)]
pub struct Look {
    pub at_ns: u64,
    /// The time since the thread was last known to be as the look before found it.
    pub gap_ns: u64,
    /// The part of the gap in which it neither ran nor was ready to.
    pub blocked_ns: u64,
    /// Whether the program brought this look about by stirring. Then a long wait has only just ended.
    pub is_prompted: bool,
    /// Where it is blocked, if it is.
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy)]
pub struct Stop {
    pub registers: Registers,
    /// The thread's CPU time from before its registers were read. If that changes, its stack is torn.
    pub cpu_ns: u64,
}

/// Extends a wait to `until_ns`, up to which its thread is known not to have moved.
pub fn lasting(wait: Sample, until_ns: u64) -> Sample {
    Sample { still_ns: until_ns.saturating_sub(wait.at_ns as u64), ..wait }
}

/// Ends the `wait` that the look before saw, and adds its samples to `ended`. Returns the weight of what `look` sees.
pub fn share_gap(wait: Option<Sample>, look: &Look, ended: &mut Vec<Sample>) -> u64 {
    let half_ns = look.gap_ns / 2;
    let Some(wait) = wait.map(|wait| lasting(wait, look.at_ns - look.gap_ns)) else {
        return if look.is_prompted { 0 } else { half_ns };
    };
    if wait.still_ns == 0 {
        ended.push(Sample { weight_ns: wait.weight_ns + half_ns, ..wait });
        return half_ns;
    }
    let (earlier_ns, later_ns) = if look.is_prompted { (look.blocked_ns, 0) } else { (half_ns, half_ns) };
    // The end has a sample of its own, so that a period which has only the end of the wait has its weight.
    ended.extend([wait, Sample { at_ns: wait.end_ns(), weight_ns: earlier_ns, still_ns: 0, ..wait }]);
    later_ns
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total_after(look: Look) -> (u64, u64) {
        let mut ended = Vec::new();
        let next_ns = share_gap(Some(Sample { at_ns: 100, weight_ns: 5, ..Sample::default() }), &look, &mut ended);
        (ended.iter().map(Sample::total_ns).sum(), next_ns)
    }

    #[test]
    fn a_gap_is_shared_by_the_looks_at_its_ends() {
        assert_eq!(total_after(Look { at_ns: 110, gap_ns: 10, ..Look::default() }), (10, 5));
        assert_eq!(total_after(Look { at_ns: 1000, gap_ns: 200, ..Look::default() }), (805, 100));
    }

    #[test]
    fn many_waits_that_are_shorter_than_a_gap_add_up_to_their_true_time() {
        // In each cycle of 1,000 the thread waits 100 in stack 1 and 300 in stack 2, and then runs.
        let frame_at = |ns: u64| [1, 2, 2, 2].get((ns % 1000 / 100) as usize).copied();
        let (mut wait, mut ended, mut at_ns) = (None, Vec::new(), 0);
        for round in 0..100_000_u64 {
            let gap_ns = 3000 + round * round % 4999;
            at_ns += gap_ns;
            let weight_ns = share_gap(wait, &Look { at_ns, gap_ns, ..Look::default() }, &mut ended);
            wait = frame_at(at_ns).map(|frame| Sample { at_ns: at_ns as i64, weight_ns, frame, ..Sample::default() });
        }
        for (frame, true_share) in [(1, 0.1), (2, 0.3)] {
            let time_ns: u64 = ended.iter().filter(|sample| sample.frame == frame).map(Sample::total_ns).sum();
            assert!((time_ns as f64 / at_ns as f64 / true_share - 1.0).abs() < 0.03, "{frame}: {time_ns} of {at_ns}");
        }
    }

    #[test]
    fn a_long_wait_whose_end_prompts_the_look_has_all_the_time_that_was_blocked() {
        let look = Look { at_ns: 1000, gap_ns: 200, blocked_ns: 190, is_prompted: true, stop: None };
        assert_eq!(total_after(look), (895, 0));
    }
}
