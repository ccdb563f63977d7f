//! Chrome's trace event format, one record to a line.

use std::io::{self, Write};

use foldhash::HashMap;
use serde::Serialize;
use serde_json::json;

use super::chunks::Chunks;
use super::content;
use super::layout::{Arrow, Layout};
use super::track::{Slice, Track, TrackKind};
use crate::trace::model::{CallSite, Trace, Value, names};

pub const OPENING: &[u8] = b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";
pub const BETWEEN_RECORDS: &str = ",\n";
pub const CLOSING: &[u8] = b"\n]}\n";

/// The thread id of a record that is about a whole process.
const NO_THREAD: u32 = 0;

/// Writes one host's records, with no comma before the first or after the last.
pub fn write(layout: &Layout, out: &mut Chunks<impl Write>) -> io::Result<()> {
    write_metadata(layout, out)?;
    let mut sites = SiteArguments::default();
    for track in &layout.tracks {
        let opening = record_opening(track);
        for slice in &track.slices {
            out.bytes.extend(opening.as_bytes());
            put_slice(&mut out.bytes, layout.trace, &mut sites, track.kind, slice);
            out.pass_on()?;
        }
    }
    for arrow in &layout.arrows {
        put_arrow(&mut out.bytes, layout, arrow);
        out.pass_on()?;
    }
    Ok(())
}

/// The names and the order of processes and threads.
fn write_metadata(layout: &Layout, out: &mut Chunks<impl Write>) -> io::Result<()> {
    let mut before = "";
    let mut add = |name: &str, pid: u32, tid: u32, args: serde_json::Value| {
        out.bytes.extend(std::mem::replace(&mut before, BETWEEN_RECORDS).as_bytes());
        put(&mut out.bytes, &json!({ "ph": "M", "name": name, "pid": pid, "tid": tid, "args": args }));
        out.pass_on()
    };
    for process in &layout.processes {
        add("process_name", process.id, NO_THREAD, json!({ "name": process.name }))?;
        add("process_sort_index", process.id, NO_THREAD, json!({ "sort_index": process.id }))?;
    }
    if !layout.notes.is_empty() {
        add("process_labels", layout.processes[0].id, NO_THREAD, json!({ "labels": layout.notes.join(". ") }))?;
    }
    for track in &layout.tracks {
        if track.kind != TrackKind::Counter {
            add("thread_name", track.process, track.thread_id, json!({ "name": track.name }))?;
            add("thread_sort_index", track.process, track.thread_id, json!({ "sort_index": track.id }))?;
        }
    }
    Ok(())
}

/// What each record of a track starts with, up to its time.
fn record_opening(track: &Track) -> String {
    let thread = if track.kind == TrackKind::Counter { NO_THREAD } else { track.thread_id };
    format!("{BETWEEN_RECORDS}{{\"pid\":{},\"tid\":{thread},\"ts\":", track.process)
}

/// Async slices are complete events too, on rows of their own: arrows cannot attach to the format's `b` and `e`.
fn put_slice(out: &mut Vec<u8>, trace: &Trace, sites: &mut SiteArguments, kind: TrackKind, slice: &Slice) {
    put_microseconds(out, slice.start);
    if kind == TrackKind::Counter {
        out.extend(br#","ph":"C""#);
    } else if slice.interval().is_instant() {
        out.extend(br#","ph":"i","s":"t""#);
    } else {
        out.extend(br#","ph":"X","dur":"#);
        put_microseconds(out, slice.end - slice.start);
    }
    out.extend(br#","name":"#);
    put(out, &trace.strings[content::name(trace, kind, slice)]);
    if let Some(category) = content::category(trace, kind, slice) {
        out.extend(br#","cat":"#);
        put(out, category);
    }

    out.extend(br#","args":{"#);
    let event = content::event_of(trace, kind, slice);
    if kind == TrackKind::Counter {
        // Viewers plot every argument of a counter.
        if let Some(value) = trace.counter_value(event) {
            put_argument(out, "value", value);
        }
    } else {
        if let Some(site) = trace.site_of(event) {
            out.extend(sites.encoded(trace, site));
        }
        content::visit_arguments(trace, event, |key, value| put_argument(out, &trace.strings[key], value));
    }
    if out.last() == Some(&b',') {
        out.pop();
    }
    out.extend(b"}}");
}

/// The format has no field for a site, so it goes in the arguments. They are encoded once for each site.
#[derive(Default)]
struct SiteArguments(HashMap<CallSite, Vec<u8>>);

impl SiteArguments {
    fn encoded(&mut self, trace: &Trace, site: CallSite) -> &[u8] {
        self.0.entry(site).or_insert_with(|| {
            let mut out = Vec::new();
            if let Some(source) = content::source_of(trace, site) {
                put_argument(&mut out, "_source", Value::Str(&source));
            }
            if site.module != names::EMPTY {
                put_argument(&mut out, "_module", Value::Str(&trace.strings[site.module]));
            }
            out
        })
    }
}

/// Each end attaches to the slice that is open at its time, and an arrow cannot point back in time.
fn put_arrow(out: &mut Vec<u8>, layout: &Layout, arrow: &Arrow) {
    let producer = layout.slice_at(arrow.from);
    let consumer = layout.slice_at(arrow.to);
    let arrival = consumer.start.max(producer.start);
    if arrival <= consumer.end {
        put_arrow_end(out, layout.track_at(arrow.from), producer.start, r#","ph":"s""#, arrow.id);
        put_arrow_end(out, layout.track_at(arrow.to), arrival, r#","ph":"f","bp":"e""#, arrow.id);
    }
}

fn put_arrow_end(out: &mut Vec<u8>, track: &Track, time_ns: i64, phase: &str, id: u64) {
    out.extend(record_opening(track).as_bytes());
    put_microseconds(out, time_ns);
    out.extend(phase.as_bytes());
    out.extend(br#","name":"link","cat":"link","id":"#);
    put(out, &id);
    out.push(b'}');
}

/// With a comma after it.
fn put_argument(out: &mut Vec<u8>, key: &str, value: Value) {
    put(out, key);
    out.push(b':');
    match value {
        Value::Int(number) => put(out, &number),
        Value::Uint(number) => put(out, &number),
        // JSON has no such numbers. These are the strings that JavaScript and Python turn back into them.
        Value::Float(number) if number.is_nan() => put(out, "NaN"),
        Value::Float(f64::INFINITY) => put(out, "Infinity"),
        Value::Float(f64::NEG_INFINITY) => put(out, "-Infinity"),
        Value::Float(number) => put(out, &number),
        Value::Bool(flag) => put(out, &flag),
        Value::Str(text) => put(out, text),
        Value::Bytes(_) => put(out, &format_args!("{value}")),
    }
    out.push(b',');
}

fn put_microseconds(out: &mut Vec<u8>, ns: i64) {
    put(out, &(ns as f64 / 1000.0));
}

fn put(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("plain values can be written to memory");
}
