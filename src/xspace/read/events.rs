//! Decodes a line's events.

use foldhash::HashMap;

use super::metadata::Metadata;
use super::{Fault, LONGEST_PS, OUT_OF_RANGE};
use crate::wire::{Field, Fields};
use crate::xspace::{Event, Flags, Line, Stat, StatKind, Trace, names};

#[derive(Default)]
pub struct EventReader {
    /// The stored group ids in order of first sight, which is what events' `group` counts in until they are indexed.
    pub group_ids: Vec<i64>,
    group_numbers: HashMap<i64, u32>,
    last_group: Option<(i64, u32)>,
    pub negative_durations: usize,
}

impl EventReader {
    pub fn read_line(
        &mut self,
        trace: &mut Trace,
        metadata: &mut Metadata,
        line: &mut Line,
        body: &[u8],
    ) -> Result<(), Fault> {
        let is_counters = &trace.strings[line.name] == names::COUNTER_LINE;
        let mut fields = Fields(body);
        while let Some(field) = fields.read()? {
            let (4, Field::Bytes(body)) = field else { continue };
            let (mut event, count) = self.read_event(trace, metadata, body)?;
            if let Some(count) = count {
                line.aggregates.push((event, count));
                continue;
            }
            self.negative_durations += usize::from(event.duration < 0);
            event.duration = event.duration.max(0);
            event.start = event.start.saturating_add(line.base);
            let is_near = |time: i64| (-LONGEST_PS / 2..LONGEST_PS).contains(&time);
            if !is_near(line.base) || !is_near(event.start) || !is_near(event.start.saturating_add(event.duration)) {
                return Err(OUT_OF_RANGE);
            }
            if is_counters {
                event.flags |= Flags::COUNTER;
            }
            self.lift_implied_stats(trace, &mut event);
            trace.events.push(event);
        }
        Ok(())
    }

    /// The event with its offset as its start, and its count if it has one.
    #[inline(always)]
    fn read_event(
        &self,
        trace: &mut Trace,
        metadata: &mut Metadata,
        body: &[u8],
    ) -> Result<(Event, Option<i64>), Fault> {
        let first_stat = trace.stats.len();
        let mut event = Event { first_stat: first_stat as u32, flags: Flags::NO_OFFSET, ..Event::default() };
        let (mut fields, mut id, mut count) = (Fields(body), 0, None);
        while let Some(field) = fields.read()? {
            match field {
                (1, Field::Number(number)) => id = number,
                (2, Field::Number(offset)) => {
                    (event.start, event.flags, count) = (offset as i64, event.flags.without(Flags::NO_OFFSET), None);
                }
                (3, Field::Number(duration)) => event.duration = duration as i64,
                (4, Field::Bytes(body)) => {
                    let stat = metadata.stat(trace, body)?;
                    event.flags |= Flags::of(stat);
                    trace.stats.push(stat);
                }
                (5, Field::Number(number)) => count = Some(number as i64),
                _ => {}
            }
        }
        event.ty = metadata.event_type(trace, id);
        match u16::try_from(trace.stats.len() - first_stat) {
            // A few are kept free for what grouping adds.
            Ok(stats @ ..=65_000) if trace.stats.len() < 1 << 31 => event.stat_count = stats,
            _ => return Err(Fault::Limit("an event has more than 65,000 stats, or the trace more than 2 billion")),
        }
        Ok((event, count))
    }

    /// Notes the event's group, and turns the stats that our writer implies back into flags.
    #[inline(always)]
    fn lift_implied_stats(&mut self, trace: &mut Trace, event: &mut Event) {
        let own_op = Stat { key: names::TF_OP, kind: StatKind::Ref, bits: trace.name_of(event).0.into() };
        let stored = trace.stats_of(event).iter().rfind(|stat| stat.key == names::GROUP_ID);
        let group = stored.and_then(|stat| trace.integer(*stat));
        let mut lift = |stat: Stat, flag: Flags| {
            if event.stat_count > 0 && trace.stats.pop_if(|last| *last == stat).is_some() {
                event.stat_count -= 1;
                event.flags |= flag;
            }
        };
        if let Some(id) = group {
            lift(Stat::int(names::GROUP_ID, id), Flags::IMPLIED_GROUP);
        }
        lift(own_op, Flags::IMPLIED_OP);
        event.group = group.map_or(0, |id| self.group_number(id));
    }

    #[inline(always)]
    fn group_number(&mut self, id: i64) -> u32 {
        if let Some((_, number)) = self.last_group.filter(|(last, _)| *last == id) {
            return number;
        }
        let number = *self.group_numbers.entry(id).or_insert_with(|| {
            self.group_ids.push(id);
            self.group_ids.len() as u32
        });
        self.last_group = Some((id, number));
        number
    }
}
