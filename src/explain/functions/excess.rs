//! Finds the functions that some samples have more of than usual ones.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};
use std::sync::Arc;

use foldhash::HashMap;

use crate::base::time::Time;
use crate::stats::functions::sampled::Sighting;
use crate::stats::functions::stack::{BlockedOn, Stack};

/// One or two samples land in any function now and then.
const LEAST_SAMPLES: f64 = 3.0;
/// A count of samples varies by its square root at most, and must exceed the usual one by this many times that.
const DEVIATIONS: f64 = 2.0;
/// A function with less of a cause's time than this does not explain it.
const LEAST_SHARE: f64 = 0.25;
/// A thread that has not moved would have been seen by any sample meanwhile, so a wait counts as one more for each 5 ms
/// that it is known to have lasted. In picoseconds.
const STILL_PER_SAMPLE: f64 = 5e9;

/// A function that slow steps have more of than usual ones, or that took much of a long poll.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SlowFunction {
    /// The program's own innermost function, or a library's where the stack has none of the program's.
    pub function: String,
    /// The caller of most of that time. If usual steps have the function too, it is the innermost caller that they have
    /// much less of.
    pub caller: Option<String>,
    /// The crate or shared library that most of its time was in.
    pub library: Option<String>,
    /// What it waited on for most of its time, if its stack tells.
    pub blocked_on: Option<BlockedOn>,
    /// Whether it ran on a thread without scopes, while the step's own thread was blocked.
    pub is_on_other_thread: bool,
    /// Whether most of its stacks lack their outer frames.
    pub is_cut: bool,
    /// About how much more time it had, in all of the steps that were pooled.
    #[cfg_attr(feature = "serde", serde(rename = "excess_ns"))]
    pub excess: Time,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    /// In picoseconds.
    time: f64,
    samples: f64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.time += other.time;
        self.samples += other.samples;
    }
}

/// Time in one stack.
#[derive(Clone, Debug)]
pub struct StackTime {
    pub stack: Arc<Stack>,
    pub amount: Amount,
}

impl StackTime {
    /// What the sightings, which are in order and do not overlap, say of this time.
    pub fn during(sightings: &[Sighting], time: Range<i64>) -> impl Iterator<Item = Self> {
        let later = &sightings[sightings.partition_point(|sighting| sighting.until < time.start)..];
        later.iter().take_while(move |sighting| sighting.at < time.end).map(move |sighting| {
            let still = sighting.until.min(time.end).saturating_sub(sighting.at.max(time.start)) as f64;
            let mut amount = Amount { time: still, samples: still / STILL_PER_SAMPLE };
            if sighting.at >= time.start {
                amount += Amount { time: sighting.weight as f64, samples: 1.0 };
            }
            Self { stack: sighting.stack.clone(), amount }
        })
    }
}

/// Amounts by function.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    by_function: HashMap<String, Amounts>,
    all: Amount,
}

#[derive(Clone, Copy, Debug, Default)]
struct Amounts {
    charged: Amount,
    /// With that of the functions that it called.
    total: Amount,
}

impl From<&[&StackTime]> for Pool {
    fn from(times: &[&StackTime]) -> Self {
        let mut pool = Self::default();
        for time in times {
            pool.add(time);
        }
        pool
    }
}

impl Pool {
    pub fn add(&mut self, time: &StackTime) {
        self.all += time.amount;
        let mut seen = foldhash::HashSet::default();
        for (depth, function) in time.stack.chain().enumerate().filter(|(_, function)| seen.insert(*function)) {
            let amounts = self.by_function.entry(function.into()).or_default();
            amounts.total += time.amount;
            if depth == 0 {
                amounts.charged += time.amount;
            }
        }
    }

    fn of(&self, function: &str) -> Amounts {
        self.by_function.get(function).copied().unwrap_or_default()
    }
}

pub struct Contrast<'a> {
    pub slow: &'a [&'a StackTime],
    pub usual: &'a Pool,
    /// How much of `usual` the slow steps would have had, had they not been slow.
    pub scale: f64,
    /// The time that is to be explained.
    pub excess: Time,
}

