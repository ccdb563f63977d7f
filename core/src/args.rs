//! Typed argument values.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

/// What an [`Arg`] is recorded as.
#[derive(Clone, Copy)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are their types")]
pub enum ArgValue<'a> {
    /// The argument is left out.
    Absent,
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Str(&'a str),
    Bytes(&'a [u8]),
    /// Text, which is formatted once the event has begun.
    Display(&'a dyn fmt::Display),
    #[doc(hidden)]
    Links(&'a dyn LinkIds),
}

/// The links that an event consumes, which are gone through once it has begun.
pub trait LinkIds {
    fn each(&self, visit: &mut dyn FnMut(u64));
}

/// A type that can be an argument as it is: any integer or float, `bool`, `char`, strings, bytes,
/// `format_args!`, and references, smart pointers and `Option`s of those. `None` leaves the argument out.
///
/// For anything else, write `key = %value` for its `Display` form or `key = ?value` for its `Debug` form, or
/// implement this trait:
///
/// ```
/// use traceme::{Arg, ArgValue, HostTracer, Value, trace_instant};
///
/// struct UserId(u64);
///
/// impl Arg for UserId {
///     fn value(&self) -> ArgValue<'_> {
///         ArgValue::Uint(self.0)
///     }
/// }
///
/// let tracer = HostTracer::start(Default::default())?;
/// trace_instant!("login", user = UserId(7));
/// assert_eq!(tracer.stop().events().next().unwrap().arg("user"), Some(Value::Uint(7)));
/// # Ok::<(), traceme::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a trace argument as it is",
    note = "write `key = %value` to record it with `Display`, or `key = ?value` with `Debug`"
)]
pub trait Arg {
    /// Called once each time that the argument is recorded, before its event begins.
    fn value(&self) -> ArgValue<'_>;
}

macro_rules! numbers {
    ($variant:ident($wide:ty): $($number:ty),+) => {$(
        impl Arg for $number {
            #[inline(always)]
            fn value(&self) -> ArgValue<'_> {
                ArgValue::$variant(*self as $wide)
            }
        }
    )+};
}

numbers!(Int(i64): i8, i16, i32, i64, isize);
numbers!(Uint(u64): u8, u16, u32, u64, usize);
numbers!(Float(f64): f32, f64);

macro_rules! borrowed {
    ($variant:ident: $($owner:ty),+) => {$(
        impl Arg for $owner {
            #[inline(always)]
            fn value(&self) -> ArgValue<'_> {
                ArgValue::$variant(self)
            }
        }
    )+};
}

borrowed!(Str: str, String);
borrowed!(Bytes: [u8], Vec<u8>);
borrowed!(Display: char, fmt::Arguments<'_>);

macro_rules! pointers {
    ($($pointer:ty),+) => {$(
        impl<T: Arg + ?Sized> Arg for $pointer {
            #[inline(always)]
            fn value(&self) -> ArgValue<'_> {
                T::value(self)
            }
        }
    )+};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);

impl Arg for i128 {
    #[inline(always)]
    fn value(&self) -> ArgValue<'_> {
        i64::try_from(*self).map_or(ArgValue::Display(self), ArgValue::Int)
    }
}

impl Arg for u128 {
    #[inline(always)]
    fn value(&self) -> ArgValue<'_> {
        u64::try_from(*self).map_or(ArgValue::Display(self), ArgValue::Uint)
    }
}

impl Arg for bool {
    #[inline(always)]
    fn value(&self) -> ArgValue<'_> {
        ArgValue::Bool(*self)
    }
}

impl<const N: usize> Arg for [u8; N] {
    #[inline(always)]
    fn value(&self) -> ArgValue<'_> {
        ArgValue::Bytes(self)
    }
}

impl Arg for ArgValue<'_> {
    #[inline(always)]
    fn value(&self) -> ArgValue<'_> {
        *self
    }
}

impl<T: Arg + ToOwned + ?Sized> Arg for Cow<'_, T> {
    #[inline(always)]
    fn value(&self) -> ArgValue<'_> {
        T::value(self)
    }
}

impl<T: Arg> Arg for Option<T> {
    #[inline(always)]
    fn value(&self) -> ArgValue<'_> {
        self.as_ref().map_or(ArgValue::Absent, T::value)
    }
}

/// The arguments of one event, as the macros give them: nested pairs, whose types let the compiler fold the tags to a
/// constant.
pub trait Args {
    type Values: Values;

    /// Runs the user's `Arg::value`s, once and before any room is reserved, as they may trace or change their mind.
    fn values(self) -> Self::Values;
}

impl Args for () {
    type Values = ();

    #[inline(always)]
    fn values(self) {}
}

impl<'a, A: Arg + ?Sized, Rest: Args> Args for (&'a A, Rest) {
    type Values = (ArgValue<'a>, Rest::Values);

    #[inline(always)]
    fn values(self) -> Self::Values {
        (self.0.value(), self.1.values())
    }
}

/// The values of one event. Going through them runs none of the user's code, and gives the same each time.
pub trait Values {
    /// In order.
    fn each<'a>(&'a self, visit: impl FnMut(ArgValue<'a>));
}

impl Values for () {
    #[inline(always)]
    fn each<'a>(&'a self, _: impl FnMut(ArgValue<'a>)) {}
}

impl<Rest: Values> Values for (ArgValue<'_>, Rest) {
    #[inline(always)]
    fn each<'a>(&'a self, mut visit: impl FnMut(ArgValue<'a>)) {
        visit(self.0);
        self.1.each(visit);
    }
}

impl Values for &[ArgValue<'_>] {
    #[inline(always)]
    fn each<'a>(&'a self, mut visit: impl FnMut(ArgValue<'a>)) {
        for value in *self {
            visit(*value);
        }
    }
}
