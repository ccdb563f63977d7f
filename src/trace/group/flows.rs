//! Writes links into the trace: as arrows for XProf, which draws none of its own in a grouped file, and, for custom
//! rules, so that a reader without those rules finds them again.
//!
//! An end of an arrow is a `flow` stat:
//!
//! | Bits | Hold |
//! |---|---|
//! | 0 to 1 | the direction |
//! | 2 to 57 | the arrow's id |
//! | 58 to 63 | the link type |

use super::links::{Edge, LinkOrigin};
use crate::trace::model::{Flags, Stat, Trace, names};

#[derive(Clone, Copy)]
enum Direction {
    Incoming = 1,
    Outgoing = 2,
}

const ID_SHIFT: u32 = 2;
const ID_BITS: u32 = 56;
const TYPE_SHIFT: u32 = ID_SHIFT + ID_BITS;
/// The id of an arrow of ours is this plus its producer's index, which keeps it apart from a file's own.
const OUR_FIRST_ID: u64 = 1 << (ID_BITS - 1);

pub fn write(trace: &mut Trace, edges: &[Edge]) {
    // A producer's stats are searched once, however many consumers it has.
    let by_producer = || edges.chunk_by(|a, b| a.producer == b.producer && a.kind == b.kind);
    for edges in by_producer() {
        mark_producer(trace, edges);
    }
    // An event holds one end of an arrow. The incoming one matters more, so it is written last.
    for edges in by_producer() {
        mark_consumers(trace, edges);
    }
}

fn mark_producer(trace: &mut Trace, edges: &[Edge]) {
    let edge = edges[0];
    let has_arrow = takes_arrow(trace, edge.producer) && edges.iter().any(|edge| takes_arrow(trace, edge.consumer));
    if edge.kind.cause == LinkOrigin::CustomRule {
        trace.set_stat(edge.producer as usize, Stat::uint(names::RULE_PARENT, edge.producer.into()));
    }
    if has_arrow {
        trace.set_stat(edge.producer as usize, arrow_end(edge, Direction::Outgoing));
    }
}

fn mark_consumers(trace: &mut Trace, edges: &[Edge]) {
    let producer_takes_arrow = takes_arrow(trace, edges[0].producer);
    for &edge in edges {
        if edge.kind.cause == LinkOrigin::CustomRule {
            trace.set_stat(edge.consumer as usize, Stat::uint(names::RULE_CHILD, edge.producer.into()));
        }
        if producer_takes_arrow && takes_arrow(trace, edge.consumer) {
            trace.set_stat(edge.consumer as usize, arrow_end(edge, Direction::Incoming));
        }
    }
}

fn arrow_end(edge: Edge, direction: Direction) -> Stat {
    let id = OUR_FIRST_ID + u64::from(edge.producer);
    let arrow_type = u64::from(edge.kind.arrow_type);
    Stat::uint(names::FLOW, (arrow_type << TYPE_SHIFT) | (id << ID_SHIFT) | direction as u64)
}

/// Whether an event may get an arrow. XProf would draw an async one as a lone marker, and a file's own arrows stay.
fn takes_arrow(trace: &Trace, event: u32) -> bool {
    let event = &trace.events[event as usize];
    !event.flags.has(Flags::ASYNC) && trace.stat(event, names::FLOW).is_none_or(is_our_arrow)
}

pub fn is_our_arrow(stat: Stat) -> bool {
    let id = (stat.bits >> ID_SHIFT) % (1 << ID_BITS);
    stat.key == names::FLOW && (OUR_FIRST_ID..=OUR_FIRST_ID + u64::from(u32::MAX)).contains(&id)
}
