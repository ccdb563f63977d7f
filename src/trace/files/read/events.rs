//! Decodes events on all cores, each of which takes a piece of a line at a time.

use parking_lot::Mutex;

use super::fault::Fault;
use super::metadata::PlaneMetadata;
use super::outline::{LineOutline, Outline};
use super::piece::{Aggregate, Destination, PieceDecoder, PieceJob};
use crate::base::{large, parallel};
use crate::trace::files::source::BlockReader;
use crate::trace::files::stored_groups::GroupIds;
use crate::trace::model::{Event, Trace, names};

/// Adds the lines and their events to the trace. Returns the ids behind events' `group`, for `stored_groups::index`.
pub fn read(trace: &mut Trace, outline: Outline, metadata: &mut [PlaneMetadata]) -> Result<GroupIds, Fault> {
    // Grouping may add a region for each pool job. Room that is never touched takes no memory.
    let spare = if trace.is_grouped { 0 } else { outline.event_count / 4 };
    let events = large::try_zeroed::<Event>(outline.event_count + spare);
    let Some(mut events) = events.or_else(|| large::try_zeroed(outline.event_count)) else {
        return Err(Fault::Limit("there is not enough memory for it"));
    };
    events.truncate(outline.event_count);
    // Reserve one stat per event, as a guess. If that fails, the stats may still fit.
    trace.stats = large::try_zeroed(outline.event_count).unwrap_or_default();
    trace.stats.clear();
    let jobs = add_lines(trace, outline);

    let threads = parallel::threads_for(events.len());
    let type_names = trace.by_type(|ty| ty.name);
    let destination = Mutex::new(Destination { trace, group_ids: GroupIds::new(events.len()) });
    let mut unassigned = &mut events[..];
    let work = jobs.iter().map_while(|job| {
        let events = unassigned.split_off_mut(..job.piece.event_count)?;
        Some((job, events))
    });
    let outcomes = parallel::map(threads, work, BlockReader::default, |reader, (job, events)| {
        let mut decoder = PieceDecoder::new(events.len());
        let oddities = decoder.decode(reader.read(job.piece.bytes)?, job, &metadata[job.plane], &type_names, events)?;
        decoder.hand_in(&destination, events)?;
        Ok::<_, Fault>(oddities)
    });
    let group_ids = destination.into_inner().group_ids;
    trace.events = events;

    let mut aggregates = Vec::new();
    let mut negative_durations = 0;
    for (job, outcome) in jobs.iter().zip(outcomes) {
        let oddities = outcome?;
        for undescribed in oddities.undescribed {
            let ty = metadata[job.plane].find_or_add_type(trace, undescribed.type_id);
            trace.events[undescribed.event].ty = ty as u32;
        }
        aggregates.extend(oddities.aggregates);
        negative_durations += oddities.negative_durations;
    }
    if negative_durations > 0 {
        trace.warnings.push(format!("{negative_durations} events had a negative duration, read as 0"));
    }
    set_aggregates_aside(trace, &aggregates);
    trace.sort_lines();
    Ok(group_ids)
}

/// Gives each line its range of events, and returns the jobs that will fill them, in the order of the events.
fn add_lines<'a>(trace: &mut Trace, outline: Outline<'a>) -> Vec<PieceJob<'a>> {
    let mut jobs = Vec::new();
    let mut first_event = 0;
    for (plane, plane_outline) in outline.planes.into_iter().enumerate() {
        let first_line = trace.lines.len();
        for LineOutline { mut line, pieces, event_count } in plane_outline.lines {
            let is_counters = &trace.strings[line.name] == names::COUNTER_LINE;
            line.events = first_event..first_event + event_count;
            for piece in pieces {
                jobs.push(PieceJob { piece, plane, first_event, base: line.base, is_counters });
                first_event += piece.event_count;
            }
            trace.lines.push(line);
        }
        trace.planes[plane].lines = first_line..trace.lines.len();
    }
    jobs
}

/// Moves these events, which are in ascending order, out of the timelines.
fn set_aggregates_aside(trace: &mut Trace, aggregates: &[Aggregate]) {
    if aggregates.is_empty() {
        return;
    }
    let mut aggregates = aggregates.iter().peekable();
    let mut kept = 0;
    for line in &mut trace.lines {
        let first = kept;
        for index in line.events.clone() {
            if let Some(aggregate) = aggregates.next_if(|aggregate| aggregate.event == index) {
                line.aggregates.push((trace.events[index], aggregate.count));
            } else {
                trace.events[kept] = trace.events[index];
                kept += 1;
            }
        }
        line.events = first..kept;
    }
    trace.events.truncate(kept);
}
