//! `critical-path`.

use std::cmp::Reverse;
use std::io;

use parking_lot::Mutex;
use serde::{Serialize, Serializer};
use serde_json::json;
use serde_json::value::to_raw_value;

use super::args::{CriticalPathArgs, ViewArgs};
use super::failure::Outcome;
use super::input::Input;
use super::output::{self, JsonLines};
use crate::base::parallel::with_threads;
use crate::base::text::{counted, printable};
use crate::base::time::Time;
use crate::explain::compare::{Analysis, HostAnalysis, Load};
use crate::explain::path::{CriticalPaths, PathFinder, StepPath};
use crate::stats::StepSelector;

/// Of the steps that a search finds. One request's steps in a few services fit in that.
const MOST_PATHS_FOUND: usize = 10;

/// One step's path, as text or as JSON.
struct Described<T> {
    host: String,
    id: i64,
    start_time: Option<Time>,
    duration: Time,
    description: T,
}

pub fn run(args: &CriticalPathArgs) -> Outcome {
    let selector = args.steps.selector();
    let selector = selector.as_ref();
    let input = Input::with_steps(&args.view.paths, &args.view.period, selector)?.with_symbols(&args.symbols);
    let input = input.of_kind(args.kind.as_ref()).split_by(&args.split_by);
    let analysis = if args.view.json && !args.summary {
        print_json_paths(&input, selector)?
    } else if let Some(selector) = selector {
        print_paths(&input, selector, &args.view)?
    } else {
        let analysis = Analysis::new(input.map(|host, profile| HostAnalysis::of(&host.name, &profile))?);
        print_summary(&analysis, &args.view)?;
        analysis
    };
    output::time_range(analysis.hosts.iter().map(|host| &host.summary).filter(|_| selector.is_none()));
    output::notes(&analysis.notes());
    Ok(())
}

fn print_summary(analysis: &Analysis, view: &ViewArgs) -> Outcome {
    if view.json {
        return output::print_json(&json!({
            "situation": analysis.situation(),
            "findings": analysis.findings(),
            "ops": analysis.path_ops(),
            "slow_steps": analysis.slow_steps(),
            "slow_groups": analysis.slow_groups(),
            "failures": analysis.failures(),
            "straggler": analysis.straggler(),
        }));
    }
    output::print_text(&view.fitted(analysis))?;
    if !analysis.kinds().is_empty() {
        output::note("`--step NUMBER` shows one step's path.");
    }
    Ok(())
}

/// The JSON is many times the size of its trace, so it is printed as it is made, by one host after another. Only what a
/// search finds is held, to be put in order.
fn print_json_paths(input: &Input, selector: Option<&StepSelector>) -> Outcome<Analysis> {
    let list = Mutex::new(JsonLines::new());
    let analysis = if selector.is_some_and(StepSelector::is_search) {
        let to_json = |host: &str, path: StepPath, load| to_raw_value(&PathJson::new(host, path, load));
        let (analysis, paths) = analyse_and_describe(input, selector, to_json)?;
        for path in paths {
            list.lock().push(&path.description.map_err(io::Error::from)?)?;
        }
        analysis
    } else {
        let print = |host: &str, path: StepPath, load| list.lock().push(&PathJson::new(host, path, load));
        let (analysis, paths) = with_threads(1, || analyse_and_describe(input, selector, print))?;
        paths.into_iter().try_for_each(|path| path.description)?;
        analysis
    };
    list.into_inner().finish()?;
    Ok(analysis)
}

/// Each picked step's path. Those that a search found also say why they were slow.
fn print_paths(input: &Input, selector: &StepSelector, view: &ViewArgs) -> Outcome<Analysis> {
    let (analysis, mut paths) = analyse_and_describe(input, Some(selector), |_, path, load| to_text(view, path, load))?;
    let found = paths.len();
    if selector.is_search() && found > MOST_PATHS_FOUND {
        paths.sort_by_key(|path| Reverse(path.duration));
        paths.truncate(MOST_PATHS_FOUND);
        paths.sort_by_key(|path| path.start_time);
    }
    let steps = analysis.run.index();
    let mut texts = Vec::new();
    for path in &paths {
        let mut text = String::new();
        if input.host_count() > 1 {
            text += &format!("Host {}\n", printable(&path.host));
        }
        if let Some(step) = steps.find(&path.host, path.id).filter(|_| selector.is_search()) {
            text += &format!("{}\n", printable(&analysis.verdict_on(step)));
        }
        texts.push(text + &path.description);
    }
    output::print_text(&texts.join("\n"))?;
    if paths.len() < found {
        output::note(&format!("These are the slowest of {}; `traceme steps` lists them.", counted(found, "such step")));
    }
    Ok(analysis)
}

/// The run's analysis, and what `describe` makes of the path of each picked step, or with no selector, of every step.
/// A path must be described while its host's trace is loaded. Those that a search finds are in order of their start.
fn analyse_and_describe<T: Send>(
    input: &Input,
    selector: Option<&StepSelector>,
    describe: impl Fn(&str, StepPath, Load) -> T + Sync,
) -> Outcome<(Analysis, Vec<Described<T>>)> {
    let by_host = input.map(|host, profile| {
        let is_dump = host.label.as_ref().is_some_and(|label| label.trigger().is_some());
        if is_dump && selector.is_some_and(|selector| !selector.occurs_in(&profile)) {
            return None;
        }
        let finder = PathFinder::new(&profile);
        let analysis = HostAnalysis::with_finder(&host.name, &finder);
        let describe_path = |path: StepPath| {
            let step = path.step();
            Described {
                host: host.name.clone(),
                id: step.id(),
                start_time: step.start_unix_time(),
                duration: step.duration().into(),
                description: describe(&host.name, path, analysis.load(step.id()).unwrap_or_default()),
            }
        };
        let mut paths = Vec::new();
        CriticalPaths::visit_picked(&finder, selector, |path| paths.push(describe_path(path)));
        Some((analysis, paths))
    })?;
    let mut hosts = Vec::new();
    let mut all_paths = Vec::new();
    for (analysis, paths) in by_host.into_iter().flatten() {
        hosts.push(analysis);
        all_paths.extend(paths);
    }
    if selector.is_some_and(StepSelector::is_search) {
        all_paths.sort_by_key(|path| path.start_time);
    }
    Ok((Analysis::new(hosts), all_paths))
}

#[derive(Serialize)]
struct PathJson<'a> {
    step: &'a str,
    host: &'a str,
    start_unix_ns: Option<Time>,
    duration_ns: Time,
    #[serde(flatten)]
    load: Load,
    #[serde(serialize_with = "serialize_segments")]
    segments: StepPath<'a>,
}

impl<'a> PathJson<'a> {
    fn new(host: &'a str, path: StepPath<'a>, load: Load) -> Self {
        Self {
            step: path.step().name(),
            host,
            start_unix_ns: path.step().start_unix_time(),
            duration_ns: path.step().duration().into(),
            load,
            segments: path,
        }
    }
}

fn serialize_segments<S: Serializer>(path: &StepPath, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(path.segments())
}

fn to_text(view: &ViewArgs, path: StepPath, load: Load) -> String {
    let mut text = view.fitted(&path);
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
