//! Reading a flight recorder's dumps and its recording together, with each step counted once.
//!
//! ```text
//! dump       |-----|
//! dump           |-----|                  has the steps that end after the first dump does
//! dump                          |---|     is not read, as the recording has all of it
//! recording                  |---------|
//! ```

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use crate::base::time::Time;
use crate::base::time_of_day::TimeRange;
use crate::stats::hosts::list::TraceFile;
use crate::trace::files::label::{Fate, Label, Origin};
use crate::trace::model::{Piece, Seam};

/// A step that was cut at the end of a dump ends within this of it, and belongs to the next piece.
const MARGIN: Duration = Duration::from_millis(1);
/// A ring goes on while it waits to be read, so this part of what it holds is not counted on.
const FADING_PART: i128 = 4;

struct Candidate {
    file: TraceFile,
    label: Label,
    held: TimeRange,
}

/// The files to read. Those of flight recorders are pieces if they are from more than one run.
pub fn arrange(files: Vec<TraceFile>) -> Vec<(TraceFile, Option<Piece<Time>>)> {
    let label_of = |file: &TraceFile| file.label.clone().filter(|label| label.program.has_flight_recorder);
    let runs: HashSet<_> =
        files.iter().filter(|file| label_of(file).is_some()).map(|file| file.path.parent()).collect();
    let are_pieces = runs.len() > 1;
    let mut arranged = Vec::new();
    let mut candidates = Vec::new();
    for file in files {
        match label_of(&file).filter(|_| are_pieces) {
            Some(label) => candidates.push(Candidate { file, held: surely_held(&label), label }),
            None => arranged.push((file, None)),
        }
    }
    let order = |piece: &Candidate| (piece.held.start, Reverse(piece.held.end));
    candidates.sort_by(|a, b| a.label.process().cmp(&b.label.process()).then(order(a).cmp(&order(b))));
    candidates.dedup_by(|later, kept| later.label.process() == kept.label.process() && later.held.end <= kept.held.end);

    let mut pieces = Vec::new();
    for of_process in candidates.chunk_by(|a, b| a.label.process() == b.label.process()) {
        let mut start = None;
        for (position, candidate) in of_process.iter().enumerate() {
            let seam = of_process.get(position + 1).map(|next| seam_between(candidate.held, next.held));
            let end = seam.filter(|seam| !seam.is_gap());
            pieces.push((candidate.file.clone(), Some(Piece { start, end })));
            start = seam;
        }
    }
    // Recordings are read first, before they have gone on.
    pieces.sort_by_key(|(file, _)| !file.label.as_ref().is_some_and(Label::is_recording));
    arranged.extend(pieces);
    arranged
}

fn seam_between(earlier: TimeRange, later: TimeRange) -> Seam<Time> {
    let before_the_cut = earlier.end - MARGIN.into();
    if later.start <= before_the_cut {
        return Seam { at: before_the_cut, later_start: later.start };
    }
    // Files that overlap by less than the margin are taken to lie apart.
    Seam { at: earlier.end, later_start: later.start.max(earlier.end + Time::from_ns(1)) }
}

fn surely_held(label: &Label) -> TimeRange {
    let mut held = label.held;
    if label.origin == Origin::Recording(Fate::Running) && held.start > label.whole.start {
        held.start += Time::from_ps(held.length().ps() / FADING_PART);
    }
    held
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::model::Program;

    fn ms(count: i64) -> Time {
        Time::from_ns(count * 1_000_000)
    }

    fn file(run: &str, process_id: u64, start_ms: i64, end_ms: i64, origin: Origin) -> TraceFile {
        let label = Label {
            program: Program { name: "front".into(), has_flight_recorder: true },
            hostname: "vm".into(),
            process_id,
            whole: TimeRange { start: Time::ZERO, end: ms(end_ms) },
            held: TimeRange { start: ms(start_ms), end: ms(end_ms) },
            origin,
        };
        TraceFile { path: format!("{run}/vm").into(), label: Some(label) }
    }

    #[test]
    fn each_end_of_a_step_belongs_to_one_piece_of_its_process() {
        let arranged = arrange(vec![
            file("within", 1, 7000, 7500, Origin::Saved),
            file("second", 1, 1200, 1600, Origin::Saved),
            file("fading", 1, 5100, 5400, Origin::Saved),
            file("first", 1, 1000, 1400, Origin::Saved),
            file("other", 2, 1100, 1300, Origin::Saved),
            file("ring", 1, 5000, 9000, Origin::Recording(Fate::Running)),
        ]);
        let mut pieces = Vec::new();
        for (file, piece) in &arranged {
            let Piece { start, end } = piece.unwrap();
            let [ends_after, ends_by] = [start, end].map(|seam| seam.map(|seam| seam.at));
            pieces.push((file.path.parent().unwrap().to_str().unwrap(), ends_after, ends_by));
        }
        let expected = [
            ("ring", Some(ms(5400)), None),
            ("first", None, Some(ms(1399))),
            ("second", Some(ms(1399)), None),
            ("fading", Some(ms(1600)), None),
            ("other", None, None),
        ];
        assert_eq!(pieces, expected);
    }
}
