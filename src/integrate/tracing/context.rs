//! Works out which step a newly entered span belongs to.
//!
//! There are up to three candidates: the span that it is entered in, the one that it was created in, and a global
//! step. Only those in a step count, and as a rule the one that began last wins. So a job belongs where it was created,
//! not to a worker's endless loop; and a span made at load time belongs to the step that it is entered in.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use super::plans::Plan;
use crate::record::args::Value;
use crate::record::capture::running;
use crate::record::emit::Entry;
use crate::record::late::Target;

/// One time that a span was entered and recorded in a step.
#[derive(Clone, Copy)]
pub struct Mark {
    target: Target,
    root: Target,
    root_plan: &'static Plan,
    capture: u32,
    /// How many links lie between it and the root. Not a `bool`, whose padding makes each copy stall.
    links: u32,
}

impl Mark {
    /// For a step itself, or a poll of one.
    pub fn of_step(entry: Entry, root: Entry, root_plan: &'static Plan) -> Self {
        Self { target: Target::of(entry), root: Target::of(root), root_plan, capture: running(), links: 0 }
    }

    #[inline]
    fn is_open(&self) -> bool {
        self.capture == running() && self.target.is_open()
    }

    #[inline]
    fn is_newer_than(&self, other: Option<&Self>) -> bool {
        other.is_none_or(|other| self.target.start > other.target.start)
    }

    /// Whether its step is still running beside `other`'s, as two requests do.
    #[inline]
    fn runs_beside(&self, other: &Self) -> bool {
        self.root.id() != other.root.id() && self.root.is_open() && self.root_plan.name == other.root_plan.name
    }
}

/// What an event belongs to.
#[derive(Clone, Copy)]
pub struct Owner {
    mark: Mark,
    is_enclosing: bool,
}

impl Owner {
    /// Unless nesting says it all, makes the owner a producer and returns the link's id.
    #[inline]
    pub fn link(&self) -> Option<u64> {
        let target = self.mark.target;
        (!self.is_enclosing).then(|| target.id()).inspect(|id| target.add("\0_p", Value::Uint(*id)))
    }

    #[inline]
    pub fn child(&self, entry: Entry) -> Mark {
        let links = self.mark.links.saturating_add(u32::from(!self.is_enclosing));
        Mark { target: Target::of(entry), links, ..self.mark }
    }
}

// Nothing is removed on exit, which may happen on another thread: what has ended is dropped when it is next seen.
thread_local!(static ENTERED: RefCell<Vec<Mark>> = const { RefCell::new(Vec::new()) });

#[inline(always)]
fn with_entered(visit: impl FnOnce(&mut Vec<Mark>)) {
    let _ = ENTERED.try_with(|entered| entered.try_borrow_mut().map(|mut entered| visit(&mut entered)).is_ok());
}

/// Lends the mark instead of returning it, as copies of it show in a span's cost.
#[inline(always)]
pub fn with_innermost(visit: impl FnOnce(&Mark)) {
    with_entered(|entered| {
        while let Some(mark) = entered.last() {
            if mark.is_open() {
                return visit(mark);
            }
            entered.pop();
        }
    });
}

#[inline(always)]
pub fn push(mark: Mark) {
    with_entered(|entered| {
        // Spans that are not exited in order could bury ended ones for good.
        if entered.len() == entered.capacity() {
            entered.retain(Mark::is_open);
            entered.reserve(entered.len() + 8);
        }
        entered.push(mark);
    });
}

/// The global steps that are open, the latest last.
#[derive(Default)]
pub struct GlobalSteps {
    is_used: AtomicBool,
    open: RwLock<Vec<Mark>>,
}

impl GlobalSteps {
    #[inline]
    fn latest(&self) -> Option<Mark> {
        self.is_used.load(Relaxed).then(|| self.open.read().iter().rfind(|mark| mark.is_open()).copied())?
    }

    pub fn push(&self, mark: Mark) {
        self.is_used.store(true, Relaxed);
        let mut open = self.open.write();
        open.retain(Mark::is_open);
        open.push(mark);
    }

    /// The owner of what this thread records next, which was created in `origin`.
    #[inline(always)]
    pub fn owner(&self, origin: Option<&Mark>) -> Option<Owner> {
        let mut enclosing = None;
        with_innermost(|mark| enclosing = Some(*mark));
        let origin = origin.filter(|origin| {
            let is_stolen = || enclosing.as_ref().is_some_and(|enclosing| origin.runs_beside(enclosing));
            origin.capture == running() && (origin.is_newer_than(enclosing.as_ref()) || is_stolen())
        });
        // A thread that is in a step of its own stays in it.
        let global = if enclosing.is_some_and(|mark| mark.links == 0) { None } else { self.latest() };
        match global.filter(|step| step.is_newer_than(origin.or(enclosing.as_ref()))).or(origin.copied()) {
            Some(mark) => Some(Owner { mark, is_enclosing: false }),
            None => enclosing.map(|mark| Owner { mark, is_enclosing: true }),
        }
    }
}
