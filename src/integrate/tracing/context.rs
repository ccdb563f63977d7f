//! Works out what a newly entered span belongs to.
//!
//! There are up to three candidates: the span that it is entered in, the one that it was created in, and a global
//! step. The one that began last wins. So a job belongs where it was created, not to a worker's endless loop; and a
//! span made at load time belongs to the step that it is entered in, not to the loading.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use crate::record::args::Value;
use crate::record::capture::running;
use crate::record::emit::Entry;
use crate::record::late::Target;

/// One time that a span was entered and recorded.
#[derive(Clone, Copy)]
pub struct Mark {
    target: Target,
    capture: u32,
}

impl Mark {
    #[inline]
    pub fn of(entry: Entry) -> Self {
        Self { target: Target::of(entry), capture: running() }
    }

    #[inline]
    fn is_open(self) -> bool {
        self.capture == running() && self.target.is_open()
    }

    #[inline]
    pub fn is_newer_than(self, other: Option<Self>) -> bool {
        self.capture == running() && other.is_none_or(|other| self.target.start > other.target.start)
    }

    /// Makes it a producer, which few ever need to be, and returns the link's id.
    pub fn link(self) -> u64 {
        self.target.add("\0_p", Value::Uint(self.target.id()));
        self.target.id()
    }
}

// Nothing is removed on exit, which may happen on another thread: what has ended is dropped when it is next seen.
thread_local!(static ENTERED: RefCell<Vec<Mark>> = const { RefCell::new(Vec::new()) });

#[inline]
fn with_entered<T>(visit: impl FnOnce(&mut Vec<Mark>) -> Option<T>) -> Option<T> {
    ENTERED.try_with(|entered| visit(&mut *entered.try_borrow_mut().ok()?)).ok()?
}

#[inline]
pub fn innermost() -> Option<Mark> {
    with_entered(|entered| {
        while entered.pop_if(|mark| !mark.is_open()).is_some() {}
        entered.last().copied()
    })
}

#[inline]
pub fn push(mark: Mark) {
    with_entered(|entered| {
        // Spans that are not exited in order could bury ended ones for good.
        if entered.len() == entered.capacity() {
            entered.retain(|mark| mark.is_open());
            entered.reserve(entered.len() + 8);
        }
        entered.push(mark);
        None::<()>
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
    pub fn latest(&self) -> Option<Mark> {
        self.is_used.load(Relaxed).then(|| self.open.read().iter().rfind(|mark| mark.is_open()).copied())?
    }

    pub fn push(&self, mark: Mark) {
        self.is_used.store(true, Relaxed);
        let mut open = self.open.write();
        open.retain(|mark| mark.is_open());
        open.push(mark);
    }

    /// What a span that is being entered belongs to, unless that is the span that it is entered in.
    #[inline]
    pub fn cause(&self, origin: Option<Mark>) -> Option<Mark> {
        let enclosing = innermost();
        let origin = origin.filter(|origin| origin.is_newer_than(enclosing));
        self.latest().filter(|step| step.is_newer_than(origin.or(enclosing))).or(origin)
    }
}
