//! `top`.
//!
//! It sets no mode of the terminal, so there is nothing to put back, and Ctrl-C needs no handler.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use crate::render::top::Top;
use crate::stats::Hosts;
use crate::stats::summary::top::ProcessTop;
use crate::{Period, Profile};
use clap::Args;
use console::Term;

use super::failure::{Failure, Outcome};
use super::output;

const REFRESH: Duration = Duration::from_secs(1);
/// However slow a read was, so that the view does not take a whole core from the program that it shows.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct TopArgs {
    /// Trace files, one per process; a directory of them; or a log directory, for its newest run
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How much of the end of each trace the figures are of
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, default_value = "5s")]
    last: Duration,
    /// Print once and exit, as without a terminal
    #[arg(long)]
    once: bool,
    /// Print JSON once, with times in nanoseconds
    #[arg(long)]
    json: bool,
}

pub fn run(args: &TopArgs) -> Outcome {
    let terminal = Term::buffered_stdout();
    let can_redraw = terminal.is_term() && env::var_os("TERM").is_none_or(|name| name != "dumb");
    if can_redraw && !args.once && !args.json { keep_showing(args, &terminal) } else { print_once(args) }
}

/// The paths are looked up each time: processes come and go, and a log directory gets new runs.
fn look(args: &TopArgs) -> Top {
    let mut top = Top::default();
    let hosts = match Hosts::find(&args.paths) {
        Ok(hosts) => hosts,
        Err(error) => {
            top.errors.push(error.to_string());
            return top;
        }
    };
    top.incidents = hosts.incidents();
    top.incidents.sort_by_key(|incident| Reverse(incident.latest));
    let period = Period::default().last(args.last);
    for host in hosts.list() {
        match Profile::load_period(&host.path, &period) {
            Ok(profile) => top.processes.push(ProcessTop::of(&host.name, &profile)),
            Err(error) => top.errors.push(error.to_string()),
        }
    }
    top
}

fn print_once(args: &TopArgs) -> Outcome {
    let now = SystemTime::now();
    let top = look(args);
    if top.processes.is_empty() {
        return Err(Failure::Request(top.errors.join("; ")));
    }
    if args.json {
        return output::print_json(&top);
    }
    let lines = top.lines(output::width(), None, now);
    output::print_text(&format!("{}\n", lines.join("\n")))
}

fn keep_showing(args: &TopArgs, terminal: &Term) -> Outcome {
    scroll_away(terminal)?;
    loop {
        let started = Instant::now();
        // Taken before the read, so that a slow one does not make a running process seem stale.
        let now = SystemTime::now();
        draw(&look(args), now, terminal)?;
        thread::sleep(REFRESH.saturating_sub(started.elapsed()).max(SHORTEST_PAUSE));
    }
}

/// Moves what is on the screen into the terminal's history, where drawing does not erase it.
fn scroll_away(terminal: &Term) -> Outcome {
    let (rows, _) = terminal.size();
    for _ in 1..rows {
        terminal.write_line("")?;
    }
    Ok(())
}

fn draw(top: &Top, now: SystemTime, terminal: &Term) -> Outcome {
    let (rows, columns) = terminal.size();
    // The last row is the cursor's.
    let height = usize::from(rows).saturating_sub(1);
    terminal.move_cursor_to(0, 0)?;
    for line in top.lines(columns.into(), Some(height), now) {
        terminal.clear_line()?;
        terminal.write_line(&line)?;
    }
    terminal.clear_to_end_of_screen()?;
    terminal.flush()?;
    Ok(())
}
