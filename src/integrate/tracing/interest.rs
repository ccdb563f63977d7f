//! Says which call sites this layer wants, without deciding that for the others.
//!
//! `tracing-subscriber` lets only a `Filtered` layer do so, but one round this layer would look each span up in the
//! registry at every call. So an empty `Filtered` casts the vote, and the layer passes for one. It never hides anything
//! from itself: it is given what any layer wants, and records what a capture does.

use std::any::TypeId;

use tracing_core::callsite::{DefaultCallsite, Identifier};
use tracing_core::field::FieldSet;
use tracing_core::{Interest, Kind, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{Filtered, LevelFilter};
use tracing_subscriber::layer::Identity;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

type Voter = Filtered<Identity, LevelFilter, Registry>;

/// A call site that is never registered, to try a vote on.
static TRIAL_SITE: DefaultCallsite = DefaultCallsite::new(&TRIAL);
static TRIAL: Metadata =
    Metadata::new("", "", Level::TRACE, None, None, None, FieldSet::new(&[], Identifier(&TRIAL_SITE)), Kind::HINT);

pub struct Vote {
    yes: Voter,
    no: Voter,
    /// If not, the subscriber has a layer with no filter of its own, which is given everything anyway.
    is_counted: bool,
}

impl Vote {
    pub fn new() -> Self {
        let voter = |filter| Filtered::new(Identity::new(), filter);
        Self { yes: voter(LevelFilter::TRACE), no: voter(LevelFilter::OFF), is_counted: true }
    }

    /// A registry counts votes once any filter has registered. Only a bare one is asked to, as other subscribers, such
    /// as that of `fmt().finish()`, panic at the request.
    pub fn enrol<S: Subscriber + for<'a> LookupSpan<'a>>(&mut self, subscriber: &mut S) {
        if TypeId::of::<S>() == TypeId::of::<Registry>() {
            subscriber.register_filter();
        }
        self.no.register_callsite(&TRIAL);
        let registry = (subscriber as &dyn Subscriber).downcast_ref::<Registry>();
        self.is_counted = registry.is_some_and(|registry| registry.register_callsite(&TRIAL).is_never());
        if !self.is_counted {
            // Or the vote would stay on this thread for the next subscriber.
            let mut counting = Registry::default();
            counting.register_filter();
            counting.register_callsite(&TRIAL);
        }
    }

    pub fn cast(&self, metadata: &'static Metadata<'static>, is_wanted: bool) -> Interest {
        if !self.is_counted {
            return Interest::always();
        }
        let voter = if is_wanted { &self.yes } else { &self.no };
        voter.register_callsite(metadata)
    }

    /// A subscriber asks for a private type to learn whether a layer is filtered.
    #[allow(unsafe_code, reason = "`downcast_raw` is unsafe to call and to implement")]
    pub fn downcast(&self, id: TypeId) -> Option<*const ()> {
        let is_part_of_voter =
            [TypeId::of::<Voter>(), TypeId::of::<Identity>(), TypeId::of::<LevelFilter>()].contains(&id);
        // SAFETY: the pointer is passed on as it is, to a caller that asked for this type, and `self` outlives its use.
        if is_part_of_voter || !self.is_counted { None } else { unsafe { self.yes.downcast_raw(id) } }
    }
}
