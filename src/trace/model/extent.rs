//! Where a trace starts and ends.

use std::time::Duration;

use super::excerpt::{Excerpt, Extent, PS_PER_NS, Window};
use super::names;
use super::trace::Trace;

impl Trace {
    /// From the capture's start to its stop, or further where events lie outside those. Of an excerpt, it is that of
    /// the whole.
    pub fn extent(&self) -> Extent {
        if let Some(excerpt) = &self.excerpt {
            return excerpt.whole;
        }
        let firsts = self.lines.iter().filter_map(|line| self.events[line.events.clone()].first());
        let earliest_ns = firsts.map(|event| event.start.div_euclid(PS_PER_NS)).min().unwrap_or(0);
        let lead_ns = (-earliest_ns).max(0);
        let latest_ns = self.events.iter().map(|event| event.end().div_euclid(PS_PER_NS)).max().unwrap_or(0);
        let end_ns = latest_ns.max(self.stop_ns().unwrap_or(latest_ns));
        Extent { lead_ns, length: Duration::from_nanos(end_ns.saturating_add(lead_ns).unsigned_abs()) }
    }

    /// When the capture stopped, from the origin, if the trace says.
    fn stop_ns(&self) -> Option<i64> {
        let stated = |key| self.planes.iter().find_map(|plane| self.integer(plane.stat(key)?));
        // The reader ignores a start that is far from the events, and the stop is then no better.
        let start = stated(names::PROFILE_START).filter(|start| Some(*start) == self.origin_ns)?;
        stated(names::PROFILE_STOP)?.checked_sub(start)
    }

    /// The time in which the trace has every event that the whole has.
    pub fn window(&self) -> Window {
        self.excerpt.as_ref().map_or(Window::ALWAYS, Excerpt::window)
    }
}
