//! Works out which step a newly entered span belongs to.
//!
//! There are up to three candidates: the span that it is entered in, the one that it was created in, and a global
//! step. Only those in a step count, and as a rule the one that began last wins. So a job belongs where it was created,
//! not to a worker's endless loop; and a span made at load time belongs to the step that it is entered in.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::quality::FixedState;
use traceme_core::__private::{Key, Role};
use traceme_core::__runtime::{Recipients, SpanId, Target, current_step_poll};

use super::plan::Plan;
use crate::ArgValue;
use crate::host::Lock;

/// Set in the ids of the layer's links, which keeps them apart from those of `Link::new` and from small numbers.
const LAYER_LINKS: u64 = 1 << 63;

/// The event that is a step.
#[derive(Clone, Copy)]
pub enum Root {
    Scope(Target),
    Task(SpanId),
    /// A step that is not the layer's, or has not been entered yet.
    Other,
}

impl Root {
    fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Scope(own), Self::Scope(other)) => own.event() == other.event(),
            (Self::Task(own), Self::Task(other)) => own == other,
            _ => false,
        }
    }

    fn is_open(self) -> bool {
        match self {
            Self::Scope(target) => target.is_open(),
            Self::Task(span) => span.is_held(),
            Self::Other => false,
        }
    }
}

/// One time that a span was entered and recorded.
#[derive(Clone, Copy)]
pub struct Recorded {
    pub target: Target,
    pub recipients: Recipients,
}

/// One time that a span was entered and recorded in a step.
#[derive(Clone, Copy)]
pub struct Mark {
    entry: Recorded,
    root: Root,
    root_name: &'static str,
    /// The link that it has produced already, or 0.
    produced: u64,
    /// How many links lie between it and the root. Not a `bool`, whose padding makes each copy stall.
    links: u64,
}

impl Mark {
    /// For a step itself, or a poll of one. It keeps any `promise` to the children that the step had before.
    pub fn of_step(entry: Recorded, root: Root, plan: &'static Plan, promise: Option<u64>) -> Self {
        if let Some(link) = promise {
            entry.target.add(Key::Role(Role::Produces), ArgValue::Uint(link));
        }
        Self { entry, root, root_name: plan.metadata.name(), produced: promise.unwrap_or(0), links: 0 }
    }

    fn in_other_step(entry: Recorded) -> Self {
        Self { entry, root: Root::Other, root_name: "", produced: 0, links: 1 }
    }

    pub fn is_current(&self) -> bool {
        self.entry.recipients.are_running()
    }

    /// Makes it a producer, and returns the link's id.
    fn link(&self) -> u64 {
        if self.produced != 0 {
            return self.produced;
        }
        let target = self.entry.target;
        let writer = u64::from(target.event().thread) << u8::BITS | u64::from(target.event().sequence);
        let id = LAYER_LINKS | FixedState::default().hash_one((writer, target.event().start));
        target.add(Key::Role(Role::Produces), ArgValue::Uint(id));
        id
    }

    #[inline]
    fn is_open(&self) -> bool {
        self.entry.target.is_open() && self.entry.recipients.are_running()
    }

    #[inline]
    fn is_newer_than(&self, other: Option<&Self>) -> bool {
        other.is_none_or(|other| self.entry.target.event().start > other.entry.target.event().start)
    }

    /// Whether its step is still running beside `other`'s, as two requests do.
    #[inline]
    fn runs_beside(&self, other: &Self) -> bool {
        !self.root.is(other.root) && self.root.is_open() && self.root_name == other.root_name
    }
}

/// Where in a step a span was created.
#[derive(Clone, Copy)]
pub enum Origin {
    Entry(Mark),
    /// Under a step that has not been entered yet. Its first entry will produce this link.
    Promise(u64),
}

impl Origin {
    /// Makes it a producer, and returns the link's id.
    pub fn link(&self) -> u64 {
        match self {
            Self::Entry(mark) => mark.link(),
            Self::Promise(link) => *link,
        }
    }
}

/// What an event belongs to.
#[derive(Clone, Copy)]
pub struct Owner {
    origin: Origin,
    is_enclosing: bool,
}

impl Owner {
    fn linked(mark: Mark) -> Self {
        Self { origin: Origin::Entry(mark), is_enclosing: false }
    }

    /// For another entry of a step that is open.
    pub fn joining(step: Mark) -> Self {
        let mut is_enclosing = false;
        with_innermost(|mark| is_enclosing = mark.root.is(step.root));
        Self { origin: Origin::Entry(step), is_enclosing }
    }

    /// Unless nesting says it all, makes the owner a producer and returns the link's id.
    #[inline]
    pub fn link(&self) -> Option<u64> {
        if self.is_enclosing { None } else { Some(self.origin.link()) }
    }

    #[inline]
    pub fn child(&self, entry: Recorded) -> Mark {
        match &self.origin {
            Origin::Entry(mark) => {
                Mark { entry, produced: 0, links: mark.links + u64::from(!self.is_enclosing), ..*mark }
            }
            Origin::Promise(_) => Mark::in_other_step(entry),
        }
    }
}

// Nothing is removed on exit, which may happen on another thread: what has ended is dropped when it is next seen.
thread_local!(static ENTERED: RefCell<Vec<Mark>> = const { RefCell::new(Vec::new()) });

