//! The commands that write a file.

use std::path::Path;

use serde_json::json;
use traceme::Profile;
use traceme::group::{Events, Grouping, Root, Rule};
use traceme::stats::NO_STEPS_HINT;
use traceme::stats::op_stats::OpStats;

use crate::args::{Conversion, Group, PreferredRoot};
use crate::run::{Run, progress};
use crate::{Failure, Outcome, output};

const WARNINGS_SHOWN: usize = 20;

/// Says what was written: in JSON with these `facts`, or in a sentence on standard error, which leaves standard
/// output free to be the file.
pub fn done(as_json: bool, path: &Path, mut facts: serde_json::Value, what: &str) -> Outcome {
    if as_json {
        facts["output"] = path.to_string_lossy().into();
        return output::print(true, &facts, &"");
    }
    output::note(&format!("Wrote {}: {what}", path.display()));
    Ok(())
}

pub fn group(args: &Group) -> Outcome {
    let run = Run::find(std::slice::from_ref(&args.input))?;
    let [host] = run.hosts.list() else {
        return Err(Failure::Request(format!("{} has several hosts; group one file at a time", args.input.display())));
    };
    let mut grouping = Grouping::default();
    let preferred = args.prefer.map(|kind| match kind {
        PreferredRoot::LoopIterations => Root::LoopIterations,
        PreferredRoot::AsyncExecutor => Root::AsyncExecutor,
    });
    grouping.roots.splice(..0, preferred.into_iter().chain(args.root.clone().map(Root::Named)));
    for [parent, child, key] in args.link.as_chunks().0 {
        let child = if child == "*" { Events::Any } else { Events::Named(child.clone()) };
        grouping.rules.push(Rule::new(parent.as_str(), child, [key.as_str()]));
    }

    let bar = progress("grouping", 1);
    let mut profile = Profile::load(&host.path)?;
    let parents = args.link.iter().step_by(3);
    if let Some(name) = args.root.iter().chain(parents).find(|name| profile.events().all(|event| event.name() != *name))
    {
        return Err(Failure::Request(format!("no event is named \"{name}\"; `traceme ops` lists the names")));
    }
    let keeps_groups = profile.is_grouped() && !args.regroup && grouping == Grouping::default();
    if !keeps_groups {
        profile.regroup(&grouping);
    }
    profile.save(&args.output)?;
    drop(bar);

    profile.warnings().iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    let (steps, grouped) = (profile.steps().len(), profile.events().filter(|event| event.step().is_some()).count());
    if keeps_groups {
        output::note("The trace was grouped already and keeps its groups; --regroup replaces them.");
    } else if steps == 0 {
        output::note(NO_STEPS_HINT);
    }
    let events = profile.events().len();
    let facts = json!({ "steps": steps, "events": events, "grouped_events": grouped });
    done(args.json, &args.output, facts, &format!("{steps} steps, which hold {grouped} of {events} events"))
}

pub fn op_stats(args: &Conversion) -> Outcome {
    let run = Run::find(&args.view.paths)?;
    run.protect(&args.output)?;
    let hosts = run.hosts.list().len();
    let bar = progress("reading", hosts);
    let stats = OpStats::of_hosts(&run.hosts, || bar.inc(1))?;
    drop(bar);
    stats.save(&args.output)?;

    let diagnostics = stats.diagnostics.iter().flat_map(|all| all.errors.iter().chain(&all.warnings));
    let (shown, more): (Vec<_>, Vec<_>) = diagnostics.enumerate().partition(|(index, _)| *index < WARNINGS_SHOWN);
    shown.iter().for_each(|(_, warning)| output::note(&format!("warning: {warning}")));
    if !more.is_empty() {
        output::note(&format!("warning: {} more are in the file's diagnostics", more.len()));
    }
    let (steps, unshared) = (stats.steps().len(), stats.unshared_steps().collect::<Vec<_>>());
    let facts = json!({ "hosts": hosts, "steps": steps, "unshared_steps": unshared });
    done(args.view.json, &args.output, facts, &format!("hosts: {hosts}, steps: {steps}"))
}
