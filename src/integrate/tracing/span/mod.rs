//! What the layer keeps of each open span, and how it records one.

mod consumed;
mod entries;
mod links;
mod task;

use std::cell::RefCell;

use traceme_core::__private::{Key, OpenScope, Role, TaskSpans};
use traceme_core::__runtime::{Admitted, Target, begin_with_values};

use self::consumed::add_links;
pub use self::entries::Entering;
use super::context::{Mark, Origin, Owner, Recorded};
use super::fields::Fields;
use super::plan::Plan;
use super::row::{Certainty, Row};
use super::visits::{Call, Visits};
use crate::{ArgValue, Link};

const SPARE_SPANS: usize = 16;

pub struct SpanData {
    pub id: u64,
    pub plan: &'static Plan,
    pub fields: Fields,
    /// Only if it was made in a capture.
    pub made: Option<Call>,
    /// The task in whose poll it was made, or 0.
    pub made_in_task: u64,
    /// Where it was created, if that is in a step.
    pub origin: Option<Origin>,
    /// The links from the spans that it follows from.
    follows: Vec<Link>,
    has_unwritten_links: bool,
    /// For a step that has children and has not been entered: the link that its first entry is to produce.
    promised: Option<u64>,
    /// Its latest entry, if that is in a step.
    mark: Option<Mark>,
    /// Its latest entry in any case.
    last_entry: Option<Recorded>,
    /// Whether a value was recorded while it was not entered, and no entry has taken it since.
    has_unwritten: bool,
    /// Its first entry, if the thread that made it ends it. That may have happened.
    first_call: Option<Target>,
    /// Each other time that it is entered now, and recorded.
    entries: Vec<Entry>,
    visits: Visits,
    /// Unless it is known to be none.
    task: Option<Task>,
}

struct Entry {
    call: Call,
    recorded: Recorded,
    _scope: OpenScope,
}

struct Task {
    spans: TaskSpans,
    /// What its polls name it by.
    id: u64,
    /// `None` for an async step, which is a task by its rule.
    future: Option<Certainty>,
    /// What it belongs to, unless it is a step.
    owner: Option<Owner>,
    progress: Progress,
    /// Whether it is among its thread's running futures.
    is_counted: bool,
}

/// A future's task ends with its drop, even if children keep its span open for long after.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Running,
    /// It was ended at an entry that seemed to be the drop.
    Ended,
    /// It was entered again after that, and now lasts until its span closes. The collector joins the two parts.
    Resumed,
}

impl Task {
    fn is_undecided(&self) -> bool {
        matches!(self.future, Some(Certainty::Undecided(_)))
    }
}

thread_local! {
    #[expect(clippy::vec_box, reason = "the boxes are what is reused")]
    static SPARE: RefCell<Vec<Box<SpanData>>> = const { RefCell::new(Vec::new()) };
}

/// `None` as the thread ends, or if the allocator comes back here.
#[inline(always)]
fn with_spare<T>(visit: impl FnOnce(&mut Vec<Box<SpanData>>) -> T) -> Option<T> {
    SPARE.try_with(|spare| Some(visit(&mut *spare.try_borrow_mut().ok()?))).ok()?
}

impl SpanData {
    #[inline]
    pub fn new(plan: &'static Plan) -> Box<Self> {
        match with_spare(Vec::pop).flatten() {
            Some(mut span) => {
                span.plan = plan;
                span
            }
            None => Self::allocate(plan),
        }
    }

    #[cold]
    fn allocate(plan: &'static Plan) -> Box<Self> {
        Box::new(Self {
            id: 0,
            plan,
            fields: Fields::default(),
            made: None,
            made_in_task: 0,
            origin: None,
            follows: Vec::new(),
            has_unwritten_links: false,
            promised: None,
            mark: None,
            last_entry: None,
            has_unwritten: false,
            first_call: None,
            entries: Vec::new(),
            visits: Visits::default(),
            task: None,
        })
    }

    /// `call` is `None` outside a capture.
    #[inline]
    pub fn close(&mut self, call: Option<Call>) {
        self.complete_links();
        if self.task.is_some() {
            self.settle_task(call);
        }
        if self.has_unwritten
            && let Some(entry) = self.last_entry.filter(|entry| entry.recipients.are_running())
        {
            self.entry_row().add_fields(|key, value| entry.target.add(key, value));
        }
    }

    /// Ends whatever of it is open, and keeps its memory for the thread's next span.
    #[inline]
    pub fn recycle(mut self: Box<Self>) {
        self.fields.clear();
        self.made = None;
        self.made_in_task = 0;
        self.origin = None;
        self.follows.clear();
        self.promised = None;
        self.mark = None;
        self.last_entry = None;
        self.has_unwritten = false;
        if let Some(call) = self.first_call.take() {
            call.end_if_open();
        }
        self.entries.clear();
        if self.visits.count > 0 || self.visits.began_at_once {
            self.visits = Visits::default();
        }
        self.task = None;
        with_spare(|spare| {
            if spare.len() < SPARE_SPANS {
                spare.push(self);
            }
        });
    }

    /// For a span whose layer is going away.
    pub fn cut(&mut self) {
        self.settle_task(None);
        let key = Key::Role(Role::Cut);
        for target in self.open_entries() {
            target.add(key, ArgValue::Int(1));
        }
        if let Some(task) = &mut self.task {
            task.spans.add(key, ArgValue::Int(1));
        }
    }

    fn open_entries(&self) -> impl Iterator<Item = Target> {
        self.first_call
            .filter(Target::is_open)
            .into_iter()
            .chain(self.entries.iter().map(|entry| entry.recorded.target))
    }

    fn is_entered(&self) -> bool {
        self.open_entries().next().is_some()
    }

    #[inline(always)]
    fn entry_row(&self) -> Row<'_> {
        Row::new(self.plan, &self.plan.entry, &self.fields)
    }

    /// Records a scope or an instant.
    #[inline(always)]
    fn record(&self, site: Admitted, owner: Option<&Owner>, is_root: bool) -> OpenScope {
        let mut row = self.entry_row();
        row.cause = owner.and_then(Owner::link);
        row.task = self.task.as_ref().map(|task| task.id);
        row.is_root = is_root;
        let scope = OpenScope::new(begin_with_values(site, row), is_root);
        row.add_rest(|key, value| {
            if let Some(target) = scope.target() {
                target.add(key, value);
            }
        });
        if !self.follows.is_empty()
            && let Some(target) = scope.target()
        {
            add_links(row.cause, &self.follows, |key, value| target.add(key, value));
        }
        scope
    }

    pub fn record_instant(&self, owner: Option<Owner>) {
        if let Some(site) = self.plan.admit_entry() {
            // An instant has its end already.
            std::mem::forget(self.record(site, owner.as_ref(), false));
        }
    }

    /// Takes values that were recorded later, for what is open now and for later entries; failing both, for the last.
    pub fn update(&mut self, newer: &Fields) {
        self.fields = self.fields.updated(newer);
        let row = Row::new(self.plan, &self.plan.entry, newer);
        if let Some(task) = &mut self.task {
            row.add_fields(|key, value| task.spans.add(key, value));
            if !task.is_undecided() {
                return;
            }
        }
        self.has_unwritten = !self.is_entered();
        for target in self.open_entries() {
            row.add_fields(|key, value| target.add(key, value));
        }
    }
}
