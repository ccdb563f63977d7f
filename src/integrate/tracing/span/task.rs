//! A span as a task: an async step, a future, or one that may be a future.

use traceme_core::__private::{Key, OpenScope, Role, TaskSpans};
use traceme_core::__runtime::{Admitted, Hint, begin_poll, current_task, replace_current_task};

use super::consumed::add_links;
use super::{SpanData, Task};
use crate::integrate::tracing::context::{Owner, Steps};
use crate::integrate::tracing::futures::Call;
use crate::integrate::tracing::row::{Certainty, Row};
use crate::integrate::tracing::rules::Part;
use crate::{ArgValue, Link};

/// Set in the id of a task that may well be none, so that what it encloses does not pass for being in a task.
const DOUBTFUL: u64 = 1 << 60;

impl SpanData {
    /// An async step begins as it is made.
    #[inline]
    pub fn begin_if_async_step(&mut self) {
        if self.plan.part == Part::AsyncStep {
            self.cover_task(None, None);
        }
    }

    /// Starts its task in the captures that do not have it yet, and returns that as its polls' site.
    pub(super) fn cover_task(&mut self, future: Option<Certainty>, steps: Option<&Steps>) -> Option<Admitted> {
        let site = self.plan.admit_task()?;
        let is_doubtful = matches!(future, Some(Certainty::Undecided(Hint::None | Hint::EnteredAtOnce)));
        let mark = if is_doubtful { DOUBTFUL } else { 0 };
        let new = || Task { spans: TaskSpans::NONE, id: Link::new().id() | mark, future, owner: None };
        let task = self.task.get_or_insert_with(new);
        if task.spans.covers(site) {
            return Some(site);
        }
        let is_root = self.plan.part != Part::Plain;
        task.owner = steps.filter(|_| !is_root).and_then(|steps| steps.owner(self.origin.as_ref()));
        let mut row = Row::new(self.plan, &self.plan.task, &self.fields);
        row.cause = task.owner.as_ref().and_then(Owner::link);
        row.task = Some(task.id);
        row.is_root = is_root;
        row.future = task.future;
        // A future that was spawned begins where no task encloses it, and is still a part of the one that made it.
        let outer_task = current_task();
        if outer_task == 0 && !is_root {
            replace_current_task(self.made_in_task);
        }
        task.spans.cover(site, &row);
        replace_current_task(outer_task);
        row.add_rest(|key, value| task.spans.add(key, value));
        if !self.follows.is_empty() {
            add_links(row.cause, &self.follows, |key, value| task.spans.add(key, value));
        }
        Some(site)
    }

    pub(super) fn certainty(&self) -> Certainty {
        match (self.plan.site_use.makes_futures(), self.was_entered_at_once) {
            (true, _) => Certainty::Certain,
            (false, true) if current_task() != 0 && current_task() & DOUBTFUL == 0 => {
                Certainty::Undecided(Hint::InTask)
            }
            (false, true) => Certainty::Undecided(Hint::EnteredAtOnce),
            (false, false) => Certainty::Undecided(Hint::None),
        }
    }

    /// `None` while it is undecided.
    pub(super) fn enter_poll(&mut self, site: Admitted, steps: &Steps) -> Option<OpenScope> {
        let task = self.task.as_mut()?;
        if task.is_undecided() {
            if !self.plan.site_use.makes_futures() {
                return None;
            }
            task.future = Some(Certainty::Certain);
            task.spans.add(Key::Role(Role::Instrumented), ArgValue::Int(1));
        }
        let scope = begin_poll(site, task.id);
        let owner = task.owner;
        match self.plan.part {
            Part::Plain => self.set_mark_under(owner.as_ref(), site, &scope),
            _ => self.set_step_mark(site, &scope, steps),
        }
        Some(scope)
    }

    pub(super) fn settle_task(&mut self, close: Option<Call>) {
        let Some(task) = self.task.as_mut().filter(|task| task.is_undecided()) else { return };
        let site_use = &self.plan.site_use;
        if close.is_some_and(|close| self.visits.were_of_future(close, self.was_entered_at_once)) {
            site_use.note_future();
        } else if self.visits.count == 1 && self.made.is_some() {
            site_use.note_single_entry();
        }
        if site_use.makes_futures() {
            task.spans.add(Key::Role(Role::Instrumented), ArgValue::Int(1));
        } else {
            task.spans.discard();
        }
    }
}
