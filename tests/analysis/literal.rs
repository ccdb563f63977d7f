//! Traces written out as text, with literal timestamps.
//!
//! `name[start,duration]{key=value,...}` is an event, in nanoseconds; quote a name with spaces in `'`. `/` starts
//! another line, and `#plane{key=value}` another plane. `P(type,id)` and `C(type,id)` are producer and consumer stats.
//! A value is an int64 if it can be, else a uint64, a double or a string.

use std::collections::HashMap;

use traceme::Profile;
use traceme::xspace::{XEvent, XEventData, XEventMetadata, XLine, XPlane, XSpace, XStat, XStatMetadata, XStatValue};

/// Splits at `separator`, but not inside quotes or brackets.
fn split(text: &str, separator: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_quoted) = (0, false);
    let is_split = move |c| {
        is_quoted ^= c == '\'';
        depth += if is_quoted { 0 } else { i32::from("([{".contains(c)) - i32::from(")]}".contains(c)) };
        separator(c) && depth == 0 && !is_quoted
    };
    text.split(is_split).map(str::trim).filter(|piece| !piece.is_empty())
}

#[derive(Default)]
struct PlaneBuilder {
    plane: XPlane,
    event_ids: HashMap<String, i64>,
    stat_ids: HashMap<String, i64>,
}

fn id_of(ids: &mut HashMap<String, i64>, name: &str) -> i64 {
    let next = ids.len() as i64 + 1;
    *ids.entry(name.trim_matches('\'').into()).or_insert(next)
}

impl PlaneBuilder {
    fn stat(&mut self, key: &str, text: &str) -> XStat {
        let value = (text.parse().map(XStatValue::Int64Value).ok())
            .or(text.parse().map(XStatValue::Uint64Value).ok())
            .or(text.parse().map(XStatValue::DoubleValue).ok())
            .unwrap_or(XStatValue::StrValue(text.trim_matches('\'').into()));
        XStat { metadata_id: id_of(&mut self.stat_ids, key), value: Some(value) }
    }

    fn stats(&mut self, braces: &str) -> Vec<XStat> {
        let mut stats = Vec::new();
        for item in split(braces.trim_start_matches('{').trim_end_matches('}'), |c| c == ',') {
            if let Some((key, value)) = item.split_once('=') {
                stats.push(self.stat(key, value));
            } else {
                let (ty, id) = item[2..item.len() - 1].split_once(',').unwrap();
                let keys = if item.starts_with('P') { ["_pt", "_p"] } else { ["_ct", "_c"] };
                stats.extend([self.stat(keys[0], ty), self.stat(keys[1], id)]);
            }
        }
        stats
    }

    fn add_line(&mut self) {
        let id = self.plane.lines.len() as i64 + 1;
        self.plane.lines.push(XLine { id, name: format!("line {id}"), ..XLine::default() });
    }

    fn add_event(&mut self, text: &str) {
        let name_end = text.strip_prefix('\'').map_or(0, |quoted| quoted.find('\'').unwrap() + 2);
        let (name, rest) = text.split_at(name_end + text[name_end..].find('[').unwrap());
        let (times, stats) = rest[1..].split_once(']').unwrap();
        let [start, duration] = [0, 1].map(|part| times.split(',').nth(part).unwrap().parse::<i64>().unwrap() * 1000);
        let name = match name {
            "EP" => "ExecutorState::Process",
            "Record" | "StartRegion" | "StopRegion" => &format!("ThreadpoolListener::{name}"),
            name => name,
        };
        let (metadata_id, stats) = (id_of(&mut self.event_ids, name), self.stats(stats));
        if self.plane.lines.is_empty() {
            self.add_line();
        }
        let event = XEvent { metadata_id, data: Some(XEventData::OffsetPs(start)), duration_ps: duration, stats };
        self.plane.lines.last_mut().unwrap().events.push(event);
    }

    fn finish(mut self) -> XPlane {
        let events =
            self.event_ids.into_iter().map(|(name, id)| (id, XEventMetadata { id, name, ..Default::default() }));
        let stats = self.stat_ids.into_iter().map(|(name, id)| (id, XStatMetadata { id, name, ..Default::default() }));
        (self.plane.event_metadata, self.plane.stat_metadata) = (events.collect(), stats.collect());
        self.plane
    }
}

/// Events before the first `#plane` are on `/host:CPU`. `EP`, `Record`, `StartRegion` and `StopRegion` stand for
/// their full names.
pub fn xspace(text: &str) -> XSpace {
    let mut planes: Vec<PlaneBuilder> = Vec::new();
    let implied = (!text.trim_start().starts_with('#')).then_some("#/host:CPU");
    for token in implied.into_iter().chain(split(text, char::is_whitespace)) {
        if let Some(plane) = token.strip_prefix('#') {
            let (name, stats) = plane.split_at(plane.find('{').unwrap_or(plane.len()));
            let mut builder = PlaneBuilder::default();
            (builder.plane.name, builder.plane.stats) = (name.trim_matches('\'').into(), builder.stats(stats));
            planes.push(builder);
        } else if token == "/" {
            planes.last_mut().unwrap().add_line();
        } else {
            planes.last_mut().unwrap().add_event(token);
        }
    }
    XSpace { planes: planes.into_iter().map(PlaneBuilder::finish).collect(), ..XSpace::default() }
}

pub fn ungrouped(text: &str) -> Profile {
    Profile::from_xspace(&xspace(text)).unwrap()
}

pub fn grouped(text: &str) -> Profile {
    let mut profile = ungrouped(text);
    profile.group();
    profile
}

/// A trace from `tests/traces`, by its name without the ending.
pub fn recorded(name: &str) -> std::path::PathBuf {
    format!("{}/tests/traces/{name}.xplane.pb", env!("CARGO_MANIFEST_DIR")).into()
}
