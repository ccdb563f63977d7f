//! The guards that end an event when dropped.

use std::fmt;
use std::marker::PhantomData;

use super::args::Arg;
use super::emit::Open;
use super::late::Target;

/// An open scope, from [`trace_guard!`](crate::trace_guard). It ends when dropped.
///
/// It is not `Send`: a scope is time spent by one thread, and what that thread does meanwhile lies inside it. For
/// work that moves between threads, use a [`Span`].
#[must_use = "the scope ends when this guard is dropped; use `trace_me!` for one that lasts to the end of the block"]
pub struct TraceMe(Open, PhantomData<*const ()>);

/// An open span, from [`trace_span!`](crate::trace_span). It ends when dropped, on whichever thread.
///
/// A span belongs to the step it began in, is drawn on a track of its own, and holds no thread's time.
#[must_use = "the span ends when this guard is dropped"]
pub struct Span(Open, PhantomData<()>);

macro_rules! guard_methods {
    ($guard:ident) => {
        impl $guard {
            #[doc(hidden)]
            #[inline(always)]
            pub fn __new(open: Open) -> Self {
                Self(open, PhantomData)
            }

            /// Whether the event was recorded. Ask before computing a costly argument.
            #[inline]
            pub fn is_recording(&self) -> bool {
                self.0.entry.is_some()
            }

            /// Adds an argument, or replaces the one with this key.
            #[inline]
            pub fn arg(&mut self, key: &str, value: impl Arg) -> &mut Self {
                if let Some(entry) = self.0.entry {
                    Target::of(entry).add(key, value.value());
                }
                self
            }

            /// Ends it now, as dropping does.
            #[inline]
            pub fn end(self) {}
        }

        impl fmt::Debug for $guard {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.debug_struct(stringify!($guard)).field("is_recording", &self.is_recording()).finish()
            }
        }
    };
}

guard_methods!(TraceMe);
guard_methods!(Span);
