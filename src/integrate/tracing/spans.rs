//! What the layer keeps of each open span, and how it records one.
//!
//! A registry's extensions would do for storage, but cost more than everything else here together.

use std::cell::RefCell;

use crossbeam_utils::CachePadded;
use hashbrown::HashTable;
use parking_lot::Mutex;
use tracing_core::span::Id;

use super::context::{self, GlobalSteps, Mark};
use super::fields::Fields;
use super::plans::{Plan, Role, Shape, Source};
use crate::record::args::{Value, Values};
use crate::record::capture::running;
use crate::record::emit::{Entry, Open, begin};
use crate::record::late::Target;
use crate::record::thread_serial;
use crate::{Link, enabled};

const SHARD_BITS: u32 = 8;
const SPARE_SPANS: usize = 16;

pub struct SpanData {
    id: u64,
    plan: &'static Plan,
    pub fields: Fields,
    /// The span that it was created in.
    pub origin: Option<Mark>,
    pub last_entry: Option<Mark>,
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
            let (fields, origin, last_entry, entries, task) = Default::default();
            Box::new(Self { id: 0, plan, fields, origin, last_entry, entries, task, task_capture: 0 })
        });
        span.plan = plan;
        span
    }

    /// Ends whatever of it is open, and keeps its memory for the thread's next span.
    #[inline]
    pub fn recycle(mut self: Box<Self>) {
        self.entries.clear();
        self.fields.clear();
        (self.origin, self.last_entry, self.task, self.task_capture) = (None, None, None, 0);
        let _ = SPARE.try_with(|spare| {
            if let Ok(mut spare) = spare.try_borrow_mut()
                && spare.len() < SPARE_SPANS
            {
                spare.push(self);
            }
        });
    }

    #[inline]
    fn record(&self, shape: &Shape, cause: Option<Mark>, task: Option<u64>) -> Option<Entry> {
        Filled { span: self, shape, cause: cause.map(Mark::link), task }.record()
    }

    pub fn record_instant(&self, cause: Option<Mark>) {
        self.record(&self.plan.entry, cause, None);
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
        let role = self.plan.role;
        let entry = enabled(1).then(|| {
            self.begin_task();
            // A step that is created in an earlier one, as a loop of jobs does, is still a step of its own.
            let cause = global_steps.cause(self.origin.filter(|_| role == Role::Plain));
            self.record(
                &self.plan.entry,
                cause.filter(|_| role != Role::AsyncStep),
                self.task.as_ref().map(|task| task.1),
            )
        });
        // Noted even if it is not recorded, so that its exit does not end another thread's entry.
        self.entries.push((thread_serial(), Open::new(entry.flatten(), matches!(role, Role::Step | Role::GlobalStep))));
        if let Some(mark) = entry.flatten().map(Mark::of) {
            self.last_entry = Some(mark);
            context::push(mark);
            if role == Role::GlobalStep {
                global_steps.push(mark);
            }
        }
    }

    /// Ends this thread's latest entry, or, if it was entered elsewhere, the oldest.
    #[inline]
    pub fn exit(&mut self) {
        let thread = thread_serial();
        if self.entries.pop_if(|(own, _)| *own == thread).is_none() && !self.entries.is_empty() {
            self.entries.remove(self.entries.iter().rposition(|(own, _)| *own == thread).unwrap_or(0));
        }
    }

    /// Takes values that were recorded later, for what is open now and for later entries.
    pub fn update(&mut self, newer: &Fields) {
        self.fields = self.fields.updated(newer);
        let entries = self.entries.iter().map(|(_, open)| (open, &self.plan.entry));
        let task = self.task.as_ref().map(|(open, _)| open).zip(self.plan.task.as_ref());
        for (entry, shape) in entries.chain(task).filter_map(|(open, shape)| Some((open.entry?, shape))) {
            for (key, source) in shape.all() {
                if let Source::Field(index) = source {
                    Target::of(entry).add(key, newer.get(index));
                }
            }
        }
    }
}

type Shard = Mutex<HashTable<Box<SpanData>>>;

/// By span id. Threads seldom want the same shard at once.
pub struct Spans(Box<[CachePadded<Shard>]>);

#[inline]
fn hash(id: u64) -> u64 {
    let product = u128::from(id) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl Spans {
    pub fn new() -> Self {
        Self((0..1 << SHARD_BITS).map(|_| CachePadded::default()).collect())
    }

    #[inline]
    fn shard(&self, id: u64) -> &Shard {
        // The table itself goes by the hash's lowest and highest bits.
        &self.0[(hash(id) >> 40) as usize % (1 << SHARD_BITS)]
    }

    #[inline]
    pub fn insert(&self, id: &Id, mut span: Box<SpanData>) {
        span.id = id.into_u64();
        self.shard(span.id).lock().insert_unique(hash(span.id), span, |span| hash(span.id));
    }

    #[inline]
    pub fn with<T>(&self, id: &Id, visit: impl FnOnce(&mut SpanData) -> T) -> Option<T> {
        let id = id.into_u64();
        self.shard(id).lock().find_mut(hash(id), |span| span.id == id).map(|span| visit(span))
    }

    #[inline]
    pub fn remove(&self, id: &Id) -> Option<Box<SpanData>> {
        let id = id.into_u64();
        self.shard(id).lock().find_entry(hash(id), |span| span.id == id).ok().map(|entry| entry.remove().0)
    }
}
