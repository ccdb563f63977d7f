//! `critical-path` and `diff`.

use std::path::Path;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use traceme::stats::{Analysis, CriticalPaths, Diff, HostAnalysis, Load, Segment, StepPath, Time};

use crate::args::{CriticalPath, DiffArgs};
use crate::run::Run;
use crate::{Failure, Outcome, output};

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
    let (step, duration_ns) = (path.step().name(), path.step().duration().into());
    to_raw_value(&PathJson { step, host, duration_ns, load, segments: path.segments().collect() })
        .expect("it has no maps")
}

fn to_text(host: Option<&str>, path: StepPath, load: Load) -> String {
    let host = host.map(|host| format!("Host {}\n", traceme::stats::printable(host))).unwrap_or_default();
    let workers =
        load.worker_utilisation.map(|share| format!(", workers {:.0}% busy", 100.0 * share)).unwrap_or_default();
    format!("{host}{path:width$}Parallelism {:.2}{workers}\n", load.parallelism, width = output::width())
}

pub fn critical_path(args: &CriticalPath) -> Outcome {
    let run = Run::find(&args.view.paths)?.expecting(args.step.as_ref());
    let (as_json, has_many) = (args.view.json, run.hosts.list().len() > 1);
    let results = run.map_quietly(|host, profile| {
        let paths = CriticalPaths::of(&profile);
        let analysis = HostAnalysis::with_paths(&host.name, &profile, &paths);
        let picked: Vec<_> = match &args.step {
            Some(step) => paths.select(step).collect(),
            None => paths.steps().filter(|_| as_json && !args.summary).collect(),
        };
        let (mut json, mut text) = (Vec::new(), Vec::new());
        for (path, load) in picked.into_iter().map(|path| (path, analysis.load(path.step().id()).unwrap_or_default())) {
            if as_json {
                json.push(to_json(&host.name, path, load));
            } else {
                text.push(to_text(has_many.then_some(&host.name), path, load));
            }
        }
        (analysis, (json, text))
    })?;
    let (hosts, (json, text)): (_, (Vec<_>, Vec<_>)) = results.into_iter().unzip();
    let analysis = Analysis::new(hosts);
    if as_json && args.summary {
        let summary = serde_json::json!({
            "findings": analysis.findings(), "ops": analysis.ops(), "slow_steps": analysis.slow_steps(),
            "straggler": analysis.straggler(),
        });
        output::print(true, &summary, &"")?;
    } else if as_json || args.step.is_some() {
        output::print(as_json, &json.iter().flatten().collect::<Vec<_>>(), &text.concat().join("\n"))?;
    } else {
        output::print(false, &(), &analysis)?;
        if !analysis.comparable_steps().is_empty() {
            output::note("`--step NUMBER` shows one step's path.");
        }
    }
    output::notes(&analysis.notes());
    Ok(())
}

fn analyse(path: &Path) -> Outcome<Analysis> {
    let hosts = Run::find(&[path.into()])?.map_quietly(|host, profile| HostAnalysis::of(&host.name, &profile))?;
    let analysis = Analysis::new(hosts);
    let notes = analysis.notes().into_iter().filter(|note| note != traceme::stats::INFERRED_WAITS);
    notes.for_each(|note| output::note(&format!("{}: {note}", path.display())));
    Ok(analysis)
}

pub fn diff(args: &DiffArgs) -> Outcome {
    let diff = Diff::new(&analyse(&args.before)?, &analyse(&args.after)?);
    output::print_for_a_gate(args.json, &diff, &diff)?;
    let Some(limit) = args.fail_above else { return Ok(()) };
    if diff.gated().next().is_none() {
        return Err(Failure::Request(
            "the runs have no kind of step in common, so --fail-above has nothing to judge".into(),
        ));
    }
    match diff
        .gated()
        .filter(|change| change.grew_by_more_than(limit))
        .max_by_key(|change| change.after - change.before)
    {
        Some(worst) => {
            let what =
                if diff.total.is_some() { "total time".into() } else { format!("the median \"{}\" step", worst.name) };
            Err(Failure::Gate(format!("{what} grew from {} to {}, by more than {limit}%", worst.before, worst.after)))
        }
        None => Ok(()),
    }
}
