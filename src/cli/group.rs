//! `group`.

use super::neighbours::{Replaced, replaced_by};
use crate::stats::PartRead;
use crate::stats::summary::author::Author;
use crate::stats::summary::note::Note;
use crate::trace::group::{Events, Grouping, Root, Rule};
use crate::{Period, Profile};
use serde_json::json;

use super::args::{GroupArgs, PreferredRoot};
use super::failure::{Failure, Outcome};
use super::input::{Input, protect_traces_from};
use super::output;

pub fn run(args: &GroupArgs) -> Outcome {
    let input = Input::find(&[&args.input], &args.period)?;
    let [host] = input.hosts.list() else {
        return Err(Failure::Request(format!("{} has several hosts; group one file at a time", args.input.display())));
    };
    let is_whole = args.period.to_period() == Period::default();
    if !is_whole {
        // The rest of the trace would be lost for good.
        input.protect_from(&args.output)?;
    }
    if replaced_by(&args.output) == Replaced::PartOfTrace {
        return protect_traces_from(&args.output);
    }
    let grouping = grouping(args);

    let bar = output::progress("grouping", 1);
    let mut profile = host.load_uncut()?;
    host.require_events(&profile)?;
    if let Some(root) = &args.root {
        require_event(&profile, root)?;
    }
    for [parent, _child, _key] in links(args) {
        require_event(&profile, parent)?;
    }
    let keeps_groups = profile.is_grouped() && !args.regroup && grouping == Grouping::default();
    if !keeps_groups {
        profile.regroup(&grouping);
    }
    let warnings = profile.warnings().to_vec();
    let mut profile = profile.cut();
    let part = PartRead::of(&profile.trace);
    // A file has no period, so a warning in it tells its later readers.
    if let Some(PartRead { since, until, trace_length }) = part {
        profile.trace.warnings.push(format!("this file holds only {since} to {until} of a trace of {trace_length}"));
    }
    profile.save(&args.output)?;
    drop(bar);

    output::notes(part.map(|part| Note::Period { parts: vec![part] }.to_string()).as_slice());
    output::warnings(&warnings);
    let steps = profile.steps().len();
    if keeps_groups {
        output::note("The trace was grouped already and keeps its groups; --regroup replaces them.");
    } else if steps == 0 && is_whole {
        output::note(&Note::NoSteps(Author::of(&profile.trace)).to_string());
    }
    let events = profile.events().len();
    let grouped = profile.events().filter(|event| event.step().is_some()).count();
    let facts = json!({ "steps": steps, "events": events, "grouped_events": grouped });
    output::wrote(args.json, &args.output, facts, &format!("{steps} steps, which hold {grouped} of {events} events"))
}

/// Each `--link PARENT CHILD KEY`.
fn links(args: &GroupArgs) -> &[[String; 3]] {
    let (links, _) = args.link.as_chunks();
    links
}

fn grouping(args: &GroupArgs) -> Grouping {
    let mut grouping = Grouping::default();
    if let Some(name) = &args.root {
        grouping.roots.insert(0, Root::Named(name.clone()));
    }
    match args.prefer {
        Some(PreferredRoot::LoopIterations) => grouping.roots.insert(0, Root::LoopIterations),
        Some(PreferredRoot::AsyncExecutor) => grouping.roots.insert(0, Root::AsyncExecutor),
        None => {}
    }
    for [parent, child, key] in links(args) {
        let child = if child == "*" { Events::Any } else { Events::Named(child.clone()) };
        grouping.rules.push(Rule::new(parent.as_str(), child, [key.as_str()]));
    }
    grouping
}

fn require_event(profile: &Profile, name: &str) -> Outcome {
    if profile.events().any(|event| event.name() == name) {
        return Ok(());
    }
    Err(Failure::Request(format!("no event is named \"{name}\"; `traceme ops` lists the names")))
}
