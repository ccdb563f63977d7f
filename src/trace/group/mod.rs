//! Grouping events into steps. `docs/reference/grouping.md` says how they are found.
//!
//! An executor that passes a step id around needs no links and no `trace_step!`, only a rule and a root:
//!
//! ```
//! use traceme::group::{Grouping, Rule};
//! use traceme::{HostTracer, Options, trace_me};
//!
//! let tracer = HostTracer::start(Options::default())?;
//! for step_id in [41, 42] {
//!     trace_me!("run", step_id);
//!     let worker = std::thread::spawn(move || {
//!         trace_me!("node", step_id);
//!         trace_me!("multiply");
//!     });
//!     worker.join().unwrap();
//! }
//! let mut profile = tracer.stop();
//!
//! let mut grouping = Grouping::default();
//! grouping.rules.push(Rule::new("run", "node", ["step_id"]));
//! grouping.roots.insert(0, "run".into());
//! profile.regroup(&grouping);
//!
//! let work = profile.events().filter(|event| event.name() == "multiply");
//! assert!(work.map(|event| event.step().unwrap().name()).eq(["run 0", "run 1"]));
//! # Ok::<(), traceme::Error>(())
//! ```
//!
//! If your nodes have many names, put [`Events::Any`] in place of `"node"`. Rules and roots go by an event's name,
//! whichever call site recorded it. A named event that lacks the argument inherits it from the scopes around it.
//!
//! A saved file holds the steps and the links, so only regrouping it needs your rules. It does not store a step's kind
//! or an inherited number, so a reader takes them from the step's name. An inherited number that equals the step's id
//! then reads as none.

mod cut;
mod devices;
mod eager;
mod ends;
mod flows;
mod forest;
mod inherited;
mod links;
mod order;
mod peers;
mod regions;
mod roots;
mod rule_links;
mod rules;
mod step_names;
mod steps;
mod tpu_steps;

pub(crate) use cut::cut;
#[cfg(feature = "analysis")]
pub(crate) use forest::Slot;
pub(crate) use forest::{Forest, GroupEdge};
pub use rules::{Events, Grouping, Root, Rule};

use self::links::Linker;
use self::order::TopDown;
use super::model::{Flags, Shares, Stat, Trace, names};

/// What a trace is grouped for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Anything,
    /// Statistics only. Nobody will see or save the events, so links need not be written into them.
    Statistics,
}

/// Groups a trace, replacing any groups that it has. Returns what it worked out on the way, for later analysis.
pub(crate) fn group(trace: &mut Trace, grouping: &Grouping, purpose: Purpose) -> (Forest, Shares) {
    if trace.is_grouped {
        ungroup(trace);
    }
    regions::join(trace);
    // Nothing below adds an event or changes its times.
    let shares = Shares::of(trace);
    let (linker, top_down) = link(trace, &shares, &grouping.rules);
    let Linker { forest, edges } = linker;
    let roots = roots::find(trace, &forest, &grouping.roots);
    steps::assign(trace, &forest, &top_down, roots);
    peers::join(trace);
    step_names::assign(trace, &forest);
    trace.widen_virtual_roots();
    tpu_steps::start(trace);
    devices::follow(trace);
    eager::mark(trace, &forest, &top_down);
    drop(top_down);
    if purpose == Purpose::Anything {
        flows::write(trace, &edges);
    }
    trace.is_grouped = true;
    (forest, shares)
}

/// Builds the forest of a trace that was already grouped. Any custom rules have left their links in its stats.
pub(crate) fn forest_by_default_rules(trace: &Trace, shares: &Shares) -> Forest {
    let (linker, _) = link(trace, shares, &rules::DEFAULT_RULES);
    linker.forest
}

fn link(trace: &Trace, shares: &Shares, rules: &[Rule]) -> (Linker, TopDown) {
    let mut linker = Linker::new(Forest::by_nesting(trace, shares));
    linker.link_by_stats(trace, shares);
    rule_links::apply(trace, &mut linker, rules);
    let top_down = order::break_cycles_and_sort(trace, &mut linker);
    (linker, top_down)
}

fn ungroup(trace: &mut Trace) {
    let is_from_grouping = |stat: Stat| {
        matches!(stat.key, names::GROUP_ID | names::STEP_NAME | names::RULE_PARENT | names::RULE_CHILD)
            || flows::is_our_arrow(stat)
    };
    for index in 0..trace.events.len() {
        trace.remove_stats(index, is_from_grouping);
        let event = &mut trace.events[index];
        event.group = 0;
        event.flags = event.flags.without(Flags::IMPLIED_GROUP | Flags::RULE_LINK);
    }
    trace.groups.clear();
    trace.peers.clear();
}
