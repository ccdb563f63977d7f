//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;
use traceme::stats::printable;

use crate::{Failure, Outcome};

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
        write!(out, "{shown:width$}", width = width())?;
    }
    Ok(out.flush()?)
}

/// As `print`, but a reader that has gone does not end the command, whose exit status is still wanted.
pub fn print_for_a_gate(as_json: bool, data: &impl Serialize, shown: &impl Display) -> Outcome {
    match print(as_json, data, shown) {
        Err(Failure::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

pub fn width() -> usize {
    console::Term::stdout().size_checked().map_or(WIDTH_IN_A_PIPE, |(_, columns)| columns).into()
}
