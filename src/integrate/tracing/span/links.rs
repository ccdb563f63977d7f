//! What other spans get from a span, as its children or as those that follow from it.

use super::consumed::add_links;
use super::{SpanData, Task};
use crate::Link;
use crate::integrate::tracing::context::Origin;
use crate::integrate::tracing::rules::Part;

impl SpanData {
    /// The origin of a span or event that names this one as its parent.
    pub fn as_origin(&mut self) -> Option<Origin> {
        if let Some(mark) = self.mark {
            return Some(Origin::Entry(mark));
        }
        if self.plan.part == Part::Plain {
            return self.origin;
        }
        Some(Origin::Promise(*self.promised.get_or_insert_with(|| Link::new().id())))
    }

    /// It joins the step of the first span that it follows from, unless it is in one, and is on the paths of all.
    pub fn follow(&mut self, earlier: Origin) {
        let link = Link::from_id(earlier.link());
        if self.follows.contains(&link) {
            return;
        }
        self.follows.push(link);
        self.origin.get_or_insert(earlier);
        // It may follow from each of a large batch, so it gets the list only as that doubles, and at its end.
        self.has_unwritten_links = self.last_entry.is_some() || self.task.is_some();
        if self.follows.len().is_power_of_two() {
            self.complete_links();
        }
    }

    #[inline(always)]
    pub(super) fn complete_links(&mut self) {
        if std::mem::take(&mut self.has_unwritten_links) {
            self.add_links_to_latest();
        }
    }

    #[cold]
    fn add_links_to_latest(&mut self) {
        let cause = self.origin.as_ref().map(Origin::link);
        if let Some(task) = &mut self.task {
            add_links(cause, &self.follows, |key, value| task.spans.add(key, value));
        }
        if self.task.as_ref().is_none_or(Task::is_undecided)
            && let Some(entry) = self.last_entry.filter(|entry| entry.recipients.are_running())
        {
            add_links(cause, &self.follows, |key, value| entry.target.add(key, value));
        }
    }
}
