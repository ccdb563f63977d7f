//! Steps that end before their work does.

use crate::base::time::Time;
use crate::explain::compare::run::Run;
use crate::stats::steps::comparable::Kind;
use crate::stats::summary::author::Author;

/// Steps of one kind that hand their work to an asynchronous runtime, and end before it does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dispatch {
    /// Their kind.
    pub kind: String,
    /// Their median duration.
    pub median: Time,
    /// The time from the first's start until all their work ended, divided by their number.
    pub with_work: Time,
    pub(crate) author: Author,
}

impl Dispatch {
    /// In other programs, work that outlasts its step is most often work that nobody waits for.
    pub(super) fn of(run: Run, kind: &Kind) -> Option<Self> {
        let author = run.steps.left_out.author;
        if author == Author::Traceme {
            return None;
        }
        let mut overrun = Time::ZERO;
        let (mut first_start, mut last_end) = (Time::from_ps(i128::MAX), Time::ZERO);
        for step in kind.steps.iter().map(|step| run.steps.get(step.position)) {
            let (host, position) = run.locate(step.position);
            let start = host.steps.facts[position].start;
            let work_end = host.work.stints(position).filter_map(|stint| stint.last_end).max().unwrap_or(start);
            let with_work = step.duration().max(Time::from_ps(work_end) - Time::from_ps(start));
            overrun += with_work - step.duration();
            first_start = first_start.min(step.slowest().start());
            last_end = last_end.max(step.slowest().start() + with_work);
        }
        let count = kind.steps.len() as i128;
        let median = kind.median().duration();
        let with_work = Time::from_ps((last_end - first_start).ps() / count);
        // Their work goes on for longer after them than in them, and their times are wrong by half or more.
        let is_dispatch = overrun.ps() > count * median.ps() && with_work >= median + median;
        is_dispatch.then(|| Self { kind: kind.name.clone(), median, with_work, author })
    }
}
