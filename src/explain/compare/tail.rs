//! All slow steps, grouped by their largest cause.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::baseline::Outliers;
use super::cause::{JITTER, Reason};
use super::functions::GroupPools;
use super::run::Run;
use super::slow::{Explainer, SlowStep};
use crate::base::time::Time;
use crate::explain::path::SegmentKind;
use crate::trace::model::states::ThreadState;

/// A long step's jitter is this share of its usual time, up to `MOST_JITTER`.
const JITTER_PERCENT: f64 = 25.0;
const MOST_JITTER: i64 = 5 * JITTER;
/// Less than that still counts if one cause triples this many steps, and takes this share of their kind's time.
const LEAST_REPEATS: u64 = 3;
const REPEATED_EXCESS_PERCENT: f64 = 200.0;
const REPEATED_SHARE_PERCENT: f64 = 10.0;
/// Beside a far worse step with the same cause, one with less than this share of its excess is jitter, up to `MOST_JITTER`.
const MINOR_PERCENT: f64 = 5.0;
/// A group's first step is the first with this share of the worst's excess, as a lesser one may be chance.
const ONSET_PERCENT: f64 = 25.0;
/// Explanations are large, so only this many are held at once.
const STEPS_AT_ONCE: usize = 65_536;

/// The slow steps of one kind whose largest cause is the same.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SlowGroup {
    /// How many there are.
    pub count: u64,
    /// The sum of their excesses.
    #[cfg_attr(feature = "serde", serde(rename = "excess_ns"))]
    pub excess: Time,
    /// That as a percentage of all slow steps' excess.
    pub percent: f64,
    /// Whether they are slower than jitter explains. Only such groups are findings.
    pub is_beyond_jitter: bool,
    /// The Unix time at which the first of them began that was about as slow as the worst, if they are requests or from a flight recorder.
    #[cfg_attr(feature = "serde", serde(rename = "first_start_unix_ns"))]
    pub first_start_time: Option<Time>,
    /// The one with the largest excess. Its larger input, or else its first cause, is the group's.
    pub example: SlowStep,
}

/// What slow steps are owed to, whether it was their own or another's.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    LargerInput(String),
    Imposed(ThreadState),
    Op(String),
    Scattered,
}

/// How an op slowed its own step. Short steps' states are often unknown, which must not split a group, so the state is
/// only one in which it was blocked.
type Manner = (SegmentKind, Reason, Option<ThreadState>);

/// Steps that waited for another's op have no manner.
fn origin_of(step: &SlowStep) -> (Origin, Option<Manner>) {
    if let Some(input) = &step.larger_input {
        return (Origin::LargerInput(input.key.clone()), None);
    }
    let Some(cause) = step.causes.first() else { return (Origin::Scattered, None) };
    if let Some(state) = cause.imposed() {
        return (Origin::Imposed(state), None);
    }
    if let Some(culprit) = cause.waited_for() {
        return (Origin::Op(culprit.name.clone()), None);
    }
    (Origin::Op(cause.name.clone()), Some((cause.kind, cause.reason, cause.state.filter(|state| state.is_blocked()))))
}

/// One slow step. Steps are known by their host's position and their own.
struct Member {
    group: usize,
    excess: Time,
    step: (usize, usize),
    waited_for: Option<(usize, usize)>,
}

impl SlowGroup {
    /// Those beyond jitter first, and then by the excess that their origin led to. Of those with one origin, the steps
    /// that it was in come before those that waited for it.
    pub(super) fn all(run: Run, outliers: &Outliers) -> Vec<Self> {
        let (mut groups, members) = Self::gather(run, outliers);
        let all_excess = members.iter().map(|member| member.excess).sum();
        let kind_times: HashMap<&str, Time> =
            run.steps.kinds().iter().map(|kind| (kind.name.as_str(), kind.durations().sum())).collect();
        let mut by_origin = HashMap::<Origin, u128>::default();
        for (group, led_to) in groups.iter_mut().zip(excess_led_to(&members)) {
            group.percent = group.excess.percent_of(all_excess);
            group.is_beyond_jitter &= group.exceeds_jitter(kind_times[group.example.kind.as_str()]);
            *by_origin.entry(origin_of(&group.example).0).or_default() += led_to;
        }
        groups.sort_by_cached_key(|group| {
            let (origin, manner) = origin_of(&group.example);
            Reverse((group.is_beyond_jitter, by_origin[&origin], manner.is_some(), group.excess))
        });
        groups
    }

