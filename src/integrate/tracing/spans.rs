//! What the layer keeps of each open span, and how it records one.

use std::cell::RefCell;

use super::context::{self, GlobalSteps, Mark, Owner};
use super::fields::Fields;
use super::plans::{Plan, Role, Shape, Source};
use crate::record::args::{Value, Values};
use crate::record::capture::running;
use crate::record::emit::{Entry, Open, begin};
use crate::record::late::Target;
use crate::record::thread_serial;
use crate::{Link, enabled};

const SPARE_SPANS: usize = 16;

pub struct SpanData {
    pub id: u64,
    plan: &'static Plan,
    pub fields: Fields,
    /// The span that it was created in, if that is in a step.
    pub origin: Option<Mark>,
    /// Its latest entry, if that is in a step.
    mark: Option<Mark>,
    /// Its latest entry in any case, with the capture.
    last_entry: Option<(Target, u32)>,
    /// Whether a value was recorded while it was not entered, and no entry has taken it since.
    has_unwritten: bool,
    /// Each time that it is entered now, with the thread.
    entries: Vec<(u32, Open)>,
    /// For an async step, with the id that its polls link to.
    task: Option<(Open, u64)>,
    /// The capture that the task is in.
    task_capture: u32,
}

thread_local! {
    #[expect(clippy::vec_box, reason = "the boxes are what is reused")]
    static SPARE: RefCell<Vec<Box<SpanData>>> = const { RefCell::new(Vec::new()) };
}

/// The values of one record.
struct Filled<'a> {
    span: &'a SpanData,
    shape: &'a Shape,
    cause: Option<u64>,
    task: Option<u64>,
}

impl<'a> Filled<'a> {
    #[inline(always)]
    fn value(&self, source: Source) -> Value<'a> {
        match source {
            Source::Field(index) => self.span.fields.get(index),
            Source::Cause => self.cause.map_or(Value::Absent, Value::Uint),
            Source::Task => self.task.map_or(Value::Absent, Value::Uint),
            Source::RootLevel => Value::Int(1),
        }
    }

    #[inline]
    fn record(self) -> Option<Entry> {
        let entry = begin(&self.shape.site, (&self,))?;
        self.shape.overflow.iter().for_each(|(key, source)| Target::of(entry).add(key, self.value(*source)));
        Some(entry)
    }
}

impl Values for Filled<'_> {
    #[inline(always)]
    fn each<'a>(&'a self, mut visit: impl FnMut(Value<'a>)) {
        for source in &self.shape.sources {
            visit(self.value(*source));
        }
    }
}

impl SpanData {
    #[inline]
    pub fn new(plan: &'static Plan) -> Box<Self> {
        let spare = SPARE.try_with(|spare| spare.try_borrow_mut().ok()?.pop()).ok().flatten();
        let mut span = spare.unwrap_or_else(|| {
            let (id, fields, origin, mark, last_entry, has_unwritten, entries, task, task_capture) = Default::default();
            Box::new(Self { id, plan, fields, origin, mark, last_entry, has_unwritten, entries, task, task_capture })
        });
        span.plan = plan;
        span
    }

    /// Ends whatever of it is open, and keeps its memory for the thread's next span.
    #[inline]
    pub fn recycle(mut self: Box<Self>) {
        if std::mem::take(&mut self.has_unwritten)
            && let Some((target, _)) = self.last_entry.filter(|(_, capture)| *capture == running())
        {
            add_fields(target, &self.plan.entry, &self.fields);
        }
        self.entries.clear();
        self.fields.clear();
        (self.origin, self.mark, self.last_entry, self.task, self.task_capture) = (None, None, None, None, 0);
        let _ = SPARE.try_with(|spare| {
            if let Ok(mut spare) = spare.try_borrow_mut()
                && spare.len() < SPARE_SPANS
            {
                spare.push(self);
            }
        });
    }

    #[inline]
    fn record(&self, shape: &Shape, owner: Option<&Owner>, task: Option<u64>) -> Option<Entry> {
        Filled { span: self, shape, cause: owner.and_then(Owner::link), task }.record()
    }

    pub fn record_instant(&self, owner: Option<Owner>) {
        self.record(&self.plan.entry, owner.as_ref(), None);
    }

    /// The origin of a span or event that names this one as its parent.
    pub fn as_origin(&self) -> Option<Mark> {
        self.mark.or(self.origin)
    }

    /// Starts an async step, unless it is in the running capture already.
    #[inline]
    pub fn begin_task(&mut self) {
        if let Some(shape) = self.plan.task.as_ref().filter(|_| enabled(1))
            && self.task_capture != running()
        {
            let link = Link::new().id();
            let entry = self.record(shape, None, Some(link));
            (self.task, self.task_capture) = (Some((Open::new(entry, true), link)), running());
        }
    }

    #[inline]
    pub fn enter(&mut self, global_steps: &GlobalSteps) {
        let entry = match self.plan.role {
            _ if !enabled(1) => None,
            Role::Plain => {
                let owner = global_steps.owner(self.origin.as_ref());
                let entry = self.record(&self.plan.entry, owner.as_ref(), None);
                self.mark = None;
                if let (Some(owner), Some(entry)) = (&owner, entry) {
                    self.set_mark(owner.child(entry));
                }
                entry
            }
            _ => self.enter_step(global_steps),
        };
        (self.last_entry, self.has_unwritten) = (entry.map(|entry| (Target::of(entry), running())), false);
        let is_step = matches!(self.plan.role, Role::Step | Role::GlobalStep);
        // Noted even if it is not recorded, so that its exit does not end another thread's entry.
        self.entries.push((thread_serial(), Open::new(entry, is_step)));
    }

    #[inline(always)]
    fn set_mark(&mut self, mark: Mark) {
        self.mark = Some(mark);
        context::push(mark);
    }

    /// Its origin does not count: a step that is created in an earlier one, as in a chain of jobs, is not part of that.
    fn enter_step(&mut self, global_steps: &GlobalSteps) -> Option<Entry> {
        self.begin_task();
        let entry = self.record(&self.plan.entry, None, self.task.as_ref().map(|(_, link)| *link))?;
        let root = self.task.as_ref().and_then(|(open, _)| open.entry).unwrap_or(entry);
        let mark = Mark::of_step(entry, root, self.plan);
        self.set_mark(mark);
        if self.plan.role == Role::GlobalStep {
            global_steps.push(mark);
        }
        Some(entry)
    }

    /// Ends this thread's latest entry, or, if it was entered elsewhere, the oldest.
    #[inline]
    pub fn exit(&mut self) {
        let thread = thread_serial();
        if self.entries.pop_if(|(own, _)| *own == thread).is_none() && !self.entries.is_empty() {
            self.entries.remove(self.entries.iter().rposition(|(own, _)| *own == thread).unwrap_or(0));
        }
    }

    /// Takes values that were recorded later, for what is open now and for later entries; failing both, for the last.
    pub fn update(&mut self, newer: &Fields) {
        self.fields = self.fields.updated(newer);
        self.has_unwritten = self.entries.is_empty();
        let entries = self.entries.iter().map(|(_, open)| (open, &self.plan.entry));
        let task = self.task.as_ref().map(|(open, _)| open).zip(self.plan.task.as_ref());
        for (entry, shape) in entries.chain(task).filter_map(|(open, shape)| Some((open.entry?, shape))) {
            add_fields(Target::of(entry), shape, newer);
        }
    }
}

#[cold]
fn add_fields(target: Target, shape: &Shape, fields: &Fields) {
    for (key, source) in shape.all() {
        if let Source::Field(index) = source {
            target.add(key, fields.get(index));
        }
    }
}
