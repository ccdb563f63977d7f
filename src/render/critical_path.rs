//! One step's critical path as a table.

use std::cmp::Reverse;
use std::fmt;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::ops::NOTABLE_FAULTS;
use super::table::TextTable;
use super::text::arguments;
use crate::base::least::least;
use crate::base::text::{counted, grouped, printable};
use crate::base::time::Time;
use crate::base::time_of_day::TimeOfDay;
use crate::explain::path::{Evidence, Relation, Segment, SegmentKind, SegmentPlace, StepPath};
use crate::stats::ops::row::PATH_SEPARATOR;
use crate::trace::model::states::ThreadState;

/// Rows below this share of their step are left out of its table.
const SHOWN_PERCENT: f64 = 0.2;
/// With the lines round them, these fit a terminal of 24.
const MOST_ROWS: usize = 18;
/// A scope before and after its child is no repeat.
const LEAST_REPEATS: usize = 3;
/// A state with less of its segment is not told.
const STATE_PERCENT: f64 = 10.0;
const HOLDERS_SHOWN: usize = 3;

impl fmt::Display for SegmentKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Run => "run",
            Self::Queued => "queued",
            Self::Wait => "wait",
        })
    }
}

/// Segments that are alike. The longest stands for them.
struct Row<'a> {
    start: Time,
    duration: Time,
    count: usize,
    longest: Segment<'a>,
}

/// The same, without texts. The longest comes first, and of equals the earliest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fold {
    duration: Reverse<i64>,
    first: SegmentPlace,
    longest: SegmentPlace,
    count: usize,
}

impl Fold {
    fn of(place: SegmentPlace) -> Self {
        Self { duration: Reverse(place.duration), first: place, longest: place, count: 1 }
    }

    fn add(&mut self, place: SegmentPlace) {
        self.duration.0 += place.duration;
        self.count += 1;
        if place.duration > self.longest.duration {
            self.longest = place;
        }
    }
}

/// The longest first. Repeats are folded into one row.
fn longest_rows(path: StepPath<'_>) -> Vec<Row<'_>> {
    let mut folds = IndexMap::<_, Fold, RandomState>::default();
    let mut fold_of_each = Vec::new();
    for place in path.places() {
        let entry = folds.entry(path.likeness(place));
        fold_of_each.push(entry.index() as u32);
        entry.and_modify(|fold| fold.add(place)).or_insert(Fold::of(place));
    }
    let repeats = folds.values().copied().filter(|fold| fold.count >= LEAST_REPEATS);
    let others = path.places().zip(fold_of_each).filter(|(_, fold)| folds[*fold as usize].count < LEAST_REPEATS);
    let longest = least(repeats.chain(others.map(|(place, _)| Fold::of(place))), MOST_ROWS);
    let to_row = |fold: Fold| Row {
        start: Time::from_ps(fold.first.start),
        duration: Time::from_ps(fold.duration.0),
        count: fold.count,
        longest: path.segment(fold.longest),
    };
    longest.into_iter().map(to_row).collect()
}

impl fmt::Display for StepPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let whole = Time::from(self.step().duration());
        let mut rows = longest_rows(*self);
        rows.retain(|row| row.duration.percent_of(whole) >= SHOWN_PERCENT);
        rows.sort_by_key(|row| row.start);
        let remark = match self.step() {
            step if step.roots().any(|root| root.is_unfinished()) => ", unfinished",
            step if step.is_partial() => ", partial",
            _ => "",
        };
        let time =
            self.step().start_unix_time().map(|time| format!(", from {:#} UTC", TimeOfDay(time))).unwrap_or_default();
        writeln!(f, "Critical path of {} ({whole}{remark}){time}:", printable(self.step().name()))?;

        let is_inferred = |row: &Row| row.longest.evidence == Evidence::Inferred;
        let mut table = TextTable::new(&rows);
        table.number("start", |row| row.start);
        table.number("duration", |row| row.duration);
        table.number("share", |row| format!("{:.1}%", row.duration.percent_of(whole)));
        table.optional("times", |row| (row.count > 1).then(|| grouped(row.count as u64)));
        table.number("kind", |row| format!("{}{}", if is_inferred(row) { "~" } else { "" }, row.longest.kind));
        table.text("name", |row| row.longest.name);
        table.text("in", |row| outer_scopes(&row.longest));
        table.text("arguments", |row| arguments(&row.longest.args));
        table.text("thread", |row| row.longest.thread);
        table.text("state", |row| state(&row.longest));
        table.text("thread held by", |row| holders(&row.longest));
        table.text("because", |row| culprit(&row.longest));
        table.write(f)?;

        let count = self.places().len() - rows.iter().map(|row| row.count).sum::<usize>();
        if count > 0 {
            let all: i64 = self.places().map(|place| place.duration).sum();
            let total = Time::from_ps(all) - rows.iter().map(|row| row.duration).sum();
            writeln!(f, "and {}, {total} in all", counted(count, "shorter segment"))?;
        }
        if rows.iter().any(is_inferred) {
            writeln!(f, "~ is inferred from the order of events: the trace does not say what ended that wait.")?;
        }
        Ok(())
    }
}

fn culprit(segment: &Segment) -> String {
    let Some(culprit) = &segment.culprit else { return String::new() };
    let relation = match culprit.relation {
        Relation::WokenBy => "waits for",
        Relation::HeldBy if segment.kind == SegmentKind::Wait => "is woken only after",
        Relation::HeldBy => "has its worker held by",
        Relation::QueuedBehind => "is queued behind",
        Relation::ServedBy => "is served by",
    };
    let step = culprit.step.map(|step| format!(" in {step}")).unwrap_or_default();
    format!("{} {relation} {}{step}", culprit.waiter, culprit.name)
}

/// Between the step's root and its own.
fn outer_scopes(segment: &Segment) -> String {
    let first = usize::from(segment.culprit.is_none());
    segment.path.get(first..segment.path.len().saturating_sub(1)).unwrap_or_default().join(PATH_SEPARATOR)
}

/// The states that have much of it.
fn state(segment: &Segment) -> String {
    let Some(times) = segment.thread_times else { return String::new() };
    let blocked_as = times.blocked_as.unwrap_or(ThreadState::Blocked);
    let mut texts = Vec::new();
    for (state, time) in
        [(ThreadState::OnCpu, times.cpu), (ThreadState::Ready, times.ready), (blocked_as, times.blocked)]
    {
        let percent = time.percent_of(segment.duration);
        if percent >= 100.0 - STATE_PERCENT {
            texts.push(state.to_string());
        } else if percent > STATE_PERCENT {
            texts.push(format!("{percent:.0}% {state}"));
        }
    }
    if times.page_faults >= NOTABLE_FAULTS {
        texts.push(counted(times.page_faults, "page fault"));
    }
    texts.join(", ")
}

fn holders(segment: &Segment) -> String {
    let shown = segment.held_by.iter().take(HOLDERS_SHOWN);
    let texts: Vec<_> = shown.map(|holder| format!("{} {}", holder.name, holder.duration)).collect();
    texts.join(", ")
}
