//! What one piece of a flight recorder's story tells the piece before it, so that an export has each event once.
//!
//! A process's pieces are exported from the latest back, as a later one knows how an open event ended. Each file turns
//! the clock's ticks into time by its own readings, so two files give one event slightly different times.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::selection::Selection;
use crate::base::time::Time;
use crate::trace::model::{Flags, Seam, Str, Trace};

/// Two files agree on an event's time to well within this.
const TOLERANCE_PS: i64 = 1_000_000_000;

#[derive(Default)]
pub struct Handover {
    /// The Unix time at which the later piece took over.
    seam: Option<Time>,
    /// The events that were open at that time, and have been exported.
    open: Vec<OpenEvent>,
}

struct OpenEvent {
    name: String,
    start: Time,
    id: i64,
}

/// An event that a later piece may have too. They sort by name, and then by start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    name: Str,
    start: i64,
    index: usize,
}

impl Handover {
    /// Ends the piece where the later one took over, and moves its start to a moment that no event ends near.
    pub fn settle_seams(&mut self, trace: &mut Trace) {
        let Some(mut piece) = trace.piece else { return };
        let later_took_over = self.seam.take().and_then(|time| event_time(trace, time));
        if let (Some(end), Some(at)) = (&mut piece.end, later_took_over) {
            end.at = at;
        }
        if let Some(start) = piece.start.as_mut().filter(|start| !start.is_gap()) {
            start.at = start.at.min(piece.end.map_or(i64::MAX, |end| end.at));
            start.at = quiet_moment(trace, *start);
            self.seam = trace.unix_time(start.at);
        }
        trace.piece = Some(piece);
    }

    /// The events that a later piece has exported, by their indices, with the ids that they were given there.
    pub fn repeated_in(&self, trace: &Trace) -> HashMap<usize, i64> {
        let mut repeated = HashMap::default();
        let Some(piece) = trace.piece.filter(|_| !self.open.is_empty()) else { return repeated };
        let end = piece.end.map_or(trace.held().end, |seam| seam.at);
        let mut candidates = BTreeSet::new();
        for (index, event) in trace.events.iter().enumerate() {
            if event.end() > end || event.flags.has(Flags::UNFINISHED) {
                candidates.insert(Candidate { name: trace.op_of(event), start: event.start, index });
            }
        }
        for open in &self.open {
            if let Some(same) = open.nearest(trace, &candidates) {
                candidates.remove(&same);
                repeated.insert(same.index, open.id);
            }
        }
        repeated
    }

    /// Notes the events of this piece that began in an earlier one.
    pub fn pass_on(&mut self, selection: &Selection) {
        let trace = &selection.profile.trace;
        let Some(seam) = trace.piece.and_then(|piece| piece.start) else { return self.open.clear() };
        for (index, event) in trace.events.iter().enumerate() {
            if event.start <= seam.at
                && event.end() > seam.at
                && selection.sieve.keeps(trace, index)
                && let Some(start) = trace.unix_time(event.start)
            {
                let name = trace.strings[trace.op_of(event)].into();
                self.open.push(OpenEvent { name, start, id: selection.id_of(index) });
            }
        }
        if let Some(seam) = trace.unix_time(seam.at) {
            self.open.retain(|open| open.start <= seam);
        }
    }
}

impl OpenEvent {
    /// The candidate of its name that starts nearest to it, within the tolerance.
    fn nearest(&self, trace: &Trace, candidates: &BTreeSet<Candidate>) -> Option<Candidate> {
        let own = Candidate { name: trace.strings.find(&self.name)?, start: event_time(trace, self.start)?, index: 0 };
        let neighbours = [candidates.range(..own).next_back(), candidates.range(own..).next()];
        let distance = |candidate: &Candidate| candidate.start.abs_diff(own.start);
        let of_its_name = neighbours.into_iter().flatten().copied().filter(|candidate| candidate.name == own.name);
        of_its_name.min_by_key(distance).filter(|nearest| distance(nearest) <= TOLERANCE_PS as u64)
    }
}

fn event_time(trace: &Trace, unix_time: Time) -> Option<i64> {
    trace.event_time(unix_time.ns() as i64)
}

/// The middle of the longest stretch shortly before the seam in which no event ends. Both files then agree on which side
/// of it each event ends.
fn quiet_moment(trace: &Trace, seam: Seam) -> i64 {
    let earliest = seam.at.saturating_sub(TOLERANCE_PS).max(seam.later_start).min(seam.at);
    let mut ends = vec![earliest, seam.at];
    ends.extend(trace.events.iter().map(|event| event.end()).filter(|end| (earliest..seam.at).contains(end)));
    ends.sort_unstable();
    let longest = ends.windows(2).max_by_key(|pair| pair[1] - pair[0]);
    longest.map_or(seam.at, |pair| pair[0].midpoint(pair[1]))
}
