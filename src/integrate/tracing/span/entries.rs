//! Entering and exiting a span.

use std::sync::atomic::Ordering::Relaxed;

use traceme_core::__private::OpenScope;
use traceme_core::__runtime::{Admitted, Recipients, replace_current_task};

use super::{Entry, SpanData};
use crate::integrate::tracing::context::{self, Mark, Owner, Recorded, Root, Steps};
use crate::integrate::tracing::rules::Part;
use crate::integrate::tracing::thread::Outcome;
use crate::integrate::tracing::visits::{Call, Visit};

/// What is known of a thread as it enters a span.
#[derive(Clone, Copy)]
pub struct Entering<'a> {
    pub call: Call,
    pub steps: &'a Steps,
}

impl SpanData {
    #[inline]
    pub fn enter(&mut self, entering: Entering) -> Outcome {
        self.last_entry = None;
        self.has_unwritten = false;
        let Some(site) = self.plan.admit_entry() else { return Outcome::Unrecorded };
        let is_first = self.visits.count == 0 && self.entries.is_empty() && self.first_call.is_none();
        let is_surely_call = is_first && self.plan.site_use.is_entered_once();
        if !is_surely_call || self.plan.part != Part::Plain {
            return self.enter_slowly(site, is_first, is_surely_call, entering);
        }
        let nested_in_step = entering.steps.is_plainly_nested(self.origin.as_ref());
        let scope = match nested_in_step {
            Some(_) => self.record(site, None, false),
            None => self.enter_call(site, entering.steps),
        };
        let Some(target) = scope.target() else { return Outcome::Unrecorded };
        std::mem::forget(scope);
        self.first_call = Some(target);
        self.last_entry = Some(Recorded { target, recipients: Recipients::of(site) });
        if nested_in_step == Some(true) {
            context::push_child(&self.last_entry, &mut self.mark);
        }
        Outcome::Call(target)
    }

    #[inline(never)]
    fn enter_slowly(&mut self, site: Admitted, is_first: bool, is_surely_call: bool, entering: Entering) -> Outcome {
        if is_first {
            self.visits.began_at_once = self.made.is_some_and(|made| entering.call.follows(made));
        }
        let (site, scope) = self.begin_entry(site, is_surely_call, entering.steps);
        let Some(target) = scope.target() else { return Outcome::Unrecorded };
        let recorded = Recorded { target, recipients: Recipients::of(site) };
        self.last_entry = Some(recorded);
        self.entries.push(Entry { call: entering.call, recorded, _scope: scope });
        match &self.task {
            Some(task) => Outcome::Poll { outer_task: replace_current_task(task.id) },
            None => Outcome::Recorded,
        }
    }

    /// Returns the site that it was recorded as.
    fn begin_entry(&mut self, site: Admitted, is_surely_call: bool, steps: &Steps) -> (Admitted, OpenScope) {
        let is_async_step = self.plan.part == Part::AsyncStep;
        let may_be_future = !is_surely_call && !self.plan.site_use.is_ruled_calls() && !self.is_entered();
        if is_async_step || self.task.is_some() || may_be_future {
            let future = (!is_async_step).then(|| self.certainty());
            if let Some(task_site) = self.cover_task(future, Some(steps))
                && let Some(scope) = self.enter_poll(task_site, steps)
            {
                return (task_site, scope);
            }
        }
        let scope = match self.mark.filter(|mark| self.plan.part != Part::Plain && self.is_open_elsewhere(mark)) {
            Some(step) => self.join_step(site, step),
            None if self.plan.part == Part::Plain => self.enter_call(site, steps),
            None => {
                // Its origin does not count: a step that is created in an earlier one, as in a chain of jobs, is not
                // part of that.
                let scope = self.record(site, None, true);
                self.set_step_mark(site, &scope, steps);
                if self.visits.count == 1 {
                    self.plan.repeated_steps.fetch_add(1, Relaxed);
                }
                scope
            }
        };
        (site, scope)
    }

    #[inline(never)]
    fn enter_call(&mut self, site: Admitted, steps: &Steps) -> OpenScope {
        let owner = steps.owner(self.origin.as_ref());
        let scope = self.record(site, owner.as_ref(), false);
        self.set_mark_under(owner.as_ref(), site, &scope);
        scope
    }

    /// Whether this step's span is entered now, in the capture that has the mark.
    fn is_open_elsewhere(&self, mark: &Mark) -> bool {
        !self.entries.is_empty() && mark.is_current()
    }

    /// For a step's span that is entered again while it is open, as through `Span::current()` on a worker.
    fn join_step(&mut self, site: Admitted, step: Mark) -> OpenScope {
        let owner = Owner::joining(step);
        let scope = self.record(site, Some(&owner), false);
        if let Some(target) = scope.target() {
            context::push(owner.child(Recorded { target, recipients: Recipients::of(site) }));
        }
        scope
    }

    #[inline(always)]
    pub(super) fn set_mark_under(&mut self, owner: Option<&Owner>, site: Admitted, scope: &OpenScope) {
        self.mark = None;
        if let Some(owner) = owner
            && let Some(target) = scope.target()
        {
            let mark = owner.child(Recorded { target, recipients: Recipients::of(site) });
            self.mark = Some(mark);
            context::push(mark);
        }
    }

    pub(super) fn set_step_mark(&mut self, site: Admitted, scope: &OpenScope, steps: &Steps) {
        let Some(target) = scope.target() else { return };
        let root = match self.task.as_ref().filter(|task| !task.is_undecided()) {
            Some(task) => Root::Task(task.spans.id()),
            None => Root::Scope(target),
        };
        let mark =
            Mark::of_step(Recorded { target, recipients: Recipients::of(site) }, root, self.plan, self.promised.take());
        self.mark = Some(mark);
        context::push(mark);
        if self.plan.part == Part::GlobalStep {
            steps.push_global(mark);
        }
        if !self.plan.has_made_step.load(Relaxed) {
            self.plan.has_made_step.store(true, Relaxed);
        }
    }

    /// Ends this thread's latest entry, or, if it was entered elsewhere, the oldest.
    #[inline]
    pub fn exit(&mut self, call: Call) {
        self.complete_links();
        let entry = match self.entries.pop_if(|entry| entry.call.thread == call.thread) {
            Some(latest) => latest,
            None if self.entries.is_empty() => {
                if let Some(call) = self.first_call {
                    call.end_if_open();
                }
                return;
            }
            None => {
                let own = self.entries.iter().rposition(|entry| entry.call.thread == call.thread);
                self.entries.remove(own.unwrap_or(0))
            }
        };
        let Entry { call: entered, recorded, _scope: scope } = entry;
        let end = scope.end_and_tell();
        self.visits.add(Visit { entered, exited: call, start: recorded.target.event().start, end });
        if self.visits.seem_outlived() {
            self.end_outlived_task();
        }
    }
}
