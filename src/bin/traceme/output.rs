//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;
use traceme::stats::printable;

use crate::Outcome;

const WIDTH_IN_A_PIPE: u16 = 160;

pub fn note(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn notes(texts: &[String]) {
    texts.iter().for_each(|text| note(text));
}

/// Prints `data` as JSON, or else `shown` to fit the terminal.
pub fn print(as_json: bool, data: &impl Serialize, shown: &impl Display) -> Outcome {
    let mut out = BufWriter::new(io::stdout().lock());
    if as_json {
        serde_json::to_writer_pretty(&mut out, data).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        let width = console::Term::stdout().size_checked().map_or(WIDTH_IN_A_PIPE, |(_, columns)| columns);
        write!(out, "{shown:width$}", width = width.into())?;
    }
    Ok(out.flush()?)
}