#[inline(always)]
fn with_entered(visit: impl FnOnce(&mut Vec<Mark>)) {
    // It fails only as the thread ends, or if the allocator comes back here.
    let _ = ENTERED.try_with(|entered| {
        if let Ok(mut entered) = entered.try_borrow_mut() {
            visit(&mut entered);
        }
    });
}

#[inline(always)]
fn drop_ended(entered: &mut Vec<Mark>) {
    while entered.last().is_some_and(|mark| !mark.is_open()) {
        entered.pop();
    }
}

/// The poll of a step that is a [`Task`](crate::Task), such as the tower layer's request, counts as a mark.
#[inline(always)]
fn newer_step_poll(innermost: Option<&Mark>) -> Option<Mark> {
    let (target, recipients) = current_step_poll()?;
    Some(Mark::in_other_step(Recorded { target, recipients })).filter(|poll| poll.is_newer_than(innermost))
}

/// Lends the mark instead of returning it, as copies of it show in a span's cost.
#[inline(always)]
pub fn with_innermost(visit: impl FnOnce(&Mark)) {
    with_entered(|entered| {
        drop_ended(entered);
        if let Some(mark) = newer_step_poll(entered.last()).as_ref().or(entered.last()) {
            visit(mark);
        }
    });
}

#[inline(always)]
fn make_room(entered: &mut Vec<Mark>) {
    // Spans that are not exited in order could bury ended ones for good.
    if entered.len() == entered.capacity() {
        entered.retain(Mark::is_open);
        entered.reserve(entered.len() + 8);
    }
}

#[inline(always)]
pub fn push(mark: Mark) {
    with_entered(|entered| {
        make_room(entered);
        entered.push(mark);
    });
}

/// For an entry that is nested in the innermost mark. Its own is also put in `copy`.
#[inline(always)]
pub fn push_child(entry: &Option<Recorded>, copy: &mut Option<Mark>) {
    with_entered(|entered| {
        make_room(entered);
        if let Some(&Mark { root, root_name, links, .. }) = entered.last()
            && let Some(entry) = *entry
        {
            let child = || Mark { entry, root, root_name, produced: 0, links };
            *copy = Some(child());
            entered.push(child());
        }
    });
}

/// What a layer knows of the steps that are open.
#[derive(Default)]
pub struct Steps {
    may_exist: AtomicBool,
    has_global: AtomicBool,
    /// The latest last.
    global: Lock<Vec<Mark>>,
}

impl Steps {
    pub fn expect_some(&self) {
        if !self.may_exist() {
            self.may_exist.store(true, Relaxed);
        }
    }

    /// If not, no span needs to look for one among its ancestors.
    #[inline(always)]
    pub fn may_exist(&self) -> bool {
        self.may_exist.load(Relaxed)
    }

    #[inline]
    fn latest(&self) -> Option<Mark> {
        if !self.has_global.load(Relaxed) {
            return None;
        }
        self.global.lock().iter().rfind(|mark| mark.is_open()).copied()
    }

    pub fn push_global(&self, mark: Mark) {
        self.has_global.store(true, Relaxed);
        let mut open = self.global.lock();
        open.retain(Mark::is_open);
        open.push(mark);
    }

    /// If nesting alone decides where a span that was created in `origin` belongs: whether that is in a step.
    #[inline(always)]
    pub fn is_plainly_nested(&self, origin: Option<&Origin>) -> Option<bool> {
        if self.has_global.load(Relaxed) {
            return None;
        }
        let mut answer = None;
        with_entered(|entered| {
            drop_ended(entered);
            let innermost = entered.last();
            let is_made_here = match (origin, innermost) {
                (Some(Origin::Entry(origin)), Some(innermost)) => {
                    origin.entry.target.event() == innermost.entry.target.event()
                }
                _ => origin.is_none(),
            };
            answer = (is_made_here && newer_step_poll(innermost).is_none()).then_some(innermost.is_some());
        });
        answer
    }

    /// The owner of what this thread records next, which was created in `origin`.
    #[inline(always)]
    pub fn owner(&self, origin: Option<&Origin>) -> Option<Owner> {
        let mut enclosing = None;
        with_innermost(|mark| enclosing = Some(*mark));
        let origin = match origin {
            Some(Origin::Entry(mark)) => Some(mark),
            // The step that it is entered in may be that very one, or a later one that reuses it.
            Some(promise) if enclosing.is_none() => return Some(Owner { origin: *promise, is_enclosing: false }),
            _ => None,
        };
        let origin = origin.filter(|origin| {
            let is_stolen = || enclosing.as_ref().is_some_and(|enclosing| origin.runs_beside(enclosing));
            (origin.is_newer_than(enclosing.as_ref()) || is_stolen()) && origin.entry.recipients.are_running()
        });
        // A thread that is in a step of its own stays in it.
        let is_in_own_step = enclosing.as_ref().is_some_and(|mark| mark.links == 0);
        if !is_in_own_step
            && let Some(step) = self.latest()
            && step.is_newer_than(origin.or(enclosing.as_ref()))
        {
            return Some(Owner::linked(step));
        }
        if let Some(origin) = origin {
            return Some(Owner::linked(*origin));
        }
        enclosing.map(|mark| Owner { origin: Origin::Entry(mark), is_enclosing: true })
    }
}
