//! Writes links into the trace: as arrows for XProf, which draws none of its own in a grouped file, and, for custom
//! rules, so that a reader without those rules finds them again.

use super::forest::Forest;
use super::links::Cause;
use crate::xspace::names::{self, link_type};
use crate::xspace::{Flags, Stat, Trace};

const INCOMING: u64 = 1;
const OUTGOING: u64 = 2;
/// Set in the ids of our arrows, to keep them apart from a file's own.
const OUR_ID: u64 = 1 << 55;

pub fn write(trace: &mut Trace, forest: &Forest) {
    // An event holds one end of an arrow. The incoming one matters more, so it is written last.
    for direction in [OUTGOING, INCOMING] {
        for edge in &forest.edges {
            let (event, rule_key) = match direction {
                OUTGOING => (edge.producer as usize, names::RULE_PARENT),
                _ => (edge.consumer as usize, names::RULE_CHILD),
            };
            let ty = match edge.cause {
                Cause::Stats(ty @ 0..=link_type::LAST_KNOWN) | Cause::DefaultRule(ty) => ty,
                Cause::Stats(_) => link_type::GENERIC,
                Cause::CustomRule => {
                    trace.set_stat(event, Stat::uint(rule_key, edge.producer.into()));
                    link_type::GENERIC
                }
            };
            // XProf draws an async event that has an arrow as a lone marker, and the file's own arrows stay.
            let takes_arrow = |event: u32| {
                let event = &trace.events[event as usize];
                !event.flags.has(Flags::ASYNC) && trace.stat(event, names::FLOW).is_none_or(is_ours)
            };
            if takes_arrow(edge.producer) && takes_arrow(edge.consumer) {
                let flow = direction | (OUR_ID | u64::from(edge.producer)) << 2 | (ty as u64) << 58;
                trace.set_stat(event, Stat::uint(names::FLOW, flow));
            }
        }
    }
}

fn is_ours(stat: Stat) -> bool {
    stat.key == names::FLOW && stat.bits >> 34 & 0xff_ffff == OUR_ID >> 32
}

pub fn remove(trace: &mut Trace) {
    for index in 0..trace.events.len() {
        trace.remove_stats(index, is_ours);
    }
}