    fn gather(run: Run, outliers: &Outliers) -> (Vec<Self>, Vec<Member>) {
        let mut groups = Vec::new();
        let mut members = Vec::new();
        let mut positions = HashMap::default();
        let mut worst_by_origin = HashMap::default();
        let mut pools = GroupPools::new(run);
        let explained = outliers.all.chunks(STEPS_AT_ONCE).flat_map(|some| Explainer::explain_all(run, outliers, some));
        for (example, outlier) in explained.zip(&outliers.all) {
            let step = run.steps.get(outlier.position).slowest();
            let waited_for = example.causes.first().and_then(|cause| cause.waited_for()?.step_position);
            let excess = example.excess;
            // The largest excess comes first, and so is the example.
            let origin = origin_of(&example);
            let worst = *worst_by_origin.entry(origin.0.clone()).or_insert(excess);
            let is_minor = excess.percent_of(worst) < MINOR_PERCENT && excess < Time::from_ps(MOST_JITTER);
            let group = *positions.entry((outlier.kind, origin, is_minor)).or_insert(groups.len());
            pools.add(group, outlier.position, example.duration - excess, &example.causes);
            if group == groups.len() {
                groups.push(Self {
                    count: 0,
                    excess: Time::ZERO,
                    percent: 0.0,
                    is_beyond_jitter: !is_minor,
                    first_start_time: None,
                    example,
                });
            }
            if excess.percent_of(groups[group].example.excess) >= ONSET_PERCENT {
                let start_times = [groups[group].first_start_time, run.time_of_day(step, step.start())];
                groups[group].first_start_time = start_times.into_iter().flatten().min();
            }
            groups[group].count += 1;
            groups[group].excess += excess;
            let waited_for = waited_for.map(|other| (step.host_position(), other as usize));
            members.push(Member { group, excess, step: (step.host_position(), step.position()), waited_for });
        }
        for ((kind, ..), group) in positions {
            pools.name_functions(group, outliers.usual_samples(run, kind), &mut groups[group].example.causes);
        }
        (groups, members)
    }

    pub(crate) fn is_about_as_bad_as(&self, worse: &Self) -> bool {
        self.example.excess.percent_of(worse.example.excess) >= ONSET_PERCENT
    }

    pub(super) fn has_origin_of(&self, other: &Self) -> bool {
        origin_of(&self.example).0 == origin_of(&other.example).0
    }

    fn exceeds_jitter(&self, kind_time: Time) -> bool {
        let worst = self.example.excess;
        let usual = self.example.duration - worst;
        let is_large = worst.percent_of(usual) >= JITTER_PERCENT || worst >= Time::from_ps(MOST_JITTER);
        let is_repeated = self.count >= LEAST_REPEATS
            && self.excess.percent_of(usual) / self.count as f64 >= REPEATED_EXCESS_PERCENT
            && self.excess.percent_of(kind_time) >= REPEATED_SHARE_PERCENT;
        (worst >= Time::from_ps(JITTER) && is_large) || is_repeated
    }
}

/// For each group, the sum of the squares of the excesses that its steps led to, so that one long delay outweighs a few
/// short ones. A slow step that waited for another counts for that one, and so on to the head of the queue.
fn excess_led_to(members: &[Member]) -> Vec<u128> {
    let positions: HashMap<_, _> = members.iter().enumerate().map(|(index, member)| (member.step, index)).collect();
    let ahead =
        |(index, member): (usize, &Member)| *member.waited_for.and_then(|step| positions.get(&step)).unwrap_or(&index);
    let mut heads: Vec<usize> = members.iter().enumerate().map(ahead).collect();
    // Each round doubles how far ahead a step points. Steps that waited for each other end at any one of them.
    for _ in 0..=members.len().checked_ilog2().unwrap_or(0) {
        for index in 0..heads.len() {
            heads[index] = heads[heads[index]];
        }
    }
    let mut led_to = vec![0_u128; members.iter().map(|member| member.group + 1).max().unwrap_or(0)];
    for (member, head) in members.iter().zip(heads) {
        led_to[members[head].group] += member.excess.ns().unsigned_abs().saturating_pow(2);
    }
    led_to
}
