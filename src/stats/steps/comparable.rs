//! Which steps can be compared: the shared ones that are whole; or, of a kind that has none such, any that finished.
//! Steps that failed quickly did not do the work, and would pass for the healthy ones, so they are left out.

use std::ptr;

use foldhash::HashMap;

use crate::base::time::Time;
use crate::stats::percentile::{self, MEDIAN};

/// What decides it for one step.
pub struct Outline<'a> {
    pub kind: &'a str,
    pub duration_ps: i64,
    pub is_shared: bool,
    pub is_finished: bool,
    pub is_partial: bool,
    pub has_failed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct RankedStep {
    duration_ps: i64,
    /// Among all steps.
    pub position: usize,
}

impl RankedStep {
    #[inline]
    pub fn duration(self) -> Time {
        Time::from_ps(self.duration_ps)
    }
}

/// The finished steps of one kind.
#[derive(Clone, Debug, Default)]
pub struct Kind {
    pub name: String,
    /// The comparable ones, from the fastest to the slowest. There is at least one.
    pub steps: Vec<RankedStep>,
    /// How many every host has, whole or partial, and the slowest of those.
    pub shared_count: u64,
    pub slowest_shared: Option<RankedStep>,
    /// The positions of those that failed, comparable or not, ascending.
    pub failed: Vec<usize>,
    /// The slowest of those that are partial, and so not comparable.
    pub slowest_partial: Option<RankedStep>,
    has_whole_step: bool,
}

impl Kind {
    #[inline]
    fn add(&mut self, position: usize, outline: &Outline) {
        let step = RankedStep { duration_ps: outline.duration_ps, position };
        if outline.is_shared {
            self.shared_count += 1;
            if self.slowest_shared.is_none_or(|slowest| slowest.duration_ps < step.duration_ps) {
                self.slowest_shared = Some(step);
            }
        }
        if outline.has_failed {
            self.failed.push(position);
        }
        if outline.is_partial && self.slowest_partial.is_none_or(|slowest| slowest.duration_ps < step.duration_ps) {
            self.slowest_partial = Some(step);
        }
        let is_whole = outline.is_shared && !outline.is_partial;
        if is_whole && !self.has_whole_step {
            self.has_whole_step = true;
            self.steps.clear();
        }
        if is_whole || !self.has_whole_step {
            self.steps.push(step);
        }
    }

    /// Leaves out the failed steps that were faster than the median of the others.
    fn drop_quick_failures(&mut self) {
        let has_failed = |step: &RankedStep| self.failed.binary_search(&step.position).is_ok();
        let others: Vec<_> = self.steps.iter().filter(|step| !has_failed(step)).map(|step| step.duration_ps).collect();
        if let Some(median) = percentile::median(&others) {
            self.steps.retain(|step| step.duration_ps >= median || !has_failed(step));
        }
    }

    pub fn percentile(&self, percent: u64) -> RankedStep {
        self.steps[percentile::index(self.steps.len() as u64, percent) as usize]
    }

    pub fn median(&self) -> RankedStep {
        self.percentile(MEDIAN)
    }

    pub fn durations(&self) -> impl Iterator<Item = Time> {
        self.steps.iter().map(|step| step.duration())
    }

    /// The comparable steps' positions, ascending.
    pub fn positions(&self) -> Vec<u32> {
        let count = self.steps.iter().map(|step| step.position + 1).max().unwrap_or(0);
        let mut is_ours = vec![false; count];
        for step in &self.steps {
            is_ours[step.position] = true;
        }
        (0..count as u32).filter(|position| is_ours[*position as usize]).collect()
    }
}

/// Each that has a finished step, by name.
pub fn kinds<'a>(steps: impl Iterator<Item = Outline<'a>>) -> Vec<Kind> {
    let mut kinds = Vec::new();
    let mut positions = HashMap::default();
    let mut steps = steps.enumerate().filter(|(_, outline)| outline.is_finished).peekable();
    while let Some(name) = steps.peek().map(|(_, outline)| outline.kind) {
        let position = *positions.entry(name).or_insert(kinds.len());
        if position == kinds.len() {
            // Where names hold ids, each step is a kind of its own.
            kinds.push(Kind { name: name.into(), steps: Vec::with_capacity(1), ..Kind::default() });
        }
        let kind = &mut kinds[position];
        while let Some((position, outline)) =
            steps.next_if(|(_, outline)| ptr::eq(outline.kind, name) || outline.kind == name)
        {
            kind.add(position, &outline);
        }
    }
    kinds.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    for kind in &mut kinds {
        // Stable, for the earliest of equals.
        kind.steps.sort_by_key(|step| step.duration_ps);
        if !kind.failed.is_empty() {
            kind.drop_quick_failures();
        }
    }
    kinds
}
