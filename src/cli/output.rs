//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Stdout, StdoutLock, Write};
use std::path::Path;
use std::time::Duration;

use crate::base::text::printable;
use crate::stats::HostSummary;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Serialize, Serializer};
use serde_json::ser::PrettyFormatter;

use super::failure::Outcome;

const WIDTH_IN_A_PIPE: u16 = 160;
const SPINNER_TICK: Duration = Duration::from_millis(100);

pub fn note(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn notes(texts: &[String]) {
    for text in texts {
        note(text);
    }
}

/// Says when the traces are from, if they say.
pub fn time_range<'a>(hosts: impl IntoIterator<Item = &'a HostSummary>) {
    if let Some(range) = HostSummary::time_range(hosts) {
        note(&format!("From {range}."));
    }
}

pub fn warn(text: &str) {
    note(&format!("warning: {text}"));
}

pub fn warnings(texts: &[String]) {
    for text in texts {
        warn(text);
    }
}

/// Shown on a terminal only, and cleared when dropped.
pub fn progress(doing: &'static str, hosts: usize) -> ProgressBar {
    let template = if hosts > 1 { "{spinner} {msg} {wide_bar} {pos}/{len} hosts" } else { "{spinner} {msg} {elapsed}" };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = ProgressBar::new(hosts as u64).with_style(style).with_message(doing);
    let bar = bar.with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(SPINNER_TICK);
    bar
}

pub fn print_json(data: &impl Serialize) -> Outcome {
    print_with(|json| data.serialize(json))
}

/// Prints an array, and holds only one of its items at a time.
pub fn print_json_list(items: impl Iterator<Item = impl Serialize>) -> Outcome {
    print_with(|json| json.collect_seq(items))
}

/// An array that is printed as its items come, one on each line.
pub struct JsonLines {
    out: BufWriter<Stdout>,
    is_empty: bool,
}

impl JsonLines {
    pub fn new() -> Self {
        Self { out: BufWriter::new(io::stdout()), is_empty: true }
    }

    pub fn push(&mut self, item: &impl Serialize) -> io::Result<()> {
        self.out.write_all(if self.is_empty { b"[\n  " } else { b",\n  " })?;
        self.is_empty = false;
        Ok(serde_json::to_writer(&mut self.out, item)?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.write_all(if self.is_empty { b"[]\n" } else { b"\n]\n" })?;
        self.out.flush()
    }
}

type JsonOut = serde_json::Serializer<BufWriter<StdoutLock<'static>>, PrettyFormatter<'static>>;

fn print_with(write: impl FnOnce(&mut JsonOut) -> serde_json::Result<()>) -> Outcome {
    let mut json = JsonOut::pretty(BufWriter::new(io::stdout().lock()));
    write(&mut json).map_err(io::Error::from)?;
    let mut out = json.into_inner();
    writeln!(out)?;
    out.flush()?;
    Ok(())
}

pub fn print_text(text: &str) -> Outcome {
    let mut out = BufWriter::new(io::stdout().lock());
    out.write_all(text.as_bytes())?;
    out.flush()?;
    Ok(())
}

/// Prints `data` as JSON, or else `shown` as text.
pub fn print(as_json: bool, data: &impl Serialize, shown: &impl Display) -> Outcome {
    if as_json { print_json(data) } else { print_text(&fitted(shown, false)) }
}

/// Says what was written: in JSON with these `facts`, or in a sentence on standard error, which leaves standard
/// output free to be the file.
pub fn wrote(as_json: bool, path: &Path, mut facts: serde_json::Value, description: &str) -> Outcome {
    if as_json {
        facts["output"] = path.to_string_lossy().into();
        return print_json(&facts);
    }
    note(&format!("Wrote {}: {description}", path.display()));
    Ok(())
}

/// As wide as the terminal, or with its names whole.
pub fn fitted(shown: &impl Display, is_wide: bool) -> String {
    if is_wide { format!("{shown:#}") } else { format!("{shown:width$}", width = width()) }
}

pub fn width() -> usize {
    match console::Term::stdout().size_checked() {
        Some((_rows, columns)) => columns.into(),
        None => WIDTH_IN_A_PIPE.into(),
    }
}
