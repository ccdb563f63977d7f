//! Which dump goes when the directory is full.
//!
//! Dumps with the same trigger are one **incident**. Its first dump is its onset, and the others are repeats:
//!
//! ```text
//! an hour ago                                                 now
//! O       r       r      r      r     r    r   r  r  r r r r rrrr     the onset stays, and repeats are thinned
//!                    S                                                an incident with a single dump
//! ```

use std::time::Duration;

use foldhash::HashMap;

use crate::trace::files::trigger::Incidents;

/// Repeats of the last five minutes are kept about evenly, as someone may be on the way to look at them. Older ones are
/// kept ever further apart.
const RECENT: Duration = Duration::from_secs(300);

/// What it takes to weigh a dump against the others.
#[derive(Clone, Copy)]
pub struct Weighed<'a> {
    /// The ending of its run's name, such as `panic_dump`.
    pub label: &'static str,
    /// `None` if it has no trigger, and so is an incident by itself.
    pub cause: Option<&'a str>,
    pub age: Duration,
    /// How long the step that triggered it was, or zero.
    pub step_length: Duration,
    /// How much of the limit it takes: its bytes, or 1 where dumps are counted.
    pub size: u64,
}

impl Weighed<'_> {
    fn discounted(self, worth: Duration) -> f64 {
        worth.as_secs_f64() / (self.age + RECENT).as_secs_f64()
    }
}

/// The position of the dump to remove. `dumps` has the oldest first, and its last is the new one, which stays.
pub fn least_wanted(dumps: &[Weighed]) -> Option<usize> {
    let mut numbers = Incidents::new();
    let mut incidents: HashMap<usize, Vec<usize>> = HashMap::default();
    let mut singles = Vec::new();
    for (position, dump) in dumps.iter().enumerate() {
        match dump.cause.map(|cause| numbers.add((dump.label, cause), dump.step_length.into())) {
            Some(incident) => incidents.entry(incident).or_default().push(position),
            None => singles.push(position),
        }
    }
    singles.extend(incidents.values().filter(|members| members.len() == 1).flatten());
    singles.sort();

    let single = least_wanted_single(dumps, &singles);
    let repeat = least_wanted_repeat(dumps, incidents.values());
    let size_of_singles: u64 = singles.iter().map(|position| dumps[*position].size).sum();
    let size_of_all: u64 = dumps.iter().map(|dump| dump.size).sum();
    let choice = if size_of_singles > size_of_all / 2 { single.or(repeat) } else { repeat.or(single) };
    // All that is left is the onset of the new dump's own incident.
    choice.or((dumps.len() > 1).then_some(0))
}

/// The repeat that follows soonest on the dump before it, for its age and its size.
fn least_wanted_repeat<'a>(dumps: &[Weighed], incidents: impl Iterator<Item = &'a Vec<usize>>) -> Option<usize> {
    let mut worths = Vec::new();
    for pair in incidents.flat_map(|members| members.windows(2)).filter(|pair| pair[1] + 1 < dumps.len()) {
        let (earlier, repeat) = (dumps[pair[0]], dumps[pair[1]]);
        let gap = earlier.age.saturating_sub(repeat.age);
        worths.push((repeat.discounted(gap) / repeat.size.max(1) as f64, pair[1]));
    }
    lowest(worths)
}

/// Of the label whose singles take the most, so that many slow steps do not push out one panic, it is the one with the
/// shortest step for its age. Dumps with no step go by age alone.
fn least_wanted_single(dumps: &[Weighed], singles: &[usize]) -> Option<usize> {
    let mut sizes: HashMap<&str, u64> = HashMap::default();
    for position in singles {
        *sizes.entry(dumps[*position].label).or_default() += dumps[*position].size;
    }
    let removable = || singles.iter().copied().filter(|position| position + 1 < dumps.len());
    let largest = removable().map(|position| sizes[dumps[position].label]).max()?;
    let candidates = removable().filter(|position| sizes[dumps[*position].label] == largest);
    lowest(candidates.map(|position| (dumps[position].discounted(dumps[position].step_length), position)))
}

