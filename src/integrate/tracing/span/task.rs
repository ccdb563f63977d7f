//! A span as a task: an async step, a future, or one that may be a future.

use traceme_core::__private::{Key, OpenScope, Role, TaskSpans};
use traceme_core::__runtime::{Admitted, Hint, begin_poll, current_task, replace_current_task};

use super::consumed::add_links;
use super::{Progress, SpanData, Task};
use crate::integrate::tracing::context::{Owner, Steps};
use crate::integrate::tracing::futures::Ballot;
use crate::integrate::tracing::row::{Certainty, Row};
use crate::integrate::tracing::rules::Part;
use crate::integrate::tracing::thread;
use crate::integrate::tracing::visits::Call;
use crate::{ArgValue, Link};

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
        let progress = Progress::Running;
        let new =
            || Task { spans: TaskSpans::NONE, id: Link::new().id(), future, owner: None, progress, is_counted: false };
        let task = self.task.get_or_insert_with(new);
        if task.progress == Progress::Ended {
            task.progress = Progress::Resumed;
            task.spans = TaskSpans::NONE;
        }
        let is_likely_future = matches!(future, Some(Certainty::Certain | Certainty::Undecided(Hint::SiteOfFutures)));
        task.set_counted(is_likely_future);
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
        let site_use = &self.plan.site_use;
        if site_use.makes_futures() {
            return Certainty::Certain;
        }
        Certainty::Undecided(match site_use.majority() {
            Some(majority) if majority != Hint::SiteInDoubt => majority,
            _ if self.visits.began_at_once => Hint::EnteredAtOnce,
            _ => Hint::None,
        })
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

    /// Otherwise a request that had spawned a lasting child would seem stuck.
    #[inline(never)]
    pub(super) fn end_outlived_task(&mut self) {
        let Some(task) = &mut self.task else { return };
        if task.future.is_none() || task.progress != Progress::Running || !self.entries.is_empty() {
            return;
        }
        if self.visits.hold_running_future(task.is_counted) {
            return;
        }
        task.set_counted(false);
        let majority = if task.is_undecided() { self.plan.site_use.majority_with_future() } else { None };
        task.end(self.visits.end(), majority);
        task.progress = Progress::Ended;
    }

    /// `close` is `None` outside a capture, or if the layer is going away.
    pub(super) fn settle_task(&mut self, close: Option<Call>) {
        let ballot = close.and_then(|close| self.ballot(close));
        let Some(task) = self.task.as_mut().filter(|task| task.future.is_some()) else { return };
        task.set_counted(false);
        if !task.is_undecided() {
            if close.is_some() {
                task.end(self.visits.end(), None);
            }
            return;
        }
        let site_use = &self.plan.site_use;
        if let Some(ballot) = ballot {
            site_use.cast(ballot);
        }
        let majority = site_use.majority();
        let is_site_of_futures = majority == Some(Hint::SiteOfFutures);
        let may_be_future = match ballot {
            Some(Ballot::Future | Ballot::Unsure | Ballot::Reused) => !site_use.is_clearly_reused(),
            _ if close.is_none() => is_site_of_futures,
            // Its one entry may have dropped a future that was never polled, or not in this capture.
            Some(Ballot::EnteredOnce) | None => is_site_of_futures && self.visits.is_last_brief(),
        };
        if !may_be_future {
            task.spans.discard();
        } else if close.is_some() {
            task.end(self.visits.end(), majority);
        }
    }

    /// `None` unless it is undecided, and enough of it was seen.
    fn ballot(&self, close: Call) -> Option<Ballot> {
        let task = self.task.as_ref().filter(|task| task.is_undecided())?;
        match self.visits.count {
            0 => None,
            1 => (self.made.is_some() && self.first_call.is_none()).then_some(Ballot::EnteredOnce),
            _ if task.progress == Progress::Ended => Some(Ballot::Future),
            _ => Some(self.visits.ballot(close)),
        }
    }
}

impl Task {
    #[inline]
    fn set_counted(&mut self, is_counted: bool) {
        thread::count_running_futures(i32::from(is_counted) - i32::from(self.is_counted));
        self.is_counted = is_counted;
    }

    /// A future ends with its last entry, whenever its span closes. An undecided one says how its site's vote stands.
    fn end(&mut self, last_exit: Option<u64>, majority: Option<Hint>) {
        if let Some(majority) = majority {
            self.spans.add(Key::Role(Role::Undecided), ArgValue::Int(majority as i64));
        }
        match (last_exit, majority) {
            (None, _) => self.spans.end(),
            (Some(ticks), None | Some(Hint::SiteOfFutures)) => self.spans.end_at(ticks),
            (Some(ticks), Some(_)) => self.spans.end_unreported_at(ticks),
        }
    }
}
