//! `critical-path`.

use crate::base::text::printable;
use crate::base::time::Time;
use crate::explain::compare::{Analysis, HostAnalysis, Load};
use crate::explain::path::{CriticalPaths, PathFinder, Segment, StepPath};
use crate::stats::StepSelector;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::args::{CriticalPathArgs, ViewArgs};
use super::failure::Outcome;
use super::input::Input;
use super::output;

pub fn run(args: &CriticalPathArgs) -> Outcome {
    let step = args.step.as_ref();
    let input = Input::find(&args.view.paths, &args.view.period)?.with_symbols(&args.symbols).expecting(step);
    let analysis = if args.view.json && !args.summary {
        let (analysis, paths) = analyse_and_describe(&input, step, to_json)?;
        output::print_json(&paths)?;
        analysis
    } else if step.is_some() {
        let has_several_hosts = input.host_count() > 1;
        let describe =
            |host: &str, path: StepPath, load| to_text(&args.view, has_several_hosts.then_some(host), path, load);
        let (analysis, paths) = analyse_and_describe(&input, step, describe)?;
        output::print_text(&paths.join("\n"))?;
        analysis
    } else {
        let analysis = Analysis::new(input.map(|host, profile| HostAnalysis::of(&host.name, &profile))?);
        print_summary(&analysis, &args.view)?;
        analysis
    };
    output::notes(&analysis.notes());
    Ok(())
}

fn print_summary(analysis: &Analysis, view: &ViewArgs) -> Outcome {
    if view.json {
        return output::print_json(&json!({
            "situation": analysis.situation(),
            "findings": analysis.findings(),
            "ops": analysis.ops(),
            "slow_steps": analysis.slow_steps(),
            "slow_groups": analysis.slow_groups(),
            "straggler": analysis.straggler(),
        }));
    }
    output::print_text(&view.fitted(analysis))?;
    if !analysis.kinds().is_empty() {
        output::note("`--step NUMBER` shows one step's path.");
    }
    Ok(())
}

/// The run's analysis, and what `describe` makes of the path of each picked step, or with no selector, of every step.
/// A path must be described while its host's trace is loaded.
fn analyse_and_describe<T: Send>(
    input: &Input,
    selector: Option<&StepSelector>,
    describe: impl Fn(&str, StepPath, Load) -> T + Sync,
) -> Outcome<(Analysis, Vec<T>)> {
    let by_host = input.map(|host, profile| {
        let finder = PathFinder::new(&profile);
        let analysis = HostAnalysis::with_finder(&host.name, &finder);
        let describe_path = |path: StepPath| {
            let load = analysis.load(path.step().id()).unwrap_or_default();
            describe(&host.name, path, load)
        };
        let descriptions: Vec<T> = CriticalPaths::of_picked(&finder, selector).steps().map(describe_path).collect();
        (analysis, descriptions)
    })?;
    let mut hosts = Vec::new();
    let mut all_descriptions = Vec::new();
    for (analysis, descriptions) in by_host {
        hosts.push(analysis);
        all_descriptions.extend(descriptions);
    }
    Ok((Analysis::new(hosts), all_descriptions))
}

#[derive(Serialize)]
struct PathJson<'a> {
    step: &'a str,
    host: &'a str,
    duration_ns: Time,
    #[serde(flatten)]
    load: Load,
    segments: Vec<Segment<'a>>,
}

fn to_json(host: &str, path: StepPath, load: Load) -> Box<RawValue> {
    let json = PathJson {
        step: path.step().name(),
        host,
        duration_ns: path.step().duration().into(),
        load,
        segments: path.segments().collect(),
    };
    to_raw_value(&json).expect("all its keys are strings")
}

fn to_text(view: &ViewArgs, host: Option<&str>, path: StepPath, load: Load) -> String {
    let mut text = String::new();
    if let Some(host) = host {
        text += &format!("Host {}\n", printable(host));
    }
    text += &view.fitted(&path);
    text += &format!("Parallelism {:.2}", load.parallelism);
    if let Some(share) = load.worker_utilisation {
        text += &format!(", {:.0}% of the workers' time", 100.0 * share);
    }
    if let Some(cpu) = load.cpu {
        text += &format!(", {cpu} of CPU time");
    }
    if let Some(cpu) = load.cpu_without_scopes.filter(|cpu| *cpu > Time::ZERO) {
        text += &format!(" ({cpu} of it on threads without scopes)");
    }
    text + "\n"
}
