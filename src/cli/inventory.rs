//! Says what the directories of flight recorders hold.

use super::output;
use crate::base::text::{counted, grouped};
use crate::base::time_of_day::{TimeOfDay, TimeRange};
use crate::render::table::{TextTable, split_at_most};
use crate::stats::Hosts;
use crate::trace::files::label::{Fate, Label, Origin};

/// Of recordings, and of incidents. With a command's own output they fit a tall terminal.
const MOST_LISTED: usize = 8;

fn labels(hosts: &Hosts) -> impl Iterator<Item = &Label> {
    hosts.recorded.iter().filter_map(|file| file.label.as_ref())
}

/// From the earliest time that any of their files holds to the latest. `None` if there are none.
pub fn time_range(hosts: &Hosts) -> Option<TimeRange> {
    labels(hosts).map(|label| label.held).reduce(TimeRange::with)
}

/// Such as `2 recordings and 41 dumps, from ...`.
pub fn in_brief(hosts: &Hosts) -> Option<String> {
    let range = time_range(hosts)?;
    let recordings = labels(hosts).filter(|label| label.is_recording()).count();
    let dumps = hosts.recorded.len() - recordings;
    Some(format!("{} and {}, from {range}", counted(recordings, "recording"), counted(dumps, "dump")))
}

pub fn tell(hosts: &Hosts) {
    let (Some(range), Some(brief)) = (time_range(hosts), in_brief(hosts)) else { return };
    let time = |time| TimeOfDay(time).seen_from(range.end);
    output::note(&format!("The flight recorder has {brief}."));

    let recordings: Vec<&Label> = labels(hosts).filter(|label| label.is_recording()).collect();
    let (shown, rest) = split_at_most(&recordings, MOST_LISTED);
    let mut table = TextTable::new(shown);
    table.text("process", |label| &label.program.name);
    table.number("pid", |label| label.process_id);
    table.text("state", |label| match label.origin {
        Origin::Recording(Fate::Running) => "running",
        Origin::Recording(Fate::Finished) => "finished",
        _ => "did not finish",
    });
    table.number("its ring holds", |label| label.held.length());
    table.number("from", |label| time(label.held.start));
    table.number("to", |label| time(label.held.end));
    tell_table(table, rest.len(), "older recording");

    let incidents = hosts.incidents();
    let (shown, rest) = split_at_most(&incidents, MOST_LISTED);
    let mut table = TextTable::new(shown);
    table.text("process", |incident| &incident.process);
    table.text("incident", |incident| &incident.what);
    table.number("dumps", |incident| grouped(incident.dumps));
    table.number("first", |incident| time(incident.first));
    table.number("latest", |incident| time(incident.latest));
    table.optional("longest", |incident| incident.longest.nonzero());
    tell_table(table, rest.len(), "lesser incident");

    if let Some(worst) = incidents.first() {
        let (since, until) = (time(worst.onset.start), time(worst.onset.end));
        let what = if recordings.is_empty() { "newest dump" } else { "latest rings" };
        output::note(&format!(
            "Reading the {what}. For the onset of the first incident, add --since {since} --until {until}"
        ));
    }
    output::note("");
}

fn tell_table<T>(table: TextTable<T>, unlisted: usize, noun: &str) {
    const INDENT: &str = "  ";
    for line in table.lines(output::width() - INDENT.len()) {
        output::note(&format!("{INDENT}{line}"));
    }
    if unlisted > 0 {
        output::note(&format!("{INDENT}and {}", counted(unlisted, noun)));
    }
}
