//! How often the gate is right, on seeded runs whose true growth is known. `--nocapture` prints the rates.

use std::collections::BTreeMap;

use distrs::Normal;

use super::change::{RISK, Series, Verdict};
use super::gate::{Gate, GateVerdict};
use super::sample::{Measure, Sample};
use super::steps::rows_of;
use crate::base::time::Time;

const TRIALS: usize = 1000;
const LIMIT_PERCENT: f64 = 5.0;
const STEPS: usize = 50;
const STEP_PS: f64 = 1e10;
/// The standard deviation of a step's logarithm within its run.
const STEP_NOISE: f64 = 0.03;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn normal(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.0;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^= bits >> 31;
        let uniform = ((bits >> 32) as f64 + 0.5) / 2_f64.powi(32);
        Normal::ppf(uniform, 0.0, 1.0)
    }
}

#[derive(Clone, Copy, Debug)]
struct Experiment {
    runs: usize,
    /// The standard deviation of the logarithm of a factor that all steps of a run share.
    drift: f64,
    growth: f64,
    kinds: &'static [&'static str],
}

const FIVE_RUNS: Experiment = Experiment { runs: 5, drift: 0.015, growth: 0.0, kinds: &["train"] };

/// How often the gate passed and failed, in percent of the trials.
#[derive(Debug, Default)]
struct Rates {
    passed: f64,
    failed: f64,
}

impl Experiment {
    fn side(self, factor: f64, random: &mut Random) -> Vec<Sample> {
        let mut runs = Vec::new();
        for _ in 0..self.runs {
            let usual_ps = STEP_PS * factor * (self.drift * random.normal()).exp();
            let steps = (0..STEPS).map(|_| Time::rounded(usual_ps * (STEP_NOISE * random.normal()).exp()));
            runs.push(Sample::of(steps.collect()));
        }
        runs
    }

    fn rates(self) -> Rates {
        let mut random = Random(1);
        let mut rates = Rates::default();
        for _ in 0..TRIALS {
            let mut kinds = BTreeMap::new();
            for kind in self.kinds {
                let before = self.side(1.0, &mut random);
                let after = self.side(1.0 + self.growth, &mut random);
                kinds.insert(*kind, Series { before, after });
            }
            match Gate::judge(&mut rows_of(&kinds), &[], &[], LIMIT_PERCENT).verdict {
                GateVerdict::Passed => rates.passed += 100.0 / TRIALS as f64,
                GateVerdict::Failed => rates.failed += 100.0 / TRIALS as f64,
                GateVerdict::Undecided => {}
            }
        }
        println!("{self:?}: {rates:.1?}");
        rates
    }
}

#[test]
fn five_runs_a_side_catch_a_regression_of_ten_percent_and_pass_none() {
    let regressed = Experiment { growth: 0.1, ..FIVE_RUNS }.rates();
    assert!(regressed.failed >= 90.0 && regressed.passed == 0.0, "{regressed:?}");
    let same = FIVE_RUNS.rates();
    assert!(same.passed >= 90.0 && same.failed == 0.0, "{same:?}");
}

#[test]
fn more_drift_leaves_more_undecided_and_does_not_make_the_gate_wrong() {
    for drift in [0.02, 0.05, 0.2] {
        let same = Experiment { drift, ..FIVE_RUNS }.rates();
        let regressed = Experiment { drift, growth: 0.1, ..FIVE_RUNS }.rates();
        assert!(same.failed <= 5.0 && regressed.passed <= 5.0, "{drift}: {same:?}, {regressed:?}");
    }
}

/// Growth of exactly the limit is the hardest case.
#[test]
fn more_kinds_of_step_give_no_more_false_alarms() {
    for kinds in [FIVE_RUNS.kinds, &["a", "b", "c", "d", "e"]] {
        let at_limit = Experiment { growth: 0.05, kinds, ..FIVE_RUNS }.rates();
        assert!(at_limit.failed <= 5.0 && at_limit.passed <= 5.0, "{at_limit:?}");
    }
}

#[test]
fn one_run_a_side_fails_a_doubling_and_not_drift() {
    let lone = Experiment { runs: 1, drift: 0.05, ..FIVE_RUNS };
    assert!(lone.rates().failed <= 5.0);
    assert!(Experiment { growth: 1.0, ..lone }.rates().failed >= 99.0);
}

/// The percentage of 1,000 tables of 51 rows that have a `slower` row. Each side is its number of runs and its drift.
fn tables_with_a_slower_row(before: (usize, f64), after: (usize, f64), growth_of_first_row: f64) -> f64 {
    const ROWS: usize = 51;
    let mut random = Random(2);
    let mut side = |(runs, drift): (usize, f64), factor: f64| {
        (0..runs).map(|_| Sample::of(vec![Time::rounded(STEP_PS * factor * (drift * random.normal()).exp())])).collect()
    };
    let mut tables = 0;
    for _ in 0..TRIALS {
        let mut has_slower_row = false;
        for row in 0..ROWS {
            let factor = if row == 0 { 1.0 + growth_of_first_row } else { 1.0 };
            let series = Series { before: side(before, 1.0), after: side(after, factor) };
            has_slower_row |= series.compare("", Measure::Total, RISK / ROWS as f64).0.verdict == Verdict::Slower;
        }
        tables += usize::from(has_slower_row);
    }
    let percent = 100.0 * tables as f64 / TRIALS as f64;
    println!("{before:?} against {after:?}, growth {growth_of_first_row}: {percent}%");
    percent
}

#[test]
fn any_numbers_of_runs_give_a_false_alarm_in_at_most_one_table_of_twenty() {
    for (before, after) in [(10, 2), (2, 10), (10, 3), (10, 5), (30, 2), (5, 4), (3, 2), (2, 2), (5, 5), (10, 1)] {
        let percent = tables_with_a_slower_row((before, 0.05), (after, 0.05), 0.0);
        assert!(percent <= 100.0 * RISK, "{before} against {after}: {percent}%");
    }
}

#[test]
fn few_runs_against_many_still_show_a_large_regression() {
    assert!(tables_with_a_slower_row((10, 0.02), (3, 0.02), 0.3) >= 85.0);
}
