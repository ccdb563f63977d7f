//! `group`.

use std::fs;
use std::path::Path;

use super::neighbours::{Replaced, replaced_by};
use crate::base::text::counted;
use crate::stats::summary::author::Author;
use crate::stats::summary::note::Note;
use crate::stats::{Host, PartRead};
use crate::trace::files::logdir;
use crate::trace::group::{Events, Grouping, Root, Rule};
use crate::{Error, Profile};
use serde_json::json;

use super::args::{GroupArgs, PreferredRoot};
use super::failure::{Failure, Outcome};
use super::input::{Input, protect_traces_from};
use super::output;

pub fn run(args: &GroupArgs) -> Outcome {
    let input = Input::find(&[&args.input], &args.period)?;
    if let [host] = input.hosts.list() {
        let (facts, description) = group_host(args, &input, host, &args.output)?;
        return output::wrote(args.json, &args.output, facts, &description);
    }
    if logdir::is_trace(&args.output) || args.output.is_file() {
        let hosts = counted(input.host_count(), "host");
        return Err(Failure::Request(format!(
            "{} has {hosts}; give -o a directory for their files",
            args.input.display()
        )));
    }
    fs::create_dir_all(&args.output).map_err(|cause| Error::Write { path: args.output.clone(), cause })?;
    let mut files = Vec::new();
    for host in input.hosts.list() {
        let file = logdir::host_file(&args.output, Some(&host.name));
        let (mut facts, description) = group_host(args, &input, host, &file)?;
        if !args.json {
            output::note(&format!("Wrote {}: {description}", file.display()));
        }
        facts["output"] = file.to_string_lossy().into();
        files.push(facts);
    }
    if args.json { output::print_json(&files) } else { Ok(()) }
}

/// Writes one host's file. Returns what it holds, as JSON and in words.
fn group_host(args: &GroupArgs, input: &Input, host: &Host, file: &Path) -> Outcome<(serde_json::Value, String)> {
    let is_whole = args.period.is_everything();
    if !is_whole {
        // The rest of the trace would be lost for good.
        input.protect_from(file)?;
    }
    if replaced_by(file) == Replaced::PartOfTrace {
        protect_traces_from(file)?;
    }
    let grouping = grouping(args);

    let bar = output::progress("grouping", 1);
    let mut profile = host.load_uncut()?;
    // Of several hosts, some may well lack an event.
    if input.host_count() == 1 {
        host.require_events(&profile)?;
        for name in args.root.iter().chain(links(args).iter().map(|[parent, ..]| parent)) {
            require_event(&profile, name)?;
        }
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
    profile.save(file)?;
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
    Ok((facts, format!("{steps} steps, which hold {grouped} of {events} events")))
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