impl Contrast<'_> {
    /// The largest first.
    pub fn functions(&self) -> Vec<SlowFunction> {
        if self.slow.iter().map(|time| time.amount.samples).sum::<f64>() < LEAST_SAMPLES {
            return Vec::new();
        }
        // Where threads take turns to be sampled, one step may have more than its share of all samples. Its time is
        // known, so they are made to fit that.
        let known = self.usual.all.time * self.scale + self.excess.ps_f64();
        let fit = (known / self.slow.iter().map(|time| time.amount.time).sum::<f64>()).min(1.0);
        let mut fitted: Vec<StackTime> = self.slow.iter().copied().cloned().collect();
        for time in &mut fitted {
            time.amount.time *= fit;
        }
        Contrast { slow: &Vec::from_iter(&fitted), ..*self }.standing_out()
    }

    fn standing_out(&self) -> Vec<SlowFunction> {
        let slow = Pool::from(self.slow);
        let mut found = Vec::new();
        for (function, amounts) in &slow.by_function {
            let usual = self.usual.of(function).charged;
            let Some(excess) = self.excess_of(amounts.charged, usual) else { continue };
            let times = self.those(|stack| stack.chain().next() == Some(function));
            let caller = if usual.time > 0.0 {
                self.new_caller(&times, excess, usual).filter(|caller| caller != function)
            } else {
                of_most(&times, |stack| stack.chain().find(|caller| caller != function))
            };
            found.push(SlowFunction { caller: caller.map(String::from), ..describe(function, &times, excess) });
        }
        found.sort_by(|a, b| b.excess.cmp(&a.excess).then_with(|| a.function.cmp(&b.function)));
        if found.is_empty() {
            found.extend(self.common_caller(&slow));
        }
        found
    }

    /// `None` unless it stands out.
    fn excess_of(&self, slow: Amount, usual: Amount) -> Option<f64> {
        let excess = slow.time - usual.time * self.scale;
        let expected = slow.samples * usual.time * self.scale / slow.time;
        let is_sure = slow.samples - expected >= LEAST_SAMPLES.max(DEVIATIONS * expected.sqrt());
        (is_sure && excess >= LEAST_SHARE * self.excess.ps_f64()).then_some(excess)
    }

    fn those(&self, is_wanted: impl Fn(&Stack) -> bool) -> Vec<&StackTime> {
        self.slow.iter().copied().filter(|time| is_wanted(&time.stack)).collect()
    }

    /// The innermost function of these stacks that has most of `excess`, and under half of `usual` in usual steps.
    fn new_caller<'t>(&self, times: &[&'t StackTime], excess: f64, usual: Amount) -> Option<&'t str> {
        let pool = Pool::from(times);
        let is_new = |function: &&str| {
            let in_usual = self.usual.of(function).total;
            let more = self.excess_of(pool.of(function).total, in_usual);
            more.is_some_and(|more| 2.0 * more > excess) && 2.0 * in_usual.time < usual.time
        };
        let found = times.iter().filter_map(|time| time.stack.chain().enumerate().find(|(_, name)| is_new(name)));
        found.min().map(|(_, function)| function)
    }

    /// For an excess that is spread over many small functions.
    fn common_caller(&self, slow: &Pool) -> Option<SlowFunction> {
        let excess = self.excess_of(slow.all, self.usual.all)?;
        let function = self.new_caller(self.slow, excess, self.usual.all)?;
        let excess = self.excess_of(slow.of(function).total, self.usual.of(function).total)?;
        Some(describe(function, &self.those(|stack| stack.chain().any(|name| name == function)), excess))
    }
}

fn describe(function: &str, times: &[&StackTime], excess: f64) -> SlowFunction {
    SlowFunction {
        function: function.into(),
        caller: None,
        library: of_most(times, Stack::library).map(String::from),
        blocked_on: of_most(times, Stack::blocked_on),
        is_on_other_thread: false,
        is_cut: of_most(times, |stack| Some(stack.is_cut)) == Some(true),
        excess: Time::rounded(excess),
    }
}

/// The value that the stacks of more than half of the time have.
fn of_most<'a, T: Ord>(times: &[&'a StackTime], value_of: impl Fn(&'a Stack) -> Option<T>) -> Option<T> {
    let mut sums = BTreeMap::<Option<T>, f64>::new();
    for time in times {
        *sums.entry(value_of(&time.stack)).or_default() += time.amount.time;
    }
    let whole: f64 = sums.values().sum();
    sums.into_iter().find(|(_, sum)| 2.0 * sum > whole)?.0
}
