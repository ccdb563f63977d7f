//! Starting and ending activities.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::table::table;
use crate::record::args::{Value, Values};
use crate::record::emit::Open;
use crate::record::site::Site;
use crate::record::{emit, thread_label};

static LEVEL: AtomicU8 = AtomicU8::new(1);

table!(ACTIVITIES: Table<Entry, 4096>);

/// A slot keeps its buffers for its next activity, unless they grew past this.
const KEPT_TEXT: usize = 4096;

/// Numbers stay numbers until someone looks, which is seldom.
#[derive(Clone, Copy)]
pub(super) enum Stored {
    Plain(Option<crate::Value<'static>>),
    /// The text from the last such value's end up to here.
    TextUntil(usize),
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    pub started: Option<Instant>,
    pub thread: Option<Arc<str>>,
    pub site: u32,
    pub values: Vec<Stored>,
    pub text: String,
}

pub(super) fn list<R>(read: impl Fn(u64, &Entry) -> R) -> (Vec<R>, u32) {
    (ACTIVITIES.list(read), ACTIVITIES.refused.load(Relaxed))
}

/// Watches activities of this level and below from now on. The default is 1; 2 is meant for each node of an
/// executor, and 0 watches nothing.
pub fn set_level(level: u8) {
    LEVEL.store(level, Relaxed);
}

/// Whether an activity of this level would be watched now.
#[inline(always)]
pub fn enabled(level: u8) -> bool {
    !cfg!(feature = "off") && LEVEL.load(Relaxed) >= level.max(1)
}

/// Names an activity, for ending it where a guard cannot go. The default names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActivityId(pub(super) u64);

impl From<ActivityId> for u64 {
    fn from(id: ActivityId) -> Self {
        id.0
    }
}

impl From<u64> for ActivityId {
    fn from(id: u64) -> Self {
        Self(id)
    }
}

/// Ends an activity, on any thread. Ending one twice, or one that was not watched, does nothing.
#[inline]
pub fn end(id: ActivityId) {
    if id.0 != 0 {
        remove(id.0);
    }
}

fn remove(id: u64) {
    ACTIVITIES.remove(id);
}

/// Something in flight, from [`watch!`](crate::watch). It ends when dropped, on whichever thread.
#[derive(Debug, Default)]
#[must_use = "the activity ends when this guard is dropped; write `let _activity = watch!(...)`"]
pub struct Activity(ActivityId);

impl Activity {
    /// Its id, as in a [snapshot](super::snapshot).
    pub fn id(&self) -> ActivityId {
        self.0
    }

    /// Leaves it open until [`end`] is called with the id, as in code that is driven by callbacks.
    #[must_use = "the activity stays open until `activity::end` is given this id"]
    pub fn into_id(mut self) -> ActivityId {
        std::mem::take(&mut self.0)
    }

    /// Ends it now, as dropping does.
    #[inline]
    pub fn end(self) {}
}

impl Drop for Activity {
    #[inline]
    fn drop(&mut self) {
        end(self.0);
    }
}

/// Values are copied or formatted here, so that a snapshot never runs the program's code.
#[inline(never)]
pub fn start<V: Values>(site: &Site, values: V, is_step: bool) -> Activity {
    let span = crate::enabled(1).then(|| Open::new(emit::begin(site, (&values,)), is_step));
    let Some(site) = site.id() else { return Activity::default() };
    Activity(ActivityId(ACTIVITIES.add(span, |entry| {
        entry.reset(site);
        values.each(
            #[inline(always)]
            |value| entry.push(value),
        );
    })))
}

impl Entry {
    fn reset(&mut self, site: u32) {
        (self.site, self.started) = (site, Some(Instant::now()));
        thread_label(&mut self.thread);
        self.values.clear();
        self.text.clear();
        self.text.shrink_to(KEPT_TEXT);
    }

    #[inline(always)]
    fn push(&mut self, value: Value) {
        let mut text = |write: &dyn Fn(&mut String) -> std::fmt::Result| {
            let _ = write(&mut self.text);
            Stored::TextUntil(self.text.len())
        };
        let stored = match value {
            Value::Absent => Stored::Plain(None),
            Value::Int(number) => Stored::Plain(Some(crate::Value::Int(number))),
            Value::Uint(number) => Stored::Plain(Some(crate::Value::Uint(number))),
            Value::Float(number) => Stored::Plain(Some(crate::Value::Float(number))),
            Value::Bool(flag) => Stored::Plain(Some(crate::Value::Bool(flag))),
            Value::Str(string) => text(&|text| text.write_str(string)),
            Value::Bytes(bytes) => text(&|text| write!(text, "{}", crate::Value::Bytes(bytes))),
            Value::Display(shown) => text(&|text| write!(text, "{shown}")),
        };
        self.values.push(stored);
    }
}

/// Starts an activity, and gives its [`Activity`](crate::activity::Activity) guard.
///
/// ```text
/// watch!([level: n,] [category: text,] title [, attribute]...)
/// ```
///
/// The title and attributes are as the name and arguments of [`trace_me!`](crate::trace_me), and are evaluated only
/// if the [level](crate::activity::set_level) is on. The level defaults to 1, and the category to `Miscellaneous`.
/// During a capture, the activity is in the trace too, as a span of the step that it started in; a `%` or `?`
/// attribute is then formatted twice.
///
/// ```
/// let _activity = traceme::watch!(category: "Collective", "all-reduce", peers = 8);
/// ```
#[macro_export]
macro_rules! watch {
    ($($activity:tt)+) => {
        $crate::__event!(@options plain (watch Span) 1, [("\0_activity", "Miscellaneous")] $($activity)+)
    };
}
