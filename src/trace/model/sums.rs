//! The sums of `trace_add!`. They are stats like any argument, and the stat `_sums` before them says how many they are.

use super::event::{Event, Flags, Stat};
use super::names;
use super::str_id::Str;
use super::trace::Trace;

impl Trace {
    #[inline]
    pub fn sums_of(&self, event: &Event) -> impl Iterator<Item = Stat> {
        let stats = if event.flags.has(Flags::SUMS) { self.stats_of(event) } else { &[] };
        let known = stats.iter().copied().filter(|stat| !stat.kind.holds_unknown_fields());
        let mut from_mark = known.skip_while(|stat| stat.key != names::SUMS);
        let count = from_mark.next().and_then(|mark| self.integer(mark)).unwrap_or(0);
        from_mark.take(count.try_into().unwrap_or(0))
    }

    pub fn is_sum(&self, event: &Event, key: Str) -> bool {
        self.sums_of(event).any(|sum| sum.key == key)
    }

    /// For an event that has none yet. They replace its arguments with the same keys.
    pub fn set_sums_of(&mut self, event: &mut Event, sums: &[Stat]) {
        if sums.is_empty() {
            return;
        }
        self.remove_stats_of(event, |stat| sums.iter().any(|sum| sum.key == stat.key));
        self.set_stat_of(event, Stat::int(names::SUMS, sums.len() as i64));
        for sum in sums {
            self.set_stat_of(event, *sum);
        }
    }
}
