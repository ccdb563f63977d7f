//! What the layer does at each of a subscriber's calls.

use std::any::TypeId;

use traceme_core::__runtime::{IS_OFF, current_task, uncounted};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, Interest, Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::Layer;
use super::captures::Listing;
use super::context::{self, Origin};
use super::fields::Fields;
use super::plan::{self, Plan};
use super::span::{Entering, SpanData};
use super::thread::{self, Outcome};
use crate::enabled;

impl Layer {
    /// Visits a span's data, which one that was made without fields and outside a capture has yet to be given.
    #[inline(always)]
    fn with_span<S, T>(&self, id: &Id, context: &Context<S>, visit: impl FnOnce(&mut SpanData) -> T) -> Option<T>
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        self.spans.with_or_insert(id, || Some(SpanData::new(self.plans.of(context.metadata(id)?))), visit)
    }

    /// Of a span that has just been made.
    #[inline(always)]
    fn find_origin<S>(&self, attributes: &Attributes, id: &Id, context: &Context<S>, origin: &mut Option<Origin>)
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        if attributes.is_contextual() && !thread::is_in_unrecorded_span() {
            context::with_innermost(|mark| *origin = Some(Origin::Entry(*mark)));
        }
        if origin.is_some() {
            // It may be a step that no rule of the layer's made.
            self.steps.expect_some();
        } else if !attributes.is_root() && self.steps.may_exist() {
            *origin = self.origin_by_ancestors(attributes, id, context);
        }
    }

    /// The registry knows the nearest ancestor that no filter hides from this layer.
    #[inline(never)]
    fn origin_by_ancestors<S>(&self, attributes: &Attributes, id: &Id, context: &Context<S>) -> Option<Origin>
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let ancestor = context.span(id)?.parent().map(|ancestor| ancestor.id());
        let mut origin = ancestor.and_then(|ancestor| self.with_span(&ancestor, context, SpanData::as_origin)?);
        if attributes.is_contextual() {
            context::with_innermost(|mark| {
                origin.get_or_insert(Origin::Entry(*mark));
            });
        }
        origin
    }

    /// `None` if no capture wants the event, as far as can be told without its fields.
    #[inline(always)]
    fn plan_of_event(&self, metadata: &'static Metadata<'static>) -> Option<&'static Plan> {
        let plan = enabled(1).then(|| self.plans.of(metadata))?;
        // The module of a record from `log` is among its fields.
        let is_wanted = if plan::is_from_log(metadata) {
            enabled(plan::detail_level(*metadata.level()))
        } else {
            plan.admit_entry().is_some()
        };
        is_wanted.then_some(plan)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_layer(&mut self, subscriber: &mut S) {
        self.vote.enrol(subscriber);
        self.listing = Some(Listing::add(&self.plans));
    }

    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        if let Some(listing) = &self.listing {
            let _ = listing.dispatch.set(dispatch.downgrade());
        }
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        let can_be_asked_again = self.listing.as_ref().is_some_and(|listing| listing.dispatch.get().is_some());
        // A span may be entered in a capture that starts later.
        let is_wanted =
            metadata.is_span() || !can_be_asked_again || uncounted(|| self.plan_of_event(metadata).is_some());
        uncounted(|| self.vote.cast(metadata, is_wanted && !IS_OFF))
    }

    #[allow(unsafe_code, reason = "the trait's method is unsafe")]
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        if id == TypeId::of::<Self>() { Some(std::ptr::from_ref(self).cast()) } else { self.vote.downcast(id) }
    }

    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        uncounted(|| {
            let is_capturing = enabled(1);
            if IS_OFF || (!is_capturing && attributes.metadata().fields().is_empty()) {
                return;
            }
            let plan = self.plans.of(attributes.metadata());
            let mut span = SpanData::new(plan);
            attributes.record(&mut span.fields.recorder(plan));
            if is_capturing {
                span.made = Some(thread::next_making());
                span.made_in_task = current_task();
                self.find_origin(attributes, id, &context, &mut span.origin);
                span.begin_if_async_step();
            }
            self.spans.insert(id, span);
        });
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        uncounted(|| {
            let Some(plan) = self.with_span(id, &context, |span| span.plan).filter(|_| !IS_OFF) else { return };
            // Formatted without the lock, as that runs the program's code.
            let mut fields = Fields::default();
            values.record(&mut fields.recorder(plan));
            if enabled(1) {
                thread::next_call();
            }
            self.with_span(id, &context, |span| span.update(&fields));
        });
    }

    fn on_follows_from(&self, id: &Id, follows: &Id, context: Context<S>) {
        uncounted(|| {
            if enabled(1)
                && let Some(earlier) = self.with_span(follows, &context, SpanData::as_origin).flatten()
            {
                self.with_span(id, &context, |span| span.follow(earlier));
            }
        });
    }

    fn on_event(&self, event: &Event, context: Context<S>) {
        uncounted(|| {
            let Some(plan) = self.plan_of_event(event.metadata()) else { return };
            thread::next_call();
            let mut instant = SpanData::new(plan);
            event.record(&mut instant.fields.recorder(plan));
            if plan::is_from_log(plan.metadata) {
                instant.plan = self.plans.of_log_record(plan, &instant.fields);
            }
            let origin = event.parent().and_then(|parent| self.with_span(parent, &context, SpanData::as_origin)?);
            instant.record_instant(self.steps.owner(origin.as_ref()));
            instant.recycle();
        });
    }

    fn on_enter(&self, id: &Id, context: Context<S>) {
        uncounted(|| {
            let mut outcome = Outcome::Unrecorded;
            if enabled(1) {
                let entering = Entering { call: thread::next_entry(), steps: &self.steps };
                self.with_span(id, &context, |span| outcome = span.enter(entering));
            }
            thread::enter(id.into_u64(), outcome);
        });
    }

    fn on_exit(&self, id: &Id, _: Context<S>) {
        uncounted(|| {
            if thread::exit(id.into_u64()) {
                let call = thread::next_call();
                self.spans.with(id, |span| span.exit(call));
            }
        });
    }

    fn on_close(&self, id: Id, _: Context<S>) {
        uncounted(|| {
            if let Some(mut span) = self.spans.remove(&id) {
                span.close(enabled(1).then(thread::next_close));
                span.recycle();
            }
        });
    }
}
