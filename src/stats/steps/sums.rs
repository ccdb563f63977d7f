//! Each step's sums, over all of its events.

use foldhash::HashMap;

use crate::Profile;
use crate::stats::ops::work::is_work;
use crate::trace::model::{Flags, Str};

#[derive(Clone, Copy, Debug)]
struct Total {
    step: u32,
    key: Str,
    sum: f64,
}

#[derive(Clone, Debug, Default)]
pub struct StepSums {
    /// By step, and then by key.
    totals: Vec<Total>,
    keys: HashMap<Str, String>,
}

impl StepSums {
    /// A key that a step's root has as a plain argument is left out of that step, as the program has given its value.
    pub fn of(profile: &Profile) -> Self {
        if !profile.overview().flags.has(Flags::SUMS) {
            return Self::default();
        }
        let trace = &profile.trace;
        let mut sums = HashMap::<(usize, Str), f64>::default();
        // A job's start marker repeats the job's sums.
        for event in trace.events.iter().filter(|event| event.flags.has(Flags::SUMS) && is_work(trace, event)) {
            let Some(step) = event.group_index() else { continue };
            for stat in trace.sums_of(event) {
                let number = trace.value(stat).and_then(|value| value.as_f64());
                *sums.entry((step, stat.key)).or_default() += number.unwrap_or(0.0);
            }
        }
        let mut totals: Vec<_> =
            sums.into_iter().map(|((step, key), sum)| Total { step: step as u32, key, sum }).collect();
        // First, so that the roots and the keys' texts are read in order.
        totals.sort_unstable_by_key(|total| (total.step, total.key));
        totals.retain(|Total { step, key, sum }| {
            let root = &trace.events[trace.groups[*step as usize].root];
            sum.is_finite() && (trace.stat(root, *key).is_none() || trace.is_sum(root, *key))
        });
        let mut keys = HashMap::default();
        for total in &totals {
            keys.entry(total.key).or_insert_with(|| trace.strings[total.key].into());
        }
        Self { totals, keys }
    }

    pub fn of_step(&self, step: usize) -> impl Iterator<Item = (&str, f64)> {
        let from_first = &self.totals[self.totals.partition_point(|total| (total.step as usize) < step)..];
        let own = from_first.iter().take_while(move |total| total.step as usize == step);
        own.map(|total| (&*self.keys[&total.key], total.sum))
    }
}