/// The position with the lowest worth, and of those the oldest.
fn lowest(worths: impl IntoIterator<Item = (f64, usize)>) -> Option<usize> {
    let lowest = worths.into_iter().min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    lowest.map(|(_, position)| position)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIB: u64 = 1 << 10;
    const MIB: u64 = 1 << 20;
    const HOUR: u64 = 3600;

    #[derive(Clone)]
    struct Saved {
        second: u64,
        label: &'static str,
        incident: String,
        step_ms: u64,
        bytes: u64,
    }

    fn slow(second: u64, incident: &str, step_ms: u64, bytes: u64) -> Saved {
        Saved { second, label: "slow_step_dump", incident: incident.into(), step_ms, bytes }
    }

    /// What is left of these dumps in a directory of this size.
    fn keep(mut all: Vec<Saved>, most_bytes: u64) -> Vec<Saved> {
        all.sort_by_key(|dump| dump.second);
        let mut kept: Vec<Saved> = Vec::new();
        for new in all {
            let now = new.second;
            kept.push(new);
            while kept.iter().map(|dump| dump.bytes).sum::<u64>() > most_bytes {
                let weigh = kept.iter().map(|dump| Weighed {
                    label: dump.label,
                    cause: Some(&dump.incident),
                    age: Duration::from_secs(now - dump.second),
                    step_length: Duration::from_millis(dump.step_ms),
                    size: dump.bytes,
                });
                let position = least_wanted(&Vec::from_iter(weigh)).unwrap();
                kept.remove(position);
            }
        }
        kept
    }

    fn seconds_of(kept: &[Saved], incident: &str) -> Vec<u64> {
        kept.iter().filter(|dump| dump.incident == incident).map(|dump| dump.second).collect()
    }

    fn longest_gap(seconds: &[u64]) -> u64 {
        seconds.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
    }

    fn recurring(incident: &str, seconds: std::ops::Range<u64>, bytes: u64) -> Vec<Saved> {
        seconds.step_by(3).map(|second| slow(second, incident, 60, bytes)).collect()
    }

    #[test]
    fn an_hour_of_a_recurring_fault_leaves_its_onset_and_an_example_of_every_five_minutes() {
        for bytes in [700 * KIB, 5 * MIB] {
            let seconds = seconds_of(&keep(recurring("lock", 600..HOUR, bytes), 256 * MIB), "lock");
            assert_eq!((seconds[0], seconds[seconds.len() - 1]), (600, HOUR - 3));
            assert!(longest_gap(&seconds) <= 300, "{seconds:?}");
        }
    }

    #[test]
    fn a_recurring_fault_pushes_out_neither_other_incidents_nor_a_later_ones_onset() {
        let mut all = recurring("lock", 0..HOUR, MIB);
        all.extend(recurring("disk", 1000..1100, MIB));
        all.push(slow(500, "outage", 9000, 4 * MIB));
        all.push(Saved { label: "panic_dump", ..slow(100, "panic", 0, 8 * MIB) });
        let kept = keep(all, 64 * MIB);
        let onsets = ["lock", "panic", "outage", "disk"].map(|incident| seconds_of(&kept, incident)[0]);
        assert_eq!(onsets, [0, 100, 500, 1000]);
    }

    #[test]
    fn endless_small_incidents_push_out_neither_a_large_one_nor_a_recurring_faults_examples() {
        let mut all = recurring("lock", 600..HOUR, MIB);
        all.extend((0..HOUR).step_by(5).map(|second| slow(second, &format!("hiccup {second}"), 15, MIB)));
        all.push(slow(50, "outage", 9000, 4 * MIB));
        all.push(Saved { label: "panic_dump", ..slow(10, "panic", 0, 8 * MIB) });
        let kept = keep(all, 128 * MIB);
        assert_eq!(["panic", "outage", "lock"].map(|incident| seconds_of(&kept, incident)[0]), [10, 50, 600]);
        assert!(longest_gap(&seconds_of(&kept, "lock")) <= 300);
    }

    #[test]
    fn a_fault_that_comes_back_after_a_quiet_day_keeps_that_beginning_too() {
        let mut all = recurring("lock", 0..60, MIB);
        all.extend(recurring("lock", 24 * HOUR..25 * HOUR, MIB));
        let seconds = seconds_of(&keep(all, 16 * MIB), "lock");
        assert!(seconds.contains(&0) && seconds.contains(&(24 * HOUR)), "{seconds:?}");
    }
}
