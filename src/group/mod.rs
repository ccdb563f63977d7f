//! Grouping events into steps, and the rules and roots that steer it.
//!
//! Every event may have a parent by nesting and a parent by a link. A link comes from a producer and consumer pair
//! (see [`Link`](crate::Link)) or from a [`Rule`], and beats nesting. Each [`Root`] and all below it is one step.
//!
//! An executor that passes a step id around needs no links, only a rule:
//!
//! ```
//! use traceme::group::{Grouping, Rule};
//! use traceme::{HostTracer, Options, trace_me, trace_step};
//!
//! let tracer = HostTracer::start(Options::default())?;
//! for step_id in [41, 42] {
//!     trace_step!("run", step_id, step_id = step_id);
//!     std::thread::spawn(move || {
//!         trace_me!("node", step_id);
//!     })
//!     .join()
//!     .unwrap();
//! }
//! let mut profile = tracer.stop();
//!
//! let mut grouping = Grouping::default();
//! grouping.rules.push(Rule::new("run", "node", ["step_id"]));
//! profile.regroup(&grouping);
//!
//! let nodes = profile.events().filter(|event| event.name() == "node");
//! assert!(nodes.map(|node| node.step().unwrap().name()).eq(["run 41", "run 42"]));
//! # Ok::<(), traceme::Error>(())
//! ```

mod derived;
mod eager;
mod flows;
mod forest;
mod links;
mod regions;
mod roots;
mod rules;
mod steps;

pub(crate) use forest::Forest;
pub use rules::{Events, Grouping, Root, Rule};

use crate::xspace::{Flags, Trace, names};

/// Groups a trace, replacing any groups that it has.
pub(crate) fn group(trace: &mut Trace, grouping: &Grouping) -> Forest {
    if trace.is_grouped {
        ungroup(trace);
    }
    regions::join(trace);
    let forest = Forest::new(trace, &grouping.rules);
    let roots = roots::find(trace, &forest, &grouping.roots);
    steps::assign(trace, &forest, roots);
    derived::follow_kernels(trace);
    eager::mark(trace, &forest);
    flows::write(trace, &forest);
    trace.is_grouped = true;
    forest
}

fn ungroup(trace: &mut Trace) {
    for index in 0..trace.events.len() {
        trace.remove_stats(index, |stat| {
            matches!(stat.key, names::GROUP_ID | names::STEP_NAME | names::RULE_PARENT | names::RULE_CHILD)
        });
        let event = &mut trace.events[index];
        (event.group, event.flags) = (0, event.flags.without(Flags::IMPLIED_GROUP | Flags::RULE_LINK));
    }
    flows::remove(trace);
    trace.groups.clear();
}
