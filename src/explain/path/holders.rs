//! What a thread did while the critical path waited for it.

use std::cmp::Reverse;
use std::ops::Range;

use super::piece::{PathPiece, job_name, label};
use super::segment::{Holder, Relation, SegmentKind};
use crate::Profile;
use crate::base::time::Time;
use crate::explain::edges::{outwards, overlap};
use crate::trace::model::Flags;

/// Behind a long queue, only the latest jobs are named: every step in it would otherwise list all before it.
const MOST_JOBS: usize = 256;
const MOST_NAMES: usize = 8;

/// What the piece's thread did in `window` instead, the longest first.
pub fn during<'a>(profile: &'a Profile, piece: &PathPiece, window: Range<i64>) -> Vec<Holder<'a>> {
    let trace = &profile.trace;
    let waiter = piece.event as usize;
    if piece.kind == SegmentKind::Run {
        return Vec::new();
    }
    let holding_poll = piece.blame.filter(|blame| blame.relation == Relation::HeldBy).map(|blame| blame.other as usize);
    if trace.events[waiter].flags.has(Flags::ASYNC) {
        // A task is on no thread, so only the walk can tell.
        let holder = |poll: usize| Holder {
            name: label(trace, job_name(trace, poll)),
            duration: Time::from_ps(overlap(&trace.events[poll], &window)),
        };
        return Vec::from_iter(holding_poll.map(holder));
    }
    let line = &trace.lines[trace.line_index(waiter)].events;
    let started = trace.events[line.clone()].partition_point(|event| event.start < window.end);

    let mut holders: Vec<Holder> = Vec::new();
    // The jobs are taken from the last to the first.
    let mut unvisited = line.start..line.start + started;
    for _ in 0..MOST_JOBS {
        let Some(latest) = unvisited.next_back() else { break };
        let Some(outermost) = outermost_round(profile, latest, waiter) else { continue };
        let job = &trace.events[outermost];
        if job.end() <= window.start {
            break;
        }
        unvisited.end = outermost;

        // Of a poll, the innermost task that took most of the time says more than the one that was spawned.
        let is_in_job = |poll: &usize| (outermost..=latest).contains(poll);
        let name = label(trace, job_name(trace, holding_poll.filter(is_in_job).unwrap_or(outermost)));
        let duration = Time::from_ps(overlap(job, &window));
        match holders.iter_mut().find(|holder| holder.name == name) {
            Some(holder) => holder.duration += duration,
            None => holders.push(Holder { name, duration }),
        }
    }
    holders.retain(|holder| holder.duration.ns() > 0);
    holders.sort_by_key(|holder| Reverse(holder.duration));
    holders.truncate(MOST_NAMES);
    holders.shrink_to_fit();
    holders
}

/// The outermost scope round `inner` that is not round the waiter too. Those, such as a worker's loop, explain nothing.
fn outermost_round(profile: &Profile, inner: usize, waiter: usize) -> Option<usize> {
    let events = &profile.trace.events;
    let encloses_waiter = |event: usize| event <= waiter && events[event].end() >= events[waiter].end();
    outwards(profile.forest(), inner).take_while(|event| !encloses_waiter(*event)).last()
}
