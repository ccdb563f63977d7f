//! What the hosts of a run are called: each by as little as tells it from the others.

use std::collections::{HashMap, HashSet};

use crate::base::time::Time;
use crate::base::time_of_day::TimeOfDay;
use crate::stats::hosts::list::TraceFile;
use crate::trace::files::label::Label;
use crate::trace::files::logdir;
use crate::trace::model::Piece;

/// The label of a file that is still named for its machine, as `vm.xplane.pb` and `vm.1234.xplane.pb` are.
fn label_if_unnamed(file: &TraceFile) -> Option<&Label> {
    let label = file.label.as_ref()?;
    let name = logdir::host_name(&file.path);
    let rest = name.strip_prefix(&logdir::host_name(&logdir::host_file("".as_ref(), Some(&label.hostname))))?;
    (rest.is_empty() || rest.starts_with(&format!(".{}", label.process_id))).then_some(label)
}

/// A name for each file. They all differ.
pub fn of(files: &[TraceFile]) -> Vec<String> {
    let labels: Vec<Option<&Label>> = files.iter().map(label_if_unnamed).collect();
    let processes: HashSet<_> = labels.iter().flatten().map(|label| label.process()).collect();
    let programs: HashSet<&str> = processes.iter().map(|(program, ..)| *program).collect();
    let machines: HashSet<&str> = processes.iter().map(|(_, machine, _)| *machine).collect();
    let replicas = count(processes.iter().map(|(program, machine, _)| (*program, *machine)));
    let files_of_process = count(labels.iter().flatten().map(|label| label.process()));

    let name_of = |label: &Label| {
        let (program, machine, process_id) = label.process();
        let mut name = match (programs.len(), machines.len()) {
            (_, 1) => program.to_owned(),
            (1, _) => machine.to_owned(),
            _ => format!("{program}@{machine}"),
        };
        if replicas[&(program, machine)] > 1 {
            name += &format!(".{process_id}");
        }
        if files_of_process[&label.process()] > 1 && !label.is_recording() {
            let time = label.trigger().map_or(label.held.end, |trigger| Time::from_ns(trigger.unix_ns as i64));
            name += &format!(" at {}", TimeOfDay(time));
        }
        name
    };
    let mut names = Vec::new();
    for (file, label) in files.iter().zip(&labels) {
        names.push(label.map_or_else(|| logdir::host_name(&file.path), name_of));
    }
    let uses = count(names.iter().cloned());
    for (name, file) in names.iter_mut().zip(files) {
        if uses[name] > 1 {
            *name = file.path.display().to_string();
        }
    }
    names
}

/// As [`of`], but the pieces of one process have the name that one of them would have alone.
pub fn of_processes(files: &[TraceFile], pieces: &[Option<Piece<Time>>]) -> Vec<String> {
    let mut representatives = Vec::new();
    let mut position_by_process = HashMap::new();
    let mut positions = Vec::new();
    for (file, piece) in files.iter().zip(pieces) {
        let next = representatives.len();
        let position = match (&file.label, piece) {
            (Some(label), Some(_)) => *position_by_process.entry(label.process()).or_insert(next),
            _ => next,
        };
        if position == next {
            representatives.push(file.clone());
        }
        positions.push(position);
    }
    let names = of(&representatives);
    positions.into_iter().map(|position| names[position].clone()).collect()
}

fn count<T: Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time_of_day::TimeRange;
    use crate::trace::files::label::Origin;
    use crate::trace::model::Program;

    /// Each process is its file's stem, its program, its machine and its id.
    fn names(processes: &[(&str, &str, &str, u64)]) -> Vec<String> {
        let time = TimeRange { start: Time::ZERO, end: Time::ZERO };
        let file = |&(stem, program, machine, process_id): &(&str, &str, &str, u64)| TraceFile {
            path: format!("{stem}.xplane.pb").into(),
            label: Some(Label {
                program: Program { name: program.into(), has_flight_recorder: false },
                hostname: machine.into(),
                process_id,
                whole: time,
                held: time,
                origin: Origin::Saved,
            }),
        };
        of(&Vec::from_iter(processes.iter().map(file)))
    }

    #[test]
    fn a_process_is_called_by_what_tells_it_from_the_others() {
        assert_eq!(names(&[("vm", "front", "vm", 7), ("vm.8", "back", "vm", 8)]), ["front", "back"]);
        assert_eq!(names(&[("vm", "api", "vm", 7), ("vm.8", "api", "vm", 8)]), ["api.7", "api.8"]);
        assert_eq!(names(&[("a", "train", "a", 7), ("b", "train", "b", 7)]), ["a", "b"]);
        assert_eq!(names(&[("a", "front", "a", 7), ("b", "back", "b", 7)]), ["front@a", "back@b"]);
        assert_eq!(names(&[("before", "api", "vm", 7), ("after", "api", "vm", 8)]), ["before", "after"]);
    }
}
